"""The console's password, its sessions, and the brake on guessing."""

import secrets
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from kioskd.errors import UsageError
from kioskd.store import Store
from kioskd.store.audit import Entry

SHORTEST, LONGEST = 10, 1000
SESSION_SECONDS = 12 * 3600
FREE_TRIES = 5
FIRST_WAIT, LONGEST_WAIT = 2, 300
FORGET_SECONDS = 3600

_HASHER = PasswordHasher(parallelism=1)  # One lane leaves the other cores to the door.


def set_password(store: Store, password: str) -> None:
    if not SHORTEST <= len(password) <= LONGEST:
        raise UsageError(f"a password has {SHORTEST} to {LONGEST} characters")
    if not password.isprintable():  # It could not be typed into the login page.
        raise UsageError("the password has an invisible character, or is not UTF-8")
    store.operators.set_password_hash(_HASHER.hash(_composed(password)))
    store.audit.record(Entry(kind="password"))


def verify(password_hash: str, password: str) -> bool:
    try:
        return _HASHER.verify(password_hash, _composed(password))
    except VerificationError:
        return False


def _composed(password: str) -> str:
    """A terminal and a browser may spell the same accented letter differently."""
    return unicodedata.normalize("NFC", password)


@dataclass(frozen=True)
class Session:
    password_hash: str
    """The session ends when the password is no longer this one."""
    expires: float
    key: str = field(default_factory=secrets.token_urlsafe)
    csrf: str = field(default_factory=secrets.token_urlsafe)


class Sessions:
    """In memory: a restart logs everyone out."""

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._open: dict[str, Session] = {}

    def start(self, password_hash: str) -> Session:
        session = Session(password_hash, self._clock() + SESSION_SECONDS)
        self._open = {key: old for key, old in self._open.items() if self.find(key, password_hash)}
        self._open[session.key] = session
        return session

    def find(self, key: str, password_hash: str | None) -> Session | None:
        session = self._open.get(key)
        return (
            session if session and session.password_hash == password_hash and self._clock() < session.expires else None
        )

    def end(self, key: str) -> None:
        self._open.pop(key, None)


class Throttle:
    """After a few wrong passwords from one address, each further one doubles the wait."""

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._tries: dict[str, tuple[int, float]] = {}

    def attempt(self, address: str) -> float:
        """The seconds left to wait. At 0 the try is counted, before its verdict, so parallel tries gain nothing."""
        now = self._clock()
        self._tries = {other: tries for other, tries in self._tries.items() if now - tries[1] < FORGET_SECONDS}
        count, last = self._tries.get(address, (0, now))
        if count >= FREE_TRIES and (wait := last + min(FIRST_WAIT << (count - FREE_TRIES), LONGEST_WAIT) - now) > 0:
            return wait
        self._tries[address] = (count + 1, now)
        return 0

    def forgive(self, address: str) -> None:
        self._tries.pop(address, None)
