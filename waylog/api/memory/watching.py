"""Tasks from words, and their cameras."""

from collections.abc import Mapping, Sequence
from typing import Any

from waylog.api import arguments
from waylog.api.memory.answering import DEFAULT_CHAT_MODEL
from waylog.api.memory.tasking import Tasking
from waylog.api.wiring import PathArgument, option_or_env
from waylog.errors import WaylogError
from waylog.models.goals import draft_goal_facts
from waylog.projections.views import EventRefused
from waylog.queries.tasks import TaskOverview
from waylog.queries.text_match import validate_query
from waylog.schemas.task_events import Wanted

MAX_DRAFT_ENTITIES = 200


class Watching(Tasking):
    def watch_task(self, task: Mapping[str, Any] | PathArgument) -> TaskOverview:
        """Start a task's tracking afresh, from the `watch` of a `task` event or of a file that holds one."""
        fields = arguments.task_fields(task)
        return self._command("watch", task=fields.get("task"), watch=fields.get("watch"))

    def draft_task(
        self, words: str, *, name: str, entities: Sequence[str] = (), model: str | None = None
    ) -> dict[str, Any]:
        """A `task` event for a request in words. Nothing runs until it is given to `start_task`.

        Its goals are about the `entities`, or if none are given, about those that the scope knows.
        """
        words = validate_query(words)
        with self._view() as view:
            names = list(dict.fromkeys(map(str.strip, entities))) or [
                thing.name for thing in view.facts.entities()
            ]
            wordings = {each.name: each.instruction for each in view.facts.predicates}
        if not 0 < len(names) <= MAX_DRAFT_ENTITIES:
            raise WaylogError(
                f"Name the things that it may be about, 1 to {MAX_DRAFT_ENTITIES} of them, with --entity."
            )
        facts = draft_goal_facts(words, wordings, names, option_or_env(model, "MODEL", DEFAULT_CHAT_MODEL))
        goals = [Wanted(f"g{number}", fact) for number, fact in enumerate(facts, 1)]
        draft = {
            "task": name,
            "entities": names,
            "goals": [{"goal": g.goal, "fact": list(g.fact)} for g in goals],
        }
        arguments.command("task", **draft)
        with self._view() as view:
            try:
                view.facts.check_goals(goals, names)
                if stray := [n for fact in facts for n in fact[1:] if n not in names]:
                    raise EventRefused(f"{stray[0]!r} is not one of the entities given")
            except EventRefused as error:
                raise WaylogError(f"The model's goals cannot be used: {error}") from None
        return {"type": "task", **draft}
