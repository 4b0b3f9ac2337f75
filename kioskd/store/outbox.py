"""MQTT events that the broker has not yet acknowledged."""

import tempfile
from pathlib import Path

from kioskd.store.files import private_folder
from kioskd.store.schema import open_file

MIGRATIONS = [
    """
    CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE outbox (sequence INTEGER PRIMARY KEY AUTOINCREMENT, topic TEXT NOT NULL, payload BLOB NOT NULL)
    """
]


class Outbox:
    """A file of its own, so that no long change to people holds up an event. With no path it lasts until closed."""

    def __init__(self, path: Path | None = None, limit: int = 10_000) -> None:
        self._scratch = None
        if path is None:
            self._scratch = tempfile.TemporaryDirectory(prefix="kioskd-outbox-")
            path = Path(self._scratch.name, "outbox.db")
        private_folder(path.parent)
        self._database, self._limit = open_file(path, MIGRATIONS, queue=True), limit

    def put(self, topic: str, payload: bytes) -> int:
        """On disk when it returns. Says how many of the oldest events were dropped to make room."""
        with self._database.write() as tx:
            tx.run("INSERT INTO outbox (topic, payload) VALUES (?, ?)", topic, payload)
            return tx.run("DELETE FROM outbox WHERE sequence <= last_insert_rowid() - ?", self._limit)

    def pending(self, limit: int = 100) -> list[tuple[int, str, bytes]]:
        """(sequence, topic, payload), oldest first."""
        with self._database.read() as tx:
            return tx.rows("SELECT sequence, topic, payload FROM outbox ORDER BY sequence LIMIT ?", limit)

    def done(self, *sequences: int) -> None:
        with self._database.write() as tx:
            tx.run_many("DELETE FROM outbox WHERE sequence = ?", [(sequence,) for sequence in sequences])

    def __len__(self) -> int:
        with self._database.read() as tx:
            return int(tx.value("SELECT count(*) FROM outbox"))

    def close(self) -> None:
        self._database.close()
        if self._scratch:
            self._scratch.cleanup()
