"""A method: which experts sit beside the iris code, and the features and templates that they make together."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from kioskd.arrays import Array
from kioskd.features.texture import flat_sheet
from kioskd.mcs.expert import Expert
from kioskd.mcs.experts import code
from kioskd.mcs.experts.blob import BlobExpert
from kioskd.mcs.experts.colour import ColourExpert
from kioskd.mcs.experts.hog import HogExpert
from kioskd.mcs.experts.lbp import LbpExpert
from kioskd.mcs.experts.ring import RingExpert
from kioskd.mcs.experts.surround import SurroundExpert
from kioskd.vision import networks, sheet
from kioskd.vision.record import SURROUND_HEIGHT, SURROUND_WIDTH
from kioskd.vision.types import Record

Features = dict[str, Array]

_EXPERTS: dict[str, Callable[[Path | None], Expert]] = {
    "ring": lambda filters: RingExpert(filters),
    "lbp": lambda _: LbpExpert(),
    "blob": lambda _: BlobExpert(),
    "hog": lambda _: HogExpert(),
    "lean-ring": lambda filters: RingExpert(filters, lean=True),
    "lean-lbp": lambda _: LbpExpert(lean=True),
    "lean-blob": lambda _: BlobExpert(lean=True),
    "colour": lambda _: ColourExpert(),
    "surround": lambda _: SurroundExpert(),
}
METHODS = {
    "default": ("lean-ring", "lean-lbp", "lean-blob", "colour", "surround"),
    "ring-mcs": ("ring",),
    "lbp": ("lbp",),
    "blob": ("blob",),
    "lbp-blob": ("lbp", "blob"),
    "hog": ("hog",),
}
ONE_SPECTRUM = ("colour", "surround")
"""These abstain between colour and infrared."""

BLANK = Record(
    np.zeros((sheet.ROWS, sheet.COLUMNS), np.uint8),
    np.zeros((sheet.ROWS, sheet.COLUMNS), bool),
    np.zeros((SURROUND_HEIGHT, SURROUND_WIDTH), np.uint8),
    dilation=0.4,
    diameter=200,
)


class Recogniser:
    def __init__(self, method: str = "default", filters: Path | None = None) -> None:
        self.method = method
        self.experts = {name: _EXPERTS[name](filters) for name in METHODS[method]}
        versions = " ".join([code.VERSION, *(expert.version for expert in self.experts.values())])
        self.version = f"{method}-{hashlib.sha256(versions.encode() + networks.weights('coder')).hexdigest()[:12]}"
        blanks = {name: expert.enrol([expert.extract(BLANK)], [0]) for name, expert in self.experts.items()}
        parts = [(name, blank.dtype, blank.shape) for name, blank in blanks.items()]
        self.layout = np.dtype([("code", code.TEMPLATE), *parts, ("infrared", np.bool_)])
        """Of a template's bytes."""

    def features(self, record: Record) -> Features:
        others = {name: expert.extract(record) for name, expert in self.experts.items()}
        flat_sheet.cache_clear()  # It would keep the eye in memory.
        return code.extract(record) | others | {"infrared": np.array([record.infrared])}

    def template(self, features: Sequence[Features]) -> bytes:
        """From the frames of one eye in one spectrum."""
        template = np.zeros(1, self.layout)
        template["code"], turns = code.enrol(features)
        for name, expert in self.experts.items():
            template[name] = expert.enrol([frame[name] for frame in features], turns.tolist())
        template["infrared"] = features[0]["infrared"]
        return template.tobytes()
