"""Paints one eye, in layers, onto a canvas of reflectances shaped (3, height, width)."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from kioskd.arrays import Array
from kioskd.synthetic.identity import SCLERA_SPAN, SKIN_SPAN, Hairs, Identity
from kioskd.synthetic.iris import SHAPE
from kioskd.synthetic.noise import bell, blend, blur, colour, ramp
from kioskd.synthetic.scene import MIRROR_SPAN, Lighting, Pose
from kioskd.vision.types import Ellipse

_EYEBALL = 1.7
"""From the eyeball's centre to the iris, in iris radii."""


@dataclass(frozen=True)
class Truth:
    pupil: Ellipse
    iris: Ellipse
    maps: Array
    """(4, height, width): the whole iris disc, the whole pupil disc, the opening of the lids, and visible iris."""


class _Patch:
    """The part of the canvas within reach of the socket, with the eye's own coordinates for each pixel."""

    def __init__(self, canvas: Array, pose: Pose, reach_u: float, reach_v: float) -> None:
        cos, sin = math.cos(pose.roll), math.sin(pose.roll)
        self.axes = pose.radius * np.array([[cos, -sin], [sin, cos]]) * (-1 if pose.mirrored else 1, 1)
        centre, reach = np.array([pose.x, pose.y]), np.abs(self.axes) @ (reach_u, reach_v)
        last = np.array(canvas.shape[:0:-1]) - 1
        left, top = np.clip(centre - reach, 0, last).astype(int)
        right, bottom = np.clip(centre + reach, 0, last).astype(int) + 1
        self.window = (slice(None), slice(top, bottom), slice(left, right))
        self.pixels = canvas[self.window]
        self.centre, self.radius = centre - (left, top), pose.radius
        self.u, self.v = self.through(self.axes, self.centre)

    def through(self, axes: Array, centre: Array) -> tuple[Array, Array]:
        """Each pixel in the coordinates that have these axes and this origin."""
        (a, b), (c, d) = np.linalg.inv(axes).tolist()
        x = np.arange(self.pixels.shape[2], dtype=np.float32) - float(centre[0])
        y = np.arange(self.pixels.shape[1], dtype=np.float32)[:, None] - float(centre[1])
        return a * x + b * y, c * x + d * y

    def lookup(
        self, texture: Array, span: float, u: float = 0, v: float = 0, border: int = cv2.BORDER_REFLECT
    ) -> Array:
        """A square texture, `span` radii wide and centred on (u, v), as this patch sees it."""
        step = self.axes * (span / len(texture))
        origin = self.centre + self.axes @ (u - span / 2, v - span / 2)
        texture = blur(texture, min(2.0, 0.4 * len(texture) / (span * self.radius)))
        return cv2.warpAffine(texture, np.column_stack([step, origin]), self.u.shape[::-1], borderMode=border)

    def strands(self, hairs: Hairs, u: Array, v: Array, softness: float) -> Array:
        """How much of each pixel these hairs cover, when rooted at (u, v)."""
        paths = (hairs.paths + np.stack([u, v], -1)[:, None]) @ self.axes.T + self.centre
        fixed = (paths * 16).astype(np.int32)
        width = hairs.width * self.radius
        layers = np.zeros((2, *self.u.shape), np.uint8)
        for layer, half in zip(layers, (fixed[::2], fixed[1::2]), strict=True):
            cv2.polylines(layer, list(half), False, (170,), max(1, int(width / 2)), cv2.LINE_AA, 4)
            cv2.polylines(layer, list(half[:, :4].copy()), False, (255,), max(1, int(width - 0.4)), cv2.LINE_AA, 4)
        clear = 1 - layers * np.float32(min(1.0, (width / 1.4) ** 0.7) * 0.9 / 255)
        return blur(1 - clear[0] * clear[1], softness * self.radius)


def skin_colour(identity: Identity, lighting: Lighting) -> Array:
    return colour(1, 1, 1) * lighting.skin_level if lighting.infrared else identity.skin_colour


