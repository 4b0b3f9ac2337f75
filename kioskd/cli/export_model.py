"""`kioskd export-model`."""

from pathlib import Path
from typing import Annotated

import typer

from kioskd.actor import actor
from kioskd.cli.common import Json, emit, progress, settings
from kioskd.cli.research import check_new
from kioskd.errors import KioskError

app = typer.Typer()


@app.command("export-model")
def export_model(
    file: Annotated[Path, typer.Argument(help="A new file, such as people.npz.")], as_json: Json = False
) -> None:
    """Fit the ring-filter classifiers to everyone enrolled, for `identify --model` and `verify --model`.

    The file is biometric data and is not encrypted. Removals and rules do not reach it, so it opens no door.
    """
    from kioskd.mcs.fitted.exported import MAX_PEOPLE, ExportedModel
    from kioskd.store import open_store
    from kioskd.store.audit import Entry
    from kioskd.store.files import write_private

    config = settings()
    check_new(file)
    with open_store(config) as store:
        names = [person.name for person in store.people.list() if person.eyes]
        if len(names) > MAX_PEOPLE:
            raise KioskError(f"a model holds at most {MAX_PEOPLE:,} people; {len(names):,} are enrolled")
        people = ((name, store.eyes.records(name)) for name in progress(names, "People"))
        model = ExportedModel.fit(people, config.decision.filters)
        # First, so that no export goes unrecorded.
        store.audit.record(Entry(kind="export", actor=actor(), detail=f"a model of {len(names)} people"))
    write_private(file, model.to_bytes(), replace=False)
    emit({"path": str(file), "people": len(names)}, f"Wrote a model of {len(names)} people to {file}", as_json)
