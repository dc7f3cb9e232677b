"""The worker's settings, log filter and noise filters. No LiveKit server is needed."""

import logging
import socket

import numpy as np
import pytest

from dispatch.worker.logs import redact_personal_data
from dispatch.worker.noise import NoiseFilters, VoiceFocusFilter
from dispatch.worker.settings import LiveKitSettings, WorkerSettings, parse_e164
from voice.errors import UserError
from voice.pipe import to_frame, to_samples
from voice.settings import VoiceSettings

KEYS = {"LIVEKIT_API_KEY": "key", "LIVEKIT_API_SECRET": "s" * 40}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("+12025550147", "+12025550147"),
        ("2025550147", "+12025550147"),
        ("12025550147", "+12025550147"),
        ("+442079460958", "+442079460958"),
        ("", None),
        ("anonymous", None),
        ("Restricted", None),
        ("202CALLNOW", None),
        ("+266696687", None),  # ANONYMOUS on a keypad, which some carriers send
        ("+17378742833", None),  # RESTRICTED
        ("(737) 874-2833", None),
        ("+86282452253", None),  # UNAVAILABLE
        ("+17378742834", "+17378742834"),
        ("0000000000", None),
        ("4021", None),
    ],
)
def test_parse_e164_accepts_only_dialable_numbers(text, expected):
    assert parse_e164(text) == expected


@pytest.mark.parametrize(
    ("variables", "expected_error"),
    [
        ({"LIVEKIT_URL": "example.livekit.cloud", **KEYS}, "LIVEKIT_URL"),
        ({"LIVEKIT_URL": "ws://host:port", **KEYS}, "LIVEKIT_URL"),
        ({"LIVEKIT_URL": "ws://host; script-src *", **KEYS}, "LIVEKIT_URL"),
        ({"LIVEKIT_URL": "ws://127.0.0.1:7880"}, "LIVEKIT_API_KEY"),
        ({"LIVEKIT_URL": "ws://127.0.0.1:7880", "LIVEKIT_API_KEY": "key"}, "LIVEKIT_API_SECRET"),
        ({"ROADSIDE_TRANSFER_TO": "the front desk"}, "ROADSIDE_TRANSFER_TO"),
        ({"ROADSIDE_PHONE_NOISE_FILTER": "on"}, "ROADSIDE_PHONE_NOISE_FILTER"),
        ({"ROADSIDE_NOISE_FILTER": "livekit"}, "ROADSIDE_NOISE_FILTER: .*Cloud"),
        ({"ROADSIDE_NOISE_FILTER": "ai-coustics"}, "ROADSIDE_NOISE_FILTER: .*AIC_SDK_LICENSE"),
    ],
)
def test_invalid_setting_error_names_variable(monkeypatch, variables, expected_error):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(UserError, match=f"^{expected_error}"):
        NoiseFilters(WorkerSettings.load(), VoiceSettings.load(), LiveKitSettings.load().url)


@pytest.mark.parametrize(
    ("target", "uri"),
    [
        ("(202) 555-0100", "tel:+12025550100"),
        ("tel:+12025550100", "tel:+12025550100"),
        ("sip:desk@pbx.example.com", "sip:desk@pbx.example.com"),
    ],
)
def test_transfer_target_is_normalised_to_uri(target, uri):
    assert WorkerSettings(transfer_to=target).transfer_to == uri


async def test_verify_names_unset_or_unreachable_url():
    with pytest.raises(UserError, match="LIVEKIT_URL: not set"):
        await LiveKitSettings().verify()
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        url = f"ws://127.0.0.1:{unlistening_socket.getsockname()[1]}"
        with pytest.raises(UserError, match="LIVEKIT_URL: no LiveKit server"):
            await LiveKitSettings(url=url, api_key="key", api_secret="s" * 40).verify()


def test_log_filter_redacts_phone_number_and_transcript():
    fields = {"room": "call_+12025550147_Xy", "lk.pii.user_transcript": "7KBD219", "job_id": "AJ_1"}
    record = logging.makeLogRecord({"msg": "%s left", "args": ("sip_2025550147",), **fields})
    assert redact_personal_data(record)
    logged = f"{record.getMessage()} {vars(record)}"
    assert "5550147" not in logged and "7KBD219" not in logged
    assert "left" in logged and "AJ_1" in logged


def test_filter_is_selected_per_channel_and_webrtc_reduces_stationary_noise():
    filters = NoiseFilters(WorkerSettings(phone_noise_filter="webrtc"), VoiceSettings(), None)
    assert filters.for_call(is_phone=False) is None
    webrtc = filters.for_call(is_phone=True)
    noise = np.random.default_rng(0).normal(0, 1000, (200, 320)).astype(np.int16)
    filtered = np.array([to_samples(webrtc._process(to_frame(frame))) for frame in noise])
    assert filtered[-50:].std() < noise.std() / 2


def test_ai_coustics_filter_failure_passes_audio_through():
    failing = VoiceFocusFilter(model=None, license_key="")
    frame = to_frame(np.arange(320, dtype=np.int16))
    assert failing._process(frame) is frame
    assert not failing.enabled
