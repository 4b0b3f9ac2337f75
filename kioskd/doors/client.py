"""One connection to a broker. It is never reused, so nothing sent on it can be delivered by the next."""

import asyncio
import contextlib
import logging
import socket
import ssl
import struct
from collections.abc import AsyncIterator, Awaitable, Collection
from typing import Any, TypeVar

import aiomqtt
from aiomqtt.exceptions import MqttConnectError

from kioskd.errors import KioskError
from kioskd.settings.mqtt import MqttSettings

LOOPBACK = "127.0.0.1"
ANSWER_SECONDS = 3.0
KEEPALIVE_SECONDS = 5
RETRANSMIT_MILLISECONDS = 1000
SUBSCRIPTION_REFUSED = 0x80

T = TypeVar("T")

# paho logs every failed attempt. The link reports an outage once.
logging.getLogger("mqtt").setLevel(logging.CRITICAL)


class UnreachableError(KioskError):
    """The broker is absent or silent. Any other KioskError from here needs a change of settings."""


class Client(aiomqtt.Client):
    """Adds what an unlock needs: a write that happens now or never, and a close that discards what is unsent."""

    async def round_trip(self) -> None:
        # Every broker answers this, whatever its ACL, and no subscriber sees it.
        await self.unsubscribe("kioskd/heartbeat")

    async def subscribe_to(self, topics: Collection[str], qos: int) -> str | None:
        """Says which of them the broker refused, if any. aiomqtt takes a refusal for an answer like any other."""
        answers = await self.subscribe([(topic, qos) for topic in topics])
        refused = sorted(topic for topic, answer in zip(topics, answers, strict=True) if answer == SUBSCRIPTION_REFUSED)
        return f"the broker refuses a subscription to {', '.join(refused)}: check its ACL" if refused else None

    def send_now(self, topic: str, payload: bytes | str) -> bool:
        """QoS 0, handed to the kernel before this returns. If it cannot be, the connection ends."""
        message = self._client.publish(topic, payload)
        self._client.loop_write()
        if message.rc or not message.is_published():
            self.abort()
            return False
        return True

    def abort(self) -> None:
        self._client._sock_close()
        if self._disconnected.done():
            self._disconnected.exception()  # or asyncio logs it as never retrieved
        else:
            self._disconnected.set_result(None)

    def close(self) -> None:
        """Leave without the last will."""
        if isinstance(connection := self._client.socket(), socket.socket):
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 0, 0))
            self._client.disconnect()
            self._client.loop_write()

    def _on_socket_open(self, client: Any, userdata: Any, sock: Any) -> None:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # With no linger the kernel drops unsent bytes when the socket closes, even on kill -9.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        give_up_after(RETRANSMIT_MILLISECONDS, sock)
        super()._on_socket_open(client, userdata, sock)

    def _on_socket_register_write(self, client: Any, userdata: Any, sock: Any) -> None:
        # aiomqtt's version would watch a socket that `send_now` has since emptied, or `abort` closed.
        def watch() -> None:
            if client.socket() is sock and client.want_write():
                self._loop.add_writer(sock.fileno(), client.loop_write)

        self._loop.call_soon_threadsafe(watch)

    async def _wait_for(self, fut: Awaitable[T], timeout: float | None) -> T:  # noqa: ASYNC109
        # aiomqtt uses asyncio.wait_for, which can swallow a cancellation before Python 3.12.
        async with asyncio.timeout(timeout or self.timeout):
            return await fut


def give_up_after(milliseconds: int, connection: socket.socket) -> None:
    """The kernel ends the connection when the peer leaves bytes unacknowledged for this long."""
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)


def address(mqtt: MqttSettings) -> str:
    return f"{mqtt.host or LOOPBACK}:{mqtt.port}"


@contextlib.asynccontextmanager
async def connect(
    mqtt: MqttSettings,
    identifier: str | None = None,
    will: aiomqtt.Will | None = None,
    login: tuple[str, str] | None = None,
) -> AsyncIterator[Client]:
    """A clean session. Every failure, in connecting or later, comes out as a KioskError."""
    username, password = login or (mqtt.username or None, mqtt.password.get_secret_value() if mqtt.password else None)
    client = Client(
        mqtt.host or LOOPBACK,
        mqtt.port,
        username=username,
        password=password,
        identifier=identifier,
        will=will,
        clean_session=True,
        timeout=ANSWER_SECONDS,
        keepalive=KEEPALIVE_SECONDS,
        max_queued_incoming_messages=10_000,
        tls_context=await asyncio.to_thread(_tls_context, mqtt) if mqtt.tls else None,
    )
    client._client.connect_timeout = ANSWER_SECONDS

    def discard(opened: asyncio.Task[Client]) -> None:
        if not opened.cancelled():
            opened.exception()
        client.abort()

    # The socket opens in a thread, which a cancellation does not stop: whatever it opens must still be closed.
    opening = asyncio.create_task(client.__aenter__())
    try:
        yield await asyncio.shield(opening)
    except (aiomqtt.MqttError, TimeoutError) as error:
        raise _explain(error, mqtt) from None
    finally:
        if opening.done():
            client.abort()
        else:
            opening.add_done_callback(discard)


def _tls_context(mqtt: MqttSettings) -> ssl.SSLContext:
    files = f"mqtt.ca_file {mqtt.ca_file}"
    try:
        context = ssl.create_default_context(cafile=mqtt.ca_file)
        if mqtt.cert_file:
            files = f"mqtt.cert_file {mqtt.cert_file} with its unencrypted key"
            context.load_cert_chain(mqtt.cert_file, mqtt.key_file, password="")
    except OSError as error:
        raise KioskError(f"cannot load {files}: {error.strerror}") from None
    return context


def _explain(error: Exception, mqtt: MqttSettings) -> KioskError:
    broker = f"the broker at {address(mqtt)}"
    cause = error.__context__
    if isinstance(error, MqttConnectError) and error.rc != "Server unavailable":
        return KioskError(f"{broker} refused the login ({error.rc}): check mqtt.username and mqtt.password")
    if isinstance(cause, ssl.SSLCertVerificationError):
        return KioskError(f"{broker} is not trusted ({cause.verify_message}): check mqtt.host and mqtt.ca_file")
    if isinstance(cause, socket.gaierror):
        return UnreachableError(f"cannot find {broker}: check mqtt.host")
    # One wording for refused, reset and silent, so that an outage is reported once.
    settings = "mqtt.port, mqtt.tls and mqtt.cert_file" if mqtt.tls else "mqtt.port and mqtt.tls"
    return UnreachableError(f"no connection to {broker}: check that it is running, and {settings}")
