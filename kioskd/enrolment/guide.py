"""Leads a person through showing their eyes: both at once if the camera sees both, otherwise one after the other."""

from collections.abc import Sequence
from typing import Any

from kioskd.enrolment.collector import Collector
from kioskd.enrolment.samples import KEEP, SAME_EYE, Group, agreement
from kioskd.mcs.recogniser import Features
from kioskd.vision.types import Sighting

LIVE_FRAMES = 6 * KEEP
"""Usable frames to choose from, before a camera has given enough of an eye."""


class Guide:
    """`sides` are the eyes to ask for, in turn. None is whichever is shown."""

    def __init__(self, collector: Collector, sides: Sequence[str | None]) -> None:
        self._collector = collector
        self._sides = sides
        self._sees_both = False
        self.problem: str | None = None
        """Why the last frame would not do: a key of the prompts."""

    @property
    def missing(self) -> list[str | None]:
        return [side for side in self._sides if self.done(side) < 1]

    def done(self, side: str | None) -> float:
        group = self._group(side)
        return min(1.0, group.seen.total() / LIVE_FRAMES) if group else 0.0

    @property
    def _asked(self) -> str | None:
        return (self.missing or self._sides)[0]

    def see(self, sighting: Sighting, features: tuple[Features | None, ...] = ()) -> None:
        usable = [eye for eye in sighting.eyes if not eye.refusal]
        side = self._asked
        if len(sighting.eyes) == 2:
            self._sees_both |= len(usable) == 2
            side = side if len(self._sides) == 1 else None
        elif usable and self._sees_both:
            self.problem = "off_centre"  # Nothing tells which of the two this one is.
            return
        elif usable and (shown := [group for other in self._sides if other != side and (group := self._group(other))]):
            features = (view := self._collector.recogniser.features(usable[0].record),)
            if any(agreement([view], group.features) >= SAME_EYE for group in shown):
                self.problem = None  # They have yet to change eyes.
                return
        refusal = self._collector.add(sighting, side=side, features=features)
        self.problem = refusal.reason if refusal else None

    def progress(self) -> dict[str, Any]:
        eyes = {}
        for side in self._sides:
            group = self._group(side)
            quality = max(sample.merit for sample in group.samples) if group else None
            eyes[side] = {"done": self.done(side), "quality": quality and round(quality, 2)}
        ask = "both" if self._sees_both and len(self._sides) == 2 else self._asked
        return {"ask": f"enrol_{ask}", "prompt": self.problem, "eyes": eyes}

    def _group(self, side: str | None) -> Group | None:
        groups = (group for group in self._collector.groups if side in (None, group.side))
        return max(groups, key=lambda group: group.seen.total(), default=None)
