"""One connection to each kind of camera. A new kind is a generator here, and a line in `connect`."""

import logging
import os
import socket
import time
from collections.abc import Generator
from contextlib import suppress
from urllib.parse import quote

import cv2

from kioskd.arrays import Image
from kioskd.camera.freshness import Freshness
from kioskd.camera.modes import USUAL_FPS, choose_mode, list_modes
from kioskd.camera.video import read_video
from kioskd.errors import KioskError
from kioskd.settings.camera import Address, CameraSettings

TIMEOUT = 2.0
"""A connection that is silent for this long is dropped."""
RTSP_OPEN_TIMEOUT = 8.0
"""Opening waits for a key frame."""
_MANUAL_EXPOSURE = 1  # V4L2_EXPOSURE_MANUAL

Pictures = Generator[Image | bytes | None, None, None]
"""Pixels, or a JPEG not yet decoded, or None for a frame that came too late or damaged. Failure is a KioskError."""


def is_device(source: str) -> bool:
    """By name, since a camera may be unplugged now, and a file may be missing."""
    return source.isdecimal() or (source.startswith("/dev/") and not source.startswith(("/dev/shm/", "/dev/fd/")))


def device_path(source: str) -> str:
    return f"/dev/video{int(source)}" if source.isdecimal() else source


def is_recording(source: str) -> bool:
    return "://" not in source and not is_device(source)


def connect(settings: CameraSettings, facts: dict[str, str | float]) -> Pictures:
    """`facts` is told the format and the frame rate that were negotiated."""
    if address := settings.address:
        return _rtsp(address, facts) if address.scheme == "rtsp" else _mjpeg(address, facts)
    return _device(settings, facts) if is_device(settings.source) else _recording(settings.source)


def _mjpeg(address: Address, facts: dict[str, str | float]) -> Pictures:
    from kioskd.camera.mjpeg import mjpeg_parts

    facts["format"] = "MJPG"
    freshness = Freshness()
    for stamp, jpeg in mjpeg_parts(address, TIMEOUT):
        yield jpeg if freshness.admit(time.monotonic(), stamp) else None


def _rtsp(address: Address, facts: dict[str, str | float]) -> Pictures:
    # OpenCV does not say why an open failed; a plain connection first names the usual causes.
    try:
        socket.create_connection((address.host.strip("[]"), address.port), TIMEOUT).close()
    except OSError as error:
        raise KioskError(str(error.strerror or error).lower()) from None
    except ValueError:
        raise KioskError("the address is not understood") from None
    options = [
        *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, int(RTSP_OPEN_TIMEOUT * 1000)),
        *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, int(TIMEOUT * 1000)),
        *(cv2.CAP_PROP_N_THREADS, 1),  # each further thread holds a frame back
    ]
    login = f"{quote(address.user, safe='')}:{quote(address.password, safe='')}@" if address.user else ""
    capture = cv2.VideoCapture(f"rtsp://{login}{address.host}:{address.port}{address.path}", cv2.CAP_FFMPEG, options)
    if not capture.isOpened():
        raise KioskError("it gives no RTSP video: check the path, user and password in camera.source")
    yield from _captured(capture, facts)


def _device(settings: CameraSettings, facts: dict[str, str | float]) -> Pictures:
    path = device_path(settings.source)
    try:
        with open(path, "r+b", buffering=0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as device:
            mode = choose_mode(list(list_modes(device.fileno())), settings)
    except FileNotFoundError:
        raise KioskError(f"there is no {path}: plug the camera in, or pick one from /dev/v4l/by-id") from None
    except PermissionError:
        raise KioskError(f"this user may not open {path}: add it to the group video") from None
    except OSError as error:
        raise KioskError(str(error.strerror).lower()) from None
    os.environ["OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT"] = "3"  # the first frame can take seconds
    capture = cv2.VideoCapture(path, cv2.CAP_V4L2)
    if not capture.isOpened():
        raise KioskError("it is in use by another program, or is not a video capture device")
    code, width, height, fps = mode or (settings.format, settings.width, settings.height, settings.fps)
    wanted = [  # in this order: the format decides the sizes, and the size the rates
        ("format", cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*code.ljust(4)) if code else None),
        ("width", cv2.CAP_PROP_FRAME_WIDTH, width),
        ("height", cv2.CAP_PROP_FRAME_HEIGHT, height),
        ("fps", cv2.CAP_PROP_FPS, settings.fps or (fps and min(round(fps), USUAL_FPS))),
        ("focus", cv2.CAP_PROP_AUTOFOCUS, None if settings.focus is None else 0),
        ("focus", cv2.CAP_PROP_FOCUS, settings.focus),
        ("exposure", cv2.CAP_PROP_AUTO_EXPOSURE, settings.exposure and _MANUAL_EXPOSURE),
        ("exposure", cv2.CAP_PROP_EXPOSURE, settings.exposure),
    ]
    taken = {name: capture.set(control, value) for name, control, value in wanted if value is not None}
    if ignored := [
        f"camera.{name}" for name, done in taken.items() if not done and getattr(settings, name) is not None
    ]:
        facts["ignored"] = ", ".join(ignored)
        logging.getLogger(__name__).warning("the camera does not take %s", facts["ignored"])
    # Left as JPEG, a frame that is dropped costs no decoding.
    jpeg = _format(capture) in ("MJPG", "JPEG") and capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    yield from _captured(capture, facts, jpeg=jpeg)


def _captured(capture: cv2.VideoCapture, facts: dict[str, str | float], *, jpeg: bool = False) -> Pictures:
    freshness = Freshness()
    facts.update(format=_format(capture), fps=round(capture.get(cv2.CAP_PROP_FPS), 2))
    try:
        while capture.grab():
            picture = None
            if freshness.admit(time.monotonic(), capture.get(cv2.CAP_PROP_POS_MSEC) / 1000):
                with suppress(cv2.error):  # USB loses a frame now and then
                    picture = capture.retrieve()[1]
            yield picture.tobytes() if jpeg and picture is not None else picture
    finally:
        capture.release()


def _format(capture: cv2.VideoCapture) -> str:
    code = int(capture.get(cv2.CAP_PROP_FOURCC)) & 0xFFFFFFFF
    return code.to_bytes(4, "little").decode("ascii", "ignore").strip("\0 ").upper()


def _recording(path: str) -> Pictures:
    start = None
    for seconds, image in read_video(path):
        start = start or time.monotonic() - seconds
        time.sleep(max(0.0, start + seconds - time.monotonic()))
        yield image
