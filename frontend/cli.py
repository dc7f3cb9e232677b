"""`roadside serve`."""

from typing import Annotated

import typer


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8000,
    host: Annotated[str, typer.Option(help="0.0.0.0 opens it to other machines.")] = "127.0.0.1",
) -> None:
    """Serve the caller's playground and the dispatcher's board."""
    from frontend.server import bind_socket
    from frontend.settings import WebSettings

    settings = WebSettings.load()
    # Bind first, so that a port conflict is reported before any model is downloaded.
    with bind_socket(host, port) as listener:
        from frontend.startup import run_server

        run_server(listener, settings)
