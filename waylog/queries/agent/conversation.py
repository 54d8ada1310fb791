"""The agent: a model calls tools for a few steps, and ends with an answer that cites records."""

import re

import msgspec
from msgspec.structs import replace

from waylog.errors import InvalidInputError, NotFoundError, RefusedError, UnavailableError, WaylogError
from waylog.models.chat import Chat, ToolCall
from waylog.queries.agent.records import ToolRecord, answer_result
from waylog.queries.agent.requests import CAPTION_TOOLS, OBJECT_TOOLS, GiveAnswer, Navigate, RunPlan, ToolRequest
from waylog.queries.agent.toolbox import TOOL_GUIDANCE, Toolbox, parse_request
from waylog.queries.questions.answer import MAX_CANDIDATES, Answer, AnswerCandidate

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
COUNT_ADVICE = (
    'Do not count records yourself. Call run_plan with the output "count", and cite the id of its answer. '
    "If the question is not of how many, leave `count` out."
)
OPENING_VERDICT = re.compile(r"\W*(yes|no)\W*?(?:[,.;:!]|$)", re.IGNORECASE)
GRAPH_TOOLS = [*OBJECT_TOOLS, RunPlan]


class AgentGaveNoAnswer(UnavailableError):
    """The error for a model that used up its steps without answering, though its endpoint worked."""


class AgentConversation:
    """One question's exchange with a language model, which may call the memory's tools."""

    def __init__(self, chat: Chat, toolbox: Toolbox, *, explain: bool = False) -> None:
        self._chat, self._toolbox, self._explain = chat, toolbox, explain
        self._plan_answers: dict[str, Answer] = {}
        """The executor's whole answers, by the ids of their records."""
        self._records_by_id: dict[str, ToolRecord] = {}
        self._used_tools: set[type[ToolRequest]] = set()

    def answer(self, question: str, clock: str, steps: int) -> Answer:
        """Let the model call tools until it answers. Raise `AgentGaveNoAnswer` after `steps` requests.

        `clock` tells the model the time. A mistake in a call is reported to the model, which may try again.
        The last step offers only `give_answer`.
        """
        self._chat.add_message("system", f"{SYSTEM_PROMPT} {TOOL_GUIDANCE} {clock}".strip())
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
                    if answer := self._run_call(call, tools):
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

    def _run_call(self, call: ToolCall, tools: list[type[ToolRequest]]) -> Answer | None:
        """Run one tool call and report its result to the model. Return the answer, if the call gives it."""
        request = parse_request(tools, call.name, call.arguments)
        if isinstance(request, GiveAnswer):
            return self._final_answer(request)
        if isinstance(request, Navigate):
            self._cited_records([request.object])
            if Navigate in self._used_tools:
                raise RefusedError("The robot has been sent once already for this question.")
        if isinstance(request, RunPlan):
            result = answer_result(computed := self._toolbox.execute(request.plan))
            plan = request.plan if self._explain else None
            self._plan_answers[result.records[0].id] = replace(computed, plan=plan)
        else:
            result = self._toolbox.run(request)
        self._used_tools.add(type(request))
        self._records_by_id |= {record.id: record for record in result.records}
        self._chat.add_tool_result(call, msgspec.json.encode(result).decode())
        return None

    def _final_answer(self, given: GiveAnswer) -> Answer:
        """Check the model's answer, and complete it from the records that it cites.

        The model supplies the words. Every other value comes from the first plan that it cites, or else from
        the records. The answer is never `exact`, as nothing checks that the plan fits the question.
        """
        cited = self._cited_records(given.records)
        if not self._used_tools:
            raise RefusedError("Search the memory before you answer.")
        if given.found and not cited:
            raise InvalidInputError("An answer that found something must cite the id of a record.")
        evidence = list(dict.fromkeys(ref for record in cited for ref in record.evidence))
        fallback = OBJECT_TOOLS[0] in self._toolbox.tools and self._has_used(CAPTION_TOOLS)
        if plan_id := next((record.id for record in cited if record.id in self._plan_answers), None):
            computed = self._plan_answers[plan_id]
            _check_agreement(given, plan_id, computed)
            return replace(
                computed,
                text=given.text,
                exact=False,
                evidence=list(dict.fromkeys([*computed.evidence, *evidence])),
                fallback=fallback or computed.fallback,
            )
        if given.count is not None:
            raise RefusedError(COUNT_ADVICE)
        located = filter(None, (_candidate(record, given.first_seen) for record in cited))
        candidates = list(located) if given.found else []
        return Answer(
            found=given.found,
            text=given.text,
            position=candidates[0].position if candidates else None,
            time=candidates[0].time if candidates else None,
            candidates=candidates[:MAX_CANDIDATES],
            evidence=evidence,
            fallback=fallback,
        )

    def _cited_records(self, ids: tuple[str, ...] | list[str]) -> list[ToolRecord]:
        """Return the records with these ids. Raise if one of them was never returned by a tool."""
        if unknown := [id for id in ids if id not in self._records_by_id]:
            raise NotFoundError(f"No tool has returned a record with the id {unknown[0]!r:.60}.")
        return [self._records_by_id[id] for id in dict.fromkeys(ids)]


def _check_agreement(given: GiveAnswer, plan_id: str, computed: Answer) -> None:
    """Raise if the model's count, or the yes or no that opens its text, is not the executor's."""
    if given.count is not None and computed.count is None:
        raise RefusedError(f"{plan_id} has no count. {COUNT_ADVICE}")
    if given.count not in (None, computed.count):
        raise RefusedError(f"{plan_id} counts {computed.count}. Give that, or cite first the plan that you mean.")
    opening = OPENING_VERDICT.match(given.text)
    if opening and computed.verdict not in (None, opening[1].lower()):
        raise RefusedError(
            f"The verdict of {plan_id} is {computed.verdict}. Say that, or cite first the plan that you mean."
        )


def _candidate(record: ToolRecord, first_seen: bool) -> AnswerCandidate | None:
    """Return a cited record as a candidate of the answer, or None if it has no position and time."""
    if record.position is None or record.time is None or record.position_source is None:
        return None
    time = record.first_seen if first_seen and record.first_seen is not None else record.time
    object_id = record.id if record.kind == "object" else None
    where = record.position, time, record.position_source
    return AnswerCandidate(*where, record.text, object_id, [*record.evidence], record.missing)
