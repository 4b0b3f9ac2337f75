"""A subscription that outlasts its broker."""

import asyncio
from collections.abc import AsyncGenerator, Callable

import aiomqtt

from kioskd.doors.client import UnreachableError, connect
from kioskd.errors import KioskError
from kioskd.settings.mqtt import MqttSettings

RETRY_SECONDS = 0.2


async def listen(
    mqtt: MqttSettings, *topics: str, on_change: Callable[[str | None], None] = lambda _: None
) -> AsyncGenerator[aiomqtt.Message]:
    """`on_change` gets None once subscribed, and the reason when the broker is lost. A refusal raises."""
    problem = None
    while True:
        try:
            async with connect(mqtt) as client:
                if refusal := await client.subscribe_to(topics, qos=1):
                    raise KioskError(refusal)
                on_change(problem := None)
                async for message in client.messages:
                    yield message
        except UnreachableError as error:
            if problem is None:
                on_change(problem := str(error))
        await asyncio.sleep(RETRY_SECONDS)
