"""The TOML file of options: where it is looked for, what wins over it, and what it refuses."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support import pose, values
from waylog import InvalidInputError, Memory, NotFoundError
from waylog.api import config
from waylog.api.config import read_config
from waylog.api.config_file import KEYS
from waylog.cli import main
from waylog.connectors.ros2.node.parameters import NodeParameters
from waylog.evaluation.scratch import temporary_memory


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file outside the current folder. The usual places hold none."""
    monkeypatch.delenv("WAYLOG_CONFIG")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user"))
    monkeypatch.setattr(config, "SYSTEM_FILE", tmp_path / "etc/waylog.toml")
    (tmp_path / "current").mkdir()
    monkeypatch.chdir(tmp_path / "current")

    def write(text, name="site/waylog.toml"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o600)
        return path

    return write


def test_a_flag_wins_over_a_variable_and_that_over_the_file(write, monkeypatch):
    def scope(*flags):
        result = CliRunner().invoke(main, ["purge", "--config", str(path), *flags], input="n\n")
        return re.search("scope '(.*)'", result.stderr)[1]

    path = write("")
    assert scope() == "default"
    write('scope = "file"')
    assert scope() == "file"
    monkeypatch.setenv("WAYLOG_SCOPE", "variable")
    assert (scope(), scope("--scope", "flag")) == ("variable", "flag")


def test_the_users_file_wins_over_the_machines_and_the_current_folder_is_not_searched(write, monkeypatch):
    write('scope = "stray"', "current/waylog.toml")
    write('scope = "stray"', "current/waylog/waylog.toml")
    assert read_config().get("scope") is None
    write('scope = "machine"', "etc/waylog.toml")
    assert read_config().get("scope") == "machine"
    write('scope = "user"', "user/waylog/waylog.toml")
    with Memory() as memory:
        assert memory.scope == "user"
    assert read_config("none").get("scope") is None
    monkeypatch.setenv("XDG_CONFIG_HOME", ".")
    assert read_config().get("scope") != "stray"
    with pytest.raises(NotFoundError, match=r"no configuration file .*lost\.toml"):
        Memory(config="lost.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('detecter = "a"', "no key 'detecter'. Did you mean `detector`?"),
        ('[serve]\nhome = "a"', "`home` belongs above the first table"),
        ("port = 1", "`port` belongs in [serve]"),
        ("[srve]\nport = 1", "Did you mean `serve`?"),
        ('batch_size = "many"', "`batch_size` is not valid. Expected `int`, got `str`"),
        ('store_frames = "no"', "`store_frames` is not valid"),
        ("[ros]\ncameras = [1]", "`ros.cameras[0]`"),
        ("batch-size = 1\nbatch_size = 2", "`batch_size` is given twice"),
        ('token = "a"\ntoken_file = "b"', "not both"),
        ("scope = lab", "line 1"),
        ("store_frames = False", "true and false are in lower case"),
        ("no-store-frames = true", "write `store_frames = false`"),
        ('[retention]\nframes = "7d"', "`waylog retention` sets it"),
        ('[privacy]\nblank = "person"', "`blank` belongs above the first table"),
        ('home = "$HOME/waylog"', "Variables are not expanded"),
    ],
)
def test_a_mistake_is_named(write, text, message):
    with pytest.raises(InvalidInputError, match=re.escape(message)):
        read_config(write(text))


def test_a_file_may_have_a_byte_order_mark_and_crlf(write):
    (path := write("")).write_bytes(b'\xef\xbb\xbfscope = "lab"\r\n[serve]\r\nport = 1\r\n')
    assert [read_config(path).get(key) for key in ("scope", "serve.port")] == ["lab", 1]


def test_a_misspelt_variable_is_warned_of_but_not_another_programs(monkeypatch, caplog):
    for name in ("WAYLOG_STORE_FRAME", "WAYLOG_SERVICE_HOST", "WAYLOG_PORT", "WAYLOG_TEST_DATA"):
        monkeypatch.setenv(name, "false")
    read_config()
    [warning] = caplog.messages
    assert warning.endswith("WAYLOG_STORE_FRAME, and ignores it. Did you mean WAYLOG_STORE_FRAMES?")