def paint_eye(canvas: Array, identity: Identity, pose: Pose, lighting: Lighting) -> Truth:
    """The canvas should already hold skin round the socket."""
    hair = lighting.lash_level if lighting.infrared else identity.hair_colour
    face = _Patch(canvas, pose, SKIN_SPAN / 2, SKIN_SPAN / 2)
    _paint_skin(face, identity, pose, lighting)
    roots = identity.brow.roots
    blend(face.pixels, hair, face.strands(identity.brow, 3 * roots, 0 * roots - identity.brow_height, 0.012))

    eye = _Patch(canvas, pose, 3.5, 2.4)
    upper, lower = identity.lids(eye.u, pose.openness, pose.gaze_y)
    below_upper, above_lower = eye.v - upper, lower - eye.v
    edge = max(0.03, 1.2 / pose.radius)
    opening = ramp(np.minimum(below_upper, above_lower) - edge / 2, edge)
    ball, pupil, iris, pupil_disc, iris_disc, glare = _eyeball(eye, identity, pose, lighting)
    ball *= 1 - lighting.lid_shadow * bell(below_upper, lighting.lid_shadow_width)
    ball *= 1 - 0.35 * lighting.lid_shadow * bell(above_lower, 0.06)
    blend(eye.pixels, ball, opening)

    between_corners = ramp(identity.half_width - np.abs(eye.u), 0.6)
    liner = identity.lash_line * bell(below_upper + 0.6 * identity.lash_line_width, identity.lash_line_width)
    liner += identity.lower_liner * bell(above_lower + identity.rim_width, 0.07)
    blend(eye.pixels, hair, np.minimum(liner, 1) * between_corners)
    tears = lighting.wetness * bell(above_lower - 0.02, 0.03) * ramp(eye.lookup(lighting.sparkle, 5) - 0.9, 0.8)
    eye.pixels += tears * between_corners * min(1.0, pose.openness)

    lashes = np.zeros_like(opening)
    for hairs, lid, offset in (
        (identity.upper_lashes, 0, -0.02),
        (identity.lower_lashes, 1, identity.rim_width + 0.08),
    ):
        u = hairs.roots * identity.half_width
        v = identity.lids(u, pose.openness, pose.gaze_y)[lid] + offset
        # The upper lashes swing down as the lid closes.
        swing = (1 - lid) * max(0.0, 1 - pose.openness) * np.linspace(0, 0.5, hairs.paths.shape[1])[:, None] * (0, 1)
        lashes = np.maximum(
            lashes, eye.strands(Hairs(hairs.roots, hairs.paths + swing, hairs.width), u, v, lighting.lash_blur)
        )
    blend(eye.pixels, hair, lashes)

    veiled = np.maximum(1.8 * blur(lashes, 0.015 * pose.radius) + liner, 2.4 * np.maximum(glare, tears))
    hidden = ramp(veiled - 0.42, 0.2)
    maps = np.zeros((4, *canvas.shape[1:]), np.float32)
    maps[eye.window] = iris_disc, pupil_disc, opening, iris_disc * (1 - pupil_disc) * opening * (1 - hidden)
    return Truth(pupil, iris, maps)


def _paint_skin(face: _Patch, identity: Identity, pose: Pose, lighting: Lighting) -> None:
    upper, lower = identity.lids(face.u, 0.6 + 0.4 * pose.openness, pose.gaze_y)
    above, below = upper - face.v, face.v - lower
    near = bell(face.u, identity.half_width * 1.1)
    shading = face.lookup(identity.skin, SKIN_SPAN)
    fold = above - identity.crease_height * (0.4 + 0.6 * near)
    shading *= 1 - identity.crease_depth * near * (bell(fold, 0.07) + 0.5 * bell(fold, 0.3))
    shading *= 1 - 0.35 * identity.crease_depth * near * bell(below - 0.75, 0.15)
    rim = near * bell(below - identity.rim_width / 2, identity.rim_width * 0.7)
    shading *= 1 + identity.rim_gain * rim
    shading += lighting.shine * ramp(face.lookup(lighting.sparkle, 7, 1, 1) - 1.3, 1.5) * near
    reach = np.maximum(np.abs(face.u), np.abs(face.v))
    face.pixels *= 1 + (shading - 1) * ramp(SKIN_SPAN * 0.4 - reach, SKIN_SPAN * 0.2)
    if not lighting.infrared:
        face.pixels *= 1 - colour(0.1, 0.16, 0) * rim - identity.eye_shadow * (near * bell(above - 0.3, 0.55))


