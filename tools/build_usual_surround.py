"""Measures again what the lids and brows of all people have in common.

    python -m tools.build_usual_surround SET...

Each set counts alike, and each eye also as its mirror image. Refit the calibration afterwards.
"""

import sys
from pathlib import Path

import numpy as np

from kioskd.features.surround import mirrored
from kioskd.features.texture import PreparedSheet
from kioskd.mcs.experts.surround import USUAL, SurroundExpert, kept_cells, mean_cells, shown_cells
from kioskd.research.labelled import read_set
from kioskd.research.samples import look_at

FRAMES = 1000
"""Drawn from each set."""


def frames_of(root: Path) -> np.ndarray:
    expert = SurroundExpert()
    samples = look_at(read_set(root).labels, lambda record: record, lambda job, items, _: map(job, items))
    cells = [expert.extract(PreparedSheet(record)) for record in samples.features if record]
    drawn = [cells[index * len(cells) // FRAMES] for index in range(FRAMES)]
    return np.array([kept_cells(each) for one in drawn for each in (one, mirrored(one))], np.float32)


if __name__ == "__main__":
    frames = np.concatenate([frames_of(Path(root)) for root in sys.argv[1:]])
    np.save(USUAL, mean_cells(frames, shown_cells(frames)))
