"""Tells a live frame from one that waited in a buffer. An old frame shows someone who may have left."""

import math

MAX_AGE = 0.5
SETTLE = 0.25
"""How long a stream must run at its own pace, after a start or a gap, before it counts as caught up."""
JITTER = 0.1
DRIFT = 0.002
"""Seconds a second by which a camera's clock may run slow."""


class Freshness:
    """For one connection. A frame's lag is its arrival less its stamp, over the least such difference seen."""

    def __init__(self) -> None:
        self._arrived = -math.inf
        self._settled = math.inf
        self._offset = math.inf
        self._paced_offset = -math.inf

    def admit(self, arrived: float, stamp: float = 0.0) -> bool:
        """`arrived` is on the monotonic clock; `stamp` is on the camera's, and 0 if it has none."""
        gap, self._arrived = arrived - self._arrived, arrived
        lag = 0.0
        if gap > MAX_AGE:
            self._settled = arrived + SETTLE
        if stamp:
            allowance = DRIFT * gap if math.isfinite(gap) else 0.0
            self._offset = min(self._offset + allowance, arrived - stamp)
            self._paced_offset = max(self._paced_offset, self._offset)
            lag = arrived - stamp - self._offset
            if self._offset < self._paced_offset - JITTER:  # frames are coming faster than they were taken
                self._paced_offset, self._settled = self._offset, arrived + SETTLE
        return arrived >= self._settled and lag <= MAX_AGE
