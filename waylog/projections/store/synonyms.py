"""The words that people have declared to name one kind of thing."""

from collections.abc import Iterator
from functools import lru_cache

from waylog.projections.outputs import EventRefused, UnknownName
from waylog.projections.store.stems import WORD, normalise_text, stem_of
from waylog.projections.store.tables import TableStore
from waylog.schemas.edits import DeclareSynonyms
from waylog.schemas.fields import MAX_TERMS
from waylog.schemas.records import SynonymGroup

GroupChange = tuple[SynonymGroup | None, SynonymGroup | None]
"""A group before and after a command."""

ARTICLES = {"a", "an", "the"}


@lru_cache(maxsize=20_000)
def name_stems(text: str) -> tuple[str, ...]:
    """Return the stems by which two names are the same, whatever their case, number and articles."""
    return tuple(stem_of(word) for word in WORD.findall(normalise_text(text)) if word not in ARTICLES)


class SynonymTable:
    """The groups of synonyms of one scope. A name is in at most one. They are few, and lie in one row."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._row = store.table(scope, "synonyms", tuple[SynonymGroup, ...])
        self._indexed: tuple[SynonymGroup, ...] = ()
        self._by_name: dict[tuple[str, ...], SynonymGroup] = {}

    def groups(self) -> tuple[SynonymGroup, ...]:
        """Return the groups, in alphabetical order of their first words."""
        return self._row.get() or ()

    def group_of(self, text: str) -> SynonymGroup | None:
        """Return the group that has the whole of a text as one of its names, if any."""
        if (groups := self.groups()) is not self._indexed:
            self._by_name = {name_stems(word): group for group in groups for word in group.words}
            self._indexed = groups
        return self._by_name.get(name_stems(text))

    def apply(self, command: DeclareSynonyms) -> list[GroupChange]:
        """Declare or forget all of a command's words, or none. Return each group that changed."""
        words: dict[tuple[str, ...], str] = {}
        for word in command.words:
            words.setdefault(name_stems(word), word)
        touched = list(dict.fromkeys(filter(None, map(self.group_of, words.values()))))
        changes = list(self._forget(words, touched) if command.forget else self._declare(words, touched))
        groups = [group for group in self.groups() if group not in touched]
        groups += [after for _, after in changes if after]
        if sum(len(group.words) for group in groups) > MAX_TERMS:
            raise EventRefused(f"a scope has at most {MAX_TERMS:,} words among its synonyms")
        self._row.put((), tuple(sorted(groups, key=lambda group: group.words[0].casefold())) or None)
        return [(before, after) for before, after in changes if before != after]

    def _declare(
        self, words: dict[tuple[str, ...], str], touched: list[SynonymGroup]
    ) -> Iterator[GroupChange]:
        """Yield the changes that make one group of the words and of the groups that they are in."""
        if len(words) < 2 or () in words:
            raise EventRefused("synonyms are two or more names, which differ in more than case and number")
        new = (word for word in words.values() if not self.group_of(word))
        joined = SynonymGroup((*(word for group in touched for word in group.words), *new))
        yield from ((group, None) for group in touched[1:])
        yield touched[0] if touched else None, joined

    def _forget(
        self, words: dict[tuple[str, ...], str], touched: list[SynonymGroup]
    ) -> Iterator[GroupChange]:
        """Yield the changes that take the words out of their groups. One word left is no group."""
        if unknown := [word for word in words.values() if not self.group_of(word)]:
            raise UnknownName(
                f"{unknown[0]!r} is no declared synonym; `waylog synonyms` lists those that are"
            )
        for group in touched:
            left = tuple(word for word in group.words if name_stems(word) not in words)
            yield group, SynonymGroup(left) if len(left) > 1 else None
