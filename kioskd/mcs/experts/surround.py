"""The expert on the lids, creases and brow round an eye."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kioskd.arrays import Array
from kioskd.features.surround import edge_cells, mirrored
from kioskd.features.texture import PreparedSheet

USUAL = Path(__file__).with_name("usual_surround.npy")
"""What all eyes have in common, at any camera."""
_KEPT = (14, 20)
"""The middle cells. Neighbours say much the same, so a template keeps one in four."""
_ROWS, _COLUMNS = np.nonzero((np.arange(_KEPT[1]) + 2 * np.arange(_KEPT[0])[:, None]) % 4 == 0)
_DOWN, _ACROSS = np.mgrid[-1:2, -3:4].reshape(2, -1, 1)
"""Cells by which a glance may move the iris, and so the crop, against the lids."""
_FRAMES = 3
"""Kept apart, since a lid raised in one frame and lowered in another averages to nothing."""
_COMMON_SHARE = 0.85
_ONE_CAMERA = 0.16
"""How much better any two eyes agree while what their camera and light give to both is left in."""
_BLANK = 127**2
"""Added to each side's energy, so that a few cells cannot agree well."""


class SurroundExpert:
    """Correlates edge directions at the best shift, after taking out what the compared eyes have in common."""

    version = "surround-3"

    def __init__(self) -> None:
        self._usual = np.load(USUAL)

    def extract(self, sheet: PreparedSheet) -> Array:
        levels: Array = np.rint(edge_cells(sheet.record.surround) * 127)
        return levels.astype(np.int8)

    def enrol(self, features: Sequence[Array], turns: Sequence[int]) -> Array:
        frames = np.linspace(0, len(features) - 1, _FRAMES).round().astype(int)
        return np.stack([kept_cells(features[frame]) for frame in frames])

    def compare(self, probe: Array, templates: Array, turns: Array) -> Array:
        """Only over the cells that both frames show, since a close one shows less than a distant one.

        A person's two eyes are nearly mirror images, so the probe is tried both ways round.
        """
        ours = np.concatenate([_shifted(probe), _shifted(mirrored(probe))]).astype(np.float32, order="C")
        theirs = templates.reshape(-1, *templates.shape[2:]).astype(np.float32)
        we_show, they_show = shown_cells(ours), shown_cells(theirs)
        # One eye alone cannot show what is common at its camera.
        unknown = 1 / len(templates)
        common = _COMMON_SHARE * (1 - unknown) * mean_cells(theirs, they_show) + unknown * self._usual
        for cells, shown in ((ours, we_show), (theirs, they_show)):
            cells -= common
            cells *= shown[:, None]
        products = ours.reshape(len(ours), -1) @ theirs.reshape(len(theirs), -1).T
        lengths = np.sqrt((_energy(ours) @ they_show.T + _BLANK) * (we_show @ _energy(theirs).T + _BLANK))
        by_frame = np.where(they_show @ we_show.any(axis=0), (products / lengths).max(axis=0), np.nan)
        by_frame = by_frame.reshape(-1, _FRAMES)
        similarity: Array = (by_frame.max(axis=1) + by_frame.mean(axis=1)) / 2 - _ONE_CAMERA * unknown**4
        return similarity


def mean_cells(frames: Array, shown: Array) -> Array:
    """Of (frames, directions, cells). Each cell's mean is over the frames that show it."""
    mean: Array = frames.sum(axis=0) / np.maximum(shown.sum(axis=0), 1)
    return mean


def kept_cells(cells: Array) -> Array:
    """What a template keeps of one frame."""
    kept: Array = _shifted(cells)[len(_DOWN) // 2]
    return kept


def shown_cells(cells: Array) -> Array:
    """1 for each cell that lay inside the frame, and 0 for the others."""
    return np.minimum(_energy(cells), 1)


def _shifted(cells: Array) -> Array:
    """The kept cells at each shift, as (shifts, directions, cells)."""
    top, left = ((size - kept) // 2 for size, kept in zip(cells.shape, _KEPT, strict=False))
    places = (top + _ROWS + _DOWN) * cells.shape[1] + left + _COLUMNS + _ACROSS
    shifted: Array = cells.reshape(-1, cells.shape[2]).take(places, axis=0)
    return shifted.mT


def _energy(cells: Array) -> Array:
    energy: Array = np.einsum("ndc,ndc->nc", cells, cells)
    return energy
