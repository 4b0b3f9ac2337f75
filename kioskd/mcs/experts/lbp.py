"""The LBP expert."""

import cv2
import numpy as np

from kioskd.arrays import Array
from kioskd.features.lbp import patterns
from kioskd.features.texture import cell_histograms, centred, flat_sheet, overlapping, plane_of, visible_of
from kioskd.mcs.experts.strips import StripExpert, quantise
from kioskd.vision.types import Record


class LbpExpert(StripExpert):
    """Correlates LBP histograms in cells cut by horizontal and vertical bands.

    `lean` has fewer cells, and takes the light out first: large cells would mostly describe shading.
    """

    def __init__(self, lean: bool = False) -> None:
        self.version = "lbp-2-lean" if lean else "lbp-3"
        self.lean = lean
        self.shape, self.radius = ((16, 128), 1) if lean else ((32, 256), 2)
        self.rows, columns = (2, 16) if lean else (8, 32)
        self.positions = self.shape[1] // 2
        self.span = self.positions // columns
        self.kept = np.arange(columns) * self.span
        self.blur = 0.7 * self.radius

    def extract(self, record: Record) -> Array:
        if self.lean:
            plane, visible = flat_sheet(record, self.shape)
        else:
            plane = plane_of(record, "intensity", self.shape).astype(np.float32)
            visible = visible_of(record, self.shape)
        codes = patterns(cv2.GaussianBlur(plane, (0, 0), self.blur), self.radius, neighbours=4)
        # A code beside the mask describes the mask's edge, which strangers share.
        clear = cv2.erode(visible, np.ones((2 * self.radius + 1,) * 2, np.uint8))
        counts = overlapping(cell_histograms(codes, clear, 16, (self.rows, self.positions)), self.span)
        shown = counts.sum(axis=2, keepdims=True)
        return quantise(centred(np.sqrt(counts / (shown + 1e-6)), shown)).reshape(self.positions, -1)
