"""The agent: a model calls tools for a few steps, and ends with an answer that cites records."""

from datetime import tzinfo

import msgspec
from msgspec.structs import replace

from waylog.errors import NotFoundError, RefusedError, UnavailableError, WaylogError
from waylog.models.chat import Chat, ToolCall
from waylog.queries.agent.answers import complete_answer
from waylog.queries.agent.records import ToolRecord, answer_result
from waylog.queries.agent.requests import (
    CAPTION_TOOLS,
    OBJECT_TOOLS,
    GiveAnswer,
    Navigate,
    RunPlan,
    ToolRequest,
)
from waylog.queries.agent.toolbox import TOOL_GUIDANCE, Toolbox, describe_clock, parse_request
from waylog.queries.questions.answer import Answer

DEFAULT_STEPS = 8
MAX_CALLS_PER_STEP = 4

SYSTEM_PROMPT = (
    "You answer questions about what a robot saw and did, from the tools alone. If they do not show it, say "
    '"Not seen". Begin the answer to a yes-or-no question with Yes, No or Unknown. Always end by calling '
    "give_answer, and cite the plan that settled the question, even if it found nothing."
)
REMINDER_PROMPT = (
    "Call a tool. If you have the answer, call give_answer with the ids of the records that show it."
)
GRAPH_TOOLS: list[type[ToolRequest]] = [*OBJECT_TOOLS, RunPlan]


class AgentGaveNoAnswer(UnavailableError):
    """The error for a model that used up its steps without answering, though its endpoint worked."""


class AgentConversation:
    """One question's exchange with a language model, which may call the memory's tools."""

    def __init__(self, chat: Chat, toolbox: Toolbox, now: float, *, explain: bool = False) -> None:
        self._chat, self._toolbox, self._now, self._explain = chat, toolbox, now, explain
        self._plan_answers: dict[str, Answer] = {}
        """The executor's whole answers, by the ids of their records."""
        self._records_by_id: dict[str, ToolRecord] = {}
        self._used_tools: set[type[ToolRequest]] = set()

    def answer(self, question: str, zone: tzinfo | None, steps: int) -> Answer:
        """Let the model call tools until it answers. Raise `AgentGaveNoAnswer` after `steps` requests.

        The model is told the time in `zone`. A mistake in a call is reported to it, and it may try again.
        The last step offers only `give_answer`.
        """
        self._chat.add_message("system", f"{SYSTEM_PROMPT} {TOOL_GUIDANCE} {describe_clock(self._now, zone)}")
        self._chat.add_message("user", question)
        problem = ""
        for step in range(1, steps + 1):
            tools: list[type[ToolRequest]] = [GiveAnswer] if step == steps else self._offered_tools()
            definitions = [(tool.name(), tool.description(), tool.schema()) for tool in tools]
            calls = self._chat.request_tool_calls(definitions, MAX_CALLS_PER_STEP)
            if not calls:
                problem = "It called no tool."
                self._chat.add_message("user", REMINDER_PROMPT)
            for call in calls:
                try:
                    if answer := self._run_call(call, tools, is_last=step == steps):
                        return answer
                except WaylogError as error:
                    problem = f"Its last mistake: {error}"
                    self._chat.add_tool_result(call, msgspec.json.encode({"error": str(error)}).decode())
        has_navigated = Navigate in self._used_tools
        moved = " It did send the robot on its way: see `waylog tasks`." if has_navigated else ""
        raise AgentGaveNoAnswer(f"The model gave no answer in {steps} steps. {problem}{moved}")

    def _offered_tools(self) -> list[type[ToolRequest]]:
        """Return the tools that the model may call next.

        If there are object tools, the caption tools are withheld until one of those or a plan has been used.
        """
        tools = self._toolbox.tools
        withheld = CAPTION_TOOLS if OBJECT_TOOLS[0] in tools and not self._has_used(GRAPH_TOOLS) else []
        return [*(tool for tool in tools if tool not in withheld), GiveAnswer]

    def _has_used(self, tools: list[type[ToolRequest]]) -> bool:
        """Return whether the model has called any of these tools."""
        return not self._used_tools.isdisjoint(tools)

    def _run_call(self, call: ToolCall, tools: list[type[ToolRequest]], *, is_last: bool) -> Answer | None:
        """Run one tool call and report its result to the model. Return the answer, if the call gives it."""
        request = parse_request(tools, call.name, call.arguments)
        if isinstance(request, GiveAnswer):
            return self._final_answer(request, is_last=is_last)
        if isinstance(request, Navigate):
            self._cited_records([request.object])
            if Navigate in self._used_tools:
                raise RefusedError("The robot has been sent once already for this question.")
        if isinstance(request, RunPlan):
            self._used_tools.add(RunPlan)  # One that fails for a thing never seen is a search too.
            result = answer_result(computed := self._toolbox.execute(request.plan))
            plan = request.plan if self._explain else None
            self._plan_answers[result.records[0].id] = replace(computed, plan=plan)
        else:
            result = self._toolbox.run(request)
        self._used_tools.add(type(request))
        for record in result.records:  # A plan lists some objects by name alone, which must not hide more.
            if record.position is not None or record.id not in self._records_by_id:
                self._records_by_id[record.id] = record
        self._chat.add_tool_result(call, msgspec.json.encode(result).decode())
        return None

    def _final_answer(self, given: GiveAnswer, *, is_last: bool) -> Answer:
        """Check the model's answer, and complete it from the records that it cites."""
        cited = self._cited_records(given.records)
        if not self._used_tools:
            raise RefusedError("Search the memory before you answer.")
        answer = complete_answer(given, cited, self._plan_answers, self._now, is_last=is_last)
        fell_back = OBJECT_TOOLS[0] in self._toolbox.tools and self._has_used(CAPTION_TOOLS)
        return replace(answer, fallback=answer.fallback or fell_back)

    def _cited_records(self, ids: tuple[str, ...] | list[str]) -> list[ToolRecord]:
        """Return the records with these ids. Raise if one of them was never returned by a tool."""
        if unknown := [id for id in ids if id not in self._records_by_id]:
            raise NotFoundError(f"No tool has returned a record with the id {unknown[0]!r:.60}.")
        return [self._records_by_id[id] for id in dict.fromkeys(ids)]
