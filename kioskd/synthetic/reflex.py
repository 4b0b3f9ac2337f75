"""A pupil that answers light."""

import math
from dataclasses import dataclass, field

IRIS_MM = 12.0
_STEP = 0.005


@dataclass
class Reflex:
    """The model of Pamplona, Oliveira and Baranoski (2009), with M = atanh((D − 4.9) / 3) for a pupil of D mm:

        dM/dt + 2.3026 M = 5.2 − 0.45 ln(flux(t − latency) / reference)

    The flux is the light times the pupil's area, and widening is three times slower than narrowing.
    """

    rest: float = 4.9
    """The diameter under the room's light, in mm. It fixes the reference flux."""
    latency: float = 0.25
    pace: float = 0.6
    """The model's unit of time while the pupil narrows, in seconds."""
    gain: float = 8.0
    """The light at the eye during a flash, over the room's."""
    flashes: list[tuple[float, float]] = field(default_factory=list)
    """When each starts and ends. One may be added at any time before it starts."""
    _diameters: list[float] = field(default_factory=list)

    def lit(self, t: float) -> bool:
        return any(start <= t < end for start, end in self.flashes)

    def dilation(self, t: float) -> float:
        """The pupil's diameter over the iris's."""
        past = self._diameters
        while len(past) <= t / _STEP:
            then = len(past) - round(self.latency / _STEP)
            flux = (past[then] / self.rest) ** 2 * (self.gain if self.lit(then * _STEP) else 1) if then >= 0 else 1
            muscle = _muscle(past[-1] if past else self.rest)
            pull = 2.3026 * (_muscle(self.rest) - muscle) - 0.45 * math.log(flux)
            past.append(4.9 + 3 * math.tanh(muscle + pull * _STEP / self.pace / (3 if pull > 0 else 1)))
        return past[int(t / _STEP)] / IRIS_MM


def _muscle(diameter: float) -> float:
    return math.atanh((diameter - 4.9) / 3)
