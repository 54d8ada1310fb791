"""The parser of English questions: what one asks for, and what it asks about."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from waylog.errors import InvalidInputError
from waylog.queries.words import content_words
from waylog.schemas.times import UNIT_SECONDS

QuestionKind = Literal["where", "when", "ago", "duration", "count", "visits", "whether", "what"]
AnswerOrder = Literal["best", "first", "last", "nearest"]
SubjectForm = Literal["noun", "action", "purpose"]

MAX_ALTERNATIVES = 4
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
QUESTION_WORDS = "where|when|what|which|who|how|did|do|does|is|are|was|were|have|has|can|could|would"
# Other ways to put a question, each with the plain one that the patterns below know. In order.
REWORDINGS = {
    r"^(?:(?:hey|hi|hello|ok|okay|so|and|well|um|sorry|excuse me|thanks|thank you|please)(?: there)? )+": "",
    rf"^(?:robot|waylog) (?=(?:{QUESTION_WORDS}|please|take|show|find|go|i)\b)"
    r"|(?: (?:thanks|thank you|for me))+$": "",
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
KIND_PATTERNS: dict[QuestionKind, str] = {
    "ago": r"\bhow (?:long|many \w+) ago\b|\bhow long (?:has it been |is it )?since\b",
    "duration": r"\b(?:for )?how (?:long|much time)\b",
    "visits": r"\bhow (?:many times|often)\b",
    "count": r"\bhow many\b|^count\b",
    "when": r"^(?:at )?what time\b|^(?:(?:please|can|could|do|you|tell|me|know|remember) )*when\b",
    "where": r"^(?:(?:please|can|could|do|you|tell|me|know|remember) )*where\b|\b(?:take|show|lead) me\b",
    "what": r"^(?:what|which|who|how|describe)\b",
    "whether": r"^(?:did|do|does|is|are|was|were|have|has|can(?! you))\b",
}
ORDER_PATTERNS: dict[AnswerOrder, str] = {
    "nearest": r"\b(?:nearest|closest)\b(?: to (?:me|us|you|here)\b)?",
    "first": r"\b(?:for )?(?:the )?first time\b|\b(?:first|earliest)\b(?! (?:aid|floor|level|storey)\b)",
    "last": r"\b(?:for )?(?:the )?last time\b|\b(?:last|latest|most recent(?:ly)?)\b",
}
NUMBER_WORDS = """
    one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen
