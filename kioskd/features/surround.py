"""Histograms of edge directions round an eye."""

import cv2
import numpy as np

from kioskd.arrays import Array, Image

_CELL, _DIRECTIONS = 4, 16
_LOG = np.log(np.arange(256, dtype=np.float32) + 10)
_APART = (np.arange(256)[:, None] / 256 - np.arange(_DIRECTIONS) / _DIRECTIONS + 0.5) % 1 - 0.5
_SHARES = (np.maximum(1 - _DIRECTIONS * np.abs(_APART), 0) - 1 / _DIRECTIONS).astype(np.float32)
"""How each of 256 angles is split between its two nearest directions, less their mean."""


def edge_cells(surround: Image) -> Array:
    """(rows, columns, directions), each cell centred and shorter than 1. It is 0 beyond the frame's edge."""
    # The frame's own edge is the strongest of all, and is the same in everyone who stands as close.
    inside = cv2.erode((surround > 0).astype(np.float32), np.ones((5, 5), np.uint8))
    light = cv2.LUT(surround, _LOG)
    strength, angle = cv2.cartToPolar(cv2.Sobel(light, -1, 1, 0, ksize=1), cv2.Sobel(light, -1, 0, 1, ksize=1))
    strength *= inside
    strength /= cv2.blur(strength, (21, 21)) + 0.03
    votes = _SHARES.take((angle * (256 / (2 * np.pi))).astype(np.uint8), axis=0)
    votes *= strength[..., None]
    shown = inside[1::_CELL, 1::_CELL, None]
    cells = cv2.pyrDown(cv2.resize(votes, None, fx=0.5, fy=0.5)) * shown
    energy = np.vecdot(cells, cells)[..., None]
    scaled: Array = cells / np.sqrt(energy + energy.sum() / (shown.sum() + 1) + 1e-6)
    return scaled


def mirrored(cells: Array) -> Array:
    """The cells of the picture flipped left to right."""
    return cells[:, ::-1].take(_DIRECTIONS // 2 - np.arange(_DIRECTIONS), axis=2, mode="wrap")
