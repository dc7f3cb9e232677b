import httpx
import pytest
from starlette.responses import Response
from websockets.exceptions import InvalidStatus

from frontend.middleware import SecurityMiddleware
from frontend.settings import WebSettings
from tests.support.server import BOARD_TOKEN
from voice.errors import UserError

SIGN_IN = {"name": "Dispatcher", "token": BOARD_TOKEN}


async def test_responses_have_security_headers_and_jobs_require_sign_in(site):
    for path in ("/", "/board", "/static/base.css", "/healthz"):
        response = await site.http.get(path)
        assert response.status_code == 200
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert response.headers["x-content-type-options"] == "nosniff"
    assert (await site.http.get("/api/jobs")).status_code == 401


async def test_cross_origin_writes_and_websockets_are_rejected(site):
    for origin in ("https://other.example", "null", f"{site.url}0", "http://127.0.0.1"):
        response = await site.http.post("/api/session", json=SIGN_IN, headers={"Origin": origin})
        assert response.status_code == 403
        with pytest.raises(InvalidStatus, match="403"):
            await site.connect_socket(origin=origin)

    same_origin = await site.http.post("/api/session", json=SIGN_IN, headers={"Origin": site.url})
    assert same_origin.status_code == 200
    await site.connect_socket(origin=site.url)


async def test_unknown_host_is_rejected_except_for_health_check(site):
    async def get_status(host, path="/"):
        return (await site.http.get(path, headers={"Host": host})).status_code

    for host in ("rebound.example", "localhost.rebound.example:8000", "[", ""):
        assert await get_status(host) == 421
    for host in ("localhost:8000", "LOCALHOST", "[::1]:8000", "192.0.2.7"):
        assert await get_status(host) == 200
    assert await get_status("rebound.example", "/healthz") == 200


async def test_public_origin_behind_tls_proxy_is_accepted_only_over_https(start_site):
    site = await start_site(public_origin="https://Help.example:443/", allowed_hosts="web, stats")
    for host in ("help.example", "web:8000"):
        headers = {"Host": host, "Origin": "https://help.example", "X-Forwarded-Proto": "https"}
        response = await site.http.post("/api/session", json=SIGN_IN, headers=headers)
        assert response.status_code == 200
        assert "Secure" in response.headers["set-cookie"]
    downgraded = {**headers, "Host": "help.example", "Origin": "http://help.example"}
    assert (await site.http.post("/api/session", headers=downgraded)).status_code == 403


async def test_unknown_sample_utterance_and_oversized_body_are_rejected(site):
    assert (await site.http.get("/playground/speech/yes.wav")).content[:4] == b"RIFF"
    assert (await site.http.get("/playground/speech/anything.wav")).status_code == 404

    async def stream_body():
        yield bytes(1 << 20)
        yield b"x"

    for content in (bytes(1 << 20) + b"x", stream_body()):
        response = await site.http.post("/api/session", content=content)
        assert response.status_code == 413
        assert "over the limit" in response.json()["detail"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ROADSIDE_PUBLIC_ORIGIN", "help.example"),
        ("ROADSIDE_PUBLIC_ORIGIN", "https://help.example/roadside"),
        ("ROADSIDE_TRUSTED_PROXIES", "10.0.0.0/8, nginx"),
        ("ROADSIDE_MAX_CALLS", "0"),
    ],
)
def test_invalid_setting_error_names_variable(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(UserError, match=f"^{name}: "):
        WebSettings.load()


@pytest.mark.parametrize(
    ("origin", "expected_failover"),
    [
        ("wss://project.livekit.cloud", " wss://*.livekit.cloud"),
        ("https://project.livekit.run", " https://*.livekit.run"),
        ("wss://rtc.example.com", ""),
        ("wss://notlivekit.cloud", ""),
    ],
)
async def test_only_the_callers_page_may_connect_to_livekit_regions(origin, expected_failover):
    transport = httpx.ASGITransport(SecurityMiddleware(Response(), WebSettings(), [origin]))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
        caller_page, board = await client.get("/"), await client.get("/board")
    header = "content-security-policy"
    assert f"connect-src 'self' {origin}{expected_failover};" in caller_page.headers[header]
    assert "connect-src 'self';" in board.headers[header]
