"""Where a door's data lives: one SQLite file, or the site's database and a local replica of it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from kioskd.store import schema
from kioskd.store.database import Database, Sqlite, Transaction
from kioskd.store.errors import StoreError
from kioskd.store.keys import KEY_ID, Key, KeyFile, read_or_make_key
from kioskd.store.tables import Change, head

QUEUE_FILE, UPLOAD = "audit.db", 1000


class Home:
    """A single door: its own file is the authority. `Replica` is the same for a door of a site."""

    shared = False
    """Whether the authority is a site's database."""

    def __init__(self, path: Path, key_file: KeyFile, door: str) -> None:
        self.local = schema.open_file(path)
        self.queue = schema.open_file(path.with_name(QUEUE_FILE), queue=True)
        """Audit entries on their way to the authority. In a file apart, no long change can hold up an unlock."""
        self.key_file, self.door = key_file, door

    @property
    def authority(self) -> Database:
        """Where changes are made. All that the door needs is read from `local`."""
        return self.local

    def check_key(self) -> None:
        """Until its first change the store takes any key, so a saved one can be put in place before a restore."""
        with self.local.read() as tx:
            taken = tx.setting("key")
            if head(tx)[0]:
                if not KEY_ID.fullmatch(str(taken)):
                    raise self.local.damaged("it does not name its key")
                self.key(tx)
                return
        if (key := read_or_make_key(self.key_file.path)).id != taken:
            with self.local.write() as tx:
                if not head(tx)[0]:
                    tx.set("key", key.id)
                self.key(tx)

    def key(self, tx: Transaction) -> Key:
        return self.key_file.matching(tx.setting("key"), "the site" if self.shared else self.local.name)

    def catch_up(self) -> None:
        """Brings `local` level with the authority."""

    def upload(self) -> None:
        """Brings the authority's audit log level with this door's."""
        while self.upload_batch():
            pass

    def upload_batch(self) -> bool:
        """Says whether more may be waiting. An entry leaves the queue only after the authority has it."""
        with self.queue.read() as tx:
            rows = tx.rows("SELECT * FROM audit ORDER BY time LIMIT ?", UPLOAD)
        if rows:
            with self.authority.append() as tx:
                tx.run_many(schema.INSERT_AUDIT, rows)
            with self.queue.append() as tx:
                tx.run_many("DELETE FROM audit WHERE id = ? AND entry = ?", [(row[0], row[-1]) for row in rows])
        return len(rows) == UPLOAD

    def age(self, tx: Transaction) -> float:
        """Seconds since `local` was last known to be level with the authority."""
        return 0

    def change(self) -> AbstractContextManager[Change]:
        """One transaction on the authority, which holds at this door once it returns."""
        return changing(self.local)

    def close(self) -> None:
        self.local.close()
        self.queue.close()


@contextmanager
def changing(database: Database) -> Iterator[Change]:
    with database.write() as tx:
        change = Change(tx)
        yield change
        change.finish()
        if change.erased and isinstance(database, Sqlite):
            tx.set("unerased", "yes")
    if change.erased and isinstance(database, Sqlite):
        finish_erasing(database)


def finish_erasing(database: Sqlite) -> None:
    """Clears removed people from the journal. If a backup or a crash gets in the way, the next call does it."""
    with suppress(StoreError):
        with database.read() as tx:
            if not tx.setting("unerased"):
                return
            last = head(tx)
        if database.empty_journal(wait=0.5):
            with database.write() as tx:
                if head(tx) == last:
                    tx.set("unerased", "")
