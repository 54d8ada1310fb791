"""Where an option's value comes from: its argument or flag, its variable, the TOML file, or its default."""

import copy
import difflib
import logging
import os
import stat
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from waylog.api.arguments import PathArgument
from waylog.api.config_file import KEYS, SECRETS, read_options, read_text
from waylog.errors import InvalidInputError
from waylog.models.endpoint import Endpoint

FILE_NAME = "waylog.toml"
SYSTEM_FILE = Path("/etc/waylog") / FILE_NAME
NO_FILE = "none"
VARIABLE_KEYS = ("config", *(key for key in KEYS if "." not in key and "openai_" not in key))
"""The keys that have a variable whose name starts with WAYLOG_."""
TRUTHS = {
    "1": True,
    "true": True,
    "yes": True,
    "on": True,
    "0": False,
    "false": False,
    "no": False,
    "off": False,
}

logger = logging.getLogger(__name__)


class Config:
    """The options of one memory or command, from the environment and from at most one file."""

    def __init__(self, path: Path | None = None) -> None:
        self.path, self._values = path, read_options(path) if path else {}
        self._flags: dict[str, Any] = {}
        self._warn_once = cache(logger.warning)
        for name in os.environ:
            if meant := _meant_variable(name):
                logger.warning("Waylog has no variable %s, and ignores it. Did you mean %s?", name, meant)

    def with_flags(self, **flags: Any) -> "Config":
        """Return a copy in which these values win over the variables and the file, unless they are None."""
        other = copy.copy(self)
        other._flags = self._flags | {key: value for key, value in flags.items() if value is not None}
        return other

    def without(self, prefix: str) -> "Config":
        """Return a copy that lacks the file's keys that start with the prefix."""
        other = copy.copy(self)
        other._values = {key: value for key, value in self._values.items() if not key.startswith(prefix)}
        return other

    def get(self, key: str, given: Any = None, default: Any = None) -> Any:
        """Return the value given, or else the key's flag, its variable, the file's value or the default.

        None is not given, and neither is an empty variable.
        """
        if given is not None:
            return given
        if key in self._flags:
            return self._flags[key]
        if variable := _variable(key):
            return variable
        if key in SECRETS:
            return self._secret(key) or default
        return default if (value := self._values.get(key)) in (None, "") else value

    def is_true(self, key: str, given: bool | None, default: bool) -> bool:
        """Return an option that is true or false. Any other word is an error, and never taken for either."""
        value = self.get(key, given, default)
        if (truth := TRUTHS.get(str(value).strip().lower())) is None:
            name = f"WAYLOG_{key.upper()}" if given is None else key
            raise InvalidInputError(f"{name} is true or false, unlike {value!r:.60}.")
        return truth

    def table(self, name: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the values given, with a table of the file for those that are missing, None or ()."""
        prefix = f"{name}."
        own = {
            key.removeprefix(prefix): value for key, value in self._values.items() if key.startswith(prefix)
        }
        is_absent = {
            key for key, value in given.items() if value is None or (isinstance(value, tuple) and not value)
        }
        return {**given, **{key: value for key, value in own.items() if key not in given or key in is_absent}}

    def folder_of(self, key: str, given: Any) -> Path | None:
        """Return the file's folder if that is where the key's value comes from."""
        return self.path.parent if self.path and given is None and not _variable(key) else None

    def endpoint(self) -> Endpoint:
        """Return the endpoint of the remote models. The file's key goes only to the file's own endpoint."""
        url = self.get("openai_base_url")
        is_redirected = url != (self._values.get("openai_base_url") or None)
        options = self.without("openai_api_key") if is_redirected else self
        return Endpoint(url, options.get("openai_api_key"))

    def _secret(self, key: str) -> str | None:
        """Return a secret of the file, or of a file of its own, which is read only when it is needed."""
        if named := self.get(f"{key}_file"):
            path = Path(named)
            if not (secret := read_text(path, f"{key}_file").strip()):
                raise InvalidInputError(f"The {key}_file {path} is empty.")
        elif self.path and (secret := self._values.get(key, "")):
            path = self.path
        else:
            return None
        if path.stat().st_mode & stat.S_IROTH:
            self._warn_once("Every user can read the `%s` in %s. Use chmod o-r.", key, path)
        return secret


def read_config(given: PathArgument | Config | None = None) -> Config:
    """Return the options of the file that is named, or else of the user's own, or else of the machine's.

    The current folder is never searched: a file that came with a download could send frames and keys away.
    """
    if isinstance(given, Config):
        return given
    if (named := _variable("config") if given is None else given) is not None:
        is_none = isinstance(named, str) and named.lower() in ("", NO_FILE)
        return Config(None if is_none else Path(os.path.expanduser(named)).absolute())  # noqa: PTH111
    usual = platformdirs.user_config_path("waylog") / FILE_NAME, SYSTEM_FILE
    return Config(next((path for path in usual if path.is_absolute() and _may_exist(path)), None))


def _variable(key: str) -> str | None:
    """Return the value of a key's variable, unless it is empty. A key in a table has no variable."""
    name = key.upper() if key.startswith("openai_") else f"WAYLOG_{key.upper()}"
    return None if "." in key else os.environ.get(name) or None


def _meant_variable(name: str) -> str | None:
    """Return the variable that a name misspells. A name that is like none may be another program's."""
    key = name.removeprefix("WAYLOG_").lower()
    if not name.startswith("WAYLOG_") or key in VARIABLE_KEYS:
        return None
    close = difflib.get_close_matches(key, VARIABLE_KEYS, 1, cutoff=0.8)
    return f"WAYLOG_{close[0].upper()}" if close else None


def _may_exist(path: Path) -> bool:
    """Return whether there is a file, or a folder for it that cannot be searched.

    Such a file may forbid storing frames, so it must fail to be read, and not be passed over.
    """
    return os.path.lexists(path) or (os.path.isdir(path.parent) and not os.access(path.parent, os.X_OK))  # noqa: PTH112
