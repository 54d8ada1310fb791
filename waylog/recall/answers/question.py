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

MOST_ALTERNATIVES = 4
CONTRACTIONS = {
    r"\bcan(?:'t|not)\b": "can",
    r"n't(?= (?:you|i|we|there|the|it|an?)\b)": "",
    r"n't\b": " not",
    r"'s\b|(?:(?<=\bwhere)|(?<=\bwhat))s\b": "",
    r"'m\b": " am",
    r"'re\b": " are",
    r"'ve\b": " have",
    r"'d like\b": " would like",
    r"'d\b": " did",
}
ASKS = "where|when|what|which|who|how|did|do|does|is|are|was|were|have|has|can|could|would"
# Other ways to put a question, each with the plain one that the patterns below know. In order.
REWORDINGS = {
    r"^(?:(?:hey|hi|hello|ok|okay|so|and|well|um|sorry|excuse me|thanks|thank you|please)(?: there)? )+": "",
    rf"^(?:robot|waylog) (?=(?:{ASKS}|please|take|show|find|go|i)\b)|(?: (?:thanks|thank you|for me))+$": "",
    r"\bu\b(?![ -](?:turn|bolt|lock|shape))": "you",
    r"\b(?:any|some)(?:one|body)\b": "a person",
    r"^(?:(?:do you have )?any idea|do you (?:happen to know|recall)|(?:can you )?remind me"
    r"|i (?:wonder|(?:was|am) wondering|forg[eo]t|(?:need|want|would like) to know)) ": "do you know ",
    r"^(?:(?:can|could) you )?(?:do you know|do you remember|tell me) (?:if|whether) "
    r"(?:there (?:is|are|was|were) )?": "is ",
    r"^(?:(?:can|could|would|will) you )?(?:please )?(?:help me (?:to )?(?:find|locate|look for)"
    r"|(?:fetch|grab|get)(?: me| us)?(?= (?:an?|the|my|our|some)\b)"
    r"|search for|(?:guide|point) me to) ": "where is ",
    r"^(?:i|we) (?:(?:am|are) (?:looking for|searching for|trying to find)|(?:can|could) find|(?:have )?lost"
    r"|(?:need|want|would like)(?: to (?:find|see|go to|get to)|(?! to\b))) ": "where is ",
    r"^(?:i|we) (?:need|want|would like) to ": "where can i ",
    r"^(?:how (?:do|can) (?:i|we) (?:get to|find|reach)|which way (?:is it to|is|to)"
    r"|what (?:is |was )?the (?:location of|position of|way to)) ": "where is ",
    r"^how (?:far(?: away)?|close) (?:is it to|is|are) "
    r"(?:the )?(?:nearest |closest )?": "where is the nearest ",
    r"^(?:in )?(?:which|what) (?:room|area|place) (?:is|are|was|were|has|have|did)\b": "what is",
    r"^seen (?=(?:an?|the|any|my|our) )": "have you seen ",
    r"^what (?:is |was )?the (?:total )?number of ": "how many ",
}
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
COUNTING = """
    one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen
"""
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBERS = {
    **{word: n for n, word in enumerate(COUNTING.split(), 1)},
    **{word: 10 * n for n, word in enumerate(TENS.split(), 2)},
    "half": 0.5,
    "quarter": 0.25,
    "couple": 2,
    "few": 3,
    "several": 5,
}
SPANS = {**UNITS, "sec": UNITS["second"], "min": UNITS["minute"], "hr": UNITS["hour"]}
AMOUNT = rf"(\d{{1,9}}(?:\.\d+)? ?|(?:(?:{'|'.join(NUMBERS)}|an?)(?: of)?[ -]){{1,4}})?({'|'.join(SPANS)})s?"
RECENTLY = re.compile(rf"\b(?:(?:with)?in|during|over) the (?:last|past) {AMOUNT}\b")
THEN = re.compile(rf"\b(?:(?:about|around|roughly) )?{AMOUNT} ago\b")
CALENDAR = re.compile(
    r"\b(?:yesterday|today|tonight|(?:this|last) (?:morning|afternoon|evening|night|week|month|year)"
    r"|(?:on|last|since) (?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|(?:at|before|after|since|around) (?:\d\d?(?::\d\d)+(?: ?[ap]m)?|\d\d? ?[ap]m|noon|midnight))\b"
)

