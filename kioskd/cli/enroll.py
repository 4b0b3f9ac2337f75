"""`kioskd enroll`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kioskd.cli.common import Json, NoGate, describe, emit, note, progress, settings
from kioskd.errors import KioskError, UsageError

if TYPE_CHECKING:
    from kioskd.enrolment.collector import Collector
    from kioskd.enrolment.report import Enrolled, Refused
    from kioskd.pipeline.inline import Pipeline
    from kioskd.settings import Settings

app = typer.Typer()

CAMERA_SECONDS = 30
LISTED = 20
"""Refusals printed for one person. JSON has them all."""


class Side(StrEnum):
    left = "left"
    right = "right"


@app.command()
def enroll(
    person: Annotated[str | None, typer.Argument(help="The name.")] = None,
    paths: Annotated[list[str] | None, typer.Argument(help="Images, videos or folders. With none, the camera.")] = None,
    tree: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Everyone in DIR/<person>/<left|right>/*, in place of a name.")
    ] = None,
    eye: Annotated[Side | None, typer.Option(case_sensitive=False, help="Which of the person's eyes this is.")] = None,
    add: Annotated[bool, typer.Option("--add", help="Add frames, or the other eye, to a known name.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Forget the name's eyes, and enrol these.")] = False,
    consent: Annotated[str, typer.Option(metavar="TEXT", help="A note of how the person agreed.")] = "",
    no_gate: NoGate = False,
    as_json: Json = False,
) -> None:
    """Enrol a person from images, videos or the camera, or a whole tree of people."""
    if (person is None) == (tree is None):
        raise UsageError("give either a person's name or --tree DIR")
    if add and replace:
        raise UsageError("give either --add or --replace")

    from kioskd.camera.files import entries, find_media, is_media
    from kioskd.cli.batch import in_parallel, video_frames
    from kioskd.enrolment.collector import Collector
    from kioskd.enrolment.registrar import Mode, Registrar
    from kioskd.enrolment.sources import collect_files, people_in
    from kioskd.mcs.recogniser import Recogniser
    from kioskd.pipeline.inline import Pipeline
    from kioskd.store import open_store

    config = settings()
    mode: Mode = "add" if add else "replace" if replace else "new"
    side = eye and eye.value
    recogniser = Recogniser(config.decision.method, config.decision.filters)
    people = people_in(tree) if tree else {person or "": find_media(paths or [])}

    def collect(pipeline: Pipeline, name: str) -> Collector:
        collector = Collector(recogniser, gate=not no_gate)
        if people[name]:
            files = people[name] if tree else progress(people[name], "Files")
            collect_files(collector, pipeline, files, side, video_frames)
        else:
            _collect_from_camera(collector, pipeline, config, side)
        return collector

    with open_store(config) as store:
        registrar = Registrar(store, recogniser, config.state_dir, many=len(people) > 1)
        if person is not None:
            registrar.check_name(person, mode)
        collectors = in_parallel(lambda: Pipeline(recogniser, gate=not no_gate), collect, list(people))
        failures = 0
        for name, collector in progress(zip(people, collectors, strict=True), "People", len(people)):
            try:
                enrolled = registrar.enrol(name, collector, mode, consent=consent)
            except KioskError as error:
                failures += 1
                _print_failure(name, error, as_json)
            else:
                _print_success(enrolled, as_json)
                failures += bool(tree and enrolled.missed)
    if tree:
        if loose := [entry.name for entry in entries(tree) if is_media(entry) and entry.name not in people]:
            note(f"Passed over, since they are in no person's folder: {', '.join(loose[:LISTED])}")
        note(f"{len(people) - failures} of {len(people)} people enrolled in full.")
    if failures:
        raise typer.Exit(1)


def _collect_from_camera(collector: Collector, pipeline: Pipeline, config: Settings, side: str | None) -> None:
    from kioskd.cli.viewfinder import viewfinder
    from kioskd.enrolment.guide import Guide
    from kioskd.vision.refusals import PROMPTS

    guide = Guide(collector, [side])
    began, told, said = None, 0.0, "Look into the camera"
    with closing(viewfinder(config)[0]) as frames:
        for time, look in pipeline.watch(frames):
            guide.see(look.sighting, look.features)
            if began is None:
                note(said)
                began = told = time
            if not guide.missing or time - began > CAMERA_SECONDS:
                return
            words = PROMPTS[guide.problem] if guide.problem else f"Keep looking: {guide.done(side):.0%}"
            if words != said and time - told > 0.5:
                note(said := words)
                told = time


def _print_success(enrolled: Enrolled, as_json: bool) -> None:
    import msgspec

    from kioskd.vision.refusals import PROMPTS

    eyes = ", ".join(f"{eye} eye, {count} frame{'s' * (count != 1)}" for eye, count in enrolled.eyes.items())
    missed = "".join(f", but not the {side} eye" for side in enrolled.missed)
    result = msgspec.to_builtins(enrolled) | {"enrolled": sum(enrolled.eyes.values())}
    emit(result, f"Enrolled {enrolled.person}: {eyes}{missed}", as_json)
    if not as_json:  # at the camera, the prompts have said it, and frames are refused even when all goes well
        _list([entry for entry in enrolled.refused if entry.path != "camera" or entry.reason not in PROMPTS])


def _print_failure(name: str, error: KioskError, as_json: bool) -> None:
    import msgspec

    refused = getattr(error, "refused", [])
    if as_json:
        emit(
            {"person": name, "enrolled": 0, "error": describe(error), "refused": msgspec.to_builtins(refused)}, "", True
        )
    note(f"kioskd: {describe(error)}")
    if len(refused) > 1 and not as_json:
        _list(refused)


def _list(refused: Sequence[Refused]) -> None:
    for entry in refused[:LISTED]:
        note(f"  refused {entry}")
    if len(refused) > LISTED:
        note(f"  and {len(refused) - LISTED} more: --json lists all")
