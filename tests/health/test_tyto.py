"""The SDK's analyser checks its licence with ai-coustics, so these tests mock it."""

import inspect
import os
from dataclasses import astuple, fields, replace
from types import SimpleNamespace
from unittest.mock import Mock, create_autospec

import aic_sdk as aic
import numpy as np
import pytest

from health.builtin import BuiltinScorer
from health.scores import Score
from health.tap import Tap
from health.tyto import MODEL_ID, TytoError, TytoScorer, download_model, load_model
from voice.doctor import verify_credentials
from voice.errors import UserError
from voice.parts import Models
from voice.settings import VoiceSettings

RESULT_FIELDS = sorted(n for n, _ in inspect.getmembers(aic.AnalysisResult) if n[0] != "_")
WINDOW = (np.arange(80_000) % 30_000).astype(np.int16)


@pytest.fixture
def sdk(monkeypatch):
    """Mocks that have exactly the real classes' methods and fields."""
    model, collector, analyzer = (
        create_autospec(real, instance=True) for real in (aic.Model, aic.Collector, aic.Analyzer)
    )
    model.get_optimal_block_size.return_value = 240
    result = SimpleNamespace(**{name: i / 10 for i, name in enumerate(RESULT_FIELDS)})
    analyzer.analyze_buffered.return_value = result
    pair = create_autospec(aic.analyzer_pair, return_value=(collector, analyzer))
    monkeypatch.setattr(aic, "analyzer_pair", pair)
    return SimpleNamespace(**locals())


def test_sdk_result_fields_match_score_fields():
    expected_fields = {field.name for field in fields(Score)} - {"risk"} | {"risk_score"}
    assert set(RESULT_FIELDS) == expected_fields


def test_assess_buffers_whole_blocks_and_maps_result_fields(sdk):
    scorer = TytoScorer(sdk.model, "key")
    assessment = scorer.assess(WINDOW)
    blocks = np.stack([call.args[0] for call in sdk.collector.buffer.call_args_list])
    (config,) = sdk.collector.initialize.call_args.args
    assert (config.sample_rate, config.block_size) == (16_000, 240)
    assert blocks.dtype == np.float32 and blocks.shape[1] == 240
    assert np.array_equal(blocks.ravel()[-80_000:] * 32768, WINDOW)
    expected = vars(sdk.result).copy()
    assert assessment.score == Score(risk=expected.pop("risk_score"), **expected)

    scorer.assess(WINDOW)
    scorer.close()
    assert sdk.analyzer.reset.call_count == 2
    sdk.pair.assert_called_once_with(sdk.model, "key")
    sdk.analyzer.terminate_session.assert_called_once()


@pytest.mark.parametrize("error", [aic.LicenseExpiredError, aic.ProcessingNotAllowedError])
async def test_licence_error_mid_call_stops_scores_and_reports_reason(sdk, error):
    failures = []
    tap = Tap(TytoScorer(sdk.model, "key"), on_reading=print, on_failure=failures.append)
    tap.push(np.resize(WINDOW, 96_000))
    await tap.wait_until_idle()
    sdk.analyzer.analyze_buffered.side_effect = error("not licensed")
    tap.push(WINDOW)
    await tap.wait_until_idle()
    await tap.aclose()
    assert tap.over(5, 6) and tap.over(9, 10) is None
    assert len(failures) == 1 and error.__name__ in failures[0] and "not licensed" in failures[0]


def test_model_is_downloaded_only_when_absent(tmp_path, monkeypatch):
    def download(model_id, directory):
        (directory / "tyto.aicmodel").touch()
        return str(directory / "tyto.aicmodel")

    def fail_download(model_id, directory):
        raise aic.ModelDownloadError("no route\nto host", "details")

    monkeypatch.setattr(aic, "Model", SimpleNamespace(download=fail_download))
    with pytest.raises(TytoError, match=f"{MODEL_ID}: no route to host"):
        download_model(tmp_path)
    aic.Model.download = download
    path = download_model(tmp_path)
    aic.Model.download = fail_download
    assert download_model(tmp_path) == path


def test_corrupt_model_gives_one_line_error(tmp_path):
    (path := tmp_path / "tyto.aicmodel").write_bytes(b"not a model" * 100)
    with pytest.raises(TytoError, match=r"^\S+tyto.aicmodel: .*invalid.*download it again\.$"):
        load_model(path)


@pytest.mark.live
@pytest.mark.skipif("AIC_SDK_LICENSE" not in os.environ, reason="needs AIC_SDK_LICENSE")
def test_real_tyto_scores_window_within_range(tmp_path):
    scorer = TytoScorer(load_model(download_model(tmp_path)), os.environ["AIC_SDK_LICENSE"])
    noise = np.random.default_rng(0).normal(0, 3000, 80_000).astype(np.int16)
    assert all(0 <= value <= 1 for value in astuple(scorer.assess(noise).score))
    scorer.close()


