"""kioskd restore"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from kioskd.cli.common import Json, emit, note, progress, settings
from kioskd.cli.storing import OldKey, Yes, confirm, fail_if_damaged
from kioskd.daemon.control import daemon_status
from kioskd.store import backup
from kioskd.store.model import headcount

app = typer.Typer()


@app.command()
def restore(
    path: Annotated[Path, typer.Argument(help="A file from `kioskd backup`.")],
    old_key: OldKey = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Bring back from a backup whatever the store has lost. Removed people stay removed, and later changes stay."""

    def ask(risk: str) -> None:
        note(risk)
        confirm("Restore anyway?", yes)

    config, shown = settings(), partial(progress, label="Restoring")
    running = daemon_status(config.state_dir) is not None
    copied = backup.restore(config, path, ask, old_key=old_key, running=running, progress=shown)
    gone = f" Removed since, and not brought back: {', '.join(copied.removed)}." if copied.removed else ""
    result = {"restored": copied.people, "removed": copied.removed, "namesakes": copied.namesakes}
    emit(result, f"Restored {headcount(copied.people)}.{gone}", as_json)
    if copied.namesakes:
        note(
            f"Not restored, because the store has other entries under their names: {', '.join(copied.namesakes)}. "
            "To have the backup's eyes and rules, remove those entries and restore again."
        )
    fail_if_damaged(copied)
