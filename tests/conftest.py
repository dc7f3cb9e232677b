import os

import pytest
from hypothesis import Phase, settings

from tests.support.spool import extend_store_timeouts
from voice.environment import EnvSettings

_PHASES = [Phase.explicit, Phase.generate, Phase.shrink]  # Phase.explain takes minutes
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, phases=_PHASES)
settings.load_profile("seeded")

_VENDOR_PREFIXES = (
    "DEEPGRAM_",
    "OPENAI_",
    "CARTESIA_",
    "AIC_",
    "LIVEKIT_",
    "GOOGLE_API",
    "DATABASE_URL",
)


@pytest.fixture(scope="session", autouse=True)
def _isolate_spool(tmp_path_factory):
    """Keep a PostgreSQL store's spool out of the developer's state directory."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        extend_store_timeouts(monkeypatch.setattr)
        yield


@pytest.fixture(autouse=True)
def _isolate_settings(request, monkeypatch):
    """Hide the developer's keys and database from every test that is not marked `live`."""
    if request.node.get_closest_marker("live"):
        return
    for name in list(os.environ):
        is_for_tests = name.startswith("ROADSIDE_TEST_") or name.endswith("_BIN")
        if name.startswith(("ROADSIDE_", *_VENDOR_PREFIXES)) and not is_for_tests:
            monkeypatch.delenv(name)
    if not request.node.get_closest_marker("dotenv"):
        classes = [EnvSettings]
        for settings_class in classes:
            classes += settings_class.__subclasses__()
            monkeypatch.setitem(settings_class.model_config, "env_file", None)


@pytest.fixture
def advance_monotonic(monkeypatch):
    """Freeze the rate limiters' clock, and return a function that advances it by seconds."""
    times_s = [1.0]
    monkeypatch.setattr("throttled.utils.now_mono_f", lambda: times_s[-1])
    return lambda seconds: times_s.append(times_s[-1] + seconds)
