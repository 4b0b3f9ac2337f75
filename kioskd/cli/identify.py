"""`kioskd identify` and `kioskd verify`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from kioskd.cli.common import Json, NoGate, Paths, note, settings
from kioskd.errors import KioskError

if TYPE_CHECKING:
    from kioskd.cli.batch import Result
    from kioskd.mcs.gallery import Gallery
    from kioskd.mcs.recogniser import Recogniser
    from kioskd.pipeline.inline import Pipeline
    from kioskd.settings import Settings

app = typer.Typer()

Model = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Use a model from `kioskd export-model`, and no store or rules.")
]


@app.command()
def identify(paths: Paths, model: Model = None, no_gate: NoGate = False, as_json: Json = False) -> None:
    """Say who is in each image or video, as the door would. Nothing is published or audited.

    A video must also show a sign of life. A still is not checked for one.
    """
    _decide_each(paths, None, model, not no_gate, as_json)


@app.command()
def verify(
    person: Annotated[str, typer.Argument(help="Who it is said to be.")],
    paths: Paths,
    model: Model = None,
    no_gate: NoGate = False,
    as_json: Json = False,
) -> None:
    """Check each image or video against one person, as the door does after a card."""
    _decide_each(paths, person, model, not no_gate, as_json)


class Known(NamedTuple):
    """Whom the pictures are compared with."""

    recogniser: Recogniser
    gallery: Gallery
    claim: str | None
    denial: Callable[[str], str | None]


@contextmanager
def _from_store(config: Settings, claim: str | None) -> Iterator[Known]:
    from kioskd.mcs.gallery import Gallery
    from kioskd.mcs.recogniser import Recogniser
    from kioskd.store import open_store

    recogniser = Recogniser(config.decision.method, config.decision.filters)
    gallery = Gallery(recogniser)
    with open_store(config) as store:
        person = None if claim is None else store.people.get(claim)
        if person and not person.eyes:
            raise KioskError(f"{person.name} has no eye enrolled")
        # Everyone, also for a claim: the others show how this probe scores against people whom it is not.
        feed = store.eyes.feed(recogniser)
        feed.update(gallery)
        for failure in feed.failures:  # as at the door, the others can still match
            note(f"kioskd: {failure}")
        if not len(gallery) and not feed.failures:
            note(f"Nobody is enrolled in {config.state_dir}, so nobody can match.")
        yield Known(recogniser, gallery, person.name if person else None, store.admit)


@contextmanager
def _from_model(path: Path, claim: str | None) -> Iterator[Known]:
    from kioskd.mcs.fitted.exported import ExportedModel

    model = ExportedModel.load(path)
    yield Known(*model.stand_ins(), None if claim is None else model.person(claim), lambda _: None)


def _decide_each(paths: list[str], claim: str | None, model: Path | None, gate: bool, as_json: bool) -> None:
    config = settings()

    from kioskd.camera.files import find_media
    from kioskd.cli.batch import report_each
    from kioskd.pipeline.inline import Pipeline

    with _from_model(model, claim) if model else _from_store(config, claim) as known:
        report_each(
            find_media(paths),
            lambda: Pipeline(known.recogniser, known.gallery, gate=gate),
            lambda pipeline, path: _decide(pipeline, path, config, known),
            _words,
            as_json,
        )


def _decide(pipeline: Pipeline, path: str, config: Settings, known: Known) -> Result:
    from kioskd.camera.files import is_video
    from kioskd.camera.stills import read_still
    from kioskd.mcs.verdict import threshold_for

    if is_video(path):
        from kioskd.cli.batch import video_frames
        from kioskd.pipeline.recording import decide_recording

        found = decide_recording(pipeline, video_frames(path), config, known.claim)
    else:
        look = pipeline.look(read_still(path), claim=known.claim)
        found = look.verdict(threshold_for(config.decision.false_accept_rate))
    result: Result = {"decision": found.decision, "person": found.person, "reason": found.reason}
    if found.person and (denial := known.denial(found.person)):
        result = {"decision": "reject", "person": None, "reason": "not_allowed", "detail": denial}
    candidates = [{"person": c.person, "eye": c.eye, "score": round(c.score, 4)} for c in found.candidates[:5]]
    return result | {"candidates": candidates}


def _words(result: Result) -> str:
    from kioskd.vision.refusals import PROMPTS

    reason = result["reason"]
    if result["decision"] == "retry":
        return f"retry, {reason}. {PROMPTS.get(reason, '')}"
    if result["decision"] == "accept":
        best = next(candidate for candidate in result["candidates"] if candidate["person"] == result["person"])
        return "accept {person} ({eye} eye, score {score:.1f})".format(**best)
    nearest = "".join(" (nearest: {person}, score {score:.1f})".format(**best) for best in result["candidates"][:1])
    return f"reject, {reason}{': ' + result['detail'] if 'detail' in result else ''}{nearest}"
