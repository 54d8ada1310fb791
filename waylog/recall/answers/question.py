"""What an English question asks for, and what it asks about."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from waylog.errors import WaylogError
from waylog.recall.words import words
from waylog.schemas.times import UNITS

Kind = Literal["where", "when", "ago", "duration", "count", "visits", "whether", "what"]
Order = Literal["best", "first", "last", "nearest"]
Form = Literal["thing", "deed", "purpose"]

# The first that fits decides. A question that fits none, such as a bare "fire hydrant", asks where.
KINDS: dict[Kind, str] = {
    "ago": r"\bhow (?:long|many \w+) ago\b|\bhow long (?:has it been |is it )?since\b",
    "duration": r"\b(?:for )?how (?:long|much time)\b",
    "visits": r"\bhow (?:many times|often)\b",
    "count": r"\bhow many\b|^count\b",
    "when": r"^(?:at )?what time\b|^(?:(?:please|can|could|do|you|tell|me|know|remember) )*when\b",
    "where": r"^(?:(?:please|can|could|do|you|tell|me|know|remember) )*where\b|\b(?:take|show|lead) me\b",
    "what": r"^(?:what|which|who|how|describe)\b",
    "whether": r"^(?:did|do|does|is|are|was|were|have|has|can(?! you))\b",
}
ORDERS: dict[Order, str] = {
    "nearest": r"\b(?:nearest|closest)\b(?: to (?:me|us|you|here)\b)?",
    "first": r"\b(?:for )?(?:the )?first time\b|\b(?:first|earliest)\b(?! (?:aid|floor|level|storey)\b)",
    "last": r"\b(?:for )?(?:the )?last time\b|\b(?:last|latest|most recent(?:ly)?)\b",
}
NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
AMOUNT = rf"(?:(\d{{1,9}}(?:\.\d+)?|{'|'.join(NUMBERS)}|an?) )?({'|'.join(UNITS)})s?"
RECENTLY = re.compile(rf"\b(?:(?:with)?in|during|over) the (?:last|past) {AMOUNT}\b")
THEN = re.compile(rf"\b(?:about )?{AMOUNT} ago\b")
CALENDAR = re.compile(
    r"\b(?:yesterday|today|tonight|(?:this|last) (?:morning|afternoon|evening|night|week|month|year)"
    r"|(?:at|before|after|since|around) (?:\d\d?(?::\d\d)+(?: ?[ap]m)?|\d\d? ?[ap]m|noon|midnight))\b"
)

SEE = "see|saw|seen|spot|spotted|notice|noticed|observe|observed|pass|passed|find|found|encounter|encountered"
FRAMING = re.compile(
    rf"\b(?:that )?(?:(?:did|do|have|can) )?(?:you|i|we|the robot)(?: have| ever)* (?:{SEE})\b(?: by\b)?"
    r"|\b(?:is|are|was|were) there\b|\b(?:the )?colou?r(?: of)?\b(?= the| was| is| were| are)"
    r"|\b(?:please|again|ever|anywhere|currently|recently|earlier|(?:right )?now|so far|in total)\b"
    r"|\b(?:seen|located|kept|at)\W*$"
)
LANDMARK = re.compile(r"\b((?:nearest|closest)\b.*?) to (?:the|an?|my|our|your) (.+)")
MISLAID = re.compile(r"\b(?:did|have) (?:i|we) (?:leave|left|put|drop|dropped|park|parked)\b")
SPEAKERS = r"you|i|we|(?:the )?robot"
OPENERS = re.compile(
    rf"(?:(?:{SPEAKERS}|where|when|what|which|who|how|is|are|was|were|do|does|did|have|has|can|could|would"
    rf"|should|been|tell|show|know|remember|describe|locate|look for|{SEE}|(?:take|lead|bring) (?:me|us)"
    r"|(?:go|drive|navigate)(?: back)?(?= to\b)|me|to|in|at|near|by|beside|next to)(?: +|$))*"
)
BEFORE_A_VERB = re.compile(rf"\b(?:{SPEAKERS})(?: can| could| should)? $")
PURPOSE = re.compile(r"^(?:(?:a|the|some|any) )?(?:good )?(?:place|spot|somewhere|something|anything) to\b")


@dataclass(frozen=True)
class Question:
    kind: Kind
    order: Order
    subject: str
    form: Form
    """A thing is named, as in "the sofa". A deed was done, "cross the street". A purpose is sought, "sit"."""
    landmark: str | None
    """From "nearest to the sofa". Without one, "nearest" is to the robot."""
    within: float | None
    """Seconds, from "in the last ten minutes"."""
    ago: float | None
    """Seconds, from "ten minutes ago"."""
    ignored: str | None
    """A time of day or of the calendar, which means nothing without a time zone."""


def understand(question: str) -> Question:
    text = re.sub(r"['\u2019]s\b|[^\w .:-]|[.:](?!\d)", " ", unicodedata.normalize("NFKC", question).lower())
    text = " ".join(text.split())
    kind: Kind = next((kind for kind, pattern in KINDS.items() if re.search(pattern, text)), "where")
    if kind in ("ago", "duration", "visits", "count", "when"):
        text, _ = _without(KINDS[kind], text)
    text, within = _without(RECENTLY, text)
    text, ago = _without(THEN, text)
    text, ignored = _without(CALENDAR, text)
    text, mislaid = _without(MISLAID, text)
    if landmark := LANDMARK.search(text):
        text = text[: landmark.end(1)]
    order: Order = "last" if kind == "ago" or mislaid else "best"
    for name, pattern in ORDERS.items():
        text, said = _without(pattern, text)
        order = name if said else order

    text, _ = _without(FRAMING, text)
    opening = OPENERS.match(text)
    assert opening is not None
    subject = text[opening.end() :]
    form: Form = "thing"
    if PURPOSE.match(subject):
        form = "purpose"
    elif BEFORE_A_VERB.search(opening[0]):
        form = "purpose" if kind == "where" and re.search(r"\b(?:can|could|should)\b", opening[0]) else "deed"
    subject = re.sub(r"^(?:an?|the|that|any|my|our|your|some)(?: |$)", "", subject)
    if not (words(subject) or re.search(rf"\b(?:{SPEAKERS})\b", question, re.IGNORECASE)):
        raise WaylogError('The question names nothing to look for. Ask as in "Where is the red toolbox?".')
    near = landmark[2] if landmark and words(landmark[2]) else None
    return Question(kind, order, subject, form, near, _seconds(within), _seconds(ago), ignored and ignored[0])


def _without(pattern: str | re.Pattern[str], text: str) -> tuple[str, re.Match[str] | None]:
    return " ".join(re.sub(pattern, " ", text).split()), re.search(pattern, text)


def _seconds(said: re.Match[str] | None) -> float | None:
    if said is None:
        return None
    amount, unit = said[1] or "a", UNITS[said[2]]
    return unit * (
        float(amount) if amount[0].isdigit() else NUMBERS.index(amount) + 1 if amount in NUMBERS else 1
    )
