"""kioskd lockdown"""

from typing import Annotated, Literal

import typer

from kioskd.cli.common import Json, emit
from kioskd.cli.storing import opened

app = typer.Typer()


@app.command()
def lockdown(
    state: Annotated[Literal["on", "off"] | None, typer.Argument(help="Leave out to see which it is.")] = None,
    as_json: Json = False,
) -> None:
    """Refuse everyone at every door, until it is turned off."""
    with opened() as store:
        if state:
            store.people.set_lockdown(state == "on")
        on = state == "on" if state else store.people.policy().lockdown
    emit({"lockdown": on}, "Lockdown is on: nobody is let in." if on else "Lockdown is off.", as_json)
