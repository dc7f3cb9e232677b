"""The dispatcher's board, the JSON API and the metrics."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI

    from dispatch.store import Store


def mount(app: FastAPI, store: Store) -> list[str]:
    """Add /board, /api/* and /metrics. Return the messages to print at start-up."""
    # Imported lazily: the CLI loads this package for `dispatchers`, even for `--help`.
    from frontend.board.routes import add_routes

    return add_routes(app, store)
