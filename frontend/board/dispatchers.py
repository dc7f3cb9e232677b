"""`roadside dispatchers`: manages the accounts for the board and the API."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from voice.errors import UserError

if TYPE_CHECKING:
    from dispatch.store.accounts import Accounts

app = typer.Typer(help="Manage the board's dispatchers and API keys.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="As it should appear in a job's history.")]


@contextmanager
def _open_accounts() -> Iterator[Accounts]:
    from dispatch.backend import BackendError
    from dispatch.store import Store, StoreSettings
    from dispatch.store.accounts import Accounts

    with closing(Store.open(StoreSettings.load())) as store:
        try:
            yield Accounts(store.database)
        except BackendError as error:
            raise UserError(f"DATABASE_URL: {error}") from None


@app.command("add")
def add_dispatcher(name: Name) -> None:
    """Add a dispatcher, and print their password. It is shown only this once."""
    with _open_accounts() as accounts:
        password = accounts.add(name, "dispatcher")
    typer.echo(f"Password for {name}, shown only this once:", err=True)
    typer.echo(password)


@app.command("key")
def issue_api_key(name: Name) -> None:
    """Issue an API key for another system. It is shown only this once."""
    with _open_accounts() as accounts:
        secret = accounts.add(name, "system")
    typer.echo(f"API key for {name}, shown only this once:", err=True)
    typer.echo(secret)


@app.command("remove")
def remove_account(name: Name) -> None:
    """Remove a dispatcher, an API key or a sign-in by token, with immediate effect."""
    with _open_accounts() as accounts:
        had_account = accounts.remove(name)
    token_advice = "The token still works: change ROADSIDE_BOARD_TOKEN, or set it to off."
    typer.echo(
        f"Removed {name}." if had_account else f"Signed out {name}. {token_advice}", err=True
    )


@app.command("list")
def list_accounts() -> None:
    """List the dispatchers, the API keys, and who is signed in with the board's token."""
    with _open_accounts() as accounts:
        actors, token_users = accounts.list_actors(), accounts.list_token_users()
    for actor in actors:
        typer.echo(f"{actor.name}\t{'API key' if actor.role == 'system' else 'dispatcher'}")
    for name in token_users:
        typer.echo(f"{name}\tsigned in with the token")
    if not (actors or token_users):
        typer.echo("Nobody yet. Add a dispatcher with: roadside dispatchers add NAME", err=True)
