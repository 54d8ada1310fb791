"""Questions in plain words."""

from typing import cast, get_args

from waylog.api import arguments
from waylog.api.memory.tasking import Tasking
from waylog.api.wiring import option_or_env
from waylog.errors import WaylogError
from waylog.models.chat import open_chat
from waylog.models.endpoint import TIMEOUT_SECONDS
from waylog.queries.agent.conversation import DEFAULT_STEPS, AgentConversation
from waylog.queries.agent.records import ToolRecord
from waylog.queries.agent.requests import ToolRequest
from waylog.queries.agent.searches import SearchTools
from waylog.queries.agent.toolbox import Toolbox
from waylog.queries.captions import CaptionSearch
from waylog.queries.questions.answer import Answer
from waylog.queries.questions.answerer import QuestionAnswerer
from waylog.queries.questions.parser import parse_question
from waylog.queries.questions.scenes import MemoryMode, QueryBounds, latest_pose, present_time
from waylog.queries.text_match import validate_query
from waylog.schemas.times import TimeArgument

MODES = get_args(MemoryMode)
DEFAULT_CHAT_MODEL = "gpt-4o"


class Answering(Tasking):
    def ask(
        self,
        question: str,
        *,
        now: TimeArgument | None = None,
        since: TimeArgument | None = None,
        until: TimeArgument | None = None,
        robot: str | None = None,
        memory: str = "both",
        agent: bool = False,
        model: str | None = None,
        steps: int = DEFAULT_STEPS,
        timeout: float = TIMEOUT_SECONDS,
        allow_navigation: bool = False,
    ) -> Answer:
        """Answer from what was seen between `since` and `until`, and not after `now`.

        With `agent`, the `model` at OPENAI_BASE_URL answers through tools, in at most `steps` requests.
        """
        question, bounds = validate_query(question), self._bounds(memory, now, since, until, robot)
        if not agent:
            if allow_navigation or model:
                raise WaylogError("Only the agent uses a model or drives the robot: add --agent.")
            with self._view() as projection:
                embed = self._embedder(projection)
                return QuestionAnswerer(parse_question(question), projection, bounds, embed).answer()

        if not 0 < timeout <= 86_400:
            raise WaylogError(f"The timeout must be more than 0 seconds and at most a day, not {timeout}.")
        if (steps := arguments.count(steps, "The number of steps")) < 2:
            raise WaylogError("The agent needs at least 2 steps: one to search and one to answer.")
        with self._view() as projection:
            present = present_time(projection, bounds, latest_pose(projection, bounds))
        with open_chat(option_or_env(model, "MODEL", DEFAULT_CHAT_MODEL), timeout) as chat:
            conversation = AgentConversation(chat, self._toolbox(bounds, allow_navigation))
            return conversation.answer(question, present or bounds.now, steps)

    def _bounds(
        self,
        mode: str,
        now: TimeArgument | None = None,
        since: TimeArgument | None = None,
        until: TimeArgument | None = None,
        robot: str | None = None,
    ) -> QueryBounds:
        if mode not in MODES:
            raise WaylogError(f"The memory is one of {', '.join(MODES)}, not {mode!r}.")
        now = self._at if now is None else now
        now, since, until = (None if each is None else arguments.time(each) for each in (now, since, until))
        until = min((each for each in (now, until) if each is not None), default=None)
        if since is not None and until is not None and since > until:
            raise WaylogError("`since` is later than `until` or `now`, so nothing could match.")
        return QueryBounds(
            self._log.partition_of(self.scope), cast(MemoryMode, mode), since, until, now, robot
        )

    def _toolbox(self, bounds: QueryBounds, allow_navigation: bool) -> Toolbox:
        def read(request: ToolRequest) -> list[ToolRecord]:
            """A view for each call, so that none is held open while a model thinks."""
            with self._view() as projection:
                embed = self._embedder(projection)
                captions = CaptionSearch(self.scope, embed, self._milvus)
                return SearchTools(projection, bounds, embed, captions)(request)

        def navigate(object: str) -> ToolRecord:
            self.goto(object)
            return ToolRecord(
                f"goto-{object}", "task", "The robot was sent. `task_state` shows how far it is."
            )

        return Toolbox(bounds.mode, read, navigate if allow_navigation else None)
