"""The iris code: what a small network sees in each part of the sheet."""

from typing import NamedTuple

import cv2
import numpy as np

from kioskd.arrays import Array, Image
from kioskd.vision import networks
from kioskd.vision.record import SURROUND_HEIGHT, SURROUND_RADIUS, SURROUND_WIDTH
from kioskd.vision.types import Record

ROWS, COLUMNS, CHANNELS = 8, 256, 8
"""A probe's code. The network answers for every other column, and a template keeps every fourth."""

# Red light goes deepest into a brown iris, and blue is mostly the room's reflection.
_MIX = np.array([[0.05, 0.35, 0.6]], np.float32)
_DEPTHS = (np.arange(4 * ROWS)[:, None] + 0.5) / (4 * ROWS)
_DOWN, _ACROSS = (np.arange(side) - (side - 1) / 2 for side in (SURROUND_HEIGHT, SURROUND_WIDTH))
_RADII = np.hypot(_DOWN[:, None], _ACROSS) / SURROUND_RADIUS
"""Of the surround's pixels, from the iris's centre."""
GAMMA = 2.2
"""Light is a camera's grey level to this power."""


def network_input(sheet: Image, mask: Array, dilation: float) -> Image:
    """At half the sheet's size and in 8 bits: brightness, blue, the mask, and the distance from the iris's centre."""
    grey, blue = (sheet, sheet) if sheet.ndim == 2 else (cv2.transform(sheet, _MIX), cv2.extractChannel(sheet, 0))
    shown = mask.view(np.uint8) * np.uint8(255)
    small = cv2.resize(cv2.merge([grey, blue, shown, shown]), (COLUMNS, len(_DEPTHS)), interpolation=cv2.INTER_AREA)
    small[..., 3] = 255 * (dilation + (1 - dilation) * _DEPTHS)
    return small


class IrisCode(NamedTuple):
    cells: Array
    """(COLUMNS / 2, ROWS, CHANNELS). Each cell's length, at most 1, says how far it can be trusted."""
    reflection: float
    """From 0 to 1: the share of the pattern that looks like a mirrored scene, or like dirt on the lens."""
    suspicion: float
    """Times that of another code, it is how much of their agreement may be owed to the place and not the person."""


def iris_code(record: Record) -> IrisCode:
    maps = networks.infer("coder", network_input(record.sheet, record.mask, record.dilation))
    kept = maps[..., ::2]
    weights, (reflections, suspicions) = np.square(kept[:CHANNELS]).sum(axis=0), kept[CHANNELS:]
    weights /= weights.sum() + 1e-3
    means = (np.vdot(each, weights) for each in (0.5 + 0.5 * np.tanh(reflections / 2), np.logaddexp(0, suspicions)))
    return IrisCode(np.ascontiguousarray(maps[:CHANNELS].T), *map(float, means))


def pupil_light(record: Record) -> float:
    """The pupil's brightness over the iris's, up to 1. A pupil is black but for what the cornea mirrors.

    Its darkest quarter is taken, since the lamps' glints lie there too.
    """
    pupil = np.sort(record.surround[max(0.85 * record.dilation, 0.1) > _RADII])
    iris = np.sort(record.surround[np.abs(_RADII - (1 + record.dilation) / 2) < max(0.38 - record.dilation / 2, 0.05)])
    return float(min(1, pupil[len(pupil) // 4] / (iris[len(iris) // 2] + 1.0)) ** GAMMA)