def test_an_evaluation_takes_the_commands_options_but_not_those_for_the_users_recordings(write, monkeypatch):
    def evaluate(folder):
        for is_generated in (False, True):
            with temporary_memory(is_generated=is_generated) as memory:
                options, privacy = memory._handle.config, memory._handle.components.privacy
                got.append((*map(options.get, ("model", "snapshots", "ingest.every")), privacy.is_on))
        return {}

    got = []
    monkeypatch.setattr("waylog.evaluation.questions.evaluate", evaluate)
    path = write('model = "mine"\nsnapshots = "shared"\n[ingest]\nevery = 60')
    CliRunner().invoke(main, ["eval", "questions", ".", "--config", str(path), "--no-store-frames", "--json"])
    assert got == [("mine", "", None, True), ("mine", "", None, False)]


def test_paths_are_relative_to_the_file(write, monkeypatch):
    monkeypatch.delenv("WAYLOG_HOME")
    write("stray", "current/cup")
    path = write('home = "data"\nvocabulary = "cup"\ndetector = "./mine"\ncaptioner = "org/name"')
    with Memory(config=path):
        assert (path.parent / "data/log.sqlite").exists()
    got = [read_config(path).get(key) for key in ("vocabulary", "detector", "captioner")]
    assert got == [["cup"], str(path.parent / "mine"), "org/name"]


def test_tables_give_defaults_to_an_ingest_and_to_the_node(write, local):
    path = write('[ingest]\nrobot = "rover"\n[ros]\nrobot = "rover"\nevery = 5\ncameras = ["/front"]')
    memory = local.memory(config=path)
    memory.ingest(local.file([pose(1)]))
    flags = ["--config", str(path), "--robot", "other", "--json", "--home", str(local.home)]
    printed = CliRunner().invoke(main, ["ingest", str(local.file([pose(2)])), *flags])
    assert json.loads(printed.stdout)["rejected"] == 0
    assert [value["robot"] for value in values(memory, "poses")] == ["rover", "other"]
    node = NodeParameters.of({"robot": "", "every": 1.0}, read_config(path).table("ros", {}))
    assert (node.robot, node.every, node.cameras) == ("rover", 1, ("/front",))


def test_a_secret_is_read_when_it_is_needed_and_a_loose_one_is_warned_of(write, caplog):
    options = read_config(write('token_file = "token"'))
    with pytest.raises(NotFoundError, match="token_file"):
        options.get("token")
    secret = write("hunter2\n", "site/token")
    assert (options.get("token"), caplog.text) == ("hunter2", "")
    secret.chmod(0o644)
    options.get("token")
    assert "Every user can read" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_variable_may_name_a_secrets_file(write, monkeypatch):
    monkeypatch.setenv("WAYLOG_TOKEN_FILE", str(write("hunter2\n", "token")))
    assert read_config(write('token = "other"')).get("token") == "hunter2"


def test_the_files_key_goes_to_the_files_endpoint_alone(write, monkeypatch):
    options = read_config(write('openai_base_url = "http://127.0.0.1/own"\nopenai_api_key = "key"'))
    assert options.endpoint() == ("http://127.0.0.1/own", "key")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1/other")
    assert options.endpoint() == ("http://127.0.0.1/other", None)


def test_the_manuals_file_is_valid_and_it_lists_every_key(write):
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    assert read_config(write(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])).get("blank") == ["person"]
    assert [key for key in KEYS if not re.search(r"\.|_file$", key) and f"`{key}`" not in page] == []


def test_every_variable_has_a_key():
    sources = "".join(map(Path.read_text, Path(config.__file__).parents[1].rglob("*.py")))
    variables = {name.lower() for name in re.findall(r"WAYLOG_([A-Z_]+)", sources)}
    assert variables - KEYS.keys() == {"config"}
