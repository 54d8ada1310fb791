"""Each of the scenarios runs with real rclpy, in a pytest of its own inside a network namespace."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import DATA, MODEL
from tools import broker, ros_env

SCENARIOS = Path(__file__).with_name("scenarios.py")
MARKED = re.findall(r"^(?:@pytest\.mark\.(\w+)\n)?def test_(\w+)", SCENARIOS.read_text(), re.MULTILINE)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[getattr(pytest.mark, mark)] if mark else []) for mark, name in MARKED]
)
def test_with_ros(name, request, tmp_path):
    ros_env.build()
    MODEL(["fetched while there is a network"])
    if request.node.get_closest_marker("kafka"):
        broker.jars()
    inner = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        f"--basetemp={tmp_path}/inner",
        f"{SCENARIOS}::test_{name}",
    ]
    env = {
        **os.environ,
        **ros_env.variables(),
        "WAYLOG_TEST_DATA": DATA or "",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    subprocess.run(ros_env.isolated(inner), cwd=ros_env.ROOT, env=env, check=True, timeout=600)


@pytest.mark.slow
def test_without_ros_the_command_says_what_to_source(local):
    _, errors = local.start("ros").communicate()
    assert re.fullmatch(r"Error: `waylog ros` needs ROS 2.*setup\.bash.*\n", errors)
