"""Feeds the visit state machine with frames' results, cards and time, and carries out what it says."""

import asyncio
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from time import monotonic

import structlog

from kioskd.access.cards import reading
from kioskd.access.pacing import GONE, LONGEST_BLINDNESS, HoldOff, Lingering
from kioskd.access.visit import Visits
from kioskd.access.visit_types import Outcome, Output, Prompt
from kioskd.daemon.audit_writer import AuditWriter
from kioskd.daemon.card_guard import CardGuard
from kioskd.daemon.gatekeeper import Gatekeeper, Moment
from kioskd.errors import KioskError
from kioskd.pipeline.messages import Matched
from kioskd.runtime.events import CardRefused, CardShown, ControllerAnswered, Decided, Event
from kioskd.runtime.state import DoorState
from kioskd.settings import Settings
from kioskd.store import Store
from kioskd.store.audit import Query
from kioskd.store.people.model import Person
from kioskd.vision.types import Sighting

TICK_SECONDS, VISIT_TICK_SECONDS = 0.05, 0.01
"""The second keeps the cues on time."""
CARD_SECONDS = 0.1
"""Between two looks at the cards that wait, so that a stuck reader costs little."""
CROWD, BATCH, MOST_CARDS = 8, 1000, 100_000
"""Different cards: more than a reader sends between two looks, the most in one look, and the most that may wait."""
RECALL_SECONDS = 1.0
"""How long a starting door waits for the audit log, which may be on a site's database."""
RECALLED = 10
"""Of the latest accepts, since a card may have opened the door while someone stayed at the camera."""
RETRY_SECONDS = 5.0
"""Someone who was recognised, and for whom the door stayed shut, is tried again after this long."""


