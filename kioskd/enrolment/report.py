"""What an enrolment did, and why it left frames out."""

from msgspec import Struct

from kioskd.errors import KioskError
from kioskd.vision.refusals import PROMPTS

ADVICE = PROMPTS | {
    "unreadable": "",
    "repeat": "The same picture was given twice",
    "other_eye": "Not the same eye as the other frames. If it is this person's other eye, add it afterwards (--add)",
    "not_this_eye": "Not the eye enrolled on this side. To start again, replace the eyes (--replace)",
    "third_eye": "Matches neither enrolled eye. To start again, replace the eyes (--replace)",
}


class Refused(Struct, frozen=True):
    path: str
    """The file, or `camera`."""
    reason: str
    frames: int
    detail: str

    def __str__(self) -> str:
        count = f"{self.frames} frames " if self.frames > 1 else ""
        detail = f" ({self.detail})" if self.detail else ""
        return f"{self.path}: {count}{self.reason}{detail}. {ADVICE.get(self.reason, '')}".rstrip(". ")


class Enrolled(Struct, frozen=True):
    person: str
    eyes: dict[str, int]
    """Frames stored now, by eye."""
    refused: list[Refused]
    missed: list[str]
    """The sides that were offered by name, and of which no frame was stored."""


class NotEnrolled(KioskError):
    """Nothing was written."""

    def __init__(self, message: str, refused: list[Refused]) -> None:
        super().__init__(message)
        self.refused = refused
