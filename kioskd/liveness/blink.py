"""The upper lid moving against the iris, in a blink.

A finger can cover a picture as a lid would, but it cannot carry the picture's own lashes along. A second picture can
show them elsewhere, but not on the way there. So a blink needs the same lashes at three places on the same iris.
A lid cut from a second print can do that, but it keeps its shape.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from heapq import nlargest
from itertools import permutations

import numpy as np

from kioskd.liveness.lashes import LashShift, has_lashes, lash_shift
from kioskd.liveness.sample import LivenessSample
from kioskd.liveness.stiffness import supple

SLOWEST = 1.5
"""Seconds that a blink may take."""
DIP, STEP = 0.12, 0.05
"""In iris radii: how far a blink lowers the lid, and the least step on the way."""
LOWERED = -0.6
"""How low the lid must come. The wall behind a picture never covers its iris."""
ARCHED = 0.05
"""A lid on its way down is curved. The edge of a second picture, slid over the first, is not."""
CLEAR, FAINT = 0.5, 0.36
"""The lashes' correlation: one of the two steps must be clear. Motion blurs the other."""
_SETTLED = 0.45
"""Seconds over which the resting lid is chosen. In the last few frames it has already set out."""
_APART, _LATER = 0.03, 0.09
"""A sample is worth a look once the traced lid has moved by this many iris radii, or this many seconds have passed."""
_ASTRAY = 0.1
"""In iris radii: how far two steps may end from where one step leads."""
_REACH = 8
_MOST_PAIRS = 8


def blinked(samples: Sequence[LivenessSample], shows: Callable[[LivenessSample], bool]) -> bool:
    """Whether the lid has just come down from rest and is on its way back up."""
    last = samples[-1]
    recent = [sample for sample in samples if last.time - sample.time <= SLOWEST]
    lowest = max((g for g in recent if last.time - g.time <= SLOWEST / 2), key=lambda sample: sample.droop)
    if lowest.droop - last.droop < DIP / 2 or lowest.droop < LOWERED:
        return False
    # At rest the lid is as high as it usually is. Anything lower may be a finger lying over the picture's own.
    high = min(float(np.median([g.droop for g in samples if shows(g)])) + DIP, lowest.droop - DIP)
    rests = [g for g in recent if g.time < lowest.time and g.droop <= high and shows(g)]
    if not rests:
        return False
    rests = sorted((g for g in rests if rests[-1].time - g.time <= _SETTLED), key=lambda sample: sample.droop)
    rest = rests[(len(rests) - 1) // 2]
    if last.droop > (rest.droop + lowest.droop) / 2 or not has_lashes(rest):
        return False
    # A narrow piece, once far enough down, uncovers the picture's own lashes again.
    if (bottom := lash_shift(rest, lowest, _REACH)) and bottom.stayed >= CLEAR:
        return False
    after = [g for g in recent if g.time > rest.time]
    return _followed(_places(rest, after), max(DIP, LOWERED - 0.1 - rest.droop)) and supple(rest, after)


def _places(rest: LivenessSample, after: Iterable[LivenessSample]) -> dict[LivenessSample, LashShift]:
    """The samples that show the resting lid's lashes lower down. The traced lid only says which are worth a look."""
    looked = [rest]
    for sample in after:
        if abs(sample.droop - looked[-1].droop) >= _APART or sample.time - looked[-1].time >= _LATER:
            looked.append(sample)
    places = {}
    for sample in sorted((g for g in looked if g.droop - rest.droop >= 1.4 * STEP), key=lambda g: g.droop):
        if shift := lash_shift(rest, sample, 2 * _REACH):
            if shift.stayed >= max(CLEAR, shift.moved + 0.2):
                break
            if _carried(shift) and shift.down >= STEP:
                places[sample] = shift
    return places


def _followed(places: Mapping[LivenessSample, LashShift], depth: float) -> bool:
    """Whether the lashes also lead from one of these places to a lower one, at least `depth` below their rest."""
    pairs = [
        (second, third)
        for second, third in permutations(places, 2)
        if places[third].down >= max(depth, places[second].down + STEP) and second.arch >= ARCHED and has_lashes(second)
    ]
    for second, third in nlargest(_MOST_PAIRS, pairs, key=lambda pair: sum(places[g].moved for g in pair)):
        one, two, whole = places[second], lash_shift(second, third, _REACH), places[third]
        if not two or not _carried(two) or two.down < STEP or max(one.moved, two.moved) < CLEAR:
            continue
        # Chance likenesses, or the ghosts of a fade, do not add up to the same way.
        if math.hypot(one.right + two.right - whole.right, one.down + two.down - whole.down) <= _ASTRAY:
            return True
    return False


def _carried(shift: LashShift) -> bool:
    clear = shift.moved >= max(FAINT, shift.stayed + 0.08, shift.corner)
    return clear and shift.doubt < 0.5 * math.hypot(shift.right, shift.down)
