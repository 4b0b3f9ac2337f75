"""The trained combiner: the experts' deviates to one that a stranger reaches no more often than a normal one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kioskd.arrays import Array
from kioskd.mcs.calibration import Calibration, Tail, code_deviates, cohort_deviates, sum_of_others
from kioskd.mcs.experts.code import Agreement

_LEAST_SHARE = 0.03
_NEUTRAL = 1.0
"""A deviate that one stranger in six reaches."""
_VOUCHING = ((0.0, 2.4), (1.0, 0.1))
"""The surround's deviates, and the part of the iris code's doubt that each leaves. A reflection misses the lids."""
LEAST_DOUBTED = _VOUCHING[1][-1]
_ECHO = 3.0
"""A probe that agrees with everyone mirrors their scene. So many times their mean agreement then stays in doubt."""


@dataclass(frozen=True)
class Opinions:
    """What the experts make of one probe against some of the gallery's entries."""

    agreement: Agreement
    similarities: Array
    """(experts, entries), without the iris code."""
    people: Array
    """A number for each entry, the same for the entries of one person."""
    cohort: Array
    """Which entries are a fair sample of the gallery."""


def texture_deviates(agreement: Agreement, doubted: Array | float, tail: Tail) -> Array:
    """The iris code's deviate for each entry, with this part of its doubt taken off."""
    return code_deviates(agreement.gross - doubted * agreement.doubt, tail)


class Combiner:
    def __init__(self, method: str, names: Sequence[str], calibration: Calibration) -> None:
        """A published method is the plain mean of its own experts. The iris code then only guards the accept."""
        self._calibration, self._default, self._names = calibration, method == "default", names
        self._priors = [calibration.strangers[name] for name in names]
        self._weights = np.array([calibration.weights[name] if self._default else 1.0 for name in names])[:, None]
        known, everyone = calibration.correlations, ["code", *names]
        self._correlations = np.array(
            [[1.0 if a == b else known.get(f"{a}+{b}", known.get(f"{b}+{a}", 0.0)) for a in everyone] for b in everyone]
        )

    def weigh(self, opinions: Opinions) -> Array:
        """For each entry, the deviates of a candidate's `score`, `texture` and `cautious`."""
        deviates, overlap = self.deviates(opinions), opinions.agreement.overlap
        texture = self.texture(opinions, deviates)
        # A reflection makes the code's word count for little. It is no evidence that this is someone else.
        doubting = np.vstack([np.maximum(texture, np.minimum(deviates[0], _NEUTRAL)), deviates[1:]])
        return np.array([self.fuse(deviates, overlap), texture, self.fuse(doubting, overlap)])

    def deviates(self, opinions: Opinions) -> Array:
        """(experts, entries), with the iris code first."""
        code = code_deviates(opinions.agreement.gross, self._calibration.code)[None]
        if not self._priors:
            return code
        return np.vstack([code, cohort_deviates(opinions.similarities, opinions.people, opinions.cohort, self._priors)])

    def texture(self, opinions: Opinions, deviates: Array) -> Array:
        """The iris code's deviate, less what a reflection may have given it. It guards every accept."""
        agreement, cohort = opinions.agreement, opinions.cohort
        surround = dict(zip(self._names, deviates[1:], strict=True)).get("surround", 0.0)
        count, total = sum_of_others(np.array([cohort, cohort * agreement.gross]), opinions.people)
        echo = _ECHO * total / np.maximum(count, 1) / (agreement.doubt + 1e-6)
        doubted = np.clip(echo, np.interp(np.nan_to_num(surround), *_VOUCHING), 1)
        return texture_deviates(agreement, doubted, self._calibration.code)

    def fuse(self, deviates: Array, overlap: Array) -> Array:
        """The better of two tests, which share a stranger's chance: the iris code alone, and a weighted sum of all.

        The more trusted texture two irises have in common, the larger the code's weight and its share.
        An expert at NaN has no weight.
        """
        if not self._priors:
            return np.asarray(deviates[0])
        fitted = self._calibration
        quality = self._default * (overlap / fitted.usual_overlap) ** fitted.overlap_power
        weights = np.vstack([quality, self._weights * ~np.isnan(deviates[1:])])
        total = (weights * np.nan_to_num(deviates)).sum(axis=0)
        weighted: Array = total / np.sqrt((weights * (self._correlations @ weights)).sum(axis=0) + 1e-9)
        if not self._default:
            return weighted
        share = np.clip(quality / (quality + fitted.even_quality), _LEAST_SHARE, 1 - _LEAST_SHARE)
        squares = np.maximum(_charged(deviates[0], share), _charged(weighted, 1 - share))
        return np.sign(squares) * np.sqrt(np.abs(squares))


def _charged(deviates: Array, share: Array) -> Array:
    """The signed square of the deviate whose chance is at least this one's over `share`."""
    squares: Array = deviates * np.abs(deviates) + 2 * np.log(share)
    return squares
