"""Everything in a training picture that is not the eye: rooms, faces, hair, glasses and a camera's faults."""

import cv2
import numpy as np
from numpy.random import Generator

from kioskd.arrays import Array, Image
from kioskd.synthetic.noise import blend, blur, colour, field, log_uniform, ramp, sometimes
from kioskd.synthetic.scene import Pose


def any_colour(rng: Generator) -> Array:
    return colour(*np.clip(rng.random() ** 1.3 * np.exp(rng.normal(0, rng.uniform(0, 0.4), 3)), 0, 1))


def room(rng: Generator, height: int, width: int) -> Array:
    """A heap of shapes, with many that look a little like an eye."""
    picture = np.empty((height, width, 3), np.uint8)
    picture[:] = 255 * any_colour(rng).ravel()
    for size in sorted((log_uniform(rng, 4, width) for _ in range(int(log_uniform(rng, 2, 70)))), reverse=True):
        ink, kind = (255 * any_colour(rng)).ravel().tolist(), rng.random()
        x, y = int(rng.integers(width)), int(rng.integers(height))
        box = ((x, y), (size, size * log_uniform(rng, 0.25, 1.5)), rng.choice([0, rng.uniform(0, 180)]))
        if kind < 0.3:
            cv2.fillConvexPoly(picture, cv2.boxPoints(box).astype(np.int32), ink, cv2.LINE_AA)
        elif kind < 0.5:
            cv2.ellipse(picture, box, ink, -1, cv2.LINE_AA)
        elif kind < 0.62:
            for radius in size / 3 * np.cumprod(rng.uniform(0.3, 0.9, rng.integers(1, 4))):
                cv2.circle(picture, (x, y), int(radius), (255 * any_colour(rng)).ravel().tolist(), -1, cv2.LINE_AA)
        elif kind < 0.72:
            cv2.putText(picture, "".join(rng.choice(list("Oo0Qe@8cGa6 "), 6)), (x, y), 0, min(size / 40, 3), ink, 2)
        elif kind < 0.85:
            corners = (x, y) + rng.normal(0, size / 3, (7, 2))
            cv2.fillPoly(picture, [corners.astype(np.int32)], ink, cv2.LINE_AA)
        else:
            ends = ((x, y) + rng.normal(0, size, (2, 2))).astype(int).tolist()
            cv2.line(picture, *ends, ink, int(rng.integers(1, 6)), cv2.LINE_AA)
    canvas = np.ascontiguousarray(picture.transpose(2, 0, 1), np.float32) / 255
    for bumps in (5, 20, 90):
        canvas *= 1 + log_uniform(rng, 0.01, 0.2) * field(rng, (height, width), bumps, bumps * log_uniform(rng, 0.3, 2))
    return np.maximum(canvas, 0)


def passer_by(canvas: Array, rng: Generator) -> None:
    """A dark coat or head of hair before a plain wall, which looks much like a pupil in a pale iris."""
    height, width = canvas.shape[1:]
    wall = ramp(rng.uniform(0.4, 1.2) * height - np.arange(height, dtype=np.float32)[:, None], 2) * rng.uniform(0.8, 1)
    blend(canvas, np.maximum(any_colour(rng), rng.uniform(0.5, 0.95)), wall)
    pose = Pose(rng.uniform(0, width), rng.uniform(0, 0.7 * height), log_uniform(rng, 0.04, 0.3) * height)
    coat, hair = any_colour(rng) * rng.choice([0.15, 0.15, 1]), any_colour(rng) * rng.uniform(0.1, 0.6)
    for side in (-0.8, 0.8):
        blend(canvas, any_colour(rng) * 0.3, oval(canvas, pose, (side, 8), (0.8, 3.5)))
        blend(canvas, coat, oval(canvas, pose, (2.2 * side, 3.2), (rng.uniform(0.4, 0.8), rng.uniform(1.2, 2.2))))
    blend(canvas, coat, oval(canvas, pose, (0, 3.5), (rng.uniform(1.6, 2.2), rng.uniform(2.2, 3))))
    strands = 1 + rng.uniform(0, 0.5) * field(rng, (height, width), rng.uniform(10, 80), 90)
    blend(canvas, hair * np.maximum(strands, 0), oval(canvas, pose, (0, 0), (rng.uniform(0.8, 1), rng.uniform(1, 1.5))))


def oval(canvas: Array, pose: Pose, at: tuple[float, float], size: tuple[float, float], line: float = 0) -> Array:
    """The cover of an oval placed in iris radii from the socket: filled, or an outline `line` thick."""
    u, v = -at[0] if pose.mirrored else at[0], at[1]
    cos, sin = np.cos(pose.roll), np.sin(pose.roll)
    centre = (pose.x + pose.radius * (cos * u - sin * v), pose.y + pose.radius * (sin * u + cos * v))
    box = (centre, (2 * pose.radius * size[0], 2 * pose.radius * size[1]), np.degrees(pose.roll))
    layer = np.zeros(canvas.shape[1:], np.uint8)
    cv2.ellipse(layer, box, (255,), max(1, round(line * pose.radius)) if line else -1, cv2.LINE_AA)
    return layer.astype(np.float32) / 255


