"""Events that the broker has not yet acknowledged."""

import asyncio
from pathlib import Path

from kioskd.doors.health import Health
from kioskd.errors import KioskError
from kioskd.store.outbox import Outbox

MAX_EVENTS = 10_000


class Backlog:
    """Sent from memory and mirrored in the outbox, so a full disk neither loses nor repeats an event."""

    def __init__(self, path: Path | None, health: Health) -> None:
        """With no `path` they are kept in memory only."""
        self.waiting: dict[bytes, str] = {}
        """Topics by payload, oldest first."""
        self._outbox = Outbox(path) if path else None
        self._health = health
        self._stored: set[bytes] | None = None
        """What the outbox is known to hold. None until it has been read."""
        self._lock = asyncio.Lock()

    def add(self, topic: str, payload: bytes) -> None:
        self.waiting[payload] = topic
        while len(self.waiting) > MAX_EVENTS:
            del self.waiting[next(iter(self.waiting))]

    async def save(self) -> None:
        """Bring the outbox into line with `waiting`. The first call takes in what an earlier run left there."""
        if self._outbox is None:
            return
        async with self._lock:
            try:
                await self._mirror(self._outbox)
            except (KioskError, OSError) as error:
                self._health.report("outbox", f"events would not survive a restart: {error}")
            else:
                self._health.report("outbox", None)

    def close(self) -> None:
        if self._outbox is not None:
            self._outbox.close()

    async def _mirror(self, outbox: Outbox) -> None:
        if self._stored is None:
            earlier = {payload: topic for _, topic, payload in await asyncio.to_thread(outbox.pending, MAX_EVENTS)}
            self._stored, self.waiting = set(earlier), earlier | self.waiting
        if sent := self._stored - self.waiting.keys():
            rows = await asyncio.to_thread(outbox.pending, MAX_EVENTS)
            await asyncio.to_thread(outbox.done, *(sequence for sequence, _, payload in rows if payload in sent))
            self._stored -= sent
        for payload, topic in [item for item in self.waiting.items() if item[0] not in self._stored]:
            await asyncio.to_thread(outbox.put, topic, payload)
            self._stored.add(payload)
