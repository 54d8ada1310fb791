"""A cache of text embeddings, since question after question tries the same few hundred words."""

from collections.abc import Sequence

from waylog.models.embedding import Embedder

MAX_CACHED_TEXTS = 50_000


class CachingEmbedder:
    """An embedder that remembers another's vectors, and forgets them all when it holds too many."""

    def __init__(self, embed: Embedder) -> None:
        self._embed = embed
        self._vectors: dict[str, bytes] = {}

    def __call__(self, texts: Sequence[str]) -> list[bytes]:
        """Return each text's vector, embedding only the texts that are not cached."""
        if len(self._vectors) > MAX_CACHED_TEXTS:
            self._vectors = {}  # Not cleared: another thread may be reading it.
        vectors = self._vectors
        new = [text for text in dict.fromkeys(texts) if text not in vectors]
        vectors.update(zip(new, self._embed(new), strict=True))
        return [vectors[text] for text in texts]
