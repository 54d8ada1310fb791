"""The floor plans in a bag: which topic has the map, and its last grid of each floor."""

import re
from collections.abc import Iterator
from typing import Any

from waylog.connectors.choices import Choice
from waylog.connectors.ros2.bag_survey import BagSurvey
from waylog.connectors.ros2.bag_topics import find_topic
from waylog.connectors.ros2.messages.occupancy import floor_plan_of, grid_placement
from waylog.connectors.ros2.messages.topics import OCCUPANCY_GRID
from waylog.schemas.floor_plans import SetFloorPlan

OPTION = "--floor-plan"
NOT_A_MAP = re.compile(r"cost|mask|keepout|filter|frontier|inflat|(^|[/_])local[/_]", re.IGNORECASE)
MAX_FLOORS = 16


class BagFloorPlans:
    """The floor plans of a bag. They are read in a pass of their own, which changes no other event."""

    def __init__(self, survey: BagSurvey) -> None:
        self._survey, self._robot = survey, survey.robots[0]
        self.topic = self._choose_topic()

    def __iter__(self) -> Iterator[SetFloorPlan]:
        """Yield the last grid at each height. A mapper's earlier ones are only its drafts."""
        if not (topic := self.topic):
            return
        last: dict[str, Any] = {}
        for message in self._survey.bag.messages([topic]):
            if message.content is not None and len(message.content.data):
                height = f"{round(message.content.info.origin.position.z, 0) + 0.0}"
                if last.pop(height, None) or len(last) < MAX_FLOORS:
                    last[height] = message.content
        if not last:
            self._leave_out(topic, "as none of its messages has cells that can be read", doubtful=True)
        for grid in last.values():
            try:
                plan = floor_plan_of(topic, grid, grid_placement(grid, self._world, self._robot.tree))
            except ValueError as error:
                self._leave_out(topic, f"as {error}", doubtful=True)
                continue
            if plan:
                why = f"whose last grid is the plan of the floor at z = {plan.floor:g}"
                self._survey.report(Choice("floor plan", topic, why, option=OPTION))
                yield plan
            else:
                self._leave_out(topic, "as every cell of its last grid is unknown")

    @property
    def _world(self) -> str | None:
        return self._robot.frames.world

    def _choose_topic(self) -> str | None:
        """Return the topic that the option names, or else the likeliest map. Report the others."""
        bag, named = self._survey.bag, self._survey.options.floor_plan
        topics = bag.topics(OCCUPANCY_GRID)
        if named:
            chosen = None if named.lower() == "none" else find_topic(bag, named, OCCUPANCY_GRID)
        else:
            chosen = min(filter(_may_be_map, topics), key=self._rank, default=None)
        for topic in (topic for topic in topics if topic != chosen):
            if named:
                self._leave_out(topic, f"as {OPTION} is {named}")
            elif _may_be_map(topic):
                self._leave_out(topic, f"as {chosen} is taken for the map")
            else:
                self._leave_out(topic, "as by its name it is a costmap or a mask, and not the static map")
        return chosen

    def _rank(self, topic: str) -> tuple[bool, bool, int]:
        """Return the key that sorts a grid that fits the poses first, and then one that is called `map`."""
        try:
            first = self._survey.bag.first(topic)
            fits = bool(first and grid_placement(first.content, self._world, self._robot.tree))
        except ValueError:
            fits = False
        return not fits, topic.rpartition("/")[2] != "map", len(topic)

    def _leave_out(self, topic: str, why: str, *, doubtful: bool = False) -> None:
        self._survey.report(Choice("floor plan", topic, why, False, OPTION, doubtful))


def _may_be_map(topic: str) -> bool:
    return topic.rpartition("/")[2] == "map" or not NOT_A_MAP.search(topic)
