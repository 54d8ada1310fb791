"""Which facts stood on an object of the graph that has moved, gone missing or been retracted."""

from waylog.projections.bindings import News
from waylog.projections.tasks.errands import is_within
from waylog.projections.tasks.predicates import AT
from waylog.projections.tasks.revision import Revision
from waylog.projections.tasks.things import Belief, Things
from waylog.projections.trajectory import Trajectories
from waylog.schemas.settings import Settings


class Grounding:
    def __init__(
        self, things: Things, trajectories: Trajectories, robots: list[str], settings: Settings
    ) -> None:
        self._things, self._trajectories, self._robots, self._settings = (
            things,
            trajectories,
            robots,
            settings,
        )

    def take(self, news: News, revision: Revision, now: float) -> None:
        things, thing = self._things, self._things[news.entity]
        thing.last_seen = news.last_seen
        things.save(thing)
        if news.kind == "seen":
            return
        time = now if news.kind == "disowned" else news.time
        revision.withdraw(thing, [each for each in thing.beliefs if self._has_fallen(each, news)], time)
        if news.kind == "disowned" or thing.is_place:
            for other in list(things) if thing.is_place else things.contents(thing):
                onto = (each for each in other.beliefs if each.fact[2:] == (thing.name,))
                revision.withdraw(other, [each for each in onto if self._has_fallen(each, news)], time)

    def _has_fallen(self, belief: Belief, news: News) -> bool:
        kind, evidence = self._things.predicates.kind(belief.fact), belief.evidence
        if not (belief.observed and belief.value and evidence) or kind == "state":
            return False
        if news.kind == "disowned":
            return True
        if kind == "grip" or evidence.time >= news.time:
            return False
        places = [name.casefold() for name in news.last_seen.places] if news.last_seen else []
        if news.kind == "moved" and belief.fact[0] == AT and belief.fact[2].casefold() in places:
            return False
        # A fact that began after the thing was last seen at its old place may be of the move itself,
        # as when the robot has delivered it. Then it stood near where the robot saw it.
        return belief.began <= news.left or (news.kind == "moved" and self._was_far(evidence.time, news))

    def _was_far(self, time: float, news: News) -> bool:
        poses = [pose for robot in self._robots if (pose := self._trajectories.latest(robot, time))]
        there, radius = news.last_seen.position if news.last_seen else (), self._settings.graph_radius
        return bool(poses) and not any(is_within(pose.position, there, radius) for pose in poses)
