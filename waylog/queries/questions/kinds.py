"""Which labels name the kind of thing that a question asks about: surely, or only perhaps."""

from itertools import islice

from waylog.models.image_embedding import COLOURS
from waylog.projections import words
from waylog.projections.views import cosines
from waylog.queries.questions.plan import NotUnderstood, Selection
from waylog.queries.questions.subject import RELATED_COSINE
from waylog.queries.questions.things import Setting, Thing
from waylog.queries.text_search import TextSearch

SAME_NOUN_COSINE = 0.6
"""The cosine at which two names that end in one noun may be for one thing."""
MAX_LABELS = 200
CATEGORIES = (
    "furniture equipment tool vehicle appliance food electronics gear supply machinery animal hazard obstacle"
)
"""Words for many kinds at once. No label says which things they cover."""

Labels = dict[str, str | None]
"""Each label, with the reason to doubt that it names what was asked for, if there is one."""


def labels_of(text: str, setting: Setting) -> Labels:
    """Return the labels that name a kind, and those that may.

    "Red chair" may be a "chair", and is no "blue chair".
    """
    thesaurus = setting.visibility.thesaurus

    def search(query: str) -> TextSearch:
        return TextSearch(
            setting.graph.labels, query, setting.embed, setting.view.settings, thesaurus=thesaurus
        )

    whole, name = search(text), words.leading_words(text, thesaurus)
    asked = _stems(text, thesaurus)
    nouns = (
        [hit.text for hit in islice(search(name[-1]).hits(), MAX_LABELS)] if len(asked) > 1 and name else []
    )
    doubt = f'No label says "{text}"'
    if hits := [hit.text for hit in whole.hits()]:
        others = {label for label in hits[:MAX_LABELS] if not _is_a(label, name, setting)}
        if not (sure := [label for label in hits if label not in others]):
            return dict.fromkeys(hits, doubt)
        colourless = (label for label in nouns if asked - _stems(label, thesaurus) <= _COLOUR_STEMS)
        options = [label for label in colourless if _stems(label, thesaurus) < asked]
        return dict.fromkeys(options, doubt) | dict.fromkeys(sure)
    options = [hit.text for hit in islice(whole.near_misses(), MAX_LABELS) if hit.cosine >= RELATED_COSINE]
    for label in nouns:
        is_plain = _stems(label, thesaurus) <= asked | words.EXACT_MATCH_STEMS | {_head(label, thesaurus)}
        cosine = cosines(setting.embed([text]), setting.view.vectors([label]))[0, 0]
        options += [label] if is_plain or cosine >= SAME_NOUN_COSINE else []
    return {label: doubt for label in options if not contradicts(asked, words.text_stems(label, thesaurus))}


def is_of_kind(thing: Thing, kind: Selection, labels: Labels, setting: Setting) -> bool | None:
    """Return whether a thing is of a kind with these labels. One whose label has no colour may have any."""
    if not thing.node:
        return None
    if (label := thing.node.state.label) in labels:
        return None if labels[label] else True
    asked, said = (words.text_stems(text, setting.visibility.thesaurus) for text in (kind.text, label))
    return None if asked <= _COLOUR_STEMS and said.isdisjoint(_COLOUR_STEMS) else False


def contradicts(asked: set[str], said: words.Phrase) -> bool:
    """Return whether some words give a thing another colour or number than was asked for."""
    wanted, given = (
        {stem for stem in stems if stem in words.EXACT_MATCH_STEMS or stem.isdigit()}
        for stems in (asked, said)
    )
    is_same_sort = bool(wanted & _COLOUR_STEMS) == bool(given & _COLOUR_STEMS)
    return bool(wanted and given and is_same_sort and not wanted <= given)


def is_ignored(text: str, setting: Setting) -> bool:
    """Return whether a text names a kind that is ignored."""
    thesaurus = setting.visibility.thesaurus
    return any(words.has_words_of(text, kind, thesaurus) for kind in setting.graph.ignored_kinds())


def check_is_a_kind(text: str, setting: Setting) -> None:
    """Raise `NotUnderstood` unless a text that nothing matches can only be the name of something unseen.

    "Chairs broke" is no such name: it begins with a known one.
    """
    name = text.split()
    if name and words.text_stems(name[-1], words.BUILT_IN) & _CATEGORY_STEMS:
        raise NotUnderstood(name[-1], "Name a kind of thing, such as a chair.")
    for cut in range(len(name) - 1, 0, -1):
        start = " ".join(name[:cut])
        stem, labels = _head(start, setting.visibility.thesaurus), labels_of(start, setting)
        if any(
            doubt is None and _head(label, setting.visibility.thesaurus) == stem
            for label, doubt in labels.items()
        ):
            raise NotUnderstood(" ".join(name[cut:]), f'I have seen "{start}", and nothing called "{text}".')


def _is_a(label: str, name: list[str], setting: Setting) -> bool:
    """Return whether a label that matches a name is of that thing. A "fire hydrant" is no "fire"."""
    thesaurus = setting.visibility.thesaurus
    asked = words.text_stems(" ".join(name), thesaurus)
    own = words.leading_words(label, thesaurus)
    if len(own) < 2 or asked <= _COLOUR_STEMS or words.text_stems(own[-1], thesaurus) & asked:
        return True
    if words.query_phrases(" ".join(own), thesaurus) == words.query_phrases(" ".join(name), thesaurus):
        return True  # They are synonyms, as "dustbin" and "trash can" are.
    return bool(cosines(setting.embed(name[-1:]), setting.embed(own[-1:]))[0, 0] >= RELATED_COSINE)


def _stems(text: str, thesaurus: words.Thesaurus) -> set[str]:
    return set(words.content_words(text, thesaurus).values())


def _head(label: str, thesaurus: words.Thesaurus) -> str | None:
    """Return the stem of a name's last word before any preposition: "box" of "red box of screws"."""
    stems = words.content_words(" ".join(words.leading_words(label, thesaurus)), thesaurus)
    return next(reversed(stems.values()), None)


_COLOUR_STEMS = set(words.content_words(" ".join([*COLOURS, "beige gold golden silver"])).values())
_CATEGORY_STEMS = set(words.content_words(CATEGORIES).values())
