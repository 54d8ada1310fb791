import importlib
import subprocess
import sys

BENCHMARKS = [
    "drive",
    "answer",
    "questions",
    "growth",
    "patrol",
    "alerts",
    "evidence",
    "withdrawal",
    "jobs",
    "bag",
    "tracking",
    "arm_clips",
    "node",
    "viewer",
    "throughput",
    "latency",
    "capacity",
    "appearance",
    "campus",
]

match sys.argv[1:] or BENCHMARKS:
    case [name]:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"\n{name}: {module.__doc__}", flush=True)
        module.main()
    case names:
        for name in names:  # A process each, as a child's peak memory starts from its parent's.
            subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
