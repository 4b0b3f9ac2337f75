"""What the commands that work on the store share."""

import io
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kioskd.cli.common import note, printable, settings
from kioskd.errors import KioskError

if TYPE_CHECKING:
    from kioskd.store import Store
    from kioskd.store.transfer import Copied

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
OldKey = Annotated[Path | None, typer.Option(metavar="FILE", help="The key it was written with, if that is another.")]
ValidFrom = Annotated[str | None, typer.Option(metavar="DATE", help="The first day, as in 2030-01-31.")]
ValidUntil = Annotated[str | None, typer.Option(metavar="DATE", help="The last day.")]
Doors = Annotated[str | None, typer.Option(metavar="IDS", help="As in 'main, side'.")]
Hours = Annotated[str | None, typer.Option(help="As in 'Mon-Fri 08:00-18:00; Sat 22:00-06:00'.")]
Suspend = Annotated[bool | None, typer.Option("--suspend/--resume", help="Keep out until resumed.")]


def opened() -> "Store":
    from kioskd.store import open_store

    store = open_store(settings())
    if (age := store.age()) > 15:
        note(f"The site's database is away. This door's copy is {age:.0f} s old.")
    return store


def given(**options: str | bool | None) -> dict[str, str]:
    return {name: str(value) for name, value in options.items() if value is not None}


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        print(file=sys.stderr)
        raise KioskError("nothing was changed: answer y, or use --yes")


def summary(fields: Mapping[str, str]) -> str:
    limits = [
        name if name == "suspended" else f"{name.removeprefix('valid_')} {text}"
        for name, text in fields.items()
        if text
    ]
    return "; ".join(limits) or "any door, any time"


def write_csv(lines: Iterable[str], path: Path | None) -> None:
    """To a private file, or to stdout."""
    from kioskd.store.files import new_private

    if path is None or str(path) in ("-", "/dev/stdout"):
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        sys.stdout.writelines(lines)
    elif not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise KioskError(f"cannot write a file at {path}")
    elif path.exists() and path.stat().st_size and path.suffix.lower() != ".csv":  # It may be the key, or a backup.
        raise KioskError(f"{path} exists, and only a .csv file is overwritten")
    else:
        with new_private(path, replace=True) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            file.writelines(lines)


def fail_if_damaged(copied: "Copied") -> None:
    from kioskd.store.errors import DamagedEyes

    if copied.damaged:
        raise DamagedEyes(*copied.damaged, cure="restore an earlier backup, or enrol them with --replace")
