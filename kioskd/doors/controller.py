"""Whether the door's controller answered a command."""

import asyncio
import re
from collections.abc import Callable

from kioskd.settings.door import DoorSettings

MAX_ANSWER_BYTES = 16_384


class Confirmations:
    def __init__(self, settled: Callable[[str, bool], None]) -> None:
        self._settled = settled
        self._expected: dict[str, tuple[re.Pattern[str], asyncio.TimerHandle]] = {}

    def expect(self, door: DoorSettings, unlock_id: str) -> None:
        timer = asyncio.get_running_loop().call_later(door.confirm_seconds, self._settle, unlock_id, False)
        self._expected[unlock_id] = re.compile(door.fill(door.confirm, unlock_id, re.escape)), timer

    def hear(self, answer: bytes) -> None:
        text = answer[:MAX_ANSWER_BYTES].decode(errors="replace")
        for unlock_id in [key for key, (pattern, _) in self._expected.items() if pattern.search(text)]:
            self._settle(unlock_id, True)

    def forget(self) -> None:
        while self._expected:
            self._expected.popitem()[1][1].cancel()

    def _settle(self, unlock_id: str, confirmed: bool) -> None:
        self._expected.pop(unlock_id)[1].cancel()
        self._settled(unlock_id, confirmed)
