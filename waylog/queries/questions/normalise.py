"""The plain form of a question: without case, punctuation, contractions or courtesies, and in plain order."""

import re
import unicodedata
from datetime import timezone

from waylog.models.image_embedding import COLOURS
from waylog.schemas.times import parse_iso

COLOUR = "|".join([*COLOURS, "grey"])
TIMESTAMP = re.compile(
    r"\b\d{4}-\d\d-\d\d(?:t| (?=\d\d:\d\d[:z+]))"  # In "2026-03-02 09:00-11:00" there is no zone.
    r"\d\d:[\d:.]*\d(?:z|(?: ?\+|-)\d\d(?::?\d\d)?)?\b"
)

CONTRACTIONS = {
    r"\bcan(?:'?t|not)\b": "can not",
    r"\b(is|are|was|were|has|have|had|do|does|did|could)n'?t\b": r"\1 not",
    r"\b(where|what|when|who|how|there|that|it)'s\b|\b(where|what|there)s\b": r"\1\2 is",
    r"\b(where|what|when|how)'d\b": r"\1 did",
    r"\bi'?m\b": "i am",
    r"'re\b": " are",
    r"'ve\b": " have",
    r"'d\b": " would",
    r"\bu\b(?![ -](?:turn|bolt|lock|shape))": "you",
    r"(?<=\S) r\b(?= (?:the|you|there)\b)": " are",
    r"\b([ap])\.m\b": r"\1m",
    r"\b(?:any|some)(?:one|body)\b": "a person",
    r"\bwhere (i|we) (can|could)\b": r"where \2 \1",
    r"^who (?=is|was|did you)": "which person ",
}

COURTESY = re.compile(
    r"^(?:(?:hey|hi|hello|ok|okay|so|and|well|um|sorry|excuse me|thanks|thank you|please|pls)(?: there)? "
    r"|(?:robot|waylog) (?=where|when|what|which|how|did|do |is |are |was|were|have|has|can|could|please"
    r"|take|find|go )|quick question |good (?:morning|afternoon|evening) "
    r"|(?:can|could|would|will) you (?!see\b)"
    r"|i (?:wonder|(?:was|am) (?:just )?wondering|forg[eo]t|(?:need|want|would like) to know) "
    r"|(?:do you (?:happen to )?(?:know|remember|recall)|(?:do you have )?any idea|tell me|remind me"
    r"|let me know|check|confirm) (?=where|when|what|which|how|if|whether|the\b|everything|all\b))+"
    r"|(?: (?:thanks|thank you|thx|cheers|for me|please|pls))+$"
)
_BE = "is|are|was|were"
REWORDINGS = {
    # A tag, or the question word at the end
    rf"(?<!the)(?<!your) (?:right|correct|(?:{_BE}|did) not (?:it|they|you|there))$": "",
    rf"^(.+) (where|when) ({_BE}) (?:it|they|that)$": r"\2 \3 \1",
    r"^(.*(?:looking|searching) .+?)(?: any idea| do you know)? where (?:it is|they are)(?: now)?$": r"\1",
    r"^were (?=is |are )": "where ",
    r"^(.+) (list|name|count) (?:it|them)$": r"\2 \1",
    rf"^(.+) ({_BE}) (on top of|on|inside|in|under|next to|beside|near) what$": r"what \2 \1 \3",
    r"^(?:of|among) (?:all )?the (\w+(?: \w+)?) (wh\w+(?: is| was)?(?: the)?) one\b": r"\2 \1",
    # Nouns and adjectives that do the work of a clause
    r"^(?:the )?(?=(?:first|earliest|last|latest|most recent) time\b)": "when ",
    r"^(?:the )?time of (?:your|the)\b": "when",
    r"^(?:what (?:is|are) |list |show (?:me )?)?(?:the )?contents of\b": "what is in",
    r"^(\w+(?: \w+)?) contents$": r"what is in the \1",
    r"(?<=you )happen to ": "",
    r"^where will (?=i |we )": "where can ",
    r"^what (?:do|can) you see(?: now)?$": "what did you see last",
    r"^where have you been\b": "which places have you visited",
    r"\bwithin (\S+ ?(?:m|met(?:er|re)s?))$": r"within \1 of you",
    r"\bin (?:this|your) (?:room|area|place|zone)\b|\b(?:nearby|close by)$"
    r"|\b(?:in |around |near |over )?(?<!from )(?<!to )(?<!of )here\b": "in here",
    r"\bwith (.+) (next to|beside|near) (?:it|them)$": r"\2 \1",
    r"^(how many .+) (?:does|has) (the .+) (?:have|got)$": r"\1 is \2 holding",
    r"^(?:confirm|check) that\b": "whether",
    r"^mind (list|count|show|tell|find|check)ing\b": r"\1",
    r"^(?:what (?:is|was) )?your (?:current )?(?:position|location)": "where are you",
    rf"\b(?:(?:all|the|any) )*({COLOUR}) (?:things?|objects?|items?|stuff|ones?)\b": r"\1",
    r"\bun(?:visited|explored)\b": "not visited",
    r"\bno longer (?:in|on|at)\b|\bnot (?:in|on|at)(?= .* any ?(?:more|longer)$)": "changed from",
    r"^(?:does|has|if|whether) (the .+?) (?:have|has|got|contains?) (?=an? |any |some )": r"is \1 with ",
    r"(?<=you )(?:start|begin)(?: off| out)?(?: in| at| from|$)": "first visit",
    r"(?<=you )(?:finish|end up|end)(?: in| at|$)": "last visit",
}
"""Other ways to put a question, each with the way that the grammar knows."""


def normalise(question: str) -> str:
    """Return the plain form of a question."""
    text = unicodedata.normalize("NFKC", question).lower().replace("\u2019", "'")
    text = TIMESTAMP.sub(lambda found: _day_and_clock(found[0]), text)
    text = " ".join(re.sub(r"[^\w .:'-]|(?<![ap])[.:](?!\d)|(?<!\w)['-]+|['-]+(?!\w)", " ", text).split())
    for short, long in CONTRACTIONS.items():
        text = re.sub(short, long, text)
    text = COURTESY.sub("", re.sub(r"[.:](?!\d)", "", text))
    for other, known in REWORDINGS.items():
        text = re.sub(other, known, text)
    return text


def _day_and_clock(timestamp: str) -> str:
    """Return an ISO 8601 time as a day and a clock time, which is how the grammar knows it."""
    try:
        moment = parse_iso(timestamp)
        moment, zone = (moment.astimezone(timezone.utc), " utc") if moment.tzinfo else (moment, "")
    except (ValueError, OverflowError):
        return timestamp.replace("t", " ")  # The parser will say that it names no time.
    return f"{moment.date()} {moment:%H:%M:%S}{zone}"
