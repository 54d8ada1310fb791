"""The words that the grammar knows, and the splitting of a question into its terminals."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from waylog.models.image_embedding import COLOURS
from waylog.queries.questions.periods import NUMBER, TIME


class Token(NamedTuple):
    """Some words of a question, with their terminal in grammar.lark and what they mean."""

    terminal: str
    meaning: str
    text: str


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
    r"^who (?=is|was|did you)": "which person ",
}

_SPEAKER = (
    r"(?:you|i|we|the robot(?= (?:last|first|ever|see|saw|seen|been|go|visit|spend|stay|travel|in|at|now)|$))"
)
_ROOM = r"(?:room|area|place|zone|location)"
_NEAREST, _FARTHEST = "nearest|closest", "f[au]rthest(?: away)?|most distant"
_METRES = rf"{NUMBER} ?(?:m|cm|met(?:er|re)s?|centimet(?:er|re)s?)|(?:half )?a met(?:er|re)"
_BE = "is|are|am|was|were"
_STARTS_A_NAME = r"(?! (?:aid|floor|level|storey|responder)\b)"
_LINK = "in|on|at|under|near|next|by|beside|not|is|are|was|were|has|have|also|still|inside"

# Each row is a terminal, its meaning, and its words. The first that fits is taken. "" is dropped.
LEXICON = [
    ("TIME", "", TIME),
    # What is asked
    (
        "HEAD",
        "age",
        r"how (?:long|many \w+) ago|how (?:long|much time) (?:has it been |is it |has passed )?since|time since",
    ),
    (
        "HEAD",
        "duration",
        r"(?:for )?how (?:long|much time|many (?:seconds|minutes|hours))|(?:total )?time(?= (?:spent|in)\b)",
    ),
    ("HEAD", "visits", r"how (?:many (?:separate )?(?:times|visits|trips)|often)|number of (?:times|visits)"),
    (
        "HEAD",
        "distance",
        r"how (?:far(?: away| apart)?|close|many met(?:er|re)s)|(?:what is )?(?:the )?distance",
    ),
    (
        "HEAD",
        "count",
        r"how many|(?:what (?:is|was) )?(?:the )?(?:total )?(?:number|count) of|^count(?: up)?|count$",
    ),
    ("HEAD", "time", r"(?:at )?what time|when|(?:on )?(?:what|which) day"),
    ("HEAD", "places", rf"(?:in |to )?(?:which|what) {_ROOM}s|list (?:all )?(?:the )?{_ROOM}s"),
    ("HEAD", "place", rf"(?:in |to )?(?:which|what) {_ROOM}"),
    (
        "HEAD",
        "position",
        r"where(?:abouts)?(?: about)?|(?:what (?:is|was) |give me )?(?:the )?(?:current )?"
        r"(?:location|position|coordinates|whereabouts)(?: of|$)|(?:take|lead|guide|point) (?:me|us) to"
        r"|^(?:go|drive|navigate|head)(?: back| over)? to|^(?:help me (?:to )?)?(?:find|locate|look for|search for)(?: me)?"
        r"|^(?:fetch|grab|get|bring)(?: me| us)?(?= (?:an?|the|my|our|some)\b)|how (?:do|can) (?:i|we) (?:get to|find|reach)"
        r"|which way (?:is it to|is|to)|^(?:(?:i|we) (?:am|are) )?(?:looking for|searching for|trying to find)"
        r"|^(?:i|we) (?:can not find|(?:have )?lost|(?:need|want|would like)(?: to (?:find|see|go to|get to)|(?! to\b)))",
    ),
    ("HEAD", "show", r"^(?:show|give)(?: me| us)?"),
    (
        "HEAD",
        "objects",
        r"what(?: all)?|which(?: of)?(?! (?:is|are|was|were) (?!(?:the )?(?:nearest|closest|f[au]rthest)))|^which|^(?:list|name)",
    ),
    ("HEAD", "verdict", r"^(?:if|whether)"),
    # Changes
    (
        "EARLIER",
        "",
        r"before (?:it|they) (?:(?:was|were|got) )?moved|(?:before|previously)(?: that)?$|originally|initially|used? to|at first|to begin with",
    ),
    ("PICK", "last", r"before (?:it|they) (?:went missing|disappeared|vanished)"),
    (
        "CHANGE",
        "still there",
        r"still (?:there|here|around|present|in (?:its |the same )?(?:place|spot))|(?:still )?where it was|(?:stay(?:ed)?|remain(?:ed)?) (?:put|in place)|in the same (?:place|spot)|unchanged",
    ),
    (
        "CHANGE",
        "missing",
        r"(?:(?:go|gone|went|going) )?missing|disappear(?:ed)?|vanish(?:ed)?|gone(?! (?:in)?to\b)|(?:been |was |were )(?:removed|taken(?: away)?)|no longer (?:there|here|around)|not there any ?more",
    ),
    (
        "CHANGE",
        "moved",
        r"(?:get |got )?(?:moved?|relocated?|shifted)|changed? (?:its )?(?:places?|positions?|locations?|rooms?)",
    ),
    (
        "CHANGE",
        "new",
        r"new(?:ly (?:arrived|added))?|appear(?:ed)?|(?:turn|show)(?:ed|n)? up|(?:been |was |were )added",
    ),
    ("CHANGE", "returned", r"returned|reappeared|c[ao]me back"),
    ("CHANGE", "changed", r"chang(?:ed|es|e$)|change(?= (?:in|at|since|today|yesterday))|different"),
    ("STILL", "", r"still(?! (?:water|life)\b)"),
    ("EMPTY", "", r"(?:empty|clear)$"),
    # Order and distance
    ("PICK_FROM", "nearest", rf"(?:the )?(?:{_NEAREST})(?: one)? (?:to|from)"),
    ("PICK_FROM", "farthest", rf"(?:the )?(?:{_FARTHEST})(?: one)? (?:from|to)"),
    ("PICK", "nearest", rf"(?:{_NEAREST})|the (?:{_NEAREST})(?: one)?$"),
    ("PICK", "farthest", rf"(?:{_FARTHEST})|the (?:{_FARTHEST})(?: one)?$"),
    (
        "PICK",
        "first",
        rf"(?:for )?(?:the )?(?:very )?first time|(?:very )?(?:first|earliest){_STARTS_A_NAME}",
    ),
    (
        "PICK",
        "last",
        r"(?:for )?(?:the )?(?:last|most recent) time|(?:the )?(?:last|latest) known|last|latest|most recent(?:ly)?",
    ),
    ("ORDER", "just before", r"(?:just|right|immediately|directly) before"),
    ("ORDER", "just after", r"(?:just|right|immediately|directly|straight|next) after"),
    ("ORDER", "before", r"before|earlier than|prior to"),
    ("ORDER", "after", r"after|later than"),
    # Fillers, which say nothing that a plan does not assume
    (
        "",
        "",
        r"(?:in|on|around) (?:the|this|your) (?:whole |entire )?(?:building|map|house|site|premises|memory)|on site|in (?:total|all)"
        r"|all (?:together|told)|altogether|overall|total|(?:right |just )?now|at (?:the moment|present|all|any (?:time|point))|currently"
        r"|so far|ever|exactly|actually|already|yet|again|anywhere|somewhere(?! to\b)|located|situated|sitting|standing|lying"
        r"|kept|stored|parked|placed|roughly|approximately|recently|lately|earlier|any ?more|also|apart|away(?! from)"
        r"|in (?:met(?:er|re)s|seconds|minutes)|(?<=\w )(?:on|in|inside) (?:top of )?(?:it|them)$|by any chance|please|pls|from$",
    ),
    ("NOT", "", r"no longer|not|never"),
    # Verbs
    (
        "VISIT",
        "start",
        r"enter(?:ed|ing)?|arriv(?:ed?|ing)(?: (?:at|in))?|reach(?:ed|ing)?|g[eo]t(?:ting)? (?:in)?to",
    ),
    ("VISIT", "end", r"leav(?:e|ing)|(?<=you )left|(?<=we )left|exit(?:ed|ing)|(?<=you )exit|(?<=last )exit"),
    (
        "VISIT",
        "",
        r"visit(?:ed|ing|s)?(?: to)?|(?:go|gone|went|going|been|c[ao]me|drive|drove|driven) (?:back )?(?:to|into|through|inside)"
        r"|pass(?:ed)? through|stop(?:ped)? (?:at|by|in)|spen[dt]|stay(?:ed)?|go|went|check(?:ed)?(?! (?:if|whether))|patrol(?:led)?",
    ),
    (
        "TRAVEL",
        "",
        r"(?:travel(?:led|ed)?|drive|drove|driven|cover(?:ed)?)(?=$| (?:today|yesterday|on|in|since|this|so|altogether)\b)",
    ),
    (
        "SEE",
        "",
        r"see(?:n|ing)?|saw(?= (?:an?|the|any|my|in|at|on|today|yesterday|first|last|before|after)\b)(?<!the saw)(?<!\ba saw)|(?<=you )saw|(?<=we )saw"
        r"|spotted|(?:(?<=you )|(?<=last )|(?<=first )|(?<=ever ))(?:spot|notice|find|pass(?: by)?|put|drop|park)|noticed|observed?|detect(?:ed)?"
        r"|found|encounter(?:ed)?|c[ao]me across|passed(?: by)?|sighted|sighting(?: of)?|in (?:view|sight)",
    ),
    ("BE", "was", r"was|were|did|had"),
    (
        "BE",
        "is",
        r"is|are|am|be|been|do|does|has|have|got|know (?:of|about)|can(?= (?:you|i|we) (?:see|find)\b)|exists?",
    ),
    ("THERE", "", r"there|around$|present$"),
    ("SPEAKER", "", rf"{_SPEAKER}|me|us|here|your (?:current )?(?:position|location)|the robot$"),
    # Relations
    (
        "STRANDED",
        "",
        r"(?:on top of|on|inside(?: of)?|in|under(?:neath)?|next to|beside|near|close to|at|to)(?=$| (?:right )?now$)",
    ),
    (
        "RELATION",
        "near",
        rf"(?:within|less than|no more than|closer than) (?:{_METRES})(?: away)? (?:of|from|to)",
    ),
    (
        "RELATION",
        "not near",
        rf"(?:more|f[au]rther) than (?:{_METRES})(?: away)? from|far(?: away)? from|away from",
    ),
    (
        "RELATION",
        "around",
        r"behind|in front of|(?:to the |on the )?(?:left|right)(?: side)? of|opposite|across from|facing",
    ),
    ("RELATION", "not in", r"outside(?: of)?|out of"),
    ("RELATION", "on", r"on top of|on|upon|atop"),
    ("RELATION", "in", r"inside(?: of)?|in|into|within"),
    ("RELATION", "under", r"under(?:neath)?|beneath|below"),
    ("RELATION", "above", r"above"),
    ("RELATION", "next to", r"(?:right )?(?:next to|beside)|alongside|adjacent to"),
    ("RELATION", "near", r"near(?: to|by)?|close (?:to|by)|(?:over |right )?by|(?:over )?at|around"),
    ("RELATION", "holding", r"with|contain(?:s|ing)?|hold(?:s|ing)"),
    ("ORIGIN", "from", r"(?:away )?from"),
    ("ORIGIN", "to", r"to"),
    ("ORIGIN", "between", r"between"),
    # Noun phrases
    ("CLAUSE", "", rf"(?:that|which|and|but)(?= (?:{_LINK}|you|moved|went|{_BE})\b)"),
    ("CONJUNCTION", "", r"or|and"),
    (
        "AMOUNT",
        "",
        rf"(?:(?:more|fewer|less) than|at least|at most|over|exactly|only|just) {NUMBER}|more than one|{NUMBER}(?= [^\W\d])(?<!\bone)|one(?! of)(?= [^\W\d])",
    ),
    ("THING", "", r"(?:any|some|every)?things?|objects?|items?|stuff|ones?$"),
    ("DETERMINER", "all", r"(?:all|both|each)(?: of)?(?= (?:the|my|our)\b)|every"),
    ("DETERMINER", "no", r"no"),
    ("DETERMINER", "any", r"(?:any|one|either|some) of (?:the|my|our)|an?|any|some"),
    ("DETERMINER", "the", r"the|my|our|your|that|this|those|these"),
    ("COLOUR", "", rf"(?:{'|'.join(COLOURS)}|grey)$"),
    ("OF", "", r"of"),
    (
        "UNKNOWN",
        "",
        r"than|most|more|less|least|fewest|why|whose|who|whom|how|because|but|except|besides|without|only|other|else|same"
        r"|it|its|they|them|he|she|his|her|their|will|would|should|could|might|must|if|for|about|over|off|up|down|through"
        r"|since|until|during|while|as|so|tomorrow|next|nothing|can(?= (?:you|i|we)\b)",
    ),
]

COURTESY = re.compile(
    r"^(?:(?:hey|hi|hello|ok|okay|so|and|well|um|sorry|excuse me|thanks|thank you|please|pls|quick question)(?: there)? "
    r"|(?:robot|waylog) (?=(?:where|when|what|which|how|did|do|is|are|was|were|have|has|can|could|please|take|find|go)\b)"
    r"|(?:can|could|would|will) you (?!see\b)|i (?:wonder|(?:was|am) wondering|forg[eo]t|(?:need|want|would like) to know) "
    r"|(?:do you (?:happen to )?(?:know|remember|recall)|(?:do you have )?any idea|tell me|remind me|let me know|check|confirm) "
    r"(?=where|when|what|which|how|if|whether|the\b|everything|all\b))+"
    r"|(?: (?:thanks|thank you|thx|cheers|for me|please|pls))+$"
)


def normalise(question: str) -> str:
    """Return a question in lower case, without punctuation, contractions or courtesies."""
    text = unicodedata.normalize("NFKC", question).lower().replace("\u2019", "'")
    text = " ".join(re.sub(r"[^\w .:'-]|(?<![ap])[.:](?!\d)|(?<!\w)['-]+|['-]+(?!\w)", " ", text).split())
    for short, long in CONTRACTIONS.items():
        text = re.sub(short, long, text)
    return COURTESY.sub("", re.sub(r"[.:](?!\d)", "", text))


def tokens_of(text: str, names: Collection[str]) -> Iterator[Token]:
    """Split a normalised question into tokens. `names` are phrases that stay whole, such as "first aid room"."""
    position = 0
    while position < len(text):
        rest = f"{text[position:]} "
        if name := max((name for name in names if rest.startswith(f"{name} ")), key=len, default=None):
            token = Token("WORD", "", name)
        elif match := _pattern().match(text, position):
            terminal, meaning, _ = LEXICON[int(str(match.lastgroup)[1:])]
            token = Token(terminal, meaning, match[0])
        else:
            token = Token("WORD", "", rest.partition(" ")[0])
        position += len(token.text) + 1
        if token.terminal:
            yield token


@cache
def keywords() -> frozenset[str]:
    """Return the longer words that the lexicon spells out, to which a typo may be corrected."""
    patterns = " ".join(re.sub(r"\\\w", " ", pattern) for *_, pattern in LEXICON)
    return frozenset(re.findall("[a-z]{4,}", patterns)) | {
        "farthest",
        "furthest",
        "metres",
        "minutes",
        "changed",
    }


@cache
def _pattern() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<t{row}>{pattern})(?= |$)" for row, (*_, pattern) in enumerate(LEXICON)))
