import numpy as np
import pytest
import soundfile

from dispatch.settings import IntakeSettings
from sim import recorded_cases
from sim.cases import Case


async def test_long_clip_is_refused_before_models_load(tmp_path, monkeypatch):
    monkeypatch.setattr(recorded_cases.Models, "load", lambda *_, **__: pytest.fail("loaded"))
    path, results = tmp_path / "long.wav", []
    soundfile.write(path, np.zeros(16_000 * (recorded_cases.MAX_AUDIO_S + 1), np.int16), 16_000)
    cases = [Case(field="plate", audio=path)]
    await recorded_cases.evaluate_cases(cases, IntakeSettings(), results.append)
    assert "over the limit of 120 s" in results[0]["error"]
