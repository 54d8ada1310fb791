import os
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from tests.cached_embedder import CachedEmbedder
from tests.support import Place
from tools import broker
from waylog.models.embedding import MiniLM

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")
# Hypothesis also draws the literals of imported modules, which would tie its examples to the order of tests.
providers.is_local_module_file = lambda path: False

DATA = os.environ.get("WAYLOG_TEST_DATA")
MODEL = MiniLM()


def pytest_report_header():
    return None if DATA else "WAYLOG_TEST_DATA is not set, so the tests on real drives are left out"


def pytest_collection_modifyitems(config, items):
    if not DATA:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("drives")])
        items[:] = [item for item in items if not item.get_closest_marker("drives")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"A skipped test is a failure: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    """No test sees the developer's own memory, and all share one loaded model."""
    for name in [name for name in os.environ if name.startswith(("WAYLOG_", "OPENAI_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("WAYLOG_CONFIG", "none")
    monkeypatch.setenv("WAYLOG_HOME", str(tmp_path / "default-home"))
    monkeypatch.setenv("WAYLOG_PARTITIONS", "2")  # Every test has its own topics, and they add up.
    monkeypatch.setenv("WAYLOG_IMAGE_EMBEDDER", "none")  # It takes seconds a frame.
    monkeypatch.setenv("WAYLOG_TRACKER", "none")
    monkeypatch.setattr("waylog.api.wiring.MiniLM", lambda: MODEL)


@pytest.fixture
def each_text_embedded_once(_isolated, monkeypatch, tmp_path_factory):
    """Embedding is most of an ingest. That a vector does not depend on its batch has a test of its own."""
    folder = tmp_path_factory.getbasetemp()
    shared = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    monkeypatch.setattr("waylog.api.wiring.MiniLM", lambda: CachedEmbedder(MODEL, shared / "vectors.sqlite"))


@pytest.fixture(scope="session")
def data():
    return Path(DATA)


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with broker.running(broker.cluster(tmp_path_factory.mktemp("broker"), broker.free_ports(1))) as servers:
        yield servers


@pytest.fixture
def new_place(request, tmp_path):
    """Makes a new home with a new log, of the kind "sqlite" or "kafka"."""
    with ExitStack() as stack:

        def make(kind="sqlite"):
            name = uuid.uuid4().hex[:8]
            servers = request.getfixturevalue("kafka") if kind == "kafka" else None
            return Place(tmp_path / name, servers, name, stack)

        yield make


@pytest.fixture(params=["sqlite", pytest.param("kafka", marks=pytest.mark.kafka)])
def place(request, new_place):
    """An empty home and log, once for each kind of log."""
    return new_place(request.param)


@pytest.fixture
def local(new_place):
    return new_place("sqlite")


@pytest.fixture
def memory(local):
    return local.memory()
