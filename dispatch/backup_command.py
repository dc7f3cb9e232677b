"""`roadside backup`."""

from pathlib import Path
from typing import Annotated

import typer


def backup(
    file: Annotated[Path, typer.Argument(help="The backup to create.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE.")] = False,
) -> None:
    """Write a consistent copy of the database, even while it is in use."""
    from dispatch.store import StoreSettings
    from dispatch.store.backup import create_backup

    url = StoreSettings.load().url
    create_backup(url, file, overwrite=overwrite)
    typer.echo(f"Copied {url.set(query={})} to {file}.")
