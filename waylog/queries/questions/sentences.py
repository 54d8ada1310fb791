"""The words of an answer. Each says when its evidence is from, and why it is unsure if it is."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from waylog.queries.questions.things import Setting, Thing
from waylog.schemas.positions import format_position
from waylog.schemas.times import format_duration, to_iso

MAX_QUOTE_LENGTH = 200
LEAD_INS: dict[str | None, str] = {
    "first": "First seen",
    "last": "Last seen",
    "nearest": "The nearest was seen",
    "farthest": "The farthest was seen",
}


class Sentences:
    """The writer of one question's answer."""

    NO_POSE = "No pose of the robot is known for that time."
    IGNORED = "Not seen. That kind of thing is ignored, so it is left out of answers and counts."
    CANNOT_TELL = "Not seen, but I can't tell: nothing shows how it was there and then."

    def __init__(self, setting: Setting) -> None:
        self._setting, self._now = setting, setting.now
        self._ago = "before the newest record" if setting.bounds.now is None else "ago"

    def sighting(self, thing: Thing, pick: str | None, metres: float | None) -> str:
        """Say where and when a thing was seen, and how far away that is."""
        where = self._where(thing) + ("" if metres is None else f", {metres:.1f} m away")
        if thing.place:
            return _hedged(f"The place {_quote(thing.text)} is {where}.", thing)
        when = self._when(thing.first if pick == "first" else thing.last)
        return self._report(LEAD_INS.get(pick, "Seen"), f"{where}, {when}", thing)

    def time(self, thing: Thing, pick: str | None) -> str:
        """Say when a thing was seen or changed, or when the robot was somewhere."""
        if not thing.is_sighting:
            return _hedged(f"The robot was {self._where(thing)}, {self._when(thing.last)}.", thing)
        lead = "The change was noticed" if thing.changed else LEAD_INS.get(pick, "Seen")
        return self._report(lead, f"{self._when(thing.last)}, {self._where(thing)}", thing)

    def robot(self, robot: Thing) -> str:
        return _hedged(f"{_quote(robot.text)} was {self._where(robot)}, {self._when(robot.last)}.", robot)

    def listing(self, things: Sequence[Thing], unsure: Sequence[Thing], *, has_more: bool) -> str:
        """Name some things, and those that perhaps belong with them."""
        text = f"{_names(things)}{' and more' * has_more}."
        if not things[0].place:
            text += f" The oldest evidence is from {self._when(min(thing.last for thing in things))[3:]}."
        return _hedged(f"{text} Perhaps also {_names(unsure)}." if unsure else text, things[0])

    def places(self, names: Sequence[str], newest: Thing, unsure: Sequence[Thing]) -> str:
        text = f"{', '.join(map(_quote, names))}.{f' Perhaps also {_names(unsure)}.' * bool(unsure)}"
        return text if newest.place else f"{text} Seen {self._when(newest.last)}."

    def count(self, count: int, thing: Thing, unsure: int) -> str:
        more = f", and perhaps {unsure} more" * bool(unsure)
        if thing.place:
            return _hedged(f"I count {count}{more}.", thing)
        lead = f"I count {count}{more}. {'It' if count == 1 else 'One'} was seen"
        return self._report(lead, f"{self._where(thing)}, {self._when(thing.last)}", thing)

    def occasions(self, count: int, thing: Thing) -> str:
        lead = f"{'Once' if count == 1 else f'{count} times'}. Seen"
        return self._report(lead, f"{self._where(thing)}, {self._when(thing.last)}", thing)

    def duration(self, seconds: float, thing: Thing) -> str:
        return self._report(f"{format_duration(seconds).capitalize()}. Seen", self._when(thing.last), thing)

    def driven(self, metres: float, robot: Thing) -> str:
        return f"{metres:.1f} m, up to its pose {self._when(robot.last)}."

    def verdict(self, verdict: str, thing: Thing) -> str:
        """Give a verdict, with the sighting that it rests on."""
        seen = (
            self.sighting(thing, None, None) if thing.is_sighting or thing.place else self.time(thing, None)
        )
        return seen if verdict == "unknown" else f"{verdict.capitalize()}. {seen}"

    def not_seen(self, near_miss: str | None, look: Thing | None, verdict: str | None) -> str:
        """Say that nothing was found, and when the robot last looked."""
        text = f"Not seen, so {verdict}." if verdict else "Not seen."
        text += f" The most similar is {_quote(near_miss)}." if near_miss else ""
        if not look:
            return f"{text} The robot has not looked there and then."
        return f"{text} The last look was {self._when(look.last)}."

    def _where(self, thing: Thing) -> str:
        """Return "at (x, y)", or "from (x, y)" if it is only where the robot stood, with the place's name."""
        word = "from" if thing.is_sighting and not thing.is_located else "at"
        names = [] if thing.place else self._setting.place_names_of(thing)
        inside = f" in {_quote(names[0])}" if names else ""
        return f"{word} ({format_position(thing.position[:2], 1)}){inside}"

    def _report(self, lead: str, details: str, thing: Thing) -> str:
        gone = ", and has since gone missing" * thing.is_missing
        what = "something that looks like it" if thing.is_lookalike else _quote(thing.text)
        return _hedged(f"{lead} {details}{gone}: {what}", thing)

    def _when(self, time: float) -> str:
        """Return a time in ISO 8601, followed by how long ago it was."""
        ago = f"{format_duration(self._now - time)} {self._ago}" if round(self._now - time) else "just now"
        return f"at {to_iso(time)}, {ago}"


def _hedged(text: str, thing: Thing) -> str:
    """Return a text with a thing's doubts before it, and its caveats after it."""
    doubts = f"Perhaps. {'. '.join(thing.doubts)}. " if thing.doubts else ""
    return " ".join([f"{doubts}{text}", *(f"({caveat}.)" for caveat in thing.caveats)])


def _names(things: Sequence[Thing]) -> str:
    counts = Counter((thing.text, thing.is_missing) for thing in things)
    return ", ".join(
        f"{_quote(text)}{f' ({count})' * (count > 1)}{' (missing)' * is_missing}"
        for (text, is_missing), count in counts.items()
    )


def _quote(text: str) -> str:
    return f'"{textwrap.shorten(text, MAX_QUOTE_LENGTH, placeholder="...")}"'
