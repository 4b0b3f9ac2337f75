"""What the pages ask of the running daemon. What the daemon tells the pages goes through `Feed`."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec import Struct

from kioskd.arrays import Image
from kioskd.vision.types import Ellipse, Sighting


class Preview(Struct, frozen=True):
    image: Image
    irises: tuple[Ellipse, ...] = ()
    """Where irises were last seen, in the image's pixels."""


class Check(Struct, frozen=True):
    """The health of one part, such as the camera, the broker, a stage or the store."""

    ok: bool
    detail: str = ""
    """For operators only. Holds no secret."""
    vital: bool = True
    """Whether the door is out of service while this check fails. Otherwise a failure is a warning."""


class Kiosk(Protocol):
    """All are called on the event loop, and none may block it."""

    def preview(self) -> Preview | None:
        """The newest camera frame, not copied; None while there is no camera."""

    def health(self) -> dict[str, Check]:
        """By part: `camera`, `broker`, each stage, `store`, and `site` if there is one."""

    async def unlock(self, actor: str, asked: float) -> object:
        """Open the door once, audited. Raises `KioskError` if no unlock went out soon after the monotonic `asked`."""

    def sightings(self) -> AbstractAsyncContextManager[AsyncIterator[Sighting]]:
        """Decide no visit while this is open, and give each frame's sighting. Raises `KioskError` if already taken."""
