"""What changes from frame to frame (the pose) and from place to place (the lighting)."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from kioskd.arrays import Array
from kioskd.synthetic.noise import blur, colour, field, log_uniform, ramp, sometimes

MIRROR_SPAN = 3.0
"""The width, in iris radii, that the picture mirrored in the cornea covers."""
_SIDE = 240


@dataclass(frozen=True)
class Pose:
    x: float
    y: float
    """The middle of the socket, in pixels."""
    radius: float
    """Of the iris, in pixels."""
    roll: float = 0.0
    gaze_x: float = 0.0
    gaze_y: float = 0.0
    """Angles are in radians."""
    dilation: float = 0.38
    openness: float = 1.0
    light: float = 1.0
    blur: float = 0.0
    """Defocus, as a Gaussian's sigma in pixels."""
    mirrored: bool = False


class Lighting:
    """`harshness` runs from 0, a well-lit kiosk, to 1, anything that a camera may meet."""

    def __init__(self, rng: Generator, infrared: bool, harshness: float = 1.0) -> None:
        self.infrared = infrared
        self.slope = rng.normal(0, 0.03 + 0.09 * harshness, 2)
        self.lid_shadow = rng.uniform(0, 0.25 + 0.45 * harshness) * (0.6 if infrared else 1)
        self.lid_shadow_width = rng.uniform(0.12, 0.6)
        self.ball_shading = rng.uniform(0, 0.12)
        self.iris_slope = rng.normal(0, 0.04 + 0.1 * harshness, 2)
        self.pupil_colour = colour(*rng.uniform(0.6, 1.3, 3)) * log_uniform(rng, 0.05, 0.25 + 0.6 * harshness)
        self.haze = colour(*rng.uniform(0.6, 1.3, 3)) * sometimes(rng, 0.5 * harshness, 0, 0.13)
        self.skin_level = rng.uniform(0.55, 1.05)
        # Under infrared the sclera can be barely brighter than the iris.
        self.sclera_gain = log_uniform(rng, 1.45 - 0.38 * harshness, 2.3)
        self.sclera_slope = 0.0
        self.lash_level = log_uniform(rng, 0.03, 0.4)
        self.lash_blur = log_uniform(rng, 0.002, 0.025)
        self.wetness = sometimes(rng, 0.7, 0.1, 1.0) * (0.3 + 0.7 * harshness)
        self.sparkle = field(rng, (128, 128), 110, 70) + 0.7 * field(rng, (128, 128), 8, 8)
        self.shine = sometimes(rng, 0.4 * harshness, 0.05, 0.4)
        self.glints = _glints(rng, harshness)
        self.room = _room(rng, sometimes(rng, (0.15 if infrared else 0.55) * harshness, 0.02, 0.3))
        self.room_colour = colour(rng.uniform(0.8, 1.4), 1, rng.uniform(0.7, 1.1))


def _glints(rng: Generator, harshness: float) -> Array:
    """Lamps, LED rings and windows, as the cornea mirrors them."""
    layer = np.zeros((_SIDE, _SIDE), np.uint8)
    unit = _SIDE / MIRROR_SPAN

    def spot(centre: Array, radius: float, level: float = 255) -> None:
        box = (tuple(centre), (2 * radius * unit, 2 * radius * unit * rng.uniform(0.7, 1.4)), rng.uniform(0, 180))
        cv2.ellipse(layer, box, (level,), -1, cv2.LINE_AA)

    for _ in range(rng.choice([0, 1, 1, 1, 1, 2, 2, 3]) if harshness > 0.3 else 1):
        centre = _SIDE / 2 + unit * rng.normal(0, rng.choice([0.1, 0.1 + 0.3 * harshness]), 2)
        kind, size = rng.random(), rng.uniform(0.07, 0.12 + 0.14 * harshness)
        if kind < 0.25:
            lamps, lamp_size = rng.integers(6, 13), size * rng.uniform(0.15, 0.3)
            for angle in np.linspace(0, 2 * np.pi, lamps, endpoint=False) + rng.random():
                spot(centre + size * unit * np.array([math.cos(angle), math.sin(angle)]), lamp_size)
        elif kind < 0.35:
            cv2.circle(layer, centre.astype(int).tolist(), int(size * unit * 0.7), (255,), int(rng.integers(2, 5)))
        elif kind < 0.35 + 0.2 * harshness:
            corners = cv2.boxPoints((tuple(centre), tuple(unit * rng.uniform(0.08, 0.55, 2)), rng.normal(0, 15)))
            cv2.fillConvexPoly(layer, corners.astype(np.int32), (rng.uniform(70, 255),), cv2.LINE_AA)
        else:
            spot(centre, log_uniform(rng, 0.025, 0.06 + 0.09 * harshness))
        for _ in range(int(sometimes(rng, 0.25 * harshness, 1, 12))):
            spot(centre + unit * rng.normal(0, 0.22, 2), rng.uniform(0.01, 0.03), rng.uniform(60, 255))
    sharp = blur(layer.astype(np.float32) / 255, rng.uniform(0.5, 1.6))
    return sharp * np.float32(rng.uniform(1, 2)) + np.float32(rng.uniform(0, 0.6)) * blur(sharp, 4)


def _room(rng: Generator, level: float) -> Array:
    shape = (_SIDE // 2, _SIDE // 2)
    patches = ramp(field(rng, shape, rng.uniform(4, 12), rng.uniform(4, 12)) - rng.uniform(0, 1.2), rng.uniform(0.1, 2))
    stripes = 1 + sometimes(rng, 0.5, 0.1, 0.5) * field(rng, shape, rng.uniform(4, 20), rng.uniform(20, 70))
    return cv2.resize(np.float32(level) * patches * stripes, (_SIDE, _SIDE))
