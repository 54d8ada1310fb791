"""An executor behind HTTP, on which an instruction is a resource named by its id."""

import http.client
import math
import time
import urllib.error
import urllib.parse
import urllib.request

import msgspec

from waylog.connectors.executors.executor import LOST_OUTCOME, ExecutorUnreachable, SkillOutcome
from waylog.errors import InvalidInputError
from waylog.schemas.task_events import ReportStatus
from waylog.schemas.task_records import InstructionIssued, RepairQueued

TIMEOUT_SECONDS = 5
MAX_REPLY_BYTES = 64 * 1024
DECLINED_STATUSES = (400, 409, 422)
UNSUPPORTED_STATUSES = (404, 405, 501)


class ExecutorDisconnected(ExecutorUnreachable):
    """The executor closed the connection after the request was sent, as it does when its process dies."""


class HttpExecutor:
    """An executor behind HTTP: PUT starts an instruction, GET polls it, and DELETE cancels it."""

    def __init__(self, url: str, token: str | None) -> None:
        if "@" in urllib.parse.urlsplit(url).netloc:
            raise InvalidInputError(
                "The executor's URL must hold no password. Set WAYLOG_EXECUTOR_TOKEN instead."
            )
        self._url, self._token = url.rstrip("/"), token
        self._declined: dict[str, SkillOutcome] = {}
        self._known_by: dict[str, float] = {}
        """For each instruction that the executor has taken, the time from which `GET` must know it."""

    def outcome(self, id: str) -> SkillOutcome | None:
        """Return the skill's status from the server. One that it took and then does not know is lost."""
        status, body = self._request("GET", f"instructions/{id}", None, allow=(404,))
        if status == 404:
            if id not in self._known_by:
                return self._declined.get(id)
            return SkillOutcome("started") if time.monotonic() < self._known_by[id] else LOST_OUTCOME
        try:
            outcome = msgspec.json.decode(body, type=SkillOutcome)
        except msgspec.DecodeError as error:
            problem = f"{self._url} answered GET with no status that Waylog knows ({error})"
            raise ExecutorUnreachable(problem) from None
        self._known_by[id] = -math.inf
        return outcome

    def check(self, instruction: InstructionIssued) -> None:
        """Do nothing, since the server has just answered `outcome`."""

    def start(self, instruction: InstructionIssued) -> None:
        path = f"instructions/{instruction.id}"
        try:
            status, body = self._request("PUT", path, instruction, allow=DECLINED_STATUSES)
        except ExecutorDisconnected:  # The skill may have killed the executor before it could answer.
            self._known_by[instruction.id] = time.monotonic() + TIMEOUT_SECONDS
            raise
        if status in DECLINED_STATUSES:
            reason = f"declined with {status}: {body.decode(errors='replace')}"
            self._declined[instruction.id] = SkillOutcome("failed", stationary=True, reason=reason)
        else:
            self._known_by[instruction.id] = time.monotonic() + TIMEOUT_SECONDS

    def cancel(self, id: str) -> None:
        self._request("DELETE", f"instructions/{id}", None, allow=(404,))

    def notice(self, repair: RepairQueued) -> None:
        self._request("POST", "repairs", repair, allow=DECLINED_STATUSES + UNSUPPORTED_STATUSES)

    def close(self) -> list[tuple[InstructionIssued, ReportStatus]]:
        """Leave any skill running. The next connector finds it by its id."""
        return []

    def _request(self, method: str, path: str, body: object, allow: tuple[int, ...]) -> tuple[int, bytes]:
        """Send a request, and return the status and body of a success or of an error status in `allow`.

        Anything else raises `ExecutorUnreachable`.
        """
        data = None if body is None else msgspec.json.encode(body)
        try:
            request = urllib.request.Request(f"{self._url}/{path}", data, method=method)
            request.add_header("Content-Type", "application/json")
            if self._token:
                request.add_unredirected_header("Authorization", f"Bearer {self._token}")
            try:
                reply = urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS)
            except urllib.error.HTTPError as error:
                if error.code not in allow:
                    error.close()
                    raise
                reply = error
            with reply:
                return reply.status, reply.read(MAX_REPLY_BYTES)
        except (OSError, http.client.HTTPException) as error:
            # urllib wraps in a URLError what goes wrong before the request has been sent.
            failure = ExecutorDisconnected if isinstance(error, ConnectionResetError) else ExecutorUnreachable
            raise failure(f"{method} {self._url}/{path} failed: {error}") from None
