"""A reference door controller. It opens only for an unlock that is fresh, new, for its door and, given a key, signed.

    python tools/controller.py --door main -- gpioset --mode=time --sec={seconds} gpiochip0 17=1

It needs only paho-mqtt. MQTT_PASSWORD and SIGNING_KEY come from the environment.
"""

import argparse
import hmac
import json
import os
import subprocess
from datetime import UTC, datetime, timedelta
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

CLOCK_SLACK = timedelta(seconds=2)
MAX_LIFE = timedelta(seconds=60)
MAX_OPEN_SECONDS = 600
SIGNED_FIELDS = ("v", "id", "time", "expires", "door", "seconds", "person")


class Doorkeeper:
    def __init__(self, door: str, key: str | None, started: datetime) -> None:
        self.door, self.key = door, key
        self.seen: dict[str, datetime] = {}
        # Ids older than this are unknown: seen before a restart, or since forgotten.
        self.horizon = started

    def admit(self, payload: bytes, retained: bool, now: datetime) -> dict[str, Any]:
        """Returns the unlock, or raises ValueError with the reason."""
        try:
            unlock: dict[str, Any] = json.loads(payload)
            time, expires = datetime.fromisoformat(unlock["time"]), datetime.fromisoformat(unlock["expires"])
            text = "\n".join("" if unlock[name] is None else str(unlock[name]) for name in SIGNED_FIELDS)
            expected = hmac.new((self.key or "").encode(), text.encode(), "sha256").hexdigest()
            objections = {
                "retained": retained,
                "unknown version": unlock["v"] != 1,
                "another door": unlock["door"] != self.door,
                "bad signature": self.key and not hmac.compare_digest(expected, unlock.get("signature", "")),
                "expired": now > expires or time < self.horizon,
                "from the future": time > now + CLOCK_SLACK or expires - time > MAX_LIFE,
                "repeated": unlock["id"] in self.seen,
                "bad duration": type(unlock["seconds"]) is not int or not 0 < unlock["seconds"] <= MAX_OPEN_SECONDS,
            }
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            raise ValueError("malformed") from None
        for objection, holds in objections.items():
            if holds:
                raise ValueError(objection)
        self.horizon = max(self.horizon, now - MAX_LIFE)
        self.seen = {key: at for key, at in self.seen.items() if at >= self.horizon} | {unlock["id"]: time}
        return unlock


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--host", default="localhost")
    parser.add_argument("--port", type=int, help="1883, or 8883 with --ca-file")
    parser.add_argument("--door", default="main")
    parser.add_argument("--username")
    parser.add_argument("--ca-file", help="use TLS, and trust this authority")
    parser.add_argument("command", nargs="*", help="run for each unlock, with {seconds} filled in")
    options = parser.parse_args()
    if (key := os.environ.get("SIGNING_KEY")) == "":
        parser.error("SIGNING_KEY is set but empty, which would let unsigned unlocks in")
    keeper = Doorkeeper(options.door, key, datetime.now(UTC))

    def on_connect(client: paho.Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            raise SystemExit(f"the broker refused the login: {reason}")
        client.subscribe(f"kioskd/{options.door}/unlock", qos=0)

    def on_message(_client: paho.Client, _data: Any, message: paho.MQTTMessage) -> None:
        try:
            unlock = keeper.admit(bytes(message.payload), message.retain, datetime.now(UTC))
            if options.command:
                subprocess.Popen([word.replace("{seconds}", str(unlock["seconds"])) for word in options.command])
        except (ValueError, OSError) as reason:
            print(f"shut: {reason}", flush=True)
        else:
            print(f"open for {unlock['seconds']} s: {unlock['person']!r}", flush=True)

    client = paho.Client(CallbackAPIVersion.VERSION2, clean_session=True)
    client.on_connect, client.on_message = on_connect, on_message
    client.on_subscribe = lambda *_: print("ready", flush=True)
    client.on_connect_fail = lambda *_: print("cannot reach the broker; trying again", flush=True)
    if options.username:
        client.username_pw_set(options.username, os.environ.get("MQTT_PASSWORD"))
    if options.ca_file:
        client.tls_set(options.ca_file)
    client.reconnect_delay_set(1, 2)
    client.connect_async(options.host, options.port or (8883 if options.ca_file else 1883), keepalive=5)
    client.loop_forever(retry_first_connection=True)


if __name__ == "__main__":
    main()
