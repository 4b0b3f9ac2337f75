"""The BLOB expert."""

from collections.abc import Sequence

import numpy as np

from kioskd.arrays import Array
from kioskd.features.blob import blobs
from kioskd.features.texture import flat_sheet, plane_of
from kioskd.vision.sheet import COLUMNS
from kioskd.vision.types import Record


class BlobExpert:
    """The Hamming distance between BLOB codes, over the bits that both eyes show.

    Features and templates are (2, columns, bytes): each column's bits, then its mask. `lean` is half the size.
    `printed` takes the plain maximum of the scales, on the sheet as it is and with no mask.
    """

    def __init__(self, lean: bool = False, printed: bool = False) -> None:
        self.version = f"blob-2{'-lean' * lean}{'-printed' * printed}"
        self.printed = printed
        self.shape = (16, 128) if lean else (32, 256)
        self.scales = (1.0, 1.4, 2.0, 2.8)

    def extract(self, record: Record) -> Array:
        if self.printed:
            plane, visible = plane_of(record, "intensity", self.shape).astype(np.float32), np.ones(self.shape)
        else:
            plane, visible = flat_sheet(record, self.shape)
        return _pack(blobs(plane, self.scales, by_magnitude=not self.printed).T, visible.T > 0)

    def enrol(self, features: Sequence[Array], turns: Sequence[int]) -> Array:
        """Each bit goes to the majority of the frames that show it, and is masked on a tie."""
        steps = self._steps(np.asarray(turns))
        frames = [np.roll(frame, -step, axis=1) for frame, step in zip(features, steps, strict=True)]
        bits, shown = np.unpackbits(np.stack(frames, axis=1), axis=-1).astype(np.int32)
        votes = ((2 * bits - 1) * shown).sum(axis=0)
        return _pack(votes > 0, votes != 0)

    def compare(self, probe: Array, templates: Array, turns: Array) -> Array:
        """(1 − 2 × distance) × √(share of the bits compared), so that little overlap cannot give a high score."""
        columns = self.shape[1]
        rolled = probe.take(self._steps(turns)[:, None] + np.arange(columns), axis=1, mode="wrap")
        bits, shown = rolled.reshape(2, len(templates), probe[0].size).view(np.uint64)
        theirs = np.ascontiguousarray(templates).reshape(len(templates), 2, probe[0].size).view(np.uint64)
        shown &= theirs[:, 1]
        compared = np.bitwise_count(shown).sum(axis=1, dtype=np.float32)
        differing = np.bitwise_count((bits ^ theirs[:, 0]) & shown).sum(axis=1, dtype=np.float32)
        scale = np.sqrt(np.where(compared > 0, compared, np.nan) * (self.shape[0] * columns))
        similarity: Array = (compared - 2 * differing) / scale
        return similarity

    def _steps(self, turns: Array) -> Array:
        steps: Array = np.rint(turns * (self.shape[1] / COLUMNS)).astype(np.intp)
        return steps


def _pack(bits: Array, shown: Array) -> Array:
    return np.packbits(np.stack([bits, shown]).ravel()).reshape(2, len(bits), -1)
