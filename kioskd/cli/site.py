"""kioskd site"""

from functools import partial
from typing import Annotated

import typer
from msgspec.structs import asdict

from kioskd.cli.common import Json, emit, note, progress, settings
from kioskd.cli.storing import OldKey, fail_if_damaged, opened
from kioskd.errors import KioskError, UsageError
from kioskd.store import Store, doors
from kioskd.store.joining import move_into_site
from kioskd.store.model import headcount, rfc3339

app = typer.Typer(no_args_is_help=True, help="Several doors that share a PostgreSQL database.")


def _site() -> Store:
    if not settings().site.database_url:
        raise UsageError("this door is not part of a site: set site.database_url")
    return opened()


@app.command()
def move(old_key: OldKey = None, as_json: Json = False) -> None:
    """Move this door's people, rules and audit log into the site. Set site.database_url first."""
    from kioskd.daemon.control import daemon_status

    if daemon_status(settings().state_dir):
        raise KioskError("stop the daemon first: it may still be deciding from the store that is to be moved")
    with _site() as store:
        copied = move_into_site(store, old_key=old_key, progress=partial(progress, label="Moving"))
    emit({"moved": copied.people}, f"Moved {headcount(copied.people)} into the site.", as_json)
    note("Those whose rule names no door may enter every door of the site.")
    fail_if_damaged(copied)


@app.command("doors")
def list_doors(as_json: Json = False) -> None:
    """List the doors, and the health that each last reported."""
    with _site() as store:
        for door in store.doors():
            state = "online" if door.online else f"offline since {rfc3339(door.seen)}"
            health = ", ".join(f"{part} {value}" for part, value in door.health.items())
            emit(asdict(door) | {"seen": rfc3339(door.seen)}, f"{door.id}: {state}; {health}", as_json)


@app.command()
def forget(door: Annotated[str, typer.Argument(metavar="DOOR")], as_json: Json = False) -> None:
    """Take a door that is gone for good off the list."""
    with _site() as store:
        if not door.isprintable() or not doors.forget(store.home.authority, door):
            raise KioskError(f"the site has no door {door!r}")
    emit({"door": door, "forgotten": True}, f"Forgot the door {door}.", as_json)
