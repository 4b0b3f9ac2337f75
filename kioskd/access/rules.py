"""Who may enter which door, and when."""

import re
from collections.abc import Sequence
from datetime import date, datetime
from typing import Literal

from msgspec import Struct

from kioskd.access.hours import Shift
from kioskd.errors import UsageError

Denial = Literal[
    "lockdown",
    "suspended",
    "not_yet_valid",
    "expired",
    "wrong_door",
    "outside_hours",
    "unknown_group",
    "wrong_clock",
    "removed",
    "stale_replica",
    "store_fault",
]
"""Why someone who was recognised may not enter."""


class Rule(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Each field narrows access; the empty rule allows any door at any time. Both dates are inclusive."""

    suspended: bool = False
    valid_from: date | None = None
    valid_until: date | None = None
    doors: tuple[str, ...] = ()
    hours: tuple[Shift, ...] = ()

    def denial(self, door: str, local: datetime | None) -> Denial | None:
        """`local` is None when the clock is known to be wrong."""
        if self.suspended:
            return "suspended"
        if self.doors and door.casefold() not in map(str.casefold, self.doors):
            return "wrong_door"
        if local is None:
            return "wrong_clock" if self.valid_from or self.valid_until or self.hours else None
        if self.valid_from and local.date() < self.valid_from:
            return "not_yet_valid"
        if self.valid_until and local.date() > self.valid_until:
            return "expired"
        if self.hours and not any(shift.covers(local) for shift in self.hours):
            return "outside_hours"
        return None


class Policy(Struct, frozen=True, forbid_unknown_fields=True):
    """What holds for the whole site."""

    lockdown: bool = False
    groups: dict[str, Rule] = {}

    def denial(self, rule: Rule, groups: Sequence[str], door: str, local: datetime | None) -> Denial | None:
        """A person needs their own rule to allow it and, if they are in any groups, one of those too."""
        if self.lockdown:
            return "lockdown"
        if own := rule.denial(door, local):
            return own
        denials = [self.groups[name].denial(door, local) if name in self.groups else "unknown_group" for name in groups]
        # A group that covers this door explains the refusal better than one that does not.
        return min(denials, key=lambda denial: (denial is not None, denial == "wrong_door"), default=None)


def card_number(text: str) -> str:
    """The form in which cards are compared. Readers differ in case and separators, and spreadsheets drop zeros."""
    plain = re.sub(r"[\s:-]", "", text)
    if re.fullmatch(r"\d([.,]\d+)?[eE]\+\d+", plain):
        raise UsageError(f"a spreadsheet has rounded the card number to {plain}: format the column as text")
    if not re.fullmatch(r"[0-9A-Za-z]{1,64}", plain) or not plain.strip("0"):
        raise UsageError(f"{text[:70]!r} is no card number: one has up to 64 letters and digits, and is not zero")
    return plain.upper().lstrip("0")
