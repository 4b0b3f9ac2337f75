"""Enrolments: master records, and the templates derived from them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from kioskd.errors import KioskError
from kioskd.store import tables
from kioskd.store.audit import Entry, append
from kioskd.store.errors import DamagedEyes
from kioskd.store.feed import REFETCH, Feed, derive_again, keep_templates, other_version
from kioskd.store.home import Home
from kioskd.store.model import Person, clean_line, clean_name, new_id
from kioskd.store.sealing import Deriver, Records, by_spectrum, open_records, seal, sound

if TYPE_CHECKING:
    from kioskd.vision.types import Record

MAX_CONSENT = 2000
MAX_FRAMES = 24
"""For each eye and spectrum. Past this, adding frames drops the oldest."""


class Eyes:
    def __init__(self, home: Home) -> None:
        self._home = home

    def enrol(
        self,
        name: str,
        records: Records,
        deriver: Deriver,
        *,
        mode: Literal["new", "add", "replace"] = "new",
        consent: str = "",
        actor: str | None = None,
    ) -> Person:
        """All or nothing. `replace` keeps the person's rule and card, and erases their old eyes as a removal does."""
        name, consent = clean_name(name), clean_line(consent, "the consent", MAX_CONSENT)
        if not any(records.values()):
            raise KioskError(f"there is no frame to enrol for {name!r}")
        with self._home.authority.read() as tx:
            key, known = self._home.key(tx), tables.find(tx, name)
            earlier = tables.bundles(tx, [known.id], templates=False, records=True) if known and mode == "add" else []
        if known and known.eyes and mode == "new":
            raise KioskError(f"{known.name!r} is already enrolled: use --add or --replace")
        person = known or Person(name)
        replaced = bool(person.eyes) and mode == "replace"
        person = replace(person, id=new_id() if replaced else person.id, consent=consent or person.consent)
        # The slow work is done before the transaction, which then checks that nothing has changed meanwhile.
        bundle = seal(key, person, _merged(open_records(key, earlier[0]) if earlier else {}, records), deriver)
        with self._home.change() as change:
            tx = change.tx
            if tables.find(tx, name) != known or self._home.key(tx).id != key.id:
                raise KioskError(f"{name!r} was changed elsewhere during the enrolment: try again")
            if self._home.shared and tx.setting("features") not in ("", deriver.version):
                raise other_version(tx.setting("features"), deriver.version)
            tx.set("features", deriver.version)
            change.remove([known.id] if known and replaced else [])
            change.save_bundles([bundle])
            eyes = ", ".join(f"{eye.eye} {eye.spectrum} ×{eye.frames}" for eye in bundle.person.eyes)
            detail = f"{mode}: {eyes}" + (f"; consent: {consent}" if consent else "")
            append(tx, self._home.door, [Entry(kind="enroll", person=person.name, actor=actor, detail=detail)])
        return bundle.person

    def records(self, name: str) -> dict[str, list["Record"]]:
        with self._home.authority.read() as tx:
            if not (person := tables.find(tx, name)):
                return {}
            key, [bundle] = self._home.key(tx), tables.bundles(tx, [person.id], templates=False, records=True)
        return open_records(key, bundle)

    def feed(self, deriver: Deriver) -> Feed:
        return Feed(self._home, deriver)

    def templates(self, deriver: Deriver) -> Iterator[tuple[str, str, bytes]]:
        """(person, eye, template), of everyone whom this door can match."""
        for owner, templates in self.feed(deriver).changes():
            yield from ((owner, *template) for template in templates or ())

    def check(self) -> None:
        """Names those whom this door cannot mend by itself: a single door needs the records, a replica templates."""
        if names := self._damaged(records=not self._home.shared).values():
            raise DamagedEyes(*names, cure=REFETCH) if self._home.shared else DamagedEyes(*names)

    def rederive(self, deriver: Deriver) -> Iterator[str]:
        """Makes damaged templates and those of another version again, yielding each name. It can be resumed."""
        home, broken, lost = self._home, self._damaged(records=False), []
        with home.authority.write() as tx:
            tx.set("features", deriver.version)
        with home.authority.read() as tx:
            outdated = "WHERE id IN (SELECT person FROM templates WHERE version <> ?)"
            names = {person.id: person.name for person in tables.select(tx, outdated, deriver.version)} | broken
        for id, name in names.items():
            try:
                keep_templates(home, derive_again(home, id, deriver)[1])
                yield name
            except DamagedEyes:
                lost.append(name)
        if home.shared:
            with home.local.write() as tx:
                tx.run_many("DELETE FROM templates WHERE person = ?", [(id,) for id in broken])
                if tx.run("DELETE FROM templates WHERE version <> ?", deriver.version) or broken:
                    tx.set("position", "")
            home.catch_up()
        if lost:
            raise DamagedEyes(*lost)

    def _damaged(self, *, records: bool) -> dict[str, str]:
        """Names by id."""
        with self._home.local.read() as tx:
            key, bundles = self._home.key(tx), tables.everyone(tx, records=records)
            return {each.person.id: each.person.name for each in bundles if not sound(key, each, records=records)}


def _merged(old: Records, new: Records) -> Records:
    both = {eye: [*old.get(eye, ()), *new.get(eye, ())] for eye in {*old, *new}}
    kept: dict[str, list[Record]] = {}
    for (eye, _), group in by_spectrum(both).items():
        kept.setdefault(eye, []).extend(group[-MAX_FRAMES:])
    return kept
