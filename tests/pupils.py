import cv2
import numpy as np


def resize_pupil(still, pupil, iris, factor):
    """The same picture with its pupil `factor` times as wide, and the iris stretched to suit."""
    y, x = np.indices(still.shape[:2], dtype=np.float32)
    x, y = x - pupil.x, y - pupil.y
    radius = np.hypot(x, y) + 1e-6
    source = np.interp(radius, [0, pupil.radius * factor, iris.radius, 1e5], [0, pupil.radius, iris.radius, 1e5])
    scale = (source / radius).astype(np.float32)
    return cv2.remap(still, pupil.x + x * scale, pupil.y + y * scale, cv2.INTER_LINEAR)
