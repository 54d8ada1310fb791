"""Progress and warnings on standard error, as sentences or as JSON Lines."""

import json
import logging
from collections.abc import Mapping


class JsonLinesFormatter(logging.Formatter):
    """A formatter that writes each log record as one line of JSON, with its named values as fields."""

    def format(self, record: logging.LogRecord) -> str:
        line = {"time": record.created, "level": record.levelname.lower(), "message": record.getMessage()}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps({**line, **(record.args if isinstance(record.args, Mapping) else {})}, default=str)


def log_to_stderr(*, as_json: bool) -> None:
    """Send Waylog's log messages to standard error."""
    handler = logging.StreamHandler()
    if as_json:
        handler.setFormatter(JsonLinesFormatter())
    logger = logging.getLogger("waylog")
    logger.setLevel(logging.INFO)
    logger.handlers = [handler]
