"""The listening socket and the uvicorn configuration."""

import errno
import os
import socket

import uvicorn
from starlette.types import ASGIApp

from frontend.calls.protocol import MAX_FRAME_BYTES
from frontend.settings import WebSettings
from voice.errors import UserError


def bind_socket(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        listener = socket.create_server(address, family=family)
    except socket.gaierror, UnicodeError:
        raise UserError(f"--host {host}: no such address") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise UserError(f"port {port} is in use: choose another with --port") from None
        raise UserError(
            f"cannot listen on {host} port {port}: {os.strerror(error.errno or 0)}"
        ) from None
    # Inherited by connections. Otherwise Nagle's algorithm delays small audio frames.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def make_server(app: ASGIApp, settings: WebSettings) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        access_log=False,  # the board's searches put plates and numbers in URLs
        server_header=False,
        forwarded_allow_ips=[str(network) for network in settings.trusted_proxies],
        ws_max_size=MAX_FRAME_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=8,  # stores the calls within Docker's 10 s stop timeout
    )
    return uvicorn.Server(config)
