"""The work that starts from plain words: a question's bounds, and the agent and its tools."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, tzinfo
from functools import partial
from zoneinfo import ZoneInfo

from waylog.api import arguments
from waylog.api.config import Config
from waylog.api.handle import ScopeHandle
from waylog.api.wiring import chat_settings
from waylog.errors import InvalidInputError, UnavailableError
from waylog.models.chat import open_chat
from waylog.models.completions import ExtraBody
from waylog.queries.agent.conversation import AgentConversation
from waylog.queries.agent.records import ToolRecord
from waylog.queries.agent.requests import ToolRequest
from waylog.queries.agent.searches import SearchTools
from waylog.queries.agent.toolbox import Toolbox
from waylog.queries.object_ids import full_id
from waylog.queries.questions.answer import Answer
from waylog.queries.questions.asking import answer_question
from waylog.queries.questions.executor import execute
from waylog.queries.questions.plan import Plan
from waylog.queries.questions.scenes import QueryBounds, latest_pose, present_time
from waylog.queries.questions.things import Setting
from waylog.schemas.times import TimeArgument

Goto = Callable[[str], object]
"""Sends the robot to the object with an id."""


def query_bounds(
    handle: ScopeHandle,
    mode: str,
    now: TimeArgument | None = None,
    since: TimeArgument | None = None,
    until: TimeArgument | None = None,
    robot: str | None = None,
) -> QueryBounds:
    """Check a question's options, and return the part of the memory that may answer it."""
    mode = arguments.memory_mode(mode)
    now, since, until = map(arguments.optional_time, (handle.time if now is None else now, since, until))
    until = min((time for time in (now, until) if time is not None), default=None)
    if since is not None and until is not None and since > until:
        raise InvalidInputError("`since` is later than `until` or `now`, so nothing could match.")
    return QueryBounds(handle.partition, mode, since, until, now, robot)


def time_zone(config: Config, given: str | tzinfo | None) -> tzinfo | None:
    """Return the zone that is given or configured, or None for the machine's."""
    zone = config.get("zone", given)
    if zone is None or isinstance(zone, tzinfo):
        return zone
    with suppress(ValueError):
        return datetime.strptime(str(zone).strip().upper().removeprefix("UTC") or "Z", "%z").tzinfo
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(str(zone).strip())
    raise InvalidInputError(
        f"There is no time zone {zone!r:.60}. Give one such as Europe/Berlin, UTC or +01:00."
    )


def ask(
    handle: ScopeHandle, question: str, bounds: QueryBounds, zone: tzinfo | None, *, explain: bool
) -> Answer:
    """Answer a question with the built-in parser."""
    with handle.view() as view:
        setting = Setting(view, bounds, handle.embedder(view), handle.finder(view))
        return answer_question(question, setting, zone, partial(_is_word, handle), explain=explain)


def run_plan(handle: ScopeHandle, plan: Plan, bounds: QueryBounds) -> Answer:
    """Run a plan that a language model has made."""
    with handle.view() as view:
        return execute(plan, Setting(view, bounds, handle.embedder(view), handle.finder(view)))


def _is_word(handle: ScopeHandle, word: str) -> bool:
    """Tell English from a typo by the default embedder's vocabulary. Without it, nothing is a typo."""
    try:
        return handle.components.embed.is_word(word)
    except UnavailableError:
        return True


def toolbox(handle: ScopeHandle, bounds: QueryBounds, goto: Goto | None) -> Toolbox:
    """Return the tools that a language model may call. Only with `goto` can it drive the robot."""

    def read(request: ToolRequest) -> list[ToolRecord]:
        """Run a search in a view of its own, so that none is held open while a model thinks."""
        with handle.view() as view:
            return SearchTools(view, bounds, handle.finder(view), handle.caption_search(view))(request)

    def navigate(object: str) -> ToolRecord:
        assert goto is not None
        with handle.view() as view:  # A model may drive to an object that it has found, and nowhere else.
            id = view.map.listed(full_id(view.map, arguments.id(object))).state.id
        goto(id)
        return ToolRecord(f"goto-{object}", "task", "The robot was sent. `task_state` shows how far it is.")

    return Toolbox(bounds.mode, read, navigate if goto else None, lambda plan: run_plan(handle, plan, bounds))


def ask_agent(
    handle: ScopeHandle,
    question: str,
    bounds: QueryBounds,
    model: str | None,
    steps: int,
    timeout: float,
    goto: Goto | None,
    extra_body: ExtraBody | None,
    zone: tzinfo | None,
    *,
    explain: bool,
) -> Answer:
    """Let a language model answer through the tools, in at most `steps` requests."""
    if not 0 < timeout <= 86_400:
        raise InvalidInputError(f"The timeout must be more than 0 seconds and at most a day, not {timeout}.")
    if (steps := arguments.count(steps, "The number of steps")) < 2:
        raise InvalidInputError("The agent needs at least 2 steps: one to search and one to answer.")
    with handle.view() as view:
        now = present_time(view, bounds, latest_pose(view, bounds))
    with open_chat(chat_settings(handle.config, model, extra_body, timeout)) as chat:
        conversation = AgentConversation(chat, toolbox(handle, bounds, goto), now, explain=explain)
        return conversation.answer(question, zone, steps)
