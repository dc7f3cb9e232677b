"""Host and Origin validation, and security headers, for every request."""

from collections.abc import Sequence
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from frontend.settings import WebSettings

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_LIVEKIT_CLOUD_DOMAINS = ("livekit.cloud", "livekit.run")


class SecurityMiddleware:
    def __init__(self, app: ASGIApp, settings: WebSettings, connect_to: Sequence[str] = ()) -> None:
        """`connect_to` lists the other origins that the caller's page may connect to."""
        self._app = app
        self._origin = settings.origin
        self._allowed_hosts = {"localhost", *settings.allowed_hosts}
        if settings.public_origin and settings.public_origin.host:
            self._allowed_hosts.add(settings.public_origin.host)
        self._default_policy = _build_policy(())
        self._caller_page_policy = _build_policy([*connect_to, *_get_failover_origins(connect_to)])
        self._headers = {
            "cross-origin-opener-policy": "same-origin",
            "cross-origin-resource-policy": "same-origin",
            "permissions-policy": "microphone=(self), geolocation=(self), camera=()",
            # With no-referrer, browsers send "Origin: null" on our own form posts.
            "referrer-policy": "same-origin",
            "x-content-type-options": "nosniff",
        }
        if self._origin and self._origin.startswith("https:"):
            self._headers["strict-transport-security"] = "max-age=31536000"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(self._headers)
                headers["content-security-policy"] = (
                    self._caller_page_policy if scope["path"] == "/" else self._default_policy
                )
                is_static = scope["path"].startswith("/static/")
                headers.setdefault("cache-control", "no-cache" if is_static else "no-store")
            await send(message)

        await (self._check_request(scope) or self._app)(scope, receive, send_with_headers)

    def _check_request(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        # Health checks use a platform-specific host name, and expose no data.
        if scope["path"] != "/healthz" and not self._is_allowed_host(host):
            hint = "set ROADSIDE_PUBLIC_ORIGIN, or add it to ROADSIDE_ALLOWED_HOSTS"
            return JSONResponse({"detail": f"Unknown host name: {hint}."}, 421)
        # Browsers send Origin with every write and WebSocket; other clients may omit it.
        if scope.get("method") not in SAFE_METHODS and "origin" in headers:
            scheme = "https" if scope["scheme"] in ("https", "wss") else "http"
            if headers["origin"] not in (f"{scheme}://{host}", self._origin):
                hint = "Behind a proxy, set ROADSIDE_PUBLIC_ORIGIN."
                return JSONResponse({"detail": f"Request from another site. {hint}"}, 403)
        return None

    def _is_allowed_host(self, host: str) -> bool:
        """Allow any IP literal, since DNS rebinding requires an attacker's host name."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._allowed_hosts or ip_address(name) is not None
        except ValueError:
            return False


def _build_policy(connect_to: Sequence[str]) -> str:
    connect_sources = " ".join(["'self'", *connect_to])
    return (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        f"media-src 'self' blob:; connect-src {connect_sources}; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )


def _get_failover_origins(origins: Sequence[str]) -> list[str]:
    """On LiveKit Cloud, livekit-client fails over to regional hosts that the server lists."""
    return [
        f"{url.scheme}://*.{domain}"
        for url in map(urlsplit, origins)
        for domain in _LIVEKIT_CLOUD_DOMAINS
        if (url.hostname or "").endswith(f".{domain}")
    ]
