"""The viewer's routes for tasks and alerts."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from waylog.api.supervision import Action, Order, Series, Supervision
from waylog.server.bodies import json_response, read_struct
from waylog.server.routes import INTERNAL, Offset

Count = Annotated[int, Query(ge=0, le=2**50)]


def add_supervision(reads: APIRouter, writes: APIRouter, supervision: Supervision) -> None:
    """Add the routes that show tasks and alerts, and the one that gives a robot an order."""

    @reads.get("/viewer/queues", **INTERNAL)
    def queues(at: str | None = None, before: Offset = None) -> Response:
        """Each robot's queue, and a page of all the tasks."""
        return json_response(supervision.queues(at, before))

    @reads.get("/viewer/task", **INTERNAL)
    def one_task(
        name: str, at: str | None = None, series: Literal["task", "repairs"] = "task", before: Offset = None
    ) -> Response:
        """A task, with a page of its timeline or of its repairs."""
        return json_response(supervision.task(name, at, series, before))

    @reads.get("/viewer/alerts", **INTERNAL)
    def ranked_alerts(at: str | None = None, skip: Count = 0, before: Offset = None) -> Response:
        """A page of the alerts, and one of their history."""
        return json_response(supervision.alerts(at, skip, before))

    @reads.get("/viewer/alert", **INTERNAL)
    def one_alert(name: str, at: str | None = None, skip: Count = 0, before: Offset = None) -> Response:
        """An alert, with a page of its objects and one of its history."""
        return json_response(supervision.alert(name, at, skip, before))

    @reads.get("/viewer/happening", **INTERNAL)
    def happening(series: Series, number: Count, name: str = "") -> Response:
        """The record behind a row of a timeline."""
        return json_response(supervision.record_of(series, name, number))

    @reads.get("/viewer/forecast", **INTERNAL)
    def forecast(action: Action, target: str, robot: str | None = None) -> Response:
        """A robot's queue as it would be after an order. It only reads."""
        return json_response(supervision.forecast(Order(action, target, robot)))

    @writes.post("/viewer/order", **INTERNAL)
    async def order(request: Request) -> Response:
        """Cancel, retry or resume a task, or send a robot to an object. It takes what `forecast` does."""
        given = await read_struct(request, Order, "an order")
        return json_response({"task": await run_in_threadpool(supervision.give, given)})
