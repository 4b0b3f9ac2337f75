"""Everything that kioskd keeps. Calls block, may come from any thread, and fail with a KioskError."""

import math
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Self

from kioskd.access.rules import Denial
from kioskd.store import doors, schema, tables
from kioskd.store.audit import Audit
from kioskd.store.errors import StoreError, Unreachable
from kioskd.store.eyes import Eyes
from kioskd.store.files import private_folder
from kioskd.store.home import Home, finish_erasing
from kioskd.store.keys import KeyFile
from kioskd.store.model import Person, fold, headcount
from kioskd.store.operators import Operators
from kioskd.store.people import People
from kioskd.store.replica import Replica

if TYPE_CHECKING:
    from kioskd.settings import Settings

STORE_FILE, REPLICA_FILE = "kioskd.db", "replica.db"


class Store:
    def __init__(self, home: Home, settings: "Settings") -> None:
        self.home, self.settings = home, settings
        self.people, self.eyes, self.audit = People(home), Eyes(home), Audit(home)
        self.operators = Operators(home.local)
        self.max_age = settings.site.max_stale_hours * 3600

    def admit(self, name: str, *, as_of: int | None = None, now: datetime | None = None) -> Denial | None:
        """None if someone who was recognised may enter this door. It never waits for the network, and never raises.

        `as_of` is the revision of the gallery that matched: eyes that were replaced since then are no longer theirs.
        """
        try:
            with self.home.local.read() as tx:
                if self.home.age(tx) > self.max_age:
                    return "stale_replica"
                rows = tx.rows("SELECT profile, eyes_revision FROM people WHERE folded = ?", fold(name))
                policy = tables.policy(tx)
            if not rows or (as_of is not None and rows[0][1] > as_of):
                return "removed"
            person = tables.decode(rows[0][0], Person)
            if not person.enrolled:
                return "removed"
            now = (now or datetime.now(UTC)).astimezone(self.settings.site.zone)
            # A clock that has lost its battery starts in the past, when an expired rule still held.
            credible = now > person.enrolled - timedelta(days=1)
            return policy.denial(person.rule, person.groups, self.home.door, now if credible else None)
        except Exception:
            return "store_fault"

    def age(self) -> float:
        """Seconds since the replica was last level with the site; 0 for a single door."""
        with suppress(StoreError), self.home.local.read() as tx:
            return self.home.age(tx)
        return math.inf

    def doors(self) -> list[doors.Door]:
        return doors.listed(self.home.authority) if self.home.shared else []

    def verify(self) -> None:
        """Raises Damaged if the file, a person or the rules cannot be read."""
        self.home.local.verify()
        with self.home.local.read() as tx:
            schema.verify(tx)
            tables.verify(tx)

    def check(self) -> str:
        """Reads the whole file and, at a site, reaches the database. Returns a summary."""
        self.verify()
        self.home.queue.verify()
        self.home.catch_up()
        self.eyes.check()
        level = ", level with the site" if self.home.shared else ""
        return f"{headcount(self.people.count())} in {self.home.local.name}{level}"

    def close(self) -> None:
        self.home.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def key_path(settings: "Settings") -> Path:
    return settings.key_file or settings.state_dir / "key"


def open_store(settings: "Settings", *, catch_up: bool = True) -> Store:
    """At a site, `catch_up` first brings the replica level, and goes on with an older one if the database is away."""
    folder, key_file, url = private_folder(settings.state_dir), KeyFile(key_path(settings)), settings.site.database_url
    if url:
        home: Home = Replica(folder / REPLICA_FILE, key_file, settings.door.id, url.get_secret_value())
    else:
        home = Home(folder / STORE_FILE, key_file, settings.door.id)
    store = Store(home, settings)
    try:
        home.check_key()
        if catch_up:
            finish_erasing(home.local)
            home.catch_up()
    except Unreachable:
        if store.age() > store.max_age:
            home.close()
            raise
    except BaseException:
        home.close()
        raise
    return store
