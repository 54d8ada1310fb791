"""Questions in plain words."""

from typing import cast, get_args

from waylog import arguments
from waylog.errors import WaylogError
from waylog.memory.tasking import Tasking
from waylog.models.chat import open_chat
from waylog.models.endpoint import TIMEOUT_SECONDS
from waylog.recall.agent.conversation import STEPS, Conversation
from waylog.recall.agent.records import Record
from waylog.recall.agent.requests import Request
from waylog.recall.agent.searches import Searches
from waylog.recall.agent.toolbox import Toolbox
from waylog.recall.answers.answer import Answer
from waylog.recall.answers.inquiry import Inquiry
from waylog.recall.answers.question import understand
from waylog.recall.answers.scenes import Bounds, Mode, latest_pose, present_time
from waylog.recall.captions import CaptionSearch
from waylog.recall.matching import checked
from waylog.schemas.times import When
from waylog.wiring import option

MODES = get_args(Mode)
MODEL = "gpt-4o"


class Answering(Tasking):
    def ask(
        self,
        question: str,
        *,
        now: When | None = None,
        since: When | None = None,
        until: When | None = None,
        robot: str | None = None,
        memory: str = "both",
        agent: bool = False,
        model: str | None = None,
        steps: int = STEPS,
        timeout: float = TIMEOUT_SECONDS,
        allow_navigation: bool = False,
    ) -> Answer:
        """Answer from what was seen between `since` and `until`, and not after `now`.

        With `agent`, the `model` at OPENAI_BASE_URL answers through tools, in at most `steps` requests.
        """
        question, bounds = checked(question), self._bounds(memory, now, since, until, robot)
        if not agent:
            if allow_navigation or model:
                raise WaylogError("Only the agent uses a model or drives the robot: add --agent.")
            with self._view() as projection:
                embed = self._embedder(projection)
                return Inquiry(understand(question), projection, bounds, embed).answer()

        if not 0 < timeout <= 86_400:
            raise WaylogError(f"The timeout must be more than 0 seconds and at most a day, not {timeout}.")
        if (steps := arguments.count(steps, "The number of steps")) < 2:
            raise WaylogError("The agent needs at least 2 steps: one to search and one to answer.")
        with self._view() as projection:
            present = present_time(projection, bounds, latest_pose(projection, bounds))
        with open_chat(option(model, "MODEL", MODEL), timeout) as chat:
            conversation = Conversation(chat, self._toolbox(bounds, allow_navigation))
            return conversation.answer(question, present or bounds.now, steps)

    def _bounds(
        self,
        mode: str,
        now: When | None = None,
        since: When | None = None,
        until: When | None = None,
        robot: str | None = None,
    ) -> Bounds:
        if mode not in MODES:
            raise WaylogError(f"The memory is one of {', '.join(MODES)}, not {mode!r}.")
        now = self._at if now is None else now
        now, since, until = (None if each is None else arguments.time(each) for each in (now, since, until))
        until = min((each for each in (now, until) if each is not None), default=None)
        if since is not None and until is not None and since > until:
            raise WaylogError("`since` is later than `until` or `now`, so nothing could match.")
        return Bounds(self._log.partition_of(self.scope), cast(Mode, mode), since, until, now, robot)

    def _toolbox(self, bounds: Bounds, allow_navigation: bool) -> Toolbox:
        def read(request: Request) -> list[Record]:
            """A view for each call, so that none is held open while a model thinks."""
            with self._view() as projection:
                embed = self._embedder(projection)
                captions = CaptionSearch(self.scope, embed, self._milvus)
                return Searches(projection, bounds, embed, captions)(request)

        def navigate(object: str) -> Record:
            self.goto(object)
            return Record(f"goto-{object}", "task", "The robot was sent. `task_state` shows how far it is.")

        return Toolbox(bounds.mode, read, navigate if allow_navigation else None)
