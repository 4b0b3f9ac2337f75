"""The sheet as the texture features want it: one channel, resampled, with the lighting taken out."""

from functools import lru_cache
from typing import Literal

import cv2
import numpy as np

from kioskd.arrays import Array
from kioskd.vision.types import Record

Channel = Literal["red", "green", "intensity"]

_LOG = np.log(np.arange(256, dtype=np.float32) + 8)  # The offset keeps the noise of black pixels small.
_CONTRAST_FLOOR = 0.01


def _resample(plane: Array, shape: tuple[int, int]) -> Array:
    # Halving is several times faster than INTER_AREA at an uneven ratio, and guards against aliasing as well.
    while plane.shape[0] >= 2 * shape[0] and plane.shape[1] >= 2 * shape[1]:
        plane = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(plane, shape[::-1])


def plane_of(record: Record, channel: Channel, shape: tuple[int, int]) -> Array:
    """One 8-bit channel of the sheet at this (rows, columns). An infrared sheet has only the one."""
    sheet = _resample(record.sheet, shape)
    if record.infrared:
        return sheet
    if channel == "intensity":
        return cv2.transform(sheet, np.full((1, 3), 1 / 3))
    return cv2.extractChannel(sheet, 2 if channel == "red" else 1)


def visible_of(record: Record, shape: tuple[int, int]) -> Array:
    """1.0 where a resampled pixel shows nothing but iris, else 0.0."""
    return (_resample(record.mask.astype(np.uint8) * np.uint8(255), shape) > 250).astype(np.float32)


def wrap(plane: Array, margin: int) -> Array:
    """Continues the sheet round the circle by `margin` columns on either side."""
    return cv2.copyMakeBorder(plane, 0, 0, margin, margin, cv2.BORDER_WRAP)


def flatten(plane: Array, visible: Array) -> Array:
    """Log brightness at zero mean and unit contrast in every neighbourhood; 0 where the iris is hidden."""
    rows, columns = plane.shape
    reach = columns // 32
    window = (2 * reach + 1, rows // 3 | 1)

    def around(values: Array) -> Array:
        return cv2.blur(wrap(values, reach), window)[:, reach:-reach]

    share = 1 / (around(visible) + 1e-3)
    detail: Array = cv2.LUT(plane, _LOG)
    detail -= around(detail * visible) * share
    detail *= visible
    # Every iris has much the same profile from pupil to limbus, which would make strangers look alike.
    detail -= visible * (detail.sum(axis=1, keepdims=True) / (visible.sum(axis=1, keepdims=True) + 1))
    detail /= around(np.abs(detail)) * share + _CONTRAST_FLOOR
    flat: Array = detail.clip(-3, 3, out=detail)
    return flat


@lru_cache(maxsize=1)
def flat_sheet(record: Record, shape: tuple[int, int]) -> tuple[Array, Array]:
    """The flattened intensity and where it is visible. Experts share them, so neither may be changed."""
    visible = visible_of(record, shape)
    return flatten(plane_of(record, "intensity", shape), visible), visible


def cell_histograms(bins: Array, weights: Array, count: int, grid: tuple[int, int]) -> Array:
    """The weight in each of `count` bins for a (rows, columns) grid of cells, as (columns, rows, count)."""
    height, width = bins.shape
    rows, columns = grid
    cells = (np.arange(width) * columns // width * rows + (np.arange(height) * rows // height)[:, None]) * count
    totals = np.bincount((cells + bins).ravel(), weights.ravel(), columns * rows * count)
    return totals.astype(np.float32).reshape(columns, rows, count)


def overlapping(cells: Array, span: int) -> Array:
    """At each position round the circle (the first axis), the sum of the `span` cells that start there."""
    circle = np.concatenate([cells, cells[: span - 1]])
    total: Array = sum((circle[start : start + len(cells)] for start in range(1, span)), cells)
    return total


def centred(values: Array, weights: Array) -> Array:
    """How each position (the first axis) departs from this eye's mean round the circle, faded by its weight.

    What a camera, its focus or its noise adds to every position drops out, so strangers agree only by chance.
    """
    mean = (values * weights).sum(axis=0) / (weights.sum(axis=0) + 1e-6)
    departure: Array = (values - mean) * weights
    return departure