def head(canvas: Array, rng: Generator, pose: Pose, skin: Array, nose: float) -> None:
    """Hair, a face, nostrils and a mouth, with the nose this many radii to the eye's inner side."""
    blend(canvas, any_colour(rng) * 0.4, oval(canvas, pose, (-nose, -3), (nose + rng.uniform(7, 11), 19)))
    blend(canvas, skin, oval(canvas, pose, (-nose, 3), (nose + rng.uniform(4.5, 8), rng.uniform(11, 17))))
    soft = min(3.0, 0.15 * pose.radius)
    for side in (-1.5, 1.5):
        canvas *= 1 - rng.uniform(0.4, 0.9) * blur(oval(canvas, pose, (side - nose, 7.2), (0.85, 0.55)), soft)
    canvas *= 1 - colour(0.4, 0.45, 0.15) * blur(oval(canvas, pose, (-nose, 11.5), (4.2, 1.4)), soft)
    canvas *= 1 - 0.7 * blur(oval(canvas, pose, (-nose, 11.5), (3.8, rng.uniform(0.1, 0.9))), soft)


def obstruct(canvas: Array, rng: Generator, pose: Pose) -> Array:
    """Maybe adds hair, glasses, glare, a finger or an eyepiece. Returns how far each pixel is hidden."""
    shape = canvas.shape[1:]
    hidden = np.zeros(shape, np.float32)

    def cover(ink: Array | float, alpha: Array) -> None:
        blend(canvas, ink, alpha)
        np.maximum(hidden, ramp(alpha - 0.45, 0.3), out=hidden)

    if rng.random() < 0.12:
        layer, heading = np.zeros(shape, np.uint8), rng.normal(np.pi / 2, 0.5)
        start = (pose.x, pose.y) + pose.radius * rng.normal((0, -3), (2, 0.6))
        for _ in range(int(log_uniform(rng, 2, 70))):
            angles = heading + rng.normal(0, 0.12) + np.linspace(0, rng.normal(0, 0.4), 8)
            steps = np.stack([np.cos(angles), np.sin(angles)], 1) * pose.radius * rng.uniform(0.25, 0.7)
            path = start + rng.normal(0, 0.6 * pose.radius, 2) + np.cumsum(steps, 0)
            cv2.polylines(layer, [path.astype(np.int32)], False, (255,), max(1, int(pose.radius / 45)), cv2.LINE_AA)
        cover(any_colour(rng) * 0.3, blur(layer * np.float32(min(1, pose.radius / 30) / 255), rng.uniform(0, 1.5)))
    if rng.random() < 0.16:
        at, size = tuple(rng.normal((0, 0.4), 0.5)), (rng.uniform(3.2, 4.6), rng.uniform(1.9, 3.3))
        blend(canvas, any_colour(rng), rng.uniform(0, 0.25) * oval(canvas, pose, at, size))
        cover(any_colour(rng) * 0.6, blur(oval(canvas, pose, at, size, rng.uniform(0.1, 0.6)), rng.uniform(0, 3)))
        for _ in range(rng.integers(0, 4)):
            glare = oval(canvas, pose, tuple(rng.normal(0, 1.2, 2)), tuple(rng.uniform(0.12, 0.7, 2)))
            cover(colour(*rng.uniform(0.8, 1.3, 3)), rng.uniform(0.2, 1) * blur(glare, rng.uniform(0.5, 4)))
    if rng.random() < 0.08:
        finger = oval(canvas, pose, tuple(rng.normal(0, 1.8, 2)), tuple(rng.permutation([rng.uniform(0.8, 2), 9])))
        cover(any_colour(rng) * rng.integers(0, 2), blur(finger, rng.uniform(0, 3)))
    return hidden


def spoil(image: Image, rng: Generator, radius: float) -> Image:
    """Maybe adds shake, sharpening and compression."""
    if (shake := int(sometimes(rng, 0.12, 0.03, 0.16) * radius)) > 2:
        kernel = np.zeros((shake, shake), np.float32)
        kernel[shake // 2] = 1
        turn = cv2.getRotationMatrix2D((shake // 2, shake // 2), rng.uniform(0, 180), 1)
        kernel = cv2.warpAffine(kernel, turn, (shake, shake))
        image = cv2.filter2D(image, -1, kernel / kernel.sum())
    if sharpen := sometimes(rng, 0.25, 0.3, 2):
        image = cv2.addWeighted(image, 1 + sharpen, blur(image, rng.uniform(1, 3)), -sharpen, 0)
    if quality := int(sometimes(rng, 0.4, 30, 95)):
        image = cv2.imdecode(cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1], cv2.IMREAD_UNCHANGED)
    return image
