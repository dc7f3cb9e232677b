"""A disk cache for expensive results, keyed by a digest of their inputs."""

import hashlib
from pathlib import Path
from tempfile import NamedTemporaryFile

from platformdirs import user_cache_path
from pydantic import Field

from voice.environment import EnvSettings


class SimSettings(EnvSettings):
    sim_cache: Path = Field(default_factory=lambda: user_cache_path("roadside-dispatch") / "sim")


def make_cache_key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


class Cache:
    """Writes are atomic, so the cache is safe across processes and interruptions."""

    def __init__(self, name: str) -> None:
        self._directory = SimSettings.load().sim_cache / name
        self._directory.mkdir(parents=True, exist_ok=True)

    def get(self, key: str) -> bytes | None:
        path = self._directory / key
        return path.read_bytes() if path.exists() else None

    def put(self, key: str, content: bytes) -> None:
        with NamedTemporaryFile(dir=self._directory, delete=False) as temporary_file:
            temporary_file.write(content)
        Path(temporary_file.name).replace(self._directory / key)
