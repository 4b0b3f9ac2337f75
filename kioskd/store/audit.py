"""The log of every visit and every change."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from kioskd.actor import actor
from kioskd.errors import UsageError
from kioskd.store.database import Database, Transaction
from kioskd.store.errors import Damaged
from kioskd.store.home import Home
from kioskd.store.model import fold, new_id, now, rfc3339
from kioskd.store.schema import INSERT_AUDIT
from kioskd.store.spreadsheet import csv_lines
from kioskd.store.tables import decode, encode

PAGE = 5000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    time: datetime = field(default_factory=now)
    door: str = ""
    """Left empty, it is this door."""
    kind: str
    person: str | None = None
    decision: str | None = None
    reason: str | None = None
    score: float | None = None
    unlocked: bool | None = None
    prompt: str | None = None
    """The reason for which the gate refused most of a visit's frames."""
    replay: bool = False
    actor: str | None = None
    """Left out of anything but a visit, it is whoever runs this command."""
    detail: str | None = None
    id: str = field(default_factory=new_id)

    @property
    def cursor(self) -> str:
        return f"{microseconds(self.time)}_{self.id}"

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"time": rfc3339(self.time)}


class Query(Struct, frozen=True, kw_only=True):
    person: str | None = None
    door: str | None = None
    kind: str | None = None
    decision: str | None = None
    reason: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    """The first moment left out."""


EVERYTHING = Query()


def microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def append(tx: Transaction, door: str, entries: Iterable[Entry]) -> None:
    rows = []
    for entry in entries:
        score = None if entry.score is None else float(entry.score)  # A NumPy one cannot be encoded.
        by = entry.actor or (None if entry.kind == "visit" else actor())
        e = replace(entry, door=entry.door or door, score=score, actor=by)
        person = e.person and fold(e.person)
        rows.append((e.id, microseconds(e.time), e.door, e.kind, person, e.decision, e.reason, e.prompt, encode(e)))
    tx.run_many(INSERT_AUDIT, rows)


def prune(database: Database, before: datetime, *, keep: int | None = None, door: str | None = None) -> bool:
    """Deletes a page of the entries older than `before` or beyond the newest `keep`, and says if more may be left.

    With `door`, those of the site's other doors are left to them.
    """
    limit = microseconds(before)
    if keep:
        with database.read() as tx:
            limit = max(limit, (tx.value("SELECT time FROM audit ORDER BY time DESC LIMIT 1 OFFSET ?", keep) or 0) + 1)
    oldest = "SELECT id FROM audit WHERE time < ? AND door NOT IN (SELECT id FROM doors WHERE id <> ?) LIMIT ?"
    with database.append() as tx:
        return tx.run(f"DELETE FROM audit WHERE id IN ({oldest})", limit, door, PAGE) == PAGE


class Audit:
    def __init__(self, home: Home) -> None:
        self._home = home

    def record(self, entry: Entry) -> None:
        """On disk when it returns. An accept is recorded before its unlock, and again once `unlocked` is known."""
        with self._home.queue.append() as tx:
            append(tx, self._home.door, [entry])

    def page(self, query: Query = EVERYTHING, limit: int = 100, before: str | None = None) -> list[Entry]:
        """Newest first. `before` is the cursor of the last entry of the page before."""
        equal = {
            "folded": query.person and (fold(query.person) or query.person),
            "door": query.door,
            "kind": query.kind,
        }
        equal |= {"decision": query.decision, "reason": query.reason}
        terms: dict[str, list[object]] = {f"{column} = ?": [text] for column, text in equal.items() if text}
        if query.since:
            terms["time >= ?"] = [microseconds(query.since)]
        if query.until:
            terms["time < ?"] = [microseconds(query.until)]
        if before:
            time, _, id = before.partition("_")
            if not time.isdecimal() or len(time) > 18:
                raise UsageError("that is not a position in the audit log")
            terms["(time, id) < (?, ?)"] = [int(time), id]
        values = [value for group in terms.values() for value in group]
        if any(isinstance(value, str) and not value.isprintable() for value in values):
            return []
        where = " AND ".join(terms) or "TRUE"
        sql = f"SELECT id, time, entry FROM audit WHERE {where} ORDER BY time DESC, id DESC LIMIT ?"
        self._home.upload()
        with self._home.authority.read() as tx:
            return [_entry(*row) for row in tx.rows(sql, *values, limit)]

    def entries(self, query: Query = EVERYTHING) -> Iterator[Entry]:
        before = None
        while page := self.page(query, PAGE, before):
            yield from page
            if len(page) < PAGE:
                return
            before = page[-1].cursor

    def csv(self, query: Query = EVERYTHING) -> Iterator[str]:
        return audit_csv(self.entries(query))

    def prompts(self, since: datetime) -> dict[str, int]:
        """How many of this door's visits met each prompt, commonest first."""
        sql = "SELECT prompt, count(*) FROM audit WHERE time >= ? AND door = ? AND prompt IS NOT NULL GROUP BY prompt"
        self._home.upload()
        with self._home.authority.read() as tx:
            return tx.pairs(f"{sql} ORDER BY 2 DESC", microseconds(since), self._home.door)


def _entry(id: str, time: int, text: str) -> Entry:
    """One damaged entry does not hide the rest, nor send the paging round in a circle."""
    with suppress(Damaged):
        if (entry := decode(text, Entry)).cursor == f"{time}_{id}":
            return entry
    return Entry(kind="damaged", id=id, time=EPOCH + timedelta(microseconds=time))


def audit_csv(entries: Iterable[Entry]) -> Iterator[str]:
    return csv_lines(Entry.__struct_fields__, (list(entry.as_json().values()) for entry in entries))