async def play_turns(sdk, turns):
    """`turns` holds (agent_is_speaking, samples). Return the tap, and Tyto's windows by time."""
    blocks, windows, readings = [], [], []

    def analyse_buffered():
        windows.append(np.rint(np.concatenate(blocks) * 32768)[-len(WINDOW) :])
        return sdk.result

    sdk.analyzer.reset.side_effect, sdk.collector.buffer.side_effect = blocks.clear, blocks.append
    sdk.analyzer.analyze_buffered.side_effect = analyse_buffered
    tap = Tap(TytoScorer(sdk.model, "key"), on_reading=readings.append, on_failure=pytest.fail)
    for tap.agent_is_speaking, samples in turns:
        for frame in samples.reshape(-1, 1600):
            tap.push(frame)
            await tap.wait_until_idle()
    await tap.aclose()
    return tap, dict(zip((reading.t for reading in readings), windows, strict=True))


def make_constant(value, duration_s):
    return np.full(round(16_000 * duration_s), value, np.int16)


async def test_window_holds_only_audio_since_the_agents_last_turn(sdk):
    turns = [(True, 9000, 6), (False, 100, 2), (True, 9000, 3), (False, 200, 2), (True, 9000, 2)]
    tap, windows = await play_turns(sdk, [(t[0], make_constant(*t[1:])) for t in turns])
    values = {time_s: set(window) for time_s, window in windows.items()}
    assert values == {7: {100}, 8: {100}, 12: {200}, 13: {200}}
    assert tap.over(6.2, 6.6) and tap.over(11.2, 11.6) and tap.over(10, 10.5) is None


async def test_short_answer_is_repeated_without_discontinuity(sdk):
    ramp = np.linspace(1000, 17_000, 16_000).astype(np.int16)
    _, windows = await play_turns(sdk, [(True, make_constant(9000, 6)), (False, ramp)])
    assert np.array_equal(windows[7][-15_000:], ramp[-15_000:])
    assert np.abs(np.diff(windows[7])).max() < 200


async def test_audio_in_no_window_does_not_get_the_next_turns_score(sdk):
    turns = [(False, 100, 6.8), (True, 9000, 1.2), (False, 200, 1)]
    tap, windows = await play_turns(sdk, [(t[0], make_constant(*t[1:])) for t in turns])
    assert list(windows) == [5, 6, 9]
    assert tap.over(5.2, 5.8) and tap.over(8.2, 8.8) and tap.over(6.2, 6.7) is None


@pytest.fixture
def tyto_settings(sdk, monkeypatch):
    monkeypatch.setattr("voice.scorers.load_tyto_model", lambda: sdk.model)
    return VoiceSettings(aic_license="key")


@pytest.mark.parametrize("scored_s", [0, 6])
async def test_builtin_scorer_takes_over_when_tyto_fails(sdk, tyto_settings, scored_s):
    failures = []
    async with Models(tyto_settings, Mock(), Mock()).for_call() as parts:
        tap = Tap(parts.scorer, on_reading=print, on_failure=failures.append)
        tap.push(np.resize(WINDOW, 16_000 * scored_s))
        await tap.wait_until_idle()
        sdk.analyzer.analyze_buffered.side_effect = aic.ProcessingNotAllowedError("no")
        tap.push(np.resize(WINDOW, 16_000 * (8 - scored_s)))
        await tap.wait_until_idle()
        await tap.aclose()
    assert len(failures) == 1 and failures[0].startswith("Tyto: ProcessingNotAllowedError")
    assert tap.over(7.2, 7.8)
    # `interfering_speech` also depends on the earlier windows.
    expected = BuiltinScorer().assess(tap.get_audio(3, 8)).score
    assert replace(tap.latest.raw, interfering_speech=expected.interfering_speech) == expected
    sdk.analyzer.terminate_session.assert_called_once()


async def test_startup_reports_unauthorised_key_and_rejects_expired_licence(sdk, tyto_settings):
    assert await verify_credentials(tyto_settings) == []
    sdk.analyzer.analyze_buffered.side_effect = aic.ProcessingNotAllowedError("no")
    (warning,) = await verify_credentials(tyto_settings)
    assert "AIC_SDK_LICENSE: not authorised" in warning and "built-in scorer" in warning
    sdk.analyzer.analyze_buffered.side_effect = aic.LicenseExpiredError("no")
    with pytest.raises(UserError, match=r"^AIC_SDK_LICENSE: refused"):
        await verify_credentials(tyto_settings)