def _eyeball(
    eye: _Patch, identity: Identity, pose: Pose, lighting: Lighting
) -> tuple[Array, Ellipse, Ellipse, Array, Array, Array]:
    """The eyeball's colours, the two boundaries, their discs, and the glare on the cornea."""
    gaze = np.sin([pose.gaze_x, pose.gaze_y])
    foreshortening = np.eye(2) - np.outer(gaze, gaze) / (1 + math.sqrt(1 - gaze @ gaze))
    axes = eye.axes @ foreshortening * (1, identity.iris_aspect)
    centre = eye.centre + eye.axes @ (_EYEBALL * gaze)
    offset = identity.pupil_offset * (1.3 - pose.dilation) + 0.1 * gaze
    pupil_size = pose.dilation * np.array([identity.pupil_aspect, 1 / identity.pupil_aspect / identity.iris_aspect])

    p, q = eye.through(axes, centre)
    to_limbus = 1 - cv2.magnitude(p, q)
    from_pupil, angle = cv2.cartToPolar(*eye.through(axes * pupil_size, centre + axes @ offset))
    column = angle * np.float32(SHAPE[1] / (2 * np.pi))
    from_pupil = (from_pupil - 1 - identity.pupil_wobble[column.astype(np.intp) % SHAPE[1]]) * pose.dilation
    depth = np.clip(from_pupil / np.maximum(from_pupil + to_limbus, 1e-3), 0, 1)
    # The tissue does not stretch evenly as the pupil widens, which a rubber sheet cannot undo.
    row = (depth + 0.5 * (pose.dilation - 0.4) * depth * (1 - depth)) * (SHAPE[0] - 1)
    planes = [identity.iris.infrared] if lighting.infrared else identity.iris.visible
    aliasing = 35 / pose.radius
    tissue = np.stack(
        [
            cv2.remap(blur(plane, min(aliasing, 3)), column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for plane in planes
        ]
    )
    tissue *= 1 + float(lighting.iris_slope[0]) * np.clip(p, -1, 1) + float(lighting.iris_slope[1]) * np.clip(q, -1, 1)
    level = planes[-1][8:56].mean()
    pupil_colour = (
        lighting.pupil_colour[:1] * level * 0.7 if lighting.infrared else lighting.pupil_colour * min(level, 0.25)
    )
    pixel = 1.3 / pose.radius
    blend(tissue, pupil_colour, ramp(-from_pupil, max(0.02, pixel)))

    veins = eye.lookup(identity.veins, SCLERA_SPAN, *(_EYEBALL * gaze))
    if lighting.infrared:
        ball = np.repeat([min(1.05, planes[0][56:].mean() * lighting.sclera_gain) * (1 - 0.12 * veins)], 3, axis=0)
    else:
        ball = identity.sclera_colour * (1 - colour(1, 1, 0.3) * veins)
        blend(ball, colour(0.62, 0.6, 1) * identity.skin_colour[2], ramp(-eye.u - identity.half_width * 0.78, 0.35))
    ball *= (1 + lighting.sclera_slope * np.tanh(eye.u)) / (1 + lighting.ball_shading * eye.u * eye.u)
    cornea = ramp(to_limbus, max(identity.limbus_width * (1.4 if lighting.infrared else 1), pixel))
    blend(ball, tissue + (lighting.haze[:1] if lighting.infrared else lighting.haze), cornea)

    apex_u, apex_v = 0.95 * gaze
    glare = eye.lookup(lighting.glints, MIRROR_SPAN, apex_u, apex_v, cv2.BORDER_CONSTANT)
    room = eye.lookup(lighting.room, MIRROR_SPAN, apex_u, apex_v) * cornea
    ball += glare + room * (1 if lighting.infrared else lighting.room_colour)
    shift = np.array([pose.x, pose.y]) - eye.centre
    pupil, iris = _ellipse(axes * pupil_size, centre + axes @ offset + shift), _ellipse(axes, centre + shift)
    return ball, pupil, iris, ramp(from_pupil, -pixel), ramp(to_limbus, pixel), glare + 0.8 * room


def _ellipse(axes: Array, centre: Array) -> Ellipse:
    return Ellipse.from_shape(float(centre[0]), float(centre[1]), axes @ axes.T)
