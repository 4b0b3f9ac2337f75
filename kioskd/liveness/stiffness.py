"""Tells a lid from a piece of paper that shows one.

A lid is held at both corners, so it flattens as it closes, and its lashes swing. Paper arrives as it set out.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from kioskd.arrays import Array
from kioskd.liveness.register import correlation, with_gradients
from kioskd.liveness.sample import LivenessSample


class Strip(NamedTuple):
    """A part of the lid that a piece of paper may have carried."""

    half_width: float
    """In iris radii."""
    top: int
    bottom: int
    """In close-up pixels below the lid's edge."""
    same_picture: float
    """The least that paper correlates with itself there."""


STRIPS = (Strip(1.1, -14, -2, 0.68), Strip(0.75, -14, -2, 0.72), Strip(1.1, -6, 4, 0.68))
"""The whole lid, its middle and its edge. Paper is known only by a strip that lies on it, however it was cut."""
UNBENT = 0.05
"""The ends of a piece of paper lag behind its middle by less than this share of the way."""
_NOISE = 1
"""In close-up pixels: a lag too small to measure."""
_LEAST_IN_VIEW = 0.4
"""The share of a strip that the frame must show."""
_LEAST_WAY, _TELLING = 0.1, 0.45
"""In iris radii. After the second, or nearly all of a slighter blink, a real lid has changed its shape."""
_TURNS, _MARGIN, _STEPS = range(-16, 17, 4), 16, 10


def supple(rest: LivenessSample, after: Sequence[LivenessSample]) -> bool:
    """Whether the lid was seen to change its shape. Where the frame cuts it off, that is from when it is in view."""
    path = [rest, *sorted((g for g in after if g.droop > rest.droop), key=lambda sample: sample.droop)]
    start = next((g for g in path if _in_view(g)), None)
    if not start or (way := path[-1].droop - start.droop) < _LEAST_WAY:
        return False
    far = [sample for sample in path if sample.droop - start.droop >= min(_TELLING, 0.95 * way)]
    return not any(_slid(start, sample) for sample in far[:2] + far[2:][-2:])


def _in_view(sample: LivenessSample) -> bool:
    least = _LEAST_IN_VIEW * 2 * sample.iris.radius
    return all(len(_pixels(sample, s)[0]) >= least * s.half_width * (s.bottom - s.top) for s in STRIPS)


def _pixels(sample: LivenessSample, strip: Strip) -> tuple[Array, Array, Array]:
    """The rows and columns of the frame's pixels along the lid, and how far below its edge each lies."""
    iris, seen = sample.iris, _in_frame(sample)
    steps = np.arange(len(seen))
    across = (steps - iris.x) / iris.radius
    below = steps[:, None] - iris.y - iris.radius * np.polyval(sample.lid_curve, across)
    inside = (below >= strip.top) & (below <= strip.bottom) & (np.abs(across) <= strip.half_width)
    rows, columns = np.nonzero(inside & seen)
    return rows, columns, below[rows, columns]


@lru_cache(maxsize=8)
def _slid(start: LivenessSample, lowered: LivenessSample) -> bool:
    """Whether the lid came down in one stiff piece, however that was turned, tilted or brought nearer."""
    own, other, iris = _detail(start), _detail(lowered), start.iris
    way = (lowered.droop - start.droop) * lowered.iris.radius
    # The iris's size tells whether the print came nearer, unless the lid has spoilt its outline. So try both.
    zooms = (lowered.iris.radius / iris.radius, start.close_up.scale / lowered.close_up.scale)
    for strip in STRIPS:
        rows, columns, below = _pixels(start, strip)
        pixels, aside = own[rows, columns], (columns - iris.x) / iris.radius
        places = _search(pixels[:, 0], rows, columns, other, zooms)
        basis = np.stack([np.ones(len(rows)), aside, below / iris.radius, aside**2])
        likeness, weights = _follow(pixels, other, places, basis)
        # The lag is for one radius aside. A shorter strip extrapolates it, and its noise too.
        noise = _NOISE / min(strip.half_width, 1) ** 2
        if likeness >= strip.same_picture and -weights[1, -1] < max(UNBENT * way, noise):
            return True
    return False


def _in_frame(sample: LivenessSample) -> Array:
    return cv2.erode(sample.close_up.grey, np.ones((7, 7), np.uint8)) > 0


def _detail(sample: LivenessSample) -> Array:
    """Fine detail at even contrast and its two gradients. Level edges drop out, since any lid has them."""
    grey = sample.close_up.grey
    fine, coarse = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma) for sigma in (0.8, 2))
    detail = (fine - coarse) / (coarse + 20)
    detail -= cv2.blur(detail, (13, 1))
    detail /= np.sqrt(np.abs(cv2.blur(detail**2, (9, 9)))) + 0.004
    detail *= _in_frame(sample)
    return cv2.merge(with_gradients(detail))


def _search(values: Array, rows: Array, columns: Array, other: Array, zooms: Sequence[float]) -> Array:
    """The (2, n) places in the other close-up where these pixels fit best, all moved, turned and scaled as one."""
    down, right, side = rows - rows.min(), columns - columns.min(), len(other)
    patch, mask = np.zeros((2, down.max() + 1, right.max() + 1), np.float32)
    patch[down, right], mask[down, right] = values, 1
    fits = []
    for turn, zoom in product(_TURNS, zooms):
        matrix = cv2.getRotationMatrix2D((side / 2, side / 2), turn, 1 / zoom)
        matrix[:, 2] += _MARGIN
        turned = cv2.warpAffine(other[..., 0], matrix, (side + 2 * _MARGIN,) * 2)
        energy = np.maximum(cv2.matchTemplate(turned**2, mask, cv2.TM_CCORR), 20)
        _, best, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(turned, patch, cv2.TM_CCORR) / np.sqrt(energy))
        fits.append((best, cv2.invertAffineTransform(matrix) @ np.stack([right + x, down + y, np.ones(len(rows))])))
    places: Array = max(fits, key=lambda fit: fit[0])[1]
    return places


def _follow(strip: Array, other: Array, places: Array, basis: Array) -> tuple[float, Array]:
    """The correlation once the places have moved by Gauss-Newton steps along the basis, and the (2, terms) weights."""
    weights = np.zeros((2, len(basis)))
    for _ in range(_STEPS):
        x, y = (places + weights @ basis).astype(np.float32)
        found = cv2.remap(other, x[None], y[None], cv2.INTER_LINEAR)[0]
        jacobian = ((strip[:, 1:] + found[:, 1:]).T[:, None] / 2 * basis).reshape(weights.size, -1)
        normal = jacobian @ jacobian.T + 0.01 * np.eye(weights.size)
        weights += np.linalg.solve(normal, jacobian @ (strip[:, 0] - found[:, 0])).reshape(2, -1)
    return correlation(strip[:, 0], found[:, 0]), weights
