"""What `evaluate`, `tune` and `export-model` share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from kioskd.cli.common import emit, note, progress
from kioskd.errors import UsageError

if TYPE_CHECKING:
    from kioskd.evaluation.labelled import Label
    from kioskd.evaluation.samples import Samples

T = TypeVar("T")
R = TypeVar("R")

Folder = Annotated[
    Path,
    typer.Argument(metavar="DIR", help="<person>/<eye>/*, <person>/*, or UBIRIS, CASIA, IITD, MMU or UPOL as issued."),
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]


def work(job: Callable[[T], R], items: Sequence[T], label: str) -> Iterator[R]:
    from kioskd.cli.batch import in_parallel

    return progress(in_parallel(lambda: None, lambda _, item: job(item), items), label, len(items))


def need(module: str, purpose: str) -> None:
    if not find_spec(module):
        raise UsageError(f"{purpose} needs {module}: install kioskd with its `research` extra")


def check_new(file: Path) -> None:
    """Before minutes of work. A file that exists may be one that a door is using."""
    if os.path.lexists(file) or not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
        raise UsageError(f"{file} must be a new file, in a folder that you may write to")


def labels_in(folder: Path) -> list[Label]:
    from kioskd.evaluation.labelled import read_set

    labels, unlabelled = read_set(folder)
    if unlabelled:
        note(f"Left out {len(unlabelled)} of the images, as their paths name no eye. The first is {unlabelled[0]}")
    return labels


def tell_unreadable(samples: Samples, as_json: bool) -> None:
    for label, sample in zip(samples.labels, samples.samples, strict=True):
        if sample.error and as_json:
            emit({"path": str(label.path), "error": sample.error}, "", True)
        elif sample.error:
            note(f"kioskd: {label.path}: {sample.error}")
