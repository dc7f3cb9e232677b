"""LiveKit's browser library, livekit-client: downloaded once from npm and verified by SHA-256."""

import gzip
import hashlib
import io
import shutil
import subprocess
import sys
import tarfile
from uuid import uuid4

import httpx
from platformdirs import user_cache_path
from pydantic import Field

from voice.environment import EnvSettings
from voice.errors import UserError

VERSION = "2.26.3"
ARCHIVE_SHA256 = "b6a855c72ebdb865d02c50f7d82ade5df1515ad31dc3039f5cc425860ae936c9"
ARCHIVE_MEMBER = "package/dist/livekit-client.umd.js"


class NpmSettings(EnvSettings):
    npm_registry: str | None = Field(None, validation_alias="NPM_CONFIG_REGISTRY", repr=False)


def download_client() -> bytes:
    """Return the gzipped script, downloading it if it is not cached."""
    path = user_cache_path("roadside-dispatch") / f"livekit-client-{VERSION}.js.gz"
    if not path.exists():
        with tarfile.open(fileobj=io.BytesIO(_download_archive())) as archive:
            script = archive.extractfile(ARCHIVE_MEMBER)
            assert script is not None
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary_path = path.with_suffix(f".{uuid4().hex}")
            temporary_path.write_bytes(gzip.compress(script.read()))
            temporary_path.replace(path)
    return path.read_bytes()


def _download_archive() -> bytes:
    url = f"{_get_registry_url().rstrip('/')}/livekit-client/-/livekit-client-{VERSION}.tgz"
    print(f"Downloading livekit-client {VERSION} (once)", file=sys.stderr)
    try:
        archive = httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().content
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UserError(
            f"could not download livekit-client {VERSION} ({type(error).__name__}): "
            "check NPM_CONFIG_REGISTRY and the network, then run `roadside download-files`"
        ) from None
    if hashlib.sha256(archive).hexdigest() != ARCHIVE_SHA256:
        raise UserError(f"NPM_CONFIG_REGISTRY: its livekit-client {VERSION} fails the checksum")
    return archive


def _get_registry_url() -> str:
    if registry := NpmSettings.load().npm_registry:
        return registry
    if npm := shutil.which("npm"):
        result = subprocess.run([npm, "config", "get", "registry"], capture_output=True, text=True)
        return result.stdout.strip()
    raise UserError(
        "NPM_CONFIG_REGISTRY: set it to the address of the npm registry or a mirror, "
        "from which livekit-client is downloaded once"
    )
