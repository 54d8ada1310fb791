"""What the viewer shows of tasks and alerts, and an operator's orders to a robot with their forecasts."""

from contextlib import AbstractContextManager
from typing import Any, Literal

from msgspec.structs import asdict

from waylog.api import arguments, drives
from waylog.api.handle import ScopeHandle
from waylog.errors import InvalidInputError, NotFoundError
from waylog.projections.views import Happening, ScopeView, Series, happenings
from waylog.queries.alerts import alert_summary
from waylog.queries.object_ids import full_id
from waylog.queries.robot_queues import robot_names, robot_queue, task_standing
from waylog.queries.tasks import facts_and_candidates
from waylog.replay.audit import outputs_of
from waylog.schemas.codec import codec
from waylog.schemas.fields import Ref, Value
from waylog.topics.catalogue import Topic

__all__ = ["Action", "Order", "Series", "Supervision"]

PAGE_ROWS = 50
Action = Literal["cancel", "retry", "resume", "goto"]


class Order(Value, frozen=True, forbid_unknown_fields=True):
    """A command that may move a robot."""

    action: Action
    target: str
    """A task's name, or for `goto` an object's id."""
    robot: str | None = None
    """For `goto`. By default, the robot that last saw the object."""


class Supervision:
    """The tasks and alerts of a scope. Every list comes in pages, with its whole length."""

    def __init__(self, handle: ScopeHandle) -> None:
        self._handle = handle

    def queues(self, at: str | None, before: int | None) -> dict[str, Any]:
        """Return each robot's queue, and a page of all the tasks, newest first."""
        with self._view(at) as view:
            page = _page(view, "starts", "", before)
            page["rows"] = [
                {"started": start.time, "task": task_standing(view, start.name)} for start in page["rows"]
            ]
            return {"queues": [robot_queue(view, name) for name in sorted(view.tasks.robots)], "all": page}

    def task(self, name: str, at: str | None, series: Series, before: int | None) -> dict[str, Any]:
        """Return a task with a page of its timeline, the facts, and what is not believed of its entities."""
        with self._view(at) as view:
            task, (facts, candidates) = task_standing(view, name), facts_and_candidates(view)
            entities = {entity for goal in task.goals for entity in goal.fact[1:]}
            return {
                "task": task,
                "timeline": _page(view, series, name, before),
                "repairs": view.chronicle_length("repairs", name),
                "facts": facts,
                "candidates": [each for each in candidates if entities.intersection(each.fact[1:])],
                "predicates": view.facts.predicates,
            }

    def alerts(self, at: str | None, skip: int, before: int | None) -> dict[str, Any]:
        """Return a page of the alerts, raised and then pending ones first, and a page of their history."""
        with self._view(at) as view:
            alerts = sorted(
                view.alerts(), key=lambda alert: ("raised", "pending", "clear").index(alert.state)
            )
            rows = [
                {"alert": alert_summary(view, alert, 0, PAGE_ROWS), "found": len(alert.inside)}
                for alert in alerts[skip : skip + PAGE_ROWS]
            ]
            return {"alerts": rows, "total": len(alerts), "history": _page(view, "alerts", "", before)}

    def alert(self, name: str, at: str | None, skip: int, before: int | None) -> dict[str, Any]:
        """Return an alert with a page of its objects, and a page of its history, which outlasts its rule."""
        with self._view(at) as view:
            alert = next((each for each in view.alerts() if each.key == name.casefold()), None)
            return {
                "alert": alert and alert_summary(view, alert, skip, skip + PAGE_ROWS),
                "found": len(alert.inside) if alert else 0,
                "history": _page(view, "alert", name, before),
            }

    def record_of(self, series: Series, name: str, number: int) -> Ref:
        """Return the record that tells of a happening.

        A rebuild by newer rules writes no outputs, so there may be none. It is then the ledger's record.
        """
        with self._view(None) as view:
            if not (found := view.chronicle(series, name, number, number + 1)):
                raise NotFoundError("That is not in the history. It may have been purged.")
        [happening], handle = found, self._handle
        if (topic := Topic(happening.topic)) is not Topic.LEDGER:
            for record in outputs_of(handle.log, handle.scope, topic, happening.offset):
                if happening in happenings(codec.decode(record.value, topic.holds), happening.time):
                    return record.ref
        return Ref(Topic.LEDGER.value, handle.partition, happening.offset)

    def forecast(self, order: Order) -> dict[str, Any]:
        """Return the order's task and its robot's queue as they would be after it. Nothing is written."""
        fields = self._fields(order)
        with self._handle.view_after(arguments.command(order.action, **fields)) as view:
            task = task_standing(view, fields["task"])
            return {"task": task.task, **asdict(robot_queue(view, task.robot)), "robots": robot_names(view)}

    def give(self, order: Order) -> str:
        """Append an order, wait until it is folded, and return the name of its task."""
        fields = self._fields(order)
        self._handle.command(order.action, **fields)
        return str(fields["task"])

    def _fields(self, order: Order) -> dict[str, Any]:
        """Return the fields of an order's event. A `goto` must have an object's id, and a known robot."""
        if order.action != "goto":
            return {"task": order.target}
        with self._handle.view() as view:
            if order.robot is not None and order.robot not in robot_names(view):
                raise InvalidInputError(f"There is no robot {order.robot!r:.80}.")
            fields = drives.to_object(view, view.map.listed(full_id(view.map, order.target)), order.robot)
        return {"task": drives.new_name(), **fields}

    def _view(self, at: str | None) -> AbstractContextManager[ScopeView]:
        time = arguments.optional_time(at)
        return (self._handle if time is None else self._handle.at(time)).view(for_tasks=True)


def _page(view: ScopeView, series: Series, name: str, before: int | None) -> dict[str, Any]:
    """Return the last happenings before a number, newest first. They have the numbers below `stop`."""
    total = view.chronicle_length(series, name)
    stop = total if before is None else min(before, total)
    rows: list[Happening] = view.chronicle(series, name, max(0, stop - PAGE_ROWS), stop)
    return {"rows": rows[::-1], "stop": stop, "total": total}
