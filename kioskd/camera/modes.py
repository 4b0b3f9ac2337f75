"""The modes that a V4L2 device offers, which OpenCV cannot list, and the choice among them."""

import errno
import fcntl
import itertools
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kioskd.errors import UsageError
from kioskd.settings.camera import FORMATS, CameraSettings

MIN_FPS, USUAL_FPS = 15, 30

# From linux/videodev2.h: each request's number and structure.
_ENUM_FMT = 2, struct.Struct("3I32s4s4I")
_ENUM_FRAMESIZES = 74, struct.Struct("I4s9I")
_ENUM_FRAMEINTERVALS = 75, struct.Struct("I4s11I")
_VIDEO_CAPTURE = _DISCRETE = 1


class Mode(NamedTuple):
    format: str
    width: int
    height: int
    fps: float


def list_modes(descriptor: int) -> Iterator[Mode]:
    """Of a range of sizes or rates, only the largest and fastest."""
    for _, _, _, _, code, *_ in _enumerate(descriptor, _ENUM_FMT, struct.pack("I", _VIDEO_CAPTURE)):
        for _, _, kind, *size in _enumerate(descriptor, _ENUM_FRAMESIZES, code):
            width, height = size[:2] if kind == _DISCRETE else (size[1], size[4])
            intervals = _enumerate(descriptor, _ENUM_FRAMEINTERVALS, code + struct.pack("2I", width, height))
            for _, _, _, _, _, numerator, denominator, *_ in intervals:
                yield Mode(code.decode("latin-1").strip(), width, height, denominator / max(numerator, 1))


def choose_mode(modes: Sequence[Mode], settings: CameraSettings) -> Mode | None:
    """The largest that is fast enough, or else the fastest, of those that fit the settings. None leaves it open."""
    formats = (settings.format,) if settings.format else FORMATS
    usable = [mode for mode in modes if mode.format in formats]
    if modes and not usable:
        offered = ", ".join(sorted({mode.format for mode in modes}))
        raise UsageError(f"it offers only the formats {offered}: set camera.format to one that OpenCV reads")
    fitting = [
        mode for mode in usable if settings.width in (None, mode.width) and settings.height in (None, mode.height)
    ]
    least, wanted = settings.fps or MIN_FPS, settings.fps or USUAL_FPS

    def merit(mode: Mode) -> tuple[float, ...]:
        fps = round(mode.fps)
        return min(fps, least), mode.width * mode.height, min(fps, wanted), -formats.index(mode.format), -fps

    return max(fitting, key=merit, default=None)


def _enumerate(descriptor: int, request: tuple[int, struct.Struct], question: bytes) -> Iterator[tuple[Any, ...]]:
    number, layout = request
    code = 3 << 30 | layout.size << 16 | ord("V") << 8 | number  # _IOWR('V', number, layout)
    for index in itertools.count():
        try:
            yield layout.unpack(
                fcntl.ioctl(descriptor, code, (struct.pack("I", index) + question).ljust(layout.size, b"\0"))
            )
        except OSError as error:
            if error.errno in (errno.EINVAL, errno.ENOTTY):  # the end of the list, or a driver that keeps none
                return
            raise
