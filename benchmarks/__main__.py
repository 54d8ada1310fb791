import importlib
import sys

BENCHMARKS = [
    "drive",
    "answer",
    "growth",
    "withdrawal",
    "bag",
    "tracking",
    "node",
    "viewer",
    "throughput",
    "latency",
    "campus",
]

for name in sys.argv[1:] or BENCHMARKS:
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"\n{name}: {module.__doc__}", flush=True)
    module.main()