"""
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
INFORMAL_NUMBERS = {"half": 0.5, "quarter": 0.25, "couple": 2, "few": 3, "several": 5}
NUMBERS = {
    **{word: n for n, word in enumerate(NUMBER_WORDS.split(), 1)},
    **{word: 10 * n for n, word in enumerate(TENS.split(), 2)},
    **INFORMAL_NUMBERS,
}
UNIT_ABBREVIATIONS = {"sec": "second", "min": "minute", "hr": "hour"}
SECONDS_BY_UNIT = UNIT_SECONDS | {short: UNIT_SECONDS[unit] for short, unit in UNIT_ABBREVIATIONS.items()}
DURATION_PATTERN = (
    rf"(\d{{1,9}}(?:\.\d+)? ?|(?:(?:{'|'.join(NUMBERS)}|an?)(?: of)?[ -]){{1,4}})?"
    rf"({'|'.join(SECONDS_BY_UNIT)})s?"
)
WITHIN_LAST = re.compile(rf"\b(?:(?:with)?in|during|over) the (?:last|past) {DURATION_PATTERN}\b")
TIME_AGO = re.compile(rf"\b(?:(?:about|around|roughly) )?{DURATION_PATTERN} ago\b")
CALENDAR_TIME = re.compile(
    r"\b(?:yesterday|today|tonight|(?:this|last) (?:morning|afternoon|evening|night|week|month|year)"
    r"|(?:on|last|since) (?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|(?:at|before|after|since|around) (?:\d\d?(?::\d\d)+(?: ?[ap]m)?|\d\d? ?[ap]m|noon|midnight))\b"
)

SEEING_VERBS = (
    "see|saw|seen|spot|spotted|notice|noticed|observe|observed|pass|passed|find|found|encounter|encountered"
    "|visit|visited|detect|detected|come across|came across"
)
FILLER_PHRASES = re.compile(
    rf"\b(?:that )?(?:(?:did|do|have|can) )?(?:you|i|we|the robot)(?: have| ever| just)* "
    rf"(?:{SEEING_VERBS})\b(?: by\b)?"
    r"|\b(?:is|are|was|were) there\b|\b(?:the )?colou?r(?: of)?\b(?= the| was| is| were| are)"
    r"|\b(?:please|again|ever|anywhere|currently|recently|earlier|(?:right )?now|so far|in total)\b"
    r"|\b(?:still(?! (?:water|life)\b)|exactly|already|yet|altogether|at the moment|do (?:you|i|we) have$)\b"
    r"|\b(?:seen|located|kept|at)\W*$"
)
LANDMARK = re.compile(r"\b((?:nearest|closest)\b.*?) to (?:the|an?|my|our|your) (.+)")
LEFT_BEHIND = re.compile(r"\b(?:did|have) (?:i|we) (?:leave|left|put|drop|dropped|park|parked)\b")
SPEAKER_WORDS = r"you|i|we|(?:the )?robot"
OPENERS = re.compile(
    rf"(?:(?:{SPEAKER_WORDS}|where|when|what|which|who|how|is|are|was|were|do|does|did|have|has|can|could|would"
    rf"|should|am|will|might|may|all(?: of)?(?= (?:the|my|our)\b)"
    rf"|been|tell|show|know|remember|describe|locate|look for|{SEEING_VERBS}|(?:take|lead|bring) (?:me|us)"
    r"|(?:go|drive|navigate)(?: back)?(?= to\b)|me|to|in|at|near|by|beside|next to)(?: +|$))*"
)
BEFORE_A_VERB = re.compile(rf"\b(?:{SPEAKER_WORDS})(?: can| could| should)? $")
PURPOSE = re.compile(r"^(?:(?:a|the|some|any) )?(?:good )?(?:place|spot|somewhere|something|anything) to\b")


@dataclass(frozen=True)
class Question:
    """A parsed question: its kind, its subject, and the order and times that it asks for."""

    kind: QuestionKind
    order: AnswerOrder
    subject: str
    alternatives: tuple[str, ...]
    """The other subjects that would make it a yes: "ladder" of "Did you see a bike or a ladder?"."""
    form: SubjectForm
    """What the subject is: a noun ("the sofa"), an action ("cross the street") or a purpose ("sit")."""
    landmark: str | None
    """From "nearest to the sofa". Without one, "nearest" is to the robot."""
    within: float | None
    """Seconds, from "in the last ten minutes"."""
    ago: float | None
    """Seconds, from "ten minutes ago"."""
    ignored_time: str | None
    """A time of day or of the calendar, which means nothing without a time zone."""


def parse_question(question: str) -> Question:
    """Parse an English question by pattern matching. Raise if it names nothing to look for."""
    text = _normalise(question)
    matching_kinds = (kind for kind, pattern in KIND_PATTERNS.items() if re.search(pattern, text))
    kind: QuestionKind = next(matching_kinds, "where")
    if kind in ("ago", "duration", "visits", "count", "when"):
        text, _ = _extract(KIND_PATTERNS[kind], text)
    text, within = _extract(WITHIN_LAST, text)
    text, ago = _extract(TIME_AGO, text)
    text, ignored_time = _extract(CALENDAR_TIME, text)
    text, left_behind = _extract(LEFT_BEHIND, text)
    if landmark := LANDMARK.search(text):
        text = text[: landmark.end(1)]
    order: AnswerOrder = "last" if kind == "ago" or left_behind else "best"
    for name, pattern in ORDER_PATTERNS.items():
        text, match = _extract(pattern, text)
        order = name if match else order

    text, _ = _extract(FILLER_PHRASES, text)
    opening = OPENERS.match(text)
    assert opening is not None
    subject = text[opening.end() :]
    form: SubjectForm = "noun"
    if PURPOSE.match(subject):
        form = "purpose"
    elif _names_a_robot(opening[0], subject):
        subject = f"robot {subject}"
    elif BEFORE_A_VERB.search(opening[0]):
        has_modal = re.search(r"\b(?:can|could|should)\b", opening[0])
        form = "purpose" if kind == "where" and has_modal else "action"
    subject = re.sub(r"^(?:an?|the|that|any|my|our|your|some)(?: |$)", "", subject)
    subject = re.sub(r"^(?:any|some)?things?$", "", subject)
    subject, *others = re.split(r" or (?:an?|the|any) ", subject) if kind == "whether" else [subject]
    if not (content_words(subject) or re.search(rf"\b(?:{SPEAKER_WORDS})\b", _normalise(question))):
        raise InvalidInputError(
            'The question names nothing to look for. Ask as in "Where is the red toolbox?".'
        )
    near = landmark[2] if landmark and content_words(landmark[2]) else None
    alternatives = tuple(filter(content_words, others))[:MAX_ALTERNATIVES]
    times = _seconds(within), _seconds(ago), ignored_time and ignored_time[0]
    return Question(kind, order, subject, alternatives, form, near, *times)


def _normalise(question: str) -> str:
    """Return a question in lower case and plain wording, without punctuation, contractions or courtesies.

    "Didn't you see it?" asks what "Did you see it?" does.
    """
    text = unicodedata.normalize("NFKC", question).lower().replace("\u2019", "'")
    for short, long in CONTRACTIONS.items():
        text = re.sub(short, long, text)
    text = " ".join(re.sub(r"[^\w .:-]|[.:](?!\d)", " ", text).split())
    for pattern, plain in REWORDINGS.items():
        text = re.sub(pattern, plain, text)
    return text


def _names_a_robot(opening: str, subject: str) -> bool:
    """Return whether "robot" at the end of the opening words is really the start of the subject.

    It is in "Where is the robot vacuum?", but not in "Did the robot stop?" or "Was the robot waiting?".
    """
    word = subject.partition(" ")[0]
    has_auxiliary = re.search(r"\b(?:did|does|has|can|could|should|will)\b", opening)
    is_verb = has_auxiliary or word.endswith(("ed", "ing"))
    return opening.endswith("robot ") and bool(content_words(word)) and not is_verb


def _extract(pattern: str | re.Pattern[str], text: str) -> tuple[str, re.Match[str] | None]:
    """Return the text with every match of the pattern removed, and the first match."""
    return " ".join(re.sub(pattern, " ", text).split()), re.search(pattern, text)


def _seconds(match: re.Match[str] | None) -> float | None:
    """Return the seconds in a match of `DURATION_PATTERN`, such as "half an hour", or None for no match."""
    if match is None:
        return None
    amount, unit = match[1] or "", SECONDS_BY_UNIT[match[2]]
    if amount[:1].isdigit():
        return unit * float(amount)
    return unit * (sum(NUMBERS.get(word, 0) for word in re.split("[ -]", amount)) or 1)
