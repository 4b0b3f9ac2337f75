"""The usable views of one eye: whether another belongs with them, and which of them to keep."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from kioskd.arrays import Array
from kioskd.mcs.kinship import likeness
from kioskd.mcs.recogniser import Features
from kioskd.vision.types import Record

KEEP = 5
"""Frames stored for an eye in one spectrum, at one enrolment."""
POOL = 10
SAME_EYE = 4.0
"""The likeness at which views count as one eye. Two strangers reach it once in ten thousand."""


@dataclass(frozen=True, eq=False)
class Sample:
    source: str
    frame: int
    record: Record
    features: Features
    merit: float


@dataclass(eq=False)
class Group:
    """Views that match each other. Only the best few are held, however long the video."""

    side: str | None
    samples: list[Sample] = field(default_factory=list)
    seen: Counter[str] = field(default_factory=Counter)
    """How many frames each source gave."""
    homes: set[Hashable] = field(default_factory=set)
    """The frames that showed it with a second eye, and the folders that gave it a side."""

    def take(self, samples: Sequence[Sample]) -> None:
        self.samples = pick([*self.samples, *samples], POOL)

    def absorb(self, other: "Group") -> None:
        self.take(other.samples)
        self.seen += other.seen
        self.homes |= other.homes

    @property
    def features(self) -> list[Features]:
        return [sample.features for sample in self.samples]


def agreement(views: Sequence[Features], known: Sequence[Features]) -> float:
    """Against the closer half of `known`: one lucky pair links no strangers, and one poor frame parts no eye."""
    half = math.ceil(len(known) / 2)
    return fmean(fmean(sorted(likeness(view, other) for other in known)[-half:]) for view in views)


def pick(samples: Sequence[Sample], count: int) -> list[Sample]:
    """Up to `count` in each spectrum: the best, then always the one that is good and least like those taken."""
    picked: list[Sample] = []
    for infrared in (False, True):
        alike = [sample for sample in samples if sample.record.infrared == infrared]
        picked += alike if len(alike) <= count else _spread(alike, count)
    return picked


def _spread(samples: list[Sample], count: int) -> list[Sample]:
    traits = np.array([_traits(sample) for sample in samples])
    distance = np.abs(traits[:, None] - traits).sum(axis=2)
    merit = np.array([sample.merit for sample in samples]) + 1e-6
    taken = [int(merit.argmax())]
    while len(taken) < count:
        nearest = distance[taken].min(axis=0)
        worth = merit * (0.5 + nearest / (1 + nearest))
        worth[taken] = -1
        taken.append(int(worth.argmax()))
    return [samples[index] for index in taken]


def _traits(sample: Sample) -> Array:
    """Pupil, distance, time and lids, each scaled so that 1 is a difference worth another frame."""
    record = sample.record
    lids = record.mask[::8, ::8].reshape(8, 4, -1).mean(axis=(0, 2))
    return np.array([record.dilation / 0.05, math.log(record.diameter) / 0.2, sample.frame / 60, *lids])
