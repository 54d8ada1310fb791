"""A real ROS 2 for the tests and the benchmark, in build/ros, and a network namespace to run it in.

It is Jazzy on Python 3.12, and otherwise Kilted.
It needs cmake, make, g++, ip and unshare. `python tools/ros_env.py bash` gives a shell with both.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import numpy
from filelock import FileLock

ROOT = Path(__file__).parents[1]
DISTRO = "jazzy" if sys.version_info[:2] == (3, 12) else "kilted"
WHEELS = ROOT / "tools" / f"ros-{DISTRO}.txt"
"""Without ROS's `lark-parser`, which would hide the newer `lark` that Waylog needs."""
STAND_INS = ROOT / "tests" / "ros" / "interfaces"
"""The few types of tf2, vision_msgs and Nav2 that Waylog uses, since those packages have no wheels."""
MODEL = ROOT / "ros" / "waffle_agent_msgs"
BUILD = ROOT / "build" / "ros" / DISTRO
BASE, OVERLAY = BUILD / "base", BUILD / "overlay"
PYTHON = f"python{sysconfig.get_python_version()}"
SITE = Path("lib", PYTHON, "site-packages")
STAND_IN = """cmake_minimum_required(VERSION 3.20)
project({name})
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
# Python needs nothing of C++, which is half of the work.
list(FILTER AMENT_EXTENSIONS_rosidl_generate_idl_interfaces EXCLUDE REGEX "_cpp:")
rosidl_generate_interfaces({name} {files} DEPENDENCIES geometry_msgs)
ament_package()
"""


def variables(*, overlay: bool = True) -> dict[str, str]:
    """As sourcing a workspace sets them. Without the overlay, only ROS's common interfaces are there."""
    prefixes = [OVERLAY, BASE] if overlay else [BASE]
    libraries = [*(prefix / "lib" for prefix in prefixes), *(BASE / SITE).glob("ros_*.libs")]
    paths = {
        "AMENT_PREFIX_PATH": prefixes,
        "CMAKE_PREFIX_PATH": prefixes,
        "LD_LIBRARY_PATH": libraries,
        "PYTHONPATH": [ROOT, *(prefix / SITE for prefix in prefixes)],
    }
    return {
        **{name: os.pathsep.join(map(str, paths[name])) for name in paths},
        "PYTHONDONTWRITEBYTECODE": "",  # Or each of the many generators and nodes compiles its imports anew.
        "PYTHONPYCACHEPREFIX": str(BUILD / "bytecode"),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_LOG_DIR": str(BUILD / "log"),
    }


def isolated(command: Sequence[object]) -> list[str]:
    """With loopback alone, as discovery multicasts; with its own shared memory; and leaving no process."""
    unshare = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    prepare = 'ip link set lo up && mount -t tmpfs tmpfs /dev/shm && "$@"'
    return [*unshare, "sh", "-c", prepare, "sh", *map(str, command)]


def build() -> None:
    """Unless what it is built from is unchanged."""
    if missing := [name for name in ("cmake", "make", "g++", "ip", "unshare") if not shutil.which(name)]:
        sys.exit(f"ROS 2 needs {', '.join(missing)}. On Debian: apt install cmake make g++ iproute2")
    sources = sorted(
        path for path in [Path(__file__), WHEELS, *STAND_INS.rglob("*"), *MODEL.rglob("*")] if path.is_file()
    )
    stamp = BUILD / hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + PYTHON.encode()).hexdigest()
    BUILD.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{BUILD}.lock"):
        if not stamp.exists():
            shutil.rmtree(BUILD, ignore_errors=True)
            _install_wheels()
            _build_interfaces()
            stamp.touch()


def _install_wheels() -> None:
    options = ["--quiet", "--no-deps", "--no-compile", "--ignore-installed", "--no-warn-script-location"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, "--prefix", BASE, "-r", WHEELS], check=True
    )
    theirs = "/opt/python/cp{0}-cp{0}".format(sysconfig.get_config_var("py_version_nodot"))
    for path in BASE.glob("share/*/cmake/*_pyExport.cmake"):  # They name the machine that built them.
        text = path.read_text().replace(f"{theirs}/include/{PYTHON}", sysconfig.get_path("include"))
        path.write_text(text.replace(f"{theirs}/{SITE}/numpy/_core/include", numpy.get_include()))


def _build_interfaces() -> None:
    for source in STAND_INS.iterdir():
        _write_package(source, BUILD / "src" / source.name)
    colcon = [sys.executable, "-m", "colcon", "--log-base", os.devnull, "build", "--merge-install"]
    places = ["--base-paths", MODEL, BUILD / "src", "--install-base", OVERLAY]
    cmake = ["--cmake-args", f"-DPython3_EXECUTABLE={sys.executable}", "-DBUILD_TESTING=OFF", "-Wno-dev"]
    env = {**os.environ, **variables(overlay=False)}
    subprocess.run([*colcon, *places, *cmake], cwd=BUILD, env=env, check=True, stdout=subprocess.DEVNULL)


def _write_package(source: Path, package: Path) -> None:
    shutil.copytree(source, package)
    manifest = (MODEL / "package.xml").read_text().replace(MODEL.name, source.name)
    (package / "package.xml").write_text(manifest)
    files = " ".join(str(path.relative_to(source)) for path in sorted(source.glob("*/*")))
    (package / "CMakeLists.txt").write_text(STAND_IN.format(name=source.name, files=files))


if __name__ == "__main__":
    build()
    if sys.argv[1:]:
        os.execvpe("unshare", isolated(sys.argv[1:]), {**os.environ, **variables()})
