"""The kinds of thing that people have asked not to be shown. No rule of the fold reads them."""

from collections.abc import Iterator

from waylog.projections.outputs import UnknownName
from waylog.projections.store.tables import TableStore
from waylog.schemas.edits import IgnoreKinds
from waylog.schemas.records import IgnoredKind


class IgnoredTable:
    """The ignored kinds of one scope. A kind's letter case does not matter."""

    def __init__(self, store: TableStore, scope: str) -> None:
        self._kinds = store.table(scope, "ignored kinds", IgnoredKind)

    def texts(self) -> list[str]:
        """Return the kinds, in alphabetical order."""
        return [kind.text for kind in self._kinds.scan()]

    def apply(self, command: IgnoreKinds) -> list[tuple[IgnoredKind | None, IgnoredKind | None]]:
        """Ignore or forget all of a command's kinds, or none. Return each that changed, before and after."""
        if command.forget and (unknown := [text for text in command.kinds if not self._get(text)]):
            raise UnknownName(f"the kind {unknown[0]!r} is not ignored; `waylog ignore` lists those that are")
        changes = []
        for text in command.kinds:
            before = self._get(text)
            if (after := None if command.forget else before or IgnoredKind(text)) != before:
                self._kinds.put((text.casefold(),), after)
                changes.append((before, after))
        return changes

    def contents(self) -> Iterator[object]:
        """Yield the rows that the digest covers."""
        return self._kinds.scan()

    def _get(self, text: str) -> IgnoredKind | None:
        return self._kinds.get(text.casefold())
