"""What reading any picture takes: the file, a limit on size, and the decoders kept quiet."""

import ctypes
import os
import stat
from pathlib import Path
from typing import BinaryIO

import cv2

from kioskd.errors import KioskError

MAX_PIXELS = 64_000_000

# Both would print a stream's address with its password. Every failure is reported by its caller instead.
os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
# libjpeg and libpng have no such switch, and some cameras pad every frame. Python does not use C's stream.
_libc = ctypes.CDLL(None)
_libc.fopen.restype = ctypes.c_void_p
ctypes.c_void_p.in_dll(_libc, "stderr").value = _libc.fopen(os.devnull.encode(), b"we")


class Unreadable(KioskError):
    def __init__(self, path: str | Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")
        self.cause = cause


def open_file(path: str | Path) -> BinaryIO:
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except IsADirectoryError:
        raise Unreadable(path, "the folder holds no images or videos") from None
    except OSError as error:
        raise Unreadable(path, str(error.strerror).lower()) from None
    status = os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode) and not status.st_size:
        file.close()
        raise Unreadable(path, "the file is empty")
    return file


def check_size(name: str | Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Unreadable(name, f"{width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
