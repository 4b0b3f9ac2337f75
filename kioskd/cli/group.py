"""kioskd group"""

from typing import Annotated

import typer

from kioskd.cli import storing
from kioskd.cli.common import Json, emit
from kioskd.cli.storing import Doors, Hours, Suspend, ValidFrom, ValidUntil, opened
from kioskd.store.fields import rule_text
from kioskd.store.model import rule_json

app = typer.Typer(no_args_is_help=True, help="Rules that many people share. `people set --groups` puts them in one.")
Name = Annotated[str, typer.Argument(metavar="GROUP")]


@app.command("list")
def list_groups(as_json: Json = False) -> None:
    """List the groups and their rules."""
    with opened() as store:
        for name, rule in sorted(store.people.policy().groups.items()):
            emit({"group": name, **rule_json(rule)}, f"{name}: {storing.summary(rule_text(rule))}", as_json)


@app.command("set")
def set_group(
    name: Name,
    valid_from: ValidFrom = None,
    valid_until: ValidUntil = None,
    doors: Doors = None,
    hours: Hours = None,
    suspended: Suspend = None,
    as_json: Json = False,
) -> None:
    """Make a group, or change its rule. An empty value ('') lifts that limit."""
    fields = storing.given(
        valid_from=valid_from, valid_until=valid_until, doors=doors, hours=hours, suspended=suspended
    )
    with opened() as store:
        rule = store.people.set_group(name, fields)
    emit({"group": name, **rule_json(rule)}, f"{name}: {storing.summary(rule_text(rule))}", as_json)


@app.command()
def remove(name: Name, as_json: Json = False) -> None:
    """Remove a group that nobody is in."""
    with opened() as store:
        store.people.remove_group(name)
    emit({"group": name, "removed": True}, f"Removed the group {name}.", as_json)
