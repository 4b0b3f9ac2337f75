"""From a visit's outcome to the door: the rules and the hold-off, then the audit log, the unlock, and last the news."""

import asyncio
import math
from collections import deque
from datetime import UTC, datetime
from time import monotonic
from typing import NamedTuple

import structlog
from msgspec.structs import replace

from kioskd.access.decision import Decision
from kioskd.access.pacing import HoldOff
from kioskd.access.rules import Denial, Proof, WayIn
from kioskd.access.visit_types import Outcome
from kioskd.daemon.audit_writer import AuditWriter
from kioskd.doors.controller import Denied, NotSent
from kioskd.doors.link import Link
from kioskd.doors.panel import Panel
from kioskd.errors import KioskError
from kioskd.runtime.events import ControllerAnswered, Decided, Event, Released, UnlockResult
from kioskd.runtime.state import DoorState
from kioskd.store import Store
from kioskd.store.audit import Entry

LATE_SECONDS = 2.0
"""No unlock is sent this long after the frame or the request behind it: whoever asked may have left."""
TURN_SECONDS = 0.2
MOST_UNANSWERED = 200
"""Unlocks whose audit entries are kept for a controller's answer: more than can be sent while one is awaited."""
WAYS: dict[str, WayIn] = {"match": "eye", "card_and_eye": "card-and-eye", "card": "card"}
"""By an accept's reason."""

log = structlog.get_logger()


class Moment(NamedTuple):
    """Of the frame or the card behind an outcome."""

    time: float
    """On the visit's clock."""
    arrived: float
    """On the monotonic clock."""
    revision: int | None
    """How far the gallery had followed the store."""
    card: str | None = None
    """The stored card that was shown."""
    blocked: bool = False
    """Whether that card is blocked."""


class _Case(NamedTuple):
    """A decision on its way to the door."""

    entry: Entry
    since: float
    """When its frame, card or request came, on the monotonic clock."""
    person: str | None = None
    """Whoever was recognised. The entry may name someone else: a card's holder, or a picture's subject."""
    card: str | None = None
    denial: Denial | None = None
    still_open: bool = False
    overtaken: bool = False


