"""Fits a traced limbus to its edge in the full-resolution frame."""

import cv2
import numpy as np

from kioskd.arrays import Array, Image
from kioskd.vision.types import CloseUp, Ellipse, unit_circle

_OUTWARD = unit_circle(64)
_ANGLES = np.arctan2(*_OUTWARD[::-1])
_MODES = np.vstack([np.ones(len(_ANGLES)), _OUTWARD, np.cos(2 * _ANGLES), np.sin(2 * _ANGLES)])
"""How far each point moves outward when the ellipse grows, shifts or stretches a little."""
_STEPS = np.linspace(-0.12, 0.12, 17)
_CLEAR_EDGE = 0.25
"""The step in log brightness from iris to sclera above which an edge counts in full. Faint ones are the network's."""
_STIFFNESS = np.eye(len(_MODES))


def refine_limbus(image: Image, iris: Ellipse, close_up: CloseUp) -> Ellipse:
    """The network guesses the part under the lids from the usual shape, which a turned eye does not have."""
    offsets = _STEPS * iris.radius
    grid = (iris.points(_OUTWARD)[:, None] + _OUTWARD[:, None] * offsets[:, None]).astype(np.float32)
    rays = cv2.remap(image, grid[0], grid[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    rays = cv2.GaussianBlur((rays if rays.ndim == 2 else rays[..., 1]).astype(np.float32), (1, 5), 1)
    slopes = cv2.pow(np.maximum(rays[1:] - rays[:-1], 0), 3)
    edges = (offsets[1:] + offsets[:-1]) / 2 @ slopes / (slopes.sum(axis=0) + 1e-6)

    x, y = (grid[0] - close_up.left) / close_up.scale, (grid[1] - close_up.top) / close_up.scale
    open_all_along = cv2.remap(close_up.opening, x, y, cv2.INTER_LINEAR).min(axis=0) > 200
    weights: Array = open_all_along * np.clip(np.log((rays[-1] + 10) / (rays[0] + 10)) / _CLEAR_EDGE, 0, 1) ** 2
    weighted = _MODES * weights
    _, amounts = cv2.solve(weighted @ _MODES.T + _STIFFNESS, weighted @ edges[:, None])
    grow, across, down, wide, shear = amounts.ravel().tolist()
    stretch = iris.stretch() + np.array([[grow + wide, shear], [shear, grow - wide]])
    return Ellipse.from_shape(iris.x + across, iris.y + down, stretch @ stretch.T)
