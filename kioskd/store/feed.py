"""Keeps a gallery level with the store."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Protocol

from kioskd.store import tables
from kioskd.store.errors import DamagedEyes, StoreError
from kioskd.store.home import Home, changing
from kioskd.store.keys import Key
from kioskd.store.sealing import Deriver, open_templates, rederived
from kioskd.store.tables import BATCH, Bundle

REFETCH = "run `kioskd people rederive` at this door"


class Gallery(Protocol):
    def add(self, person: str, eye: str, template: bytes, /) -> object: ...
    def remove(self, person: str, /) -> object: ...


def other_version(found: str, wanted: str) -> StoreError:
    return StoreError(
        f"the site's templates are from version {found} of the features, and this door uses {wanted}: "
        "give all doors one release and decision.method, then run `kioskd people rederive`"
    )


def derive_again(home: Home, id: str, deriver: Deriver) -> tuple[Key, list[Bundle]]:
    """That person with new templates from their records, or nobody if they have been removed."""
    with home.authority.read() as tx:
        key, bundles = home.key(tx), tables.bundles(tx, [id], templates=False, records=True)
    return key, [rederived(key, bundle, deriver) for bundle in bundles]


def keep_templates(home: Home, bundles: list[Bundle]) -> None:
    """No revision is taken, so doors and processes that still run another version keep the templates they have."""
    with changing(home.authority) as change:
        change.save_templates([each for each in bundles if tables.find(change.tx, each.person.name) == each.person])


def usable_templates(home: Home, key: Key, bundle: Bundle, deriver: Deriver) -> list[tuple[str, bytes]]:
    """A single door makes templates again if they are damaged or of another version. A replica has no records."""
    if not (foreign := {version for _, _, version, _ in bundle.templates} - {deriver.version}):
        with suppress(DamagedEyes):
            return open_templates(key, bundle)
    if home.shared:
        if bundle.sealed_key is None:  # They come once this door has the site's new key.
            return []
        raise (
            other_version(foreign.pop(), deriver.version) if foreign else DamagedEyes(bundle.person.name, cure=REFETCH)
        )
    key, fresh = derive_again(home, bundle.person.id, deriver)
    with suppress(StoreError):  # Only a saving for next time, so a full disk does not matter.
        keep_templates(home, fresh)
    return [template for each in fresh for template in open_templates(key, each)]


class Feed:
    def __init__(self, home: Home, deriver: Deriver) -> None:
        self._home, self._deriver = home, deriver
        self._names: dict[str, str] = {}
        self._failures: dict[str, str] = {}
        self._fault: str | None = None
        self._removals_seen = 0
        self.revision = 0
        """Every enrolment up to this revision is in the gallery."""

    @property
    def problem(self) -> str | None:
        """Why someone who is enrolled is missing from the gallery."""
        return self._fault or next(iter(self.failures), None)

    @property
    def failures(self) -> list[str]:
        """One for each person whose templates could not be read."""
        return list(self._failures.values())

    def update(self, gallery: Gallery, limit: int | None = None) -> int:
        """Applies every removal and about `limit` enrolments, and says how many people changed.

        The first call raises if the store cannot be read. Later ones set `problem`, since `admit` fails closed.
        """
        changed = 0
        try:
            for name, templates in self.changes(limit):
                changed += 1
                if templates is None:
                    gallery.remove(name)
                for eye, template in templates or ():
                    gallery.add(name, eye, template)
            self._fault = None
        except StoreError as error:
            if not self.revision:
                raise
            self._fault = str(error)
        return changed

    def changes(self, limit: int | None = None) -> Iterator[tuple[str, list[tuple[str, bytes]] | None]]:
        """(name, None) to forget someone, and (name, templates) to add them. A batch at a time, to bound memory."""
        while limit is None or limit > 0:
            size = min(limit or BATCH, BATCH)
            with self._home.local.read() as tx:
                head = tables.head(tx)[0]
                if head == self.revision:
                    return
                gone = (
                    tx.column("SELECT id FROM removals WHERE revision > ?", self._removals_seen)
                    if self._names or self._failures
                    else []
                )
                sql = "SELECT id, eyes_revision FROM people WHERE eyes_revision > ? ORDER BY eyes_revision LIMIT ?"
                revisions = tx.pairs(sql, self.revision, size)
                bundles = tables.bundles(tx, list(revisions))
                key = self._home.key(tx) if any(bundle.person.eyes for bundle in bundles) else Key()
            for id in gone:
                yield from self._forget(id)
            for bundle in bundles:
                yield from self._load(key, bundle)
            self._removals_seen = head
            self.revision = max(revisions.values()) if len(revisions) == size else head
            limit = limit and limit - size

    def _forget(self, id: str) -> Iterator[tuple[str, None]]:
        self._failures.pop(id, None)
        if name := self._names.pop(id, None):
            yield name, None

    def _load(self, key: Key, bundle: Bundle) -> Iterator[tuple[str, list[tuple[str, bytes]] | None]]:
        person = bundle.person
        yield from self._forget(person.id)
        try:
            templates = usable_templates(self._home, key, bundle, self._deriver)
        except StoreError as error:
            if not (self._home.shared or isinstance(error, DamagedEyes)):
                raise
            self._failures[person.id] = str(error)  # One person's trouble does not keep the others out.
            return
        if templates:
            self._names[person.id] = person.name
            yield person.name, templates