SEE = (
    "see|saw|seen|spot|spotted|notice|noticed|observe|observed|pass|passed|find|found|encounter|encountered"
    "|visit|visited|detect|detected|come across|came across"
)
FRAMING = re.compile(
    rf"\b(?:that )?(?:(?:did|do|have|can) )?(?:you|i|we|the robot)(?: have| ever| just)* "
    rf"(?:{SEE})\b(?: by\b)?"
    r"|\b(?:is|are|was|were) there\b|\b(?:the )?colou?r(?: of)?\b(?= the| was| is| were| are)"
    r"|\b(?:please|again|ever|anywhere|currently|recently|earlier|(?:right )?now|so far|in total)\b"
    r"|\b(?:still(?! (?:water|life)\b)|exactly|already|yet|altogether|at the moment|do (?:you|i|we) have$)\b"
    r"|\b(?:seen|located|kept|at)\W*$"
)
LANDMARK = re.compile(r"\b((?:nearest|closest)\b.*?) to (?:the|an?|my|our|your) (.+)")
MISLAID = re.compile(r"\b(?:did|have) (?:i|we) (?:leave|left|put|drop|dropped|park|parked)\b")
SPEAKERS = r"you|i|we|(?:the )?robot"
OPENERS = re.compile(
    rf"(?:(?:{SPEAKERS}|where|when|what|which|who|how|is|are|was|were|do|does|did|have|has|can|could|would"
    rf"|should|am|will|might|may|all(?: of)?(?= (?:the|my|our)\b)"
    rf"|been|tell|show|know|remember|describe|locate|look for|{SEE}|(?:take|lead|bring) (?:me|us)"
    r"|(?:go|drive|navigate)(?: back)?(?= to\b)|me|to|in|at|near|by|beside|next to)(?: +|$))*"
)
BEFORE_A_VERB = re.compile(rf"\b(?:{SPEAKERS})(?: can| could| should)? $")
PURPOSE = re.compile(r"^(?:(?:a|the|some|any) )?(?:good )?(?:place|spot|somewhere|something|anything) to\b")


@dataclass(frozen=True)
class Question:
    kind: Kind
    order: Order
    subject: str
    otherwise: tuple[str, ...]
    """The subjects that would also make it a yes: "ladder" of "Did you see a bike or a ladder?"."""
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
    text = _plainly(question)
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
    elif _names_a_robot(opening[0], subject):
        subject = f"robot {subject}"
    elif BEFORE_A_VERB.search(opening[0]):
        form = "purpose" if kind == "where" and re.search(r"\b(?:can|could|should)\b", opening[0]) else "deed"
    subject = re.sub(r"^(?:an?|the|that|any|my|our|your|some)(?: |$)", "", subject)
    subject = re.sub(r"^(?:any|some)?things?$", "", subject)
    subject, *otherwise = re.split(r" or (?:an?|the|any) ", subject) if kind == "whether" else [subject]
    if not (words(subject) or re.search(rf"\b(?:{SPEAKERS})\b", _plainly(question))):
        raise WaylogError('The question names nothing to look for. Ask as in "Where is the red toolbox?".')
    near = landmark[2] if landmark and words(landmark[2]) else None
    times = _seconds(within), _seconds(ago), ignored and ignored[0]
    return Question(
        kind, order, subject, tuple(filter(words, otherwise))[:MOST_ALTERNATIVES], form, near, *times
    )


def _plainly(question: str) -> str:
    """Without punctuation, contractions or courtesies. "Didn't you see it?" asks what "Did you" does."""
    text = unicodedata.normalize("NFKC", question).lower().replace("\u2019", "'")
    for short, long in CONTRACTIONS.items():
        text = re.sub(short, long, text)
    text = " ".join(re.sub(r"[^\w .:-]|[.:](?!\d)", " ", text).split())
    for pattern, plain in REWORDINGS.items():
        text = re.sub(pattern, plain, text)
    return text


def _names_a_robot(opening: str, subject: str) -> bool:
    """As in "Where is the robot vacuum?", but not "Did the robot stop?" or "Was the robot waiting?"."""
    word = subject.partition(" ")[0]
    is_verb = re.search(r"\b(?:did|does|has|can|could|should|will)\b", opening) or word.endswith(
        ("ed", "ing")
    )
    return opening.endswith("robot ") and bool(words(word)) and not is_verb


def _without(pattern: str | re.Pattern[str], text: str) -> tuple[str, re.Match[str] | None]:
    return " ".join(re.sub(pattern, " ", text).split()), re.search(pattern, text)


def _seconds(said: re.Match[str] | None) -> float | None:
    if said is None:
        return None
    amount, unit = said[1] or "", SPANS[said[2]]
    if amount[:1].isdigit():
        return unit * float(amount)
    return unit * (sum(NUMBERS.get(word, 0) for word in re.split("[ -]", amount)) or 1)
