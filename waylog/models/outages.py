"""Waiting out an endpoint's outage, one request at a time.

The wait is inside the call of the model. So no other model's work is done again, a tracker is not left
between two frames, and whoever called commits nothing until there is an answer.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from waylog.errors import UnavailableError
from waylog.models.endpoint import EndpointError

T = TypeVar("T")

FIRST_DELAY_SECONDS, MAX_DELAY_SECONDS = 0.5, 15.0
MAX_FAILURES_ALONE = 3
"""A request is given up when it has failed this often just after a control request succeeded."""
STOP_CHECK_SECONDS = 0.1
LOADING_STATUS = 503

logger = logging.getLogger(__name__)


class WaitAbandoned(BaseException):
    """The end of a wait by a stop. It is no `Exception`, so that nothing takes it for a frame's failure."""


class OutageWaiter:
    """A retry policy with exponential backoff, which goes on until it is stopped.

    `report` is called with the cause at each failure, and with None when the endpoint has answered.
    """

    def __init__(self, report: Callable[[str | None], None]) -> None:
        self._report, self._stopped = report, threading.Event()

    def stop(self) -> None:
        """From any thread, make every present and later wait raise `WaitAbandoned`."""
        self._stopped.set()

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Make the block's calls of `outlast_outage` wait by this policy."""
        token = _waiter.set(self)
        try:
            yield
        finally:
            _waiter.reset(token)

    def retry(self, request: Callable[[], T], control: Callable[[], object]) -> T:
        """Return the request's result, and try again for as long as the endpoint is at fault."""
        try:
            result = self._retry(request, control)
        except Exception:  # The endpoint works, and refuses this request.
            self._report(None)
            raise
        self._report(None)
        return result

    def _retry(self, request: Callable[[], T], control: Callable[[], object]) -> T:
        delays, failures_alone, has_failed = _backoff(), 0, False
        while True:
            works_for_others = False
            try:
                if has_failed:
                    self._check(control)
                    works_for_others = True
                return self._call(request)
            except EndpointError as error:
                failures_alone += works_for_others and not error.is_busy
                if failures_alone == MAX_FAILURES_ALONE:
                    raise UnavailableError(f"This input fails, and others do not. {error}") from None
                self._report(str(error))
            if self._stopped.wait(next(delays)):
                raise WaitAbandoned
            has_failed = True

    def _check(self, control: Callable[[], object]) -> None:
        """Raise `EndpointError` unless the endpoint answers the control request, if only to refuse it."""
        try:
            self._call(control)
        except EndpointError:
            raise
        except UnavailableError:
            pass

    def _call(self, request: Callable[[], T]) -> T:
        """Make a request in a thread of its own, so that a stop need not wait for its timeout."""
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(request())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        while not wait([future], STOP_CHECK_SECONDS).done:
            if self._stopped.is_set():
                raise WaitAbandoned
        return future.result()


_waiter: ContextVar[OutageWaiter | None] = ContextVar("waiter", default=None)


def outlast_outage(request: Callable[[], T], control: Callable[[], object]) -> T:
    """Return a request's result, after any outage if an `OutageWaiter` is in force.

    `control` is a harmless request of the same kind. It tells an outage from an input that breaks the server.
    """
    waiter = _waiter.get()
    return waiter.retry(request, control) if waiter else request()


def wait_while_loading(request: Callable[[], T], limit: float) -> T:
    """Return a request's result, and repeat it for up to `limit` seconds while the endpoint answers 503.

    A person is waiting for it, so any other failure is raised at once.
    """
    delays, deadline = _backoff(), None
    while True:
        try:
            return request()
        except EndpointError as error:
            if error.status != LOADING_STATUS:
                raise
            if deadline is None:
                deadline = time.monotonic() + limit
                logger.warning("Waiting up to %(limit)g s. %(cause)s", {"limit": limit, "cause": str(error)})
            if (left := deadline - time.monotonic()) <= 0:
                message = f"Stopped waiting after {limit:g} s (WAYLOG_ENDPOINT_WAIT). {error}"
                raise EndpointError(message, error.status) from None
        time.sleep(min(next(delays), left))


def _backoff() -> Iterator[float]:
    """Yield the seconds to wait before each retry, which double up to a limit."""
    delay = FIRST_DELAY_SECONDS
    while True:
        yield delay
        delay = min(2 * delay, MAX_DELAY_SECONDS)