class VisitDriver:
    def __init__(
        self, settings: Settings, gatekeeper: Gatekeeper, audit: AuditWriter, state: DoorState, guard: CardGuard
    ) -> None:
        self._gatekeeper, self._audit, self._state, self._guard = gatekeeper, audit, state, guard
        self._cards: asyncio.Queue[tuple[str, float]] = asyncio.Queue(MOST_CARDS)
        """Those that wait, each with when it came."""
        self._holder: Person | None = None
        """Of the last card that made a claim."""
        self._on_reader = HoldOff()
        self._last_unlock = "", ""
        """Its id, and whom it was for."""
        self._lingering = Lingering()
        self._now = self._arrived = 0.0
        self._revision = 0
        self.configure(settings)
        state.events.subscribe(self._hear)

    def configure(self, settings: Settings) -> None:
        self.visits = Visits(settings.decision.false_accept_rate, settings.liveness.mode, lingering=self._lingering)

    @property
    def occupied(self) -> bool:
        """Whether someone is at the door, or was there and has not been seen to leave. Every frame is wanted then."""
        return self.visits.active or self._lingering.anyone

    def see(self, time: float, matched: Matched, arrived: float, revision: int) -> None:
        self._now, self._arrived, self._revision = time, arrived, revision
        self._carry_out(self.visits.see(time, matched.sighting, matched.searched, matched.claim))

    def watch(self, time: float, sighting: Sighting) -> None:
        """A frame of a loan decides nothing, but it shows whether those who were let in have left."""
        self._lingering.frame(time, empty=not sighting.eyes)

    def end(self, *, recording: bool) -> None:
        self._carry_out(self.visits.end(self._now, recording=recording))

    def excuse(self) -> None:
        self.visits.excuse(self._now)

    async def keep_time(self) -> None:
        """For a live camera, which may stop sending in the middle of a visit. A recording brings its own clock."""
        while True:
            await asyncio.sleep(VISIT_TICK_SECONDS if self.visits.active else TICK_SECONDS)
            self._now = monotonic()
            self._carry_out(self.visits.tick(self._now))

    async def recall(self, store: Store) -> None:
        """Whoever was let in just before the daemon started may still be there. Call it before the first live frame."""
        now = datetime.now(UTC)  # A clock that was set back leaves later entries, which are not the latest.
        query = Query(door=store.settings.door.id, kind="visit", decision="accept", replay=False, until=now)
        with suppress(KioskError, TimeoutError):
            accepts = await asyncio.wait_for(asyncio.to_thread(store.audit.page, query, RECALLED), RECALL_SECONDS)
            for last in reversed(accepts):
                age = (now - last.time).total_seconds()
                if last.person and last.unlocked is not False and age < LONGEST_BLINDNESS:
                    self._lingering.resume(last.person, monotonic() - age)

    async def keep_reading_cards(self, store: Store) -> None:
        while True:
            cards = [await self._cards.get()]
            cards += [self._cards.get_nowait() for _ in range(min(self._cards.qsize(), BATCH - 1))]
            try:
                await self._read_cards(cards, store)
            except KioskError as error:
                structlog.get_logger().error("card not read", cause=str(error))
            if len(cards) < BATCH:
                await asyncio.sleep(CARD_SECONDS)

    async def _read_cards(self, cards: Sequence[tuple[str, float]], store: Store) -> None:
        holders = await asyncio.to_thread(lambda: [store.people.holder(number) for number, _ in cards])
        await self._gatekeeper.concluded()  # The holder's eye may be opening the door just now.
        crowded, shown = len(cards) > CROWD, set()
        for (number, arrived), holder in zip(cards, holders, strict=True):
            if not holder:
                self._audit.notice("card", "unknown_card", number)
                self._guard.unknown(number)
            elif holder.id not in shown:
                shown.add(holder.id)
                self._show_card(number, holder, arrived, store.settings.door.require_card, crowded)
        if unknown := holders.count(None):
            structlog.get_logger().warning("unknown card", count=unknown)
            self._state.events.publish(CardRefused())

    def _show_card(self, number: str, holder: Person, arrived: float, require_card: bool, crowded: bool) -> None:
        """A card in a crowd of others may be a guess."""
        if holder.name in self._lingering and self._gatekeeper.open_for.left(holder.name, self._now):
            return
        way = holder.way_in
        if way != "eye" and reading(number).exact != holder.card:
            way = "eye"  # It may be another facility's card, so it earns nothing easier.
            self._audit.notice("card", "facility_unknown", f"{number} is stored without its facility code")
        elif way == "card" and require_card and holder.eyes:
            way = "eye"
        blocked = way != "eye" and (crowded or self._guard.blocked(holder))
        if way != "card" and not blocked:
            self._carry_out(self.visits.claim(self._now, holder.name, weak=way == "card-and-eye"))
            self._holder = holder
            return
        if not blocked:
            self._lingering.add(holder.name)  # or their eye would be a second entry
        moment = Moment(self._now, arrived, None, holder.card, blocked)
        self._gatekeeper.take(Outcome("accept", "card", holder.name, claim=holder.name), moment)

    def _hear(self, event: Event) -> None:
        match event:
            case CardShown(number) if self._on_reader.left(number, monotonic()):  # It lies there, and was shown once.
                self._on_reader.start(number, monotonic(), GONE)
            case CardShown(number) if not self._cards.full():
                self._on_reader.start(number, monotonic(), GONE)
                self._cards.put_nowait((number, self._gatekeeper.since()))
            case Decided(decision, "still_open") if decision.person:
                closes = self._now + self._gatekeeper.open_for.left(decision.person, self._now)
                self._lingering.turn_away(decision.person, "door_open", closes)
            case Decided(decision, denial="card_required") if decision.person:
                self._lingering.turn_away(decision.person, "show_card", math.inf)
            case Decided(decision, "denied" | "unanswered" as answer) if decision.person:  # One visit, one card.
                prompt = "not_allowed" if answer == "denied" else "unlock_failed"
                self._lingering.turn_away(decision.person, prompt, math.inf)
            case Decided(decision, "sent") if decision.person:
                self._last_unlock = decision.id, decision.person
            case ControllerAnswered(id, False) if id == self._last_unlock[0]:  # It may have opened, so no new try.
                self._lingering.turn_away(self._last_unlock[1], "unlock_failed", math.inf)
            case Decided(decision, None | "failed" as unlock) if decision.person:
                prompt = "unlock_failed" if unlock else "not_allowed"
                self._lingering.turn_away(decision.person, prompt, self._now + RETRY_SECONDS)

    def _conclude(self, outcome: Outcome) -> None:
        holder = self._holder if self._holder and self._holder.name == outcome.claim else None
        card = holder.card if holder else None
        self._gatekeeper.take(outcome, Moment(self._now, self._arrived, self._revision, card))
        if holder and holder.way_in == "card-and-eye" and outcome.score is not None:  # An eye was compared.
            self._guard.tried(holder, passed=outcome.decision == "accept")

    def _carry_out(self, outputs: Iterable[Output]) -> None:
        for output in outputs:
            if isinstance(output, Outcome):
                self._conclude(output)
            elif isinstance(output, Prompt):
                self._state.set_prompt(output.reason)
            else:
                self._state.events.publish(output)
