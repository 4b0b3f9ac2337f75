"""The iris code's expert. It finds the head's tilt for the other experts, and its evidence alone opens a door.

Two codes agree by their dot product over the spread that it would have by chance. That spread follows from how far
each pair of cells is trusted and from how much neighbouring cells repeat each other, so a stranger's agreement has
one distribution however little overlaps, and however blurred or blank the irises are.

Strangers at one door also share whatever their corneas mirror. The network keeps most of that out of the code. Four
warnings say what share of it may be left, and that share of a perfect agreement is in doubt.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from kioskd.arrays import Array
from kioskd.features.code import CHANNELS, COLUMNS, ROWS, iris_code, pupil_light
from kioskd.vision import sheet
from kioskd.vision.types import Record

VERSION = "code-4"
_PHASES, _SECTORS = 4, 8
_KEPT = (COLUMNS // _PHASES, ROWS, CHANNELS)
_CELLS, _COLUMN = _KEPT[0] * _KEPT[1], _KEPT[1] * _KEPT[2]
_VALUES = _CELLS * CHANNELS
_WARNINGS = ("reflection", "suspicion", "pupil_light")
_TRAITS = ("redundancy", "periodicity", *_WARNINGS)

TEMPLATE = np.dtype(
    [("code", np.int8, _VALUES), ("energy", np.uint8, _CELLS)] + [(name, np.float32) for name in _TRAITS]
)
SKETCH_SHAPE = (2, _VALUES // 64)
"""A code's signs, and a mask of those that are not fragile: enough to search a large gallery by."""

