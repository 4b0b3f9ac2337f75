"""HTTP MJPEG. Parts are read as they come and decoded only if wanted, so no backlog builds up behind the decoder."""

import http.client
import io
import re
import urllib.error
import urllib.request
from collections.abc import Iterator
from time import monotonic
from typing import BinaryIO, cast
from urllib.parse import quote

from kioskd.errors import KioskError
from kioskd.settings.camera import Address

MAX_PART = 32_000_000
_ADVICE = {401: ": check the user and password in camera.source", 404: ": check the path in camera.source"}


def mjpeg_parts(address: Address, timeout: float) -> Iterator[tuple[float, bytes]]:
    """(the camera's stamp or 0, a JPEG)."""
    try:
        with _open(address, timeout) as response:
            if (kind := response.headers.get_content_type()).partition("/")[0] != "multipart":
                raise KioskError(f"it serves {kind}, not an MJPEG stream: look up the stream's path in its manual")
            body = _AsItComes(response, monotonic() + timeout)
            for part in split_parts(cast(BinaryIO, io.BufferedReader(body, 1 << 16))):
                yield part
                body.due = monotonic() + timeout
    except urllib.error.HTTPError as error:
        error.close()
        raise KioskError(f"it answers HTTP {error.code}{_ADVICE.get(error.code, '')}") from None
    except OSError as error:
        cause = getattr(error, "reason", None) or error
        raise KioskError(str(getattr(cause, "strerror", None) or cause).lower()) from None
    except (http.client.InvalidURL, ValueError, IndexError):
        raise KioskError("the address or the login it asks for is not understood") from None
    except http.client.HTTPException:
        raise KioskError("its answer broke off, or is not HTTP") from None


def split_parts(stream: BinaryIO) -> Iterator[tuple[float, bytes]]:
    """Cameras disagree with their own headers about the boundary, so any line that starts with -- is one."""
    headers: dict[bytes, bytes] = {}
    while line := stream.readline(4096):
        name, colon, value = line.lower().partition(b":")
        if colon and name in (b"content-type", b"content-length", b"x-timestamp"):
            headers[name] = value.strip()
        elif headers and not line.strip():
            length = headers.get(b"content-length", b"")
            if length.isdigit() and int(length) > MAX_PART:
                raise KioskError(f"a frame is over the limit of {MAX_PART // 10**6} MB")
            body = stream.read(int(length)) if length.isdigit() and int(length) else _until_boundary(stream)
            stamp = re.fullmatch(rb"\d+\.\d+", headers.get(b"x-timestamp", b""))
            if body.startswith(b"\xff\xd8"):
                yield float(stamp[0]) if stamp else 0.0, body
            headers = {}


def _until_boundary(stream: BinaryIO) -> bytes:
    body = bytearray()
    while line := stream.readline(MAX_PART):
        if line.startswith(b"--") and line.isascii() and (b"\xff\xd9" in body[-64:] or body[:1] != b"\xff"):
            break
        body += line
        if b"\xff\xd9--" in line[-80:]:  # no line break before the boundary
            break
        if len(body) > MAX_PART:
            raise KioskError(f"a frame is over the limit of {MAX_PART // 10**6} MB")
    return bytes(body)


def _open(address: Address, timeout: float) -> http.client.HTTPResponse:
    passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
    if address.user:
        passwords.add_password(None, address.origin, address.user, address.password)
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}),  # pictures of people stay off the machine's web proxy
        urllib.request.HTTPDigestAuthHandler(passwords),
        urllib.request.HTTPBasicAuthHandler(passwords),
    )
    return cast(
        http.client.HTTPResponse, opener.open(address.origin + quote(address.path, "%/:?&=[]+,;@"), timeout=timeout)
    )


class _AsItComes(io.RawIOBase):
    """A response's own readline is slow on chunked bodies, and its readinto waits until the buffer is full."""

    def __init__(self, response: http.client.HTTPResponse, due: float) -> None:
        self._response = response
        self.due = due
        """The socket's own timeout never ends a stream that goes on sending, but no picture."""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "memoryview") -> int:  # type: ignore[override]
        if monotonic() > self.due:
            raise KioskError("it sends no JPEG frames")
        data = self._response.read1(len(buffer))
        buffer[: len(data)] = data
        return len(data)
