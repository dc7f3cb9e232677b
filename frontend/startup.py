"""Builds the application from the environment, prints its configuration, and serves it."""

import asyncio
import socket
from contextlib import suppress
from ipaddress import ip_address

from dispatch.call.factory import CallFactory
from frontend import rooms, sample
from frontend.app import create_app
from frontend.server import make_server
from frontend.settings import WebSettings
from voice.local.piper import Piper, download_voice

LIVEKIT_NOTICE = "Calls go through LiveKit, to workers started with `roadside start`."


def run_server(listener: socket.socket, settings: WebSettings) -> None:
    factory = CallFactory.load(settings, load_models=not rooms.is_livekit_configured())
    download_voice(sample.VOICE)
    app = create_app(
        factory,
        settings=settings,
        synthesize_sample=lambda text: Piper.load(sample.VOICE).synthesize(
            text, deterministic=True
        ),
    )

    def print_banner(model_lines: list[str]) -> None:
        lines = model_lines if factory.models else [LIVEKIT_NOTICE]
        addresses = _describe_addresses(listener, settings)
        print(*lines, "", *addresses, *app.state.notices, sep="\n", flush=True)

    async def serve() -> None:
        async with factory.open(on_verified=print_banner, wait_for_warm_up=False):
            await make_server(app, settings).serve([listener])

    # uvicorn re-raises SIGINT after its graceful shutdown.
    with suppress(KeyboardInterrupt):
        asyncio.run(serve())


def _describe_addresses(listener: socket.socket, settings: WebSettings) -> list[str]:
    host, port = listener.getsockname()[:2]
    address = ip_address(host)
    name = "localhost" if address.is_unspecified else f"[{host}]" if ":" in host else host
    url = settings.origin or f"http://{name}:{port}"
    lines = [f"Playground: {url}/", f"Board: {url}/board"]
    if settings.origin:
        lines.append(f"Listening on {host} port {port}.")
    elif not address.is_loopback:
        lines.append(
            "Other machines can connect, unencrypted, but their browsers need HTTPS for the "
            "microphone: put a TLS proxy in front and set ROADSIDE_PUBLIC_ORIGIN."
        )
    return lines
