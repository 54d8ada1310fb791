"""The real embedder, with its vectors kept in a file that the workers of one test run share."""

import sqlite3
from contextlib import closing


class CachedEmbedder:
    def __init__(self, model, path):
        self._model, self._path, self.is_word = model, path, model.is_word

    def __call__(self, texts):
        with closing(sqlite3.connect(self._path, timeout=60)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")
            query = "SELECT text, vector FROM vectors WHERE text = ?"
            known = dict(row for text in texts for row in db.execute(query, [text]))
            missing = [text for text in texts if text not in known]
            new = dict(zip(missing, self._model(missing), strict=True))
            db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items())
        known.update(new)
        return [known[text] for text in texts]
