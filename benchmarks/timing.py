import statistics
import time
from collections.abc import Callable


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def processor_seconds(work: Callable[[], object]) -> float:
    """Of all this process's threads. Unlike the clock, it does not count other users of the machine."""
    start = time.process_time()
    work()
    return time.process_time() - start


def medians(*measures: Callable[[], float], rounds: int) -> list[float]:
    """The measures take turns, so that a slow spell of the machine falls on all of them."""
    results = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results, strict=True)]


def verdict(what: str, value: float, *, at_least: float | None = None, at_most: float | None = None) -> None:
    met = value >= at_least if at_least is not None else value <= at_most
    target = f"at least {at_least:g}" if at_least is not None else f"at most {at_most:g}"
    print(f"  {what}: {value:.2f} (target {target}: {'met' if met else 'MISSED'})", flush=True)
