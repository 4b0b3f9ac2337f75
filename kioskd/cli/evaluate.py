"""`kioskd evaluate`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from kioskd.cli.common import Json, NoGate, emit, note, say, settings, table
from kioskd.cli.research import Folder, Seed, labels_in, need, tell_unreadable, work
from kioskd.errors import KioskError, UsageError

if TYPE_CHECKING:
    from kioskd.evaluation.labelled import Label
    from kioskd.evaluation.measure import Measurement
    from kioskd.evaluation.plan import Plan

app = typer.Typer()

RING = "ring-mcs, closed-set: "
LBP = "lbp, lbp-blob; pairs, closed-set: "


def _choice(text: str) -> Any:
    return typer.Option(case_sensitive=False, help=text)


@app.command()
def evaluate(
    folder: Folder,
    method: Annotated[
        Literal["default", "ring-mcs", "lbp", "blob", "lbp-blob", "hog"] | None, _choice("Default: decision.method.")
    ] = None,
    protocol: Annotated[
        Literal["door", "closed-set", "pairs"] | None, _choice("Default: door; with --study, closed-set.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="DIR", help="Write DIR/report.html.")] = None,
    runs: Annotated[int, typer.Option(min=1, max=1000, help="closed-set: random splits of each session.")] = 100,
    seed: Seed = 0,
    filters: Annotated[Path | None, typer.Option(metavar="FILE", help="From tune. Default: decision.filters.")] = None,
    no_gate: NoGate = False,
    as_json: Json = False,
    printed: Annotated[
        bool, typer.Option("--printed", help="ring-mcs, lbp, blob, lbp-blob: the paper's form, with no masks.")
    ] = False,
    study: Annotated[
        Literal["tables", "design"] | None, _choice(RING + "redo the paper's Tables 2 to 4, or its design steps.")
    ] = None,
    classifier: Annotated[
        Literal["linear", "fisher", "nearest", "parzen", "tree", "svm"] | None,
        _choice("closed-set, any method but default: fit this to the gallery. For ring-mcs the default is linear."),
    ] = None,
    pca: Annotated[
        int | None, typer.Option(min=0, help="A fitted classifier's PCA size; 0 for none. For ring-mcs, 60.")
    ] = None,
    combiner: Annotated[
        Literal["average", "product", "majority", "minimum", "maximum", "sum"] | None,
        _choice("Joins fitted classifiers. Default: average."),
    ] = None,
    classifiers: Annotated[int | None, typer.Option(min=1, help=RING + "use only this many filters.")] = None,
    matchers: Annotated[
        int | None, typer.Option(min=1, help=RING + "add the Hamming and Pearson matchers, on this filter.")
    ] = None,
    red: Annotated[bool, typer.Option("--red", help=RING + "the red channel alone.")] = False,
    half: Annotated[bool, typer.Option("--half", help=RING + "the inner half of the iris.")] = False,
    exported: Annotated[bool, typer.Option("--exported", help="ring-mcs, door: by an exported model.")] = False,
    bands: Annotated[int | None, typer.Option(min=1, max=32, help=LBP + "how many bands. Default: 5.")] = None,
    vertical: Annotated[bool, typer.Option("--vertical", help=LBP + "vertical bands, not horizontal.")] = False,
    distance: Annotated[
        Literal["intersection", "correlation", "bhattacharyya"] | None, _choice(LBP + "between the bands' histograms.")
    ] = None,
) -> None:
    """Measure error rates on a labelled set. The store of enrolled people is neither read nor changed."""
    from kioskd.evaluation.measure import measure
    from kioskd.evaluation.plan import Plan, Variant
    from kioskd.evaluation.studies import SWEEP_IMAGES
    from kioskd.mcs.verdict import threshold_for

    decision = settings().decision
    variant = Variant(
        printed, classifier, pca, combiner, classifiers, matchers, red, half, study, exported, bands, vertical, distance
    )
    plan = Plan(
        method or ("ring-mcs" if study or exported else decision.method),
        protocol or ("closed-set" if study else "door"),
        variant,
        filters or decision.filters,
        not no_gate,
        runs,
        seed,
        threshold_for(decision.false_accept_rate),
    )
    if report and study:
        raise UsageError("give either --report or --study")
    labels = labels_in(folder)
    if study:
        return _study(labels, plan, as_json)
    if report:
        need("matplotlib", "--report")
        report.mkdir(parents=True, exist_ok=True)
    measured = measure(labels, plan, work, SWEEP_IMAGES if report else 0)
    tell_unreadable(measured.samples, as_json)
    for result in measured.results:
        _print(result, as_json)
    if report:
        _report(report / "report.html", folder, plan, measured)
    return None


def _print(result: Mapping[str, Any], as_json: bool) -> None:
    from kioskd.evaluation.wording import figures_of, scope_of

    emit(result, scope_of(result), as_json)
    if not as_json:
        table(("Measure", "Value", "95% interval"), figures_of(result))
        if "session" in result:
            say("")


def _report(path: Path, folder: Path, plan: Plan, measured: Measurement) -> None:
    from kioskd.evaluation.report import page
    from kioskd.evaluation.studies import sweeps
    from kioskd.store.files import write_private

    try:
        sizes = sweeps(plan.matcher(), plan.method, plan.ring(), measured.samples, plan.seed, work)
    except KioskError as error:
        note(f"The report has no accuracy by size: {error}")
        sizes = []
    html = page(folder, measured.samples, measured.results, measured.trials, sizes)
    write_private(path, html.encode(errors="replace"))
    note(f"Wrote {path}")


def _study(labels: Sequence[Label], plan: Plan, as_json: bool) -> None:
    from kioskd.evaluation import studies
    from kioskd.evaluation.samples import look_at

    ring = plan.ring()
    samples = look_at(labels, ring.features, work)
    tell_unreadable(samples, as_json)
    study = studies.tables if plan.variant.study == "tables" else studies.design
    rows = sorted(study(ring, samples, plan.runs, plan.seed, work), key=lambda row: row["table"])
    for name, group in groupby(rows, key=lambda row: row["table"]):
        lines = list(group)
        if as_json:
            for line in lines:
                emit(line, "", True)
        else:
            say(f"Table {name}" if isinstance(name, int) else name.capitalize())
            table(list(lines[0])[1:], (list(line.values())[1:] for line in lines))
            say("")
