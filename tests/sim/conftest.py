import pytest


@pytest.fixture(autouse=True)
def _own_cache(_isolate_settings, monkeypatch, tmp_path):
    monkeypatch.setenv("ROADSIDE_SIM_CACHE", str(tmp_path / "cache"))
