"""What every handler can reach."""

from dataclasses import dataclass, field

from aiohttp import web

from kioskd.settings import Settings
from kioskd.store import Store
from kioskd.web.feed import Feed
from kioskd.web.kiosk import Kiosk
from kioskd.web.login import Sessions, Throttle
from kioskd.web.preview import Pictures


@dataclass
class Context:
    settings: Settings
    store: Store
    kiosk: Kiosk
    feed: Feed
    pictures: Pictures
    sessions: Sessions = field(default_factory=Sessions)
    throttle: Throttle = field(default_factory=Throttle)
    sockets: set[web.WebSocketResponse] = field(default_factory=set)
    enrolment_running: bool = False
    enrolment_ask: str | None = None
    """What a guided enrolment wants of the person: a key of the screen's words."""

    def announce_enrolment(self, ask: str | None) -> None:
        if ask != self.enrolment_ask:
            self.enrolment_ask = ask
            self.feed.send({"type": "enrolment", "ask": ask})


CONTEXT = web.AppKey("context", Context)
ACTOR = web.RequestKey("actor", str)
"""Who the audit log names for this request's changes."""
ARRIVED = web.RequestKey("arrived", float)
"""On the monotonic clock, before the wait for its login to be checked."""
