"""Pictures of what segmentation found."""

import cv2
import numpy as np

from kioskd.arrays import Image
from kioskd.vision.scaling import in_colour
from kioskd.vision.sheet import COLUMNS, OUTWARD
from kioskd.vision.types import SURELY_VISIBLE, Eye, Sighting

_WIDTH = 768
_GOOD, _BAD, _PUPIL, _TEXT = (80, 220, 60), (70, 70, 255), (255, 200, 40), (235, 235, 235)


def visible_mask(image: Image, sighting: Sighting) -> Image:
    """255 where the frame shows iris."""
    mask = np.zeros(image.shape[:2], np.uint8)
    for eye in sighting.eyes:
        mask[cv2.warpAffine(eye.close_up.visible, eye.close_up.to_frame, mask.shape[::-1]) > SURELY_VISIBLE] = 255
    return mask


def draw_overlay(image: Image, sighting: Sighting) -> Image:
    """The frame with its boundaries and mask and, below it, each eye's sheet and measures."""
    zoom = min(_WIDTH / image.shape[1], _WIDTH / image.shape[0])
    size = (max(1, round(image.shape[1] * zoom)), max(1, round(image.shape[0] * zoom)))
    picture = in_colour(cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC))
    _tint(picture, cv2.resize(visible_mask(image, sighting), size) > 127, _GOOD, 0.18)
    for eye in sighting.eyes:
        for ellipse, ink in ((eye.iris, _BAD if eye.refusal else _GOOD), (eye.pupil, _PUPIL)):
            outline = ((ellipse.points(OUTWARD).T + 0.5) * zoom - 0.5) * 16
            cv2.polylines(picture, [outline.astype(np.int32)], True, ink, 1, cv2.LINE_AA, 4)
    panels = [cv2.copyMakeBorder(picture, 0, 0, 0, _WIDTH - size[0], cv2.BORDER_CONSTANT)]
    panels += [panel for eye in sighting.eyes for panel in _describe(eye)]
    if sighting.refusal and not sighting.eyes:
        panels.append(_line([sighting.refusal.reason], _BAD))
    return np.vstack(panels)


def _describe(eye: Eye) -> list[Image]:
    sheet = in_colour(eye.record.sheet).copy()
    _tint(sheet, ~eye.record.mask, _BAD, 0.45)
    refusal = eye.refusal
    verdict = (
        f"{refusal.reason}: {refusal.value:.3g}, limit {refusal.limit:g}. {refusal.prompt}" if refusal else "usable"
    )
    measures = [f"{name} {value:.3g}" for name, value in eye.quality.items()]
    return [
        _line([verdict], _BAD if refusal else _GOOD),
        cv2.resize(sheet, None, fx=_WIDTH / COLUMNS, fy=_WIDTH / COLUMNS),
        *(_line(measures[first : first + 4], _TEXT) for first in range(0, len(measures), 4)),
    ]


def _line(cells: list[str], ink: tuple[int, int, int]) -> Image:
    strip = np.full((26, _WIDTH, 3), 24, np.uint8)
    for column, text in enumerate(cells):
        cv2.putText(strip, text, (8 + column * _WIDTH // 4, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.5, ink, 1, cv2.LINE_AA)
    return strip


def _tint(picture: Image, where: Image, ink: tuple[int, int, int], share: float) -> None:
    picture[where] = (1 - share) * picture[where] + share * np.array(ink)
