"""The web server's LiveKit routes. No LiveKit server is needed."""

import asyncio
import gzip
import hashlib
import io
import tarfile

import httpx
import jwt
import pytest
from fastapi import FastAPI, HTTPException, Response

from dispatch.call.messages import CallMetadata
from frontend import livekit_client, rooms
from frontend.settings import WebSettings
from tests.support.server import serve_app
from voice.errors import UserError

SECRET = "s" * 40
SCRIPT = b"globalThis.LivekitClient = {};"


@pytest.fixture
def livekit_environment(monkeypatch):
    monkeypatch.setenv("LIVEKIT_URL", "ws://127.0.0.1:7880")
    monkeypatch.setenv("LIVEKIT_API_KEY", "key")
    monkeypatch.setenv("LIVEKIT_API_SECRET", SECRET)
    monkeypatch.setattr(rooms, "download_client", lambda: gzip.compress(SCRIPT))


@pytest.fixture
async def http_client(livekit_environment):
    app = FastAPI()
    rooms.mount(app)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://x") as client:
        yield client


def decode_claims(response):
    return jwt.decode(response.json()["token"], SECRET, ["HS256"])


def decode_metadata(response):
    return CallMetadata.model_validate_json(
        decode_claims(response)["roomConfig"]["agents"][0]["metadata"]
    )


def test_mount_without_livekit_url_adds_no_routes():
    app = FastAPI()
    routes = list(app.routes)
    assert rooms.mount(app) == () and app.routes == routes and not rooms.is_livekit_configured()


def test_mount_returns_only_public_livekit_origins(livekit_environment, monkeypatch):
    monkeypatch.setenv("ROADSIDE_LIVEKIT_PUBLIC_URL", "https://rtc.example.com/")
    assert rooms.mount(FastAPI()) == ("wss://rtc.example.com", "https://rtc.example.com")


async def test_token_grants_one_microphone_in_new_room_for_one_minute(http_client):
    first, second = [await http_client.post("/rooms", json={}) for _ in range(2)]
    claims = decode_claims(first)
    assert claims["exp"] - claims["nbf"] <= 60
    assert claims["video"].pop("room") != decode_claims(second)["video"]["room"]
    assert {name for name, granted in claims["video"].items() if granted} == {
        "roomJoin",
        "canPublish",
        "canSubscribe",
        "canPublishData",
        "canPublishSources",
    }
    assert claims["video"]["canPublishSources"] == ["microphone"]
    assert SECRET not in first.text
    assert (await http_client.get(first.json()["library"])).content == SCRIPT


async def test_token_metadata_carries_resume_token_and_test_flag(http_client):
    token = (await http_client.post("/rooms", json={})).json()["resume"]
    resumed = await http_client.post("/rooms", json={"resume": token})
    assert decode_metadata(resumed) == CallMetadata(identity="caller", resume_token=token)
    test = await http_client.post("/rooms", json={"resume": token, "test": True})
    assert decode_metadata(test) == CallMetadata(identity="caller", is_test=True)
    assert (await http_client.post("/rooms", json={"resume": "short"})).status_code == 422


async def test_room_rate_limit_refuses_new_call_with_911_advice_and_admits_redial():
    limiter = rooms.RoomLimiter(None, WebSettings(max_calls_per_client_per_hour=3))
    await limiter.allocate_room("one", 0, "token")
    with pytest.raises(HTTPException, match=r"429.*call 911"):
        await limiter.allocate_room("one", 0, "other token")
    assert await limiter.allocate_room("one", 0, "token")


async def test_room_limit_frees_slot_only_when_own_room_closes():
    class FakeLiveKit:
        open = frozenset()

        async def find_open_rooms(self, names):
            return self.open & set(names)

    server = FakeLiveKit()
    limiter = rooms.RoomLimiter(server, WebSettings(max_calls_per_client=2))
    server.open = {await limiter.allocate_room("one", 0) for _ in range(2)}
    await limiter.allocate_room("another", 0)
    for now_s in (1, 600):
        with pytest.raises(HTTPException, match="429"):
            await limiter.allocate_room("one", now_s)
    server.open.pop()
    assert await limiter.allocate_room("one", 601)


@pytest.fixture
async def registry(monkeypatch, tmp_path):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as package:
        member = tarfile.TarInfo(livekit_client.ARCHIVE_MEMBER)
        member.size = len(SCRIPT)
        package.addfile(member, io.BytesIO(SCRIPT))
    app = FastAPI()
    path = f"/livekit-client/-/livekit-client-{livekit_client.VERSION}.tgz"
    app.get(path)(lambda: Response(archive.getvalue()))
    monkeypatch.setattr(livekit_client, "user_cache_path", lambda _: tmp_path / "cache")
    async with serve_app(app) as url:
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", f"{url}/")
        yield hashlib.sha256(archive.getvalue()).hexdigest()


async def test_client_download_verifies_checksum_and_is_cached(registry, monkeypatch):
    with pytest.raises(UserError, match="checksum"):
        await asyncio.to_thread(livekit_client.download_client)
    monkeypatch.setattr(livekit_client, "ARCHIVE_SHA256", registry)
    assert gzip.decompress(await asyncio.to_thread(livekit_client.download_client)) == SCRIPT
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", "nowhere")
    assert gzip.decompress(livekit_client.download_client()) == SCRIPT


def test_client_download_without_registry_names_variable(monkeypatch, tmp_path):
    monkeypatch.setattr(livekit_client, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    for name in ("NPM_CONFIG_REGISTRY", "npm_config_registry"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(UserError, match="NPM_CONFIG_REGISTRY: set it"):
        livekit_client.download_client()
