"""`kioskd password`: the console's password."""

import sys

import typer

from kioskd.cli.common import note, settings

app = typer.Typer()


@app.command()
def password() -> None:
    """Set or reset the console's password, and log everyone out.

    It is asked for on a terminal; otherwise it is the first line of standard input.
    """
    from kioskd.store import open_store
    from kioskd.web.login import set_password

    with open_store(settings()) as store:
        if sys.stdin.isatty():
            chosen = typer.prompt("New password", hide_input=True, confirmation_prompt=True, err=True)
        else:
            chosen = sys.stdin.readline().rstrip("\r\n").removeprefix("\ufeff")
        set_password(store, chosen)
    note("The console's password is set.")
