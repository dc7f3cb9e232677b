"""`fdb run` through real sessions, with fake models."""

import numpy as np
import pytest
import soundfile
import soxr

from fdb_eval.speech import AudioSource
from tests.support.fakes import FakeSTT, get_speech_sample
from tests.support.tool_model import ToolModel
from voice.errors import UserError
from voice.parts import Models


def test_core_agent_refuses_retracted_call_that_stock_session_runs(run_fdb, models, read_result):
    run_fdb("run", "--text", "--jobs", 2)
    run_fdb("run", "--text", "--jobs", 2, "--stock")
    core, stock = run_fdb("score", "--json"), run_fdb("score", "--json", "--provider", "stock")
    assert (core["passed"], stock["passed"]) == (2, 1)
    assert [tag["state"] for tag in read_result("shop_a")["tags"]] == ["refused", "done"]
    calls = read_result("shop_a", "stock")["actual_tool_calls"]
    assert [call["args"]["product_id"] for call in calls] == ["K-4", "K-5"]
    assert (core["taken_back"]["left_in_force"], stock["taken_back"]["left_in_force"]) == (0, 1)


def test_run_skips_existing_results_and_scores_crash_as_failure(run_fdb, models):
    original_plan, models.plan = models.plan, lambda text: 1 / 0
    assert "shop_a: crashed" in run_fdb("run", "--text", "--limit", 1)
    models.plan = original_plan
    output = run_fdb("run", "--text")
    assert "trip_a: pass" in output and "shop_a" not in output
    assert run_fdb("score", "--json")["pass_rate"] == 0.5
    output = run_fdb("run", "--text", "--retry-crashed")
    assert "shop_a: pass" in output and "trip_a" not in output
    with pytest.raises(UserError, match="different seed"):
        run_fdb("run", "--text", "--seed", 1)
    assert "trip_a: pass" in run_fdb("run", "--text", "--seed", 1, "--force", "--only", "trip_a")


def test_run_without_llm_names_the_setting_before_loading_models(run_fdb, monkeypatch):
    monkeypatch.setattr(Models, "load", lambda settings: pytest.fail("loaded the speech models"))
    with pytest.raises(UserError, match="OPENAI_API_KEY"):
        run_fdb("run", "--text")


@pytest.mark.usefixtures("wait_for_reply")
def test_run_streams_recordings_and_corrupt_file_fails_only_its_example(
    run_fdb, models, read_result, tmp_path
):
    for directory in ("trip_a_speaker1", "shop_a_speaker1"):
        (tmp_path / "release" / directory).mkdir(parents=True)
    speech = soxr.resample(np.pad(get_speech_sample()[:16000], 4000), 16000, 48000)
    soundfile.write(tmp_path / "release/trip_a_speaker1/input.wav", speech, 48000)
    (tmp_path / "release/shop_a_speaker1/input.wav").write_text("not audio")
    models.stt = FixedTranscriptSTT()
    run_fdb("run", "--audio", tmp_path / "release")
    assert "not an audio file" in read_result("shop_a_speaker1")["error"]
    result = read_result("trip_a_speaker1")
    [call] = result["actual_tool_calls"]
    assert 0.5 < result["user_speech_end_s"] < call["timestamp_start"] <= call["timestamp_end"]
    assert result["transcript"] == "Done."
    assert result["asr_chunks"], "the agent's audio is transcribed"


@pytest.mark.usefixtures("wait_for_reply")
def test_stock_session_calls_tool_for_synthesised_script(run_fdb, models, read_result, tmp_path):
    models.stt = FixedTranscriptSTT()
    run_fdb("run", "--stock", "--only", "trip_a")
    result = read_result("trip_a", "stock")
    assert result["actual_tool_calls"][0]["function"] == "book_flight"
    assert result["agent_speech_starts_s"]
    assert (tmp_path / "results/trip_a/speech_0.wav").exists()


class FixedTranscriptSTT(FakeSTT):
    async def _recognize_impl(self, buffer, **options):
        event = await super()._recognize_impl(buffer, **options)
        event.alternatives[0].text = "Book for Ann Ray."
        return event


def test_audio_source_mixes_noise_at_snr_after_speech_ends():
    speech = np.pad((3000 * np.sin(np.arange(16000))).astype(np.int16), (0, 32000))
    noise = np.random.default_rng(0).normal(0, 50, 5000).astype(np.int16)
    tail = AudioSource(speech, noise, snr_db=6).read(60000, 90000)
    assert 20 * np.log10(speech[:16000].std() / tail.std()) == pytest.approx(6, abs=0.2)


def test_judge_scores_are_separate_from_exact_match(run_fdb, models, monkeypatch):
    models.plan = lambda text: [("book_flight", {"passenger_name": "Anne Ray"})]
    run_fdb("run", "--text", "--only", "trip_a")
    models.plan = lambda text: []
    monkeypatch.setattr(ToolModel, "reply", "Yes.")
    summary = run_fdb("score", "--json", "--judge")
    assert (summary["pass_rate"], summary["judge"]["pass_rate"]) == (0, 1)
    monkeypatch.setattr(ToolModel, "reply", "No.")
    assert run_fdb("score", "--json", "--judge")["judge"]["pass_rate"] == 0