_TURNS = np.arange(-22, 23, 2)
"""Columns of the code by which a head may tilt: 31° either way."""
_TURNED = _TURNS[:, None] % _PHASES * _KEPT[0] + (_TURNS[:, None] // _PHASES + np.arange(_KEPT[0])) % _KEPT[0]
_SLIPS = np.arange(-3, 4)
_SLIP_COSTS = (0.1 * _SLIPS**2 + 0.08 * np.array([[1], [0], [1]])).astype(np.float32)
_ROW_SHIFTS = [np.kron(3 * np.eye(ROWS) + np.eye(ROWS, k=k), np.eye(CHANNELS)).astype(np.float32) for k in (1, -1)]
"""They move a column's values a quarter of a row, inward and outward."""
_FRAGILE = 8
_BLANK = 0.1
"""Added to the variance, so that a few faint cells cannot agree well."""
_TIMES_MEDIAN, _PAST_MEDIAN = 1.5, 1.0
"""The most that a sector's deviate counts for, so that no few of them carry a match."""
_OWED = ((0.125, 0.28, 0.55), (1.5, 3.4, 11.0))
"""Overlaps, and the agreement that each must show before any counts. It rises steeply where one iris would match
itself with ease, since bold furrows and rays, which strangers can share, make for much overlap."""
_SHARES = {"reflection": 2.78, "suspicion": 0.05, "pupil_light": 0.27, "periodicity": 3.1}
"""What each warning adds to the share in doubt, by the geometric mean of the two eyes': both must mirror a scene."""
_OVERLAP_SHARE, _FREE_SHARE = 0.67, 0.34
"""A scene that the network takes for tissue raises no warning, but makes for much overlap."""

_NUMBERED = np.pad(np.arange(_CELLS).reshape(_KEPT[:2]), ((0, 0), (0, 2)), constant_values=_CELLS)
_LAGS = ((0, 0), (1, 0), (2, 0), (-1, 1), (0, 1), (1, 1), (0, 2))
_NEIGHBOURS = np.stack([np.roll(_NUMBERED, -x, axis=0)[:, y : y + _KEPT[1]].ravel() for x, y in _LAGS], axis=1)
"""For each cell, itself and those on one side of it; `_CELLS` stands for beyond the limbus."""

Probe = Mapping[str, Array]


@dataclass(frozen=True)
class Agreement:
    """Of one probe with each of several templates."""

    gross: Array
    """Between strangers who mirror nothing, its upper tail is much the same at any overlap."""
    doubt: Array
    """How much of that may be owed to something that both eyes mirror."""
    overlap: Array
    """From 0 to 1: how much trusted texture the two have in common."""


def extract(record: Record) -> dict[str, Array]:
    cells, reflection, suspicion = iris_code(record)
    # Neighbouring cells are so alike that those between them follow from them.
    between = _as_long(cells + np.roll(cells, -1, axis=0), cells)
    level = np.array([cells[::2], between[::2], cells[1::2], between[1::2]]).reshape(-1, _COLUMN)
    inward, outward = (_as_long(level @ shift, level) for shift in _ROW_SHIFTS)
    phases = _quantise(np.array([inward, level, outward])).reshape(3, _PHASES, _VALUES)
    return {
        "code.phases": np.concatenate([phases, phases], axis=2),
        # A column of the code is one word of the sketch.
        "code.sketches": np.ascontiguousarray(_at_each_turn(sketch(phases[1]).mT).mT),
        "code.energies": _at_each_turn(_energy(phases[1])).reshape(len(_TURNS), _CELLS),
        "code.redundancy": np.array([_redundancy(phases[1, 0])], np.float32),
        "code.periodicity": np.array([_periodicity(phases[1, 0])], np.float32),
        "code.pupil_light": np.array([pupil_light(record)], np.float32),
        "code.suspicion": np.array([suspicion], np.float32),
        "code.reflection": np.array([reflection], np.float32),
    }


def sketch(codes: Array) -> Array:
    bits = np.packbits(np.concatenate([codes > 0, np.abs(codes) > _FRAGILE], -1), -1)
    return bits.view(np.uint64).reshape(*codes.shape[:-1], *SKETCH_SHAPE)


def scan(probe: Probe, sketches: Array) -> tuple[Array, Array]:
    """A quick agreement with each sketch, and the tilt (an index) at which it was best."""
    from kioskd.mcs import kernels  # Late: the features stage never searches, and numba is large.

    agreement, tilts = np.empty(len(sketches), np.float32), np.empty(len(sketches), np.int64)
    kernels.best_turns(probe["code.sketches"], sketches, agreement, tilts)
    return agreement, tilts


def sheet_turns(tilts: Array) -> Array:
    turns: Array = _TURNS[tilts] * (sheet.COLUMNS // COLUMNS)
    return turns


def compare(probe: Probe, templates: Array, tilts: Array) -> Agreement:
    """Each sector of the iris may slip a little from the tilt, at a cost."""
    fits, energies = _fits(probe, templates, tilts)
    redundancy = (probe["code.redundancy"] * templates["redundancy"]) ** 0.25
    variances = energies.sum(axis=2) / CHANNELS
    variance = variances.sum(axis=1)
    overlap = np.sqrt(variance * CHANNELS / _CELLS)
    spreads = np.sqrt((variances + 1e-6) / (variance[:, None] + _BLANK))
    total = _without_outliers(fits.max(axis=2) / redundancy[:, None], spreads).sum(axis=1)
    perfect = np.sqrt(energies).sum(axis=(1, 2)) / np.sqrt(variance + _BLANK) / redundancy
    share = _OVERLAP_SHARE * overlap - _FREE_SHARE
    for name, weight in _SHARES.items():
        share += weight * np.sqrt(probe[f"code.{name}"] * templates[name])
    owed = np.interp(overlap, *_OWED)
    return Agreement(total - owed, np.maximum(share * perfect - owed, 0), overlap)


def _without_outliers(fits: Array, spreads: Array) -> Array:
    """Holds each sector near the median deviate, in which a sector counts as far as it is seen."""
    deviates = fits / spreads
    below = ((deviates[:, None] <= deviates[..., None]) * spreads[:, None]).sum(axis=2)
    median = np.where(2 * below >= spreads.sum(axis=1, keepdims=True), deviates, np.inf).min(axis=1, keepdims=True)
    held: Array = np.minimum(fits, (_TIMES_MEDIAN * np.maximum(median, 0) + _PAST_MEDIAN) * spreads)
    return held


def enrol(probes: Sequence[Probe]) -> tuple[Array, Array]:
    """One template from the frames of an eye, and each frame's turn against it.

    Averaging keeps what the frames share, so noise, lashes and reflections fade.
    """
    singles = np.concatenate([single(probe) for probe in probes])
    sketches = sketch(singles["code"])
    scans = [scan(probe, sketches) for probe in probes]
    middle = np.argmax(sum(np.sqrt(np.maximum(agreement, 0)) for agreement, _ in scans))
    tilts = np.array([each[middle] for _, each in scans])
    total = np.zeros((_SECTORS, _VALUES // _SECTORS), np.float32)
    for probe, tilt in zip(probes, tilts, strict=True):
        fits, _ = _fits(probe, singles[middle : middle + 1], tilt[None])
        for sector, best in enumerate(fits[0].argmax(axis=1)):
            down, across = divmod(best, len(_SLIPS))
            aligned = _window(probe["code.phases"][down], _TURNS[tilt] + _SLIPS[across])
            total[sector] += aligned.reshape(_SECTORS, -1)[sector]
    mean = np.rint(total.ravel() / len(probes)).astype(np.int8)
    warnings = (singles[name].mean() for name in _WARNINGS)
    template = (mean, _energy(mean), _redundancy(mean), _periodicity(mean), *warnings)
    return np.array([template], TEMPLATE), sheet_turns(tilts)


def single(probe: Probe) -> Array:
    """The template of one frame."""
    code, energy = probe["code.phases"][1, 0, :_VALUES], probe["code.energies"][len(_TURNS) // 2]
    return np.array([(code, energy, *(probe[f"code.{name}"][0] for name in _TRAITS))], TEMPLATE)


def _fits(probe: Probe, templates: Array, tilts: Array) -> tuple[Array, Array]:
    """Each sector's agreement at each slip, as (templates, sectors, slips), and the products of its energies."""
    from kioskd.mcs import kernels

    products = np.empty((len(templates), _SECTORS, 3, len(_SLIPS)), np.float32)
    codes = np.ascontiguousarray(templates["code"]).reshape(len(templates), _SECTORS, -1)
    kernels.sector_products(probe["code.phases"], codes, _TURNS[tilts] + _SLIPS[0], _COLUMN, products)
    energies = np.multiply(probe["code.energies"][tilts], templates["energy"], dtype=np.float32)
    energies = energies.reshape(len(templates), _SECTORS, -1) / 255**2
    products /= 127**2 * np.sqrt(energies.sum(axis=(1, 2)) / CHANNELS + _BLANK)[:, None, None, None]
    return (products - _SLIP_COSTS).reshape(len(templates), _SECTORS, -1), energies


def _window(phases: Array, turn: int) -> Array:
    first = turn // _PHASES * _COLUMN % _VALUES
    return phases[turn % _PHASES, first : first + _VALUES]


def _at_each_turn(phases: Array) -> Array:
    """From something for each phase and column, to (turns, columns, values)."""
    return phases.reshape(_PHASES * _KEPT[0], -1).take(_TURNED, axis=0)


def _as_long(values: Array, model: Array) -> Array:
    return values * np.float32(np.linalg.norm(model) / (np.linalg.norm(values) + 1e-6))


def _quantise(values: Array) -> Array:
    levels: Array = np.rint(127 * values).clip(-127, 127)
    return levels.astype(np.int8)


def _energy(codes: Array) -> Array:
    """Each cell's squared length, rounded up so that the variance is never too small."""
    squares = np.square(codes, dtype=np.float32).reshape(*codes.shape[:-1], _CELLS, CHANNELS)
    levels: Array = np.ceil(np.minimum(squares @ np.full(CHANNELS, 255 / 127**2, np.float32), 255))
    return levels.astype(np.uint8)


def _redundancy(code: Array) -> float:
    """By how much the correlation between this code's channels and neighbouring cells widens a dot product."""
    cells = np.zeros((_CELLS + 1, CHANNELS), np.float32)
    cells[:-1] = code.reshape(_CELLS, CHANNELS)
    covariance = cells[:-1].T @ cells.take(_NEIGHBOURS, axis=0).reshape(_CELLS, -1)
    own = covariance[:, :CHANNELS]
    total = 2 * np.square(covariance).sum() - np.square(own).sum()
    return max(1.0, float(CHANNELS * total / (np.trace(own) ** 2 + 1e-6)))


def _periodicity(code: Array) -> float:
    """How well the code's rows agree with themselves when turned. Rings of lamps and tiles do, and tissue does not."""
    waves = cv2.dft(np.ascontiguousarray(code.reshape(-1, _COLUMN).T, np.float32), flags=cv2.DFT_ROWS)
    power = cv2.mulSpectrums(waves, waves, cv2.DFT_ROWS, conjB=True).reshape(ROWS, CHANNELS, -1).sum(axis=1)
    turned = cv2.idft(power, flags=cv2.DFT_ROWS | cv2.DFT_SCALE)
    return float(np.sqrt(np.square(turned[:, 2 : _KEPT[0] // 2 + 1]).sum(axis=0).mean()) / (turned[:, 0].sum() + 1))
