"""Measures how the lashes moved against the iris between two samples."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from kioskd.arrays import Array, Image
from kioskd.liveness.register import SAME_IRIS, register
from kioskd.liveness.sample import LID_SPAN, LivenessSample, lid_edge
from kioskd.vision.types import Ellipse

# In close-up pixels. Rows count downwards from a lid's edge.
_LASHES, _ROOTS, _SKIN = (-11, 4), (-11, -2), (-32, -20)
_HALF_WIDTH, _SLACK = 36, 6
_CORNERS = ((np.s_[:26], np.s_[:24]), (np.s_[-26:], np.s_[-24:]))


@dataclass(frozen=True)
class LashShift:
    right: float
    down: float
    """In iris radii."""
    moved: float
    """The correlation of the upper lashes at that shift. Both halves of the lid must contribute."""
    stayed: float
    """Their correlation where a flat picture would have them."""
    corner: float
    """The same for the bold strokes in either outer third. A fingertip leaves the lashes beside it where they were."""
    doubt: float
    """How far the iris's texture and the pupil disagree on where a flat picture would have the lid."""


def _strokes(grey: Image) -> Array:
    """Upright strokes. A lid's edge drops out, since any edge would match it. NaN outside the frame."""
    level = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 0.7, sigmaY=1)
    around = cv2.GaussianBlur(level, (9, 1), 2)
    return np.where(cv2.erode(grey, np.ones((3, 9), np.uint8)), (level - around) / (around + 20), np.float32("nan"))


def _local(values: Array) -> Array:
    return cv2.blur(values, (11, 7))


def _even(strokes: Array) -> Array:
    """Strokes at one contrast throughout, so that no single edge decides a correlation."""
    even: Array = strokes / (np.sqrt(np.abs(_local(strokes**2))) + 0.004)
    return even


def _band(image: Array, iris: Ellipse, edge: Array, rows: tuple[int, int], wider: int = 0, taller: int = 0) -> Array:
    """The strip along a lid's edge, straightened."""
    x = np.arange(-_HALF_WIDTH - wider, _HALF_WIDTH + wider + 1, dtype=np.float32)
    y = np.arange(rows[0] - taller, rows[1] + taller + 1, dtype=np.float32)[:, None]
    down = (iris.y + np.interp(x / iris.radius, LID_SPAN, edge) * iris.radius + y).astype(np.float32)
    return cv2.remap(image, np.tile(np.float32(iris.x) + x, (len(y), 1)), down, cv2.INTER_LINEAR)


def _match(wide: Array, narrow: Array) -> Array:
    return cv2.matchTemplate(wide, narrow, cv2.TM_CCORR_NORMED)


@lru_cache(maxsize=8)
def has_lashes(sample: LivenessSample) -> bool:
    """Lashes are bold, or else crowd along an arched edge. A finger is straight, with faint and even creases."""
    strokes = np.abs(_strokes(sample.close_up.grey))
    bands = [_band(strokes, sample.iris, sample.lid, rows)[:, 8:-8] for rows in (_LASHES, _ROOTS, _SKIN)]
    lashes, roots, skin = (float(np.nansum(band) / (np.isfinite(band).sum() + 20)) for band in bands)
    if np.isnan(bands[1]).mean() > 1 / 3:  # the frame cuts the lid off, and only the tips hang into view
        return lashes >= 0.008
    return bool(roots >= 0.022 or (roots >= max(0.01, 1.9 * skin) and sample.arch >= 0.08))


@lru_cache(maxsize=32)
def lash_shift(first: LivenessSample, second: LivenessSample, reach: int) -> LashShift | None:
    """Searches `reach` pixels to either side. None unless both samples show the same iris."""
    fit = register(first, second, elastic=False)
    if fit is None or fit.agreement < SAME_IRIS:
        return None
    grey, opening = fit.back(second.close_up.grey), fit.back(second.close_up.opening)
    iris, edge = first.iris, lid_edge(opening, first.iris)
    bold_a, bold_b = (np.nan_to_num(_strokes(image)) for image in (first.close_up.grey, grey))
    a, b = _even(bold_a), _even(bold_b)
    stayed = _match(_band(b, iris, first.lid, _LASHES, 1, 1), _band(a, iris, first.lid, _LASHES)).max()
    before, after = _band(bold_a, iris, first.lid, _LASHES), _band(bold_b, iris, first.lid, _LASHES, 1, 1)
    corner = max(_match(after[:, wide], before[:, narrow]).max() for wide, narrow in _CORNERS)

    # What is unchanged must not count as moved: the limbus and the iris's fibres are upright strokes too.
    changed = 1 - np.clip(_local(a * b) / np.sqrt(np.abs(_local(a * a) * _local(b * b)) + 1e-6), 0, 1) ** 2
    own, other = _band(a * changed, iris, first.lid, _LASHES), _band(b * changed, iris, edge, _LASHES, reach, _SLACK)
    left = _match(other[:, : -_HALF_WIDTH - 1], own[:, :_HALF_WIDTH])
    right = _match(other[:, _HALF_WIDTH + 1 :], own[:, _HALF_WIDTH + 1 :])
    _, moved, _, (x, y) = cv2.minMaxLoc(np.minimum((left + right) / 2, 1.5 * np.minimum(left, right)))

    astray = math.dist(fit.plane @ (first.pupil.x, first.pupil.y, 1), (second.pupil.x, second.pupil.y)) / iris.radius
    squash = second.pupil.stretch() @ np.linalg.inv(first.pupil.stretch()) - fit.plane[:, :2]
    return LashShift(
        (x - reach) / iris.radius,
        (y - _SLACK) / iris.radius + float((edge - first.lid).mean()),
        moved,
        float(stayed),
        float(corner),
        max(astray, float(abs((squash[1, 1] - squash[0, 0]) * first.droop))),
    )
