"""`kioskd tune`."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from kioskd.cli.common import Json, emit, note, settings, table
from kioskd.cli.research import Folder, Seed, check_new, labels_in, need, tell_unreadable, work
from kioskd.errors import KioskError

app = typer.Typer()


@app.command()
def tune(
    folder: Folder,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file. Default: the next free filters*.npz in state_dir.")
    ] = None,
    eyes: Annotated[int, typer.Option(min=3, max=200, help="Search on the first session's first eyes.")] = 40,
    population: Annotated[int, typer.Option(min=8, max=200)] = 16,
    generations: Annotated[int, typer.Option(min=1, max=100)] = 8,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Search for six accurate and diverse ring filters, by a genetic algorithm, for decision.filters."""
    need("deap", "tune")

    from kioskd.evaluation import tuning
    from kioskd.evaluation.closed_set import TRAINING, sessions
    from kioskd.evaluation.metrics import percent
    from kioskd.evaluation.rendered import bank_for
    from kioskd.evaluation.samples import look_at
    from kioskd.mcs.fitted.views import ring_sheet
    from kioskd.store.files import write_private

    labels = labels_in(folder)
    out = out or _free_name(settings().state_dir)
    check_new(out)
    classes = next(iter(sessions(labels).values()))[:eyes]
    labels = [labels[image] for images in classes for image in images[: TRAINING + 1]]
    sheets = look_at(labels, ring_sheet, work)
    tell_unreadable(sheets, as_json)

    tried = tuning.search(sheets, population, generations, seed, work, note)
    if len(chosen := tuning.choose(tried)) < tuning.CHOSEN:
        raise KioskError(f"the search met only {len(chosen)} different filters: raise --population")
    if poor := sum(result.fitness[0] <= tuning.SATISFACTORY for result in chosen):
        note(f"{poor} of the six are right on only {tuning.SATISFACTORY:.0%} of the probes or fewer.")
    write_private(out, bank_for([result.filter for result in chosen], work).to_bytes(), replace=False)

    rows = [result.filter._asdict() | {"rank1": percent(result.fitness[0])} for result in chosen]
    rank1, diversity = percent(tuning.ensemble_rank1(chosen)), round(tuning.ensemble_diversity(chosen), 2)
    if not as_json:
        table(list(rows[0]), (list(row.values()) for row in rows))
    emit(
        {"path": str(out), "filters": rows, "rank1": rank1, "diversity": diversity, "eyes": len(classes)},
        f"Together {rank1}% on the {len(classes)} eyes searched, with diversity {diversity}. "
        f"Check them on other eyes with `kioskd evaluate --filters`, then set decision.filters to {out}",
        as_json,
    )


def _free_name(state_dir: Path) -> Path:
    from kioskd.store.files import private_folder

    names = (private_folder(state_dir) / f"filters{f'-{n}' if n > 1 else ''}.npz" for n in count(1))
    return next(name for name in names if not name.exists())
