"""The agent: a model calls tools for a few steps, and ends with an answer that cites records."""

import msgspec

from waylog.errors import WaylogError
from waylog.models.chat import Chat, ToolCall
from waylog.queries.agent.records import ToolRecord
from waylog.queries.agent.requests import CAPTION_TOOLS, OBJECT_TOOLS, GiveAnswer, Navigate, ToolRequest
from waylog.queries.agent.toolbox import TOOL_GUIDANCE, Toolbox, parse_request
from waylog.queries.questions.answer import MAX_CANDIDATES, Answer, AnswerCandidate

DEFAULT_STEPS = 8
MAX_CALLS_PER_STEP = 4

SYSTEM_PROMPT = (
    "You answer questions about what a robot saw and did, from the tools alone. If they do not show it, say "
    '"Not seen". Begin the answer to a yes-or-no question with Yes or No. Always end by calling give_answer.'
)
REMINDER_PROMPT = (
    "Call a tool. If you have the answer, call give_answer with the ids of the records that show it."
)


class AgentGaveNoAnswer(WaylogError):
    """The endpoint worked, but the model used up its steps."""


class AgentConversation:
    def __init__(self, chat: Chat, toolbox: Toolbox) -> None:
        self._chat, self._toolbox = chat, toolbox
        self._returned: dict[str, ToolRecord] = {}
        self._used: set[type[ToolRequest]] = set()

    def answer(self, question: str, now: float | None, steps: int) -> Answer:
        clock = "" if now is None else f" The time now is {now:.0f}."
        self._chat.tell("system", f"{SYSTEM_PROMPT} {TOOL_GUIDANCE}{clock}")
        self._chat.tell("user", question)
        problem = ""
        for step in range(1, steps + 1):
            tools: list[type[ToolRequest]] = [GiveAnswer] if step == steps else self._offered()
            calls = self._chat.turn(
                [(t.name(), t.description(), t.schema()) for t in tools], MAX_CALLS_PER_STEP
            )
            if not calls:
                problem = "It called no tool."
                self._chat.tell("user", REMINDER_PROMPT)
            for call in calls:
                try:
                    if answer := self._carry_out(call, tools):
                        return answer
                except WaylogError as error:
                    problem = f"Its last mistake: {error}"
                    self._chat.report(call, msgspec.json.encode({"error": str(error)}).decode())
        moved = " It did send the robot on its way: see `waylog tasks`." if Navigate in self._used else ""
        raise AgentGaveNoAnswer(f"The model gave no answer in {steps} steps. {problem}{moved}")

    def _offered(self) -> list[type[ToolRequest]]:
        """The graph goes first: where there is one, the captions come only once it has been searched."""
        tools = self._toolbox.tools
        waiting = CAPTION_TOOLS if OBJECT_TOOLS[0] in tools and self._used.isdisjoint(OBJECT_TOOLS) else []
        return [*(tool for tool in tools if tool not in waiting), GiveAnswer]

    def _carry_out(self, call: ToolCall, tools: list[type[ToolRequest]]) -> Answer | None:
        request = parse_request(tools, call.name, call.arguments)
        if isinstance(request, GiveAnswer):
            return self._concluded(request)
        if isinstance(request, Navigate):
            self._cited([request.object])
            if Navigate in self._used:
                raise WaylogError("The robot has been sent once already for this question.")
        result = self._toolbox.run(request)
        self._used.add(type(request))
        self._returned |= {record.id: record for record in result.records}
        self._chat.report(call, msgspec.json.encode(result).decode())
        return None

    def _concluded(self, given: GiveAnswer) -> Answer:
        """The model supplies the words. Positions, times and evidence come only from the tools."""
        cited = self._cited(given.records)
        if not self._used:
            raise WaylogError("Search the memory before you answer.")
        if given.found and not cited:
            raise WaylogError("An answer that found something must cite the id of a record.")
        places = [place for each in cited if given.found and (place := _candidate(each, given.first_seen))]
        return Answer(
            found=given.found,
            text=given.text,
            position=places[0].position if places else None,
            time=places[0].time if places else None,
            candidates=places[:MAX_CANDIDATES],
            evidence=list(dict.fromkeys(ref for record in cited for ref in record.evidence)),
            count=given.count,
            fallback=not (self._used.isdisjoint(OBJECT_TOOLS) or self._used.isdisjoint(CAPTION_TOOLS)),
        )

    def _cited(self, ids: tuple[str, ...] | list[str]) -> list[ToolRecord]:
        if unknown := [id for id in ids if id not in self._returned]:
            raise WaylogError(f"No tool has returned a record with the id {unknown[0]!r:.60}.")
        return [self._returned[id] for id in dict.fromkeys(ids)]


def _candidate(record: ToolRecord, first_seen: bool) -> AnswerCandidate | None:
    if record.position is None or record.time is None or record.position_source is None:
        return None
    time = record.first_seen if first_seen and record.first_seen is not None else record.time
    object_id = record.id if record.kind == "object" else None
    where = record.position, time, record.position_source
    return AnswerCandidate(*where, record.text, object_id, [*record.evidence], record.missing)
