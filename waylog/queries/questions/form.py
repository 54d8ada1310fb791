"""Whether a text is put as a question or as the name of a thing, by the grammar's terminals."""

from waylog.queries.questions.lexicon import Token, tokens_of
from waylog.queries.questions.normalise import normalise
from waylog.queries.questions.vocabulary import Vocabulary

ASKING = {"HEAD", "CHANGE", "PICK", "PICK_FROM", "TIME", "STILL"}
"""The terminals that ask for more than a search by name can give."""
SUBJECTS = {"SPEAKER", "THERE", "THING", "DETERMINER", "AMOUNT"}
NOUNS = {"WORD", "OF"}


def is_question(text: str, vocabulary: Vocabulary) -> bool:
    """Return whether a text asks something. A name may have a word of the grammar, as "can opener" has."""
    if text.rstrip().endswith(("?", "\N{FULLWIDTH QUESTION MARK}")):
        return True
    plain = normalise(text)
    is_label = any(normalise(label) == plain for label in vocabulary.labels_with(text))
    if len(text.split()) < 2 or is_label or vocabulary.place(text, partly=False):
        return False
    tokens = [token for token in tokens_of(plain, ()) if token.terminal != "NOT"]
    terminals = [token.terminal for token in tokens]
    if ASKING.intersection(terminals):
        return not _is_compound(tokens, vocabulary)
    if len(tokens) < 2:
        return False
    if terminals[0] in ("BE", "UNKNOWN") and terminals[1] != "VISIT":  # Not "do not enter sign".
        return not NOUNS.issuperset(terminals[1:])
    is_sentence = {"BE", "SEE"}.intersection(terminals) and SUBJECTS.intersection(terminals)
    return bool(is_sentence or (terminals[0] in SUBJECTS and "RELATION" in terminals and plain[:3] == "any"))


def _is_compound(tokens: list[Token], vocabulary: Vocabulary) -> bool:
    """Return whether a word that can ask is only part of a name: "name tag", unlike "count chairs"."""
    word, *others = (token.text for token in tokens if token.terminal not in NOUNS)
    name = " ".join(token.text for token in tokens if token.terminal in NOUNS)
    if others or not name or " " in word or word.startswith("wh"):
        return False
    return vocabulary.has_label(f"{word} {name}") or not vocabulary.has_label(name)