class Gatekeeper:
    def __init__(
        self,
        store: Store,
        audit: AuditWriter,
        link: Link,
        state: DoorState,
        *,
        replay: bool,
        panel: Panel | None = None,
    ) -> None:
        """With a `panel`, people's cards go there. An operator has no card, so their unlock still goes to the link."""
        self._panel = panel
        self.open_for = HoldOff()
        """The people for whom the door is still open, on the visit's clock."""
        self._opened_by = HoldOff()
        """The same for operators, on the monotonic clock."""
        self._store, self._audit, self._link, self._state, self._replay = store, audit, link, state, replay
        self._outcomes: asyncio.Queue[tuple[Outcome, Moment]] = asyncio.Queue()
        self._turns: deque[float] = deque(maxlen=3)
        self._one_at_a_time = asyncio.Lock()
        self._unanswered: dict[str, Entry] = {}
        state.events.subscribe(self._hear)

    def take(self, outcome: Outcome, moment: Moment) -> None:
        self._outcomes.put_nowait((outcome, moment))

    async def keep_deciding(self) -> None:
        while True:
            taken = await self._outcomes.get()
            async with self._one_at_a_time:
                await self._conclude(*taken)
            self._outcomes.task_done()

    async def keep_turning(self) -> None:
        """Notes when the event loop last ran. While it does not, a request lies unread and its sender gives up."""
        while True:
            self._turns.append(monotonic())
            await asyncio.sleep(TURN_SECONDS)

    def since(self) -> float:
        """The earliest monotonic time at which a message that is read now may have arrived."""
        return min([monotonic(), self._link.behind_since, *self._turns])

    async def concluded(self) -> None:
        """Waits until the outcomes that were taken have been carried out."""
        await self._outcomes.join()

    async def finish(self) -> None:
        await self.concluded()
        await self._audit.flush()

    async def unlock(self, actor: str, asked: float = math.inf) -> Decision:
        """For an operator. Raises KioskError if no unlock went out soon after the monotonic `asked`."""
        asked = min(asked, self.since())
        async with self._one_at_a_time:
            entry = Entry(kind="unlock", decision="accept", reason="manual", actor=actor)
            if (await asyncio.to_thread(self._store.people.policy)).lockdown:
                await self._announce(_Case(_refused(entry, "lockdown"), asked))
                raise KioskError("no unlock was sent: a lockdown is in force")
            if left := self._opened_by.left(actor, monotonic()):
                raise KioskError(f"no unlock was sent: your last one holds the door open for {math.ceil(left)} s more")
            decision, cause = await self._announce(_Case(entry, asked))
            if cause:
                raise KioskError(f"no unlock was sent: {cause}")
            self._opened_by.start(actor, monotonic(), self._link.door.open_seconds)
            return decision

    async def _conclude(self, outcome: Outcome, moment: Moment) -> None:
        entry, person = _entry_for(outcome), outcome.person
        if outcome.decision == "retry":
            await self._audit.record(replace(entry, replay=self._replay))
            return
        denial, card = await asyncio.to_thread(self._admit, person, outcome, moment) if person else (None, None)
        if denial:
            entry = _refused(entry, denial)
        still_open = bool(self.open_for.left(person, moment.time))
        case = _Case(entry, moment.arrived, person, card, denial, still_open, outcome.overtaken)
        decision, _ = await self._announce(case)
        if decision.unlocked:
            self.open_for.start(person, moment.time + monotonic() - moment.arrived, self._link.door.open_seconds)

    def _admit(self, name: str, outcome: Outcome, moment: Moment) -> tuple[Denial | None, str | None]:
        """Why they may not enter, or else their card if they have one."""
        if moment.blocked:
            return "card_blocked", None
        try:
            person = self._store.people.find(name)
        except KioskError:
            return "store_fault", None
        proof = Proof(WAYS[outcome.reason], moment.card if outcome.claim == name else None)
        return self._store.admit(name, proof, as_of=moment.revision), person.card if person else None

    async def _announce(self, case: _Case) -> tuple[Decision, str | None]:
        """Audits a decision, unlocks if it should, and publishes it. Also returns why an accept gave no unlock."""
        entry, person = replace(case.entry, time=datetime.now(UTC), replay=self._replay), case.person
        result: UnlockResult | None = None
        cause = None
        if entry.decision == "accept" and self._state.mode == "observe":
            result, cause = "observed", "the door is set to observe only"
        elif entry.decision == "accept" and case.still_open:
            result, cause = "still_open", "the door was still open"
        due = entry.decision == "accept" and not cause
        decision = Decision(
            id=entry.id,
            time=entry.time,
            door=self._link.door.id,
            decision="accept" if entry.decision == "accept" else "reject",
            person=person,
            reason=entry.reason or "",
            score=entry.score,
            unlocked=due,
        )
        # Both are on the disk first, so that neither a full disk nor a crash can leave an unlock off the record.
        entry = _explained(replace(entry, unlocked=None if due else False), cause)
        recorded, _ = await asyncio.gather(self._audit.record(entry), self._link.reserve(decision))
        if due:
            result, cause = await self._open(decision, entry, case) if recorded else ("failed", self._audit.problem)
            decision = replace(decision, unlocked=not cause)
            if cause:
                self._audit.note(_explained(replace(entry, unlocked=False), cause))
        for_screen = decision.unlocked if entry.actor else bool(result) or not case.overtaken
        self._state.events.publish(Decided(decision, result, for_screen, case.denial))
        log.info(decision.decision, person=person, reason=entry.reason, score=entry.score, unlocked=decision.unlocked)
        return decision, cause

    async def _open(self, decision: Decision, entry: Entry, case: _Case) -> tuple[UnlockResult, str | None]:
        """Also returns why no unlock went out, if none did."""
        self._unanswered[entry.id] = entry = replace(entry, unlocked=not self._replay)
        if len(self._unanswered) > MOST_UNANSWERED:
            del self._unanswered[next(iter(self._unanswered))]
        result: UnlockResult = "sent"
        deadline = case.since + LATE_SECONDS
        try:
            if self._panel and decision.person:
                granted = await self._panel.present(decision.person, case.card, deadline)
                self._state.events.publish(ControllerAnswered(entry.id, granted))
                result = "sent" if granted else "unanswered"
            else:
                await self._link.unlock(decision, deadline, case.card)
                self._state.events.publish(Released())
        except NotSent as error:
            return "denied" if isinstance(error, Denied) else "failed", str(error)
        if entry.id in self._unanswered:
            self._audit.note(entry)
        return result, None

    def _hear(self, event: Event) -> None:
        if isinstance(event, ControllerAnswered) and (entry := self._unanswered.pop(event.id, None)):
            self._audit.note(replace(entry, confirmed=event.confirmed))
            if not event.confirmed:  # the door is not open, so they may try again
                self.open_for.stop(entry.person)
                self._opened_by.stop(entry.actor)


def _entry_for(outcome: Outcome) -> Entry:
    pictured = outcome.candidates[0].person if outcome.reason in ("not_live", "unfinished") else None
    card = "their card, with an eye that did not match" if outcome.reason == "no_match" else "card"
    return Entry(
        kind="visit",
        person=outcome.person or pictured or outcome.claim,
        decision=outcome.decision,
        reason=outcome.reason,
        score=None if outcome.score is None else round(outcome.score, 2),
        prompt=outcome.gate_reason,
        detail=", ".join(filter(None, [outcome.claim and card, outcome.sign])) or None,
    )


def _refused(entry: Entry, denial: str) -> Entry:
    return replace(entry, decision="reject", reason="not_allowed", detail=denial)


def _explained(entry: Entry, cause: str | None) -> Entry:
    return replace(entry, detail=", ".join(filter(None, [entry.detail, f"no unlock: {cause}"]))) if cause else entry
