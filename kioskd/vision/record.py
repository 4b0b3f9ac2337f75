"""From a traced iris to its master record."""

import cv2
import numpy as np

from kioskd.arrays import Image
from kioskd.vision.scaling import view
from kioskd.vision.sheet import sheet_grid, unwrap
from kioskd.vision.trace import Tracing
from kioskd.vision.types import SURELY_VISIBLE, Record

SURROUND_WIDTH, SURROUND_HEIGHT, SURROUND_RADIUS = 112, 80, 16
_LEAST_COLOUR = 2.0
"""Grey levels by which hue must vary round the eye. A tinted infrared picture has one hue throughout."""


def make_record(image: Image, tracing: Tracing) -> Record:
    pupil, iris, close_up = tracing.pupil, tracing.iris, tracing.close_up
    grid = sheet_grid(pupil, iris)
    if (scale := iris.radius / 110) > 1.6:
        # So large an iris would alias in the sheet.
        left, top = iris.x - 1.2 * iris.a, iris.y - 1.2 * iris.a
        side = round(2.4 * iris.a / scale)
        sheet = unwrap(view(image, left, top, scale, side, side), _moved(grid, left, top, scale))
    else:
        sheet = unwrap(image, grid)
    mask = unwrap(close_up.visible, _moved(grid, close_up.left, close_up.top, close_up.scale)) > SURELY_VISIBLE

    scale = iris.a / SURROUND_RADIUS
    left, top = iris.x - scale * (SURROUND_WIDTH - 1) / 2, iris.y - scale * (SURROUND_HEIGHT - 1) / 2
    surround = view(image, left, top, scale, SURROUND_WIDTH, SURROUND_HEIGHT)
    if image.ndim == 3:
        if not _has_colour(surround):
            sheet = cv2.cvtColor(sheet, cv2.COLOR_BGR2GRAY)
        surround = cv2.cvtColor(surround, cv2.COLOR_BGR2GRAY)
    return Record(sheet, mask, surround, pupil.radius / iris.radius, 2 * iris.a)


def _moved(grid: Image, left: float, top: float, scale: float) -> Image:
    return (grid - np.array([left, top], np.float32)[:, None, None]) * np.float32(1 / scale)


def _has_colour(picture: Image) -> bool:
    pixels = picture[::4, ::4].reshape(-1, 3).astype(np.float32)
    # What is left once the one main colour, at any brightness, is taken out.
    residue = cv2.eigen(pixels.T @ pixels / (np.count_nonzero(pixels[:, 2]) + 1))[1][1:].sum()
    return bool(residue > _LEAST_COLOUR**2)
