import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile

from dispatch.backend import Request
from dispatch.events import CallInfo
from dispatch.settings import IntakeSettings
from dispatch.store import Store, StoreSettings
from health.scores import SAMPLE_RATE
from sim.caller.synthesizer import SPEECH_RMS
from sim.script import EXAMPLE, Script
from sim.scripted_call import ScriptedChannel, create_policy, create_synthesizer, place_call
from tests.support.fakes import FakeScorer, FakeSTT, ToneTTS
from voice.errors import UserError
from voice.forms.events import Asked
from voice.parts import Parts

EXAMPLES = Path(__file__).parents[2] / "examples"
MINIMAL_SCRIPT = '[truth]\nproblem = "fuel"\n'


@pytest.mark.parametrize(
    "path", [EXAMPLE, EXAMPLES / "misheard_route.toml", EXAMPLES / "passing_trucks.toml"]
)
@pytest.mark.parametrize(
    ("prefix", "line_ending"), [("\ufeff", "\r\n"), ("", "\r"), ("\n\n", " \n")]
)
def test_script_load_ignores_bom_and_line_endings(tmp_path, path, prefix, line_ending):
    saved_path = tmp_path / "call.toml"
    saved_path.write_bytes((prefix + path.read_text().replace("\n", line_ending)).encode())
    assert Script.load(saved_path) == Script.load(path)


def test_script_load_normalises_problem_name(tmp_path):
    path = tmp_path / "call.toml"
    path.write_text('[truth]\nproblem = "Flat tire"')
    assert Script.load(path).truth.problem == "flat_tire"


def test_script_load_converts_unquoted_numbers_to_text(tmp_path):
    path = tmp_path / "call.toml"
    path.write_text(
        MINIMAL_SCRIPT + "callback = 2025550147\nplate = 48213\nlocation = { exit = 12 }"
    )
    truth = Script.load(path).truth
    assert (truth.callback, truth.plate, truth.location.exit) == ("+12025550147", "48213", "12")


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"", "truth"),
        (b"[truth", "not a TOML"),
        (MINIMAL_SCRIPT.encode("utf-16"), "UTF-8"),
        (b'[truht]\nproblem = "fuel"', "truht: no such key"),
        (MINIMAL_SCRIPT.encode() + b'callback = "555-0147"', "truth.callback"),
        (MINIMAL_SCRIPT.encode() + b"location = { mile_marker = nan }", "mile_marker"),
        (MINIMAL_SCRIPT.encode() + b'[say]\nplace = "Here"', "say.place"),
        (MINIMAL_SCRIPT.encode() + b'[say]\nplate = "..."', "no words"),
        (MINIMAL_SCRIPT.encode() + b'[channel]\ncondition = "loud"', "road_5db"),
        (
            MINIMAL_SCRIPT.encode() + b'[[channel.changes]]\ncondition = "quiet"',
            "when_asked or at_s",
        ),
        (
            MINIMAL_SCRIPT.encode() + b'[recordings]\nyes = "a.wav"',
            r"recordings.yes.1: .*a\.wav: No such",
        ),
        (
            MINIMAL_SCRIPT.encode() + b'[recordings]\nno = "call.toml"',
            "recordings.no.1: .*not an audio",
        ),
        (MINIMAL_SCRIPT.encode() + b"[recordings]\nname = []", "recordings.name: .*at least 1"),
        (MINIMAL_SCRIPT.encode() + b'[recordings]\nmaybe = "a.wav"', "recordings.maybe: "),
        (
            MINIMAL_SCRIPT.encode() + b'[channel]\nnoise = "a.wav"',
            r"channel.noise: .*a\.wav: No such",
        ),
        (MINIMAL_SCRIPT.encode() + b"[channel]\nsnr_db = nan", "channel.snr_db"),
    ],
)
def test_invalid_script_raises_one_line_error_naming_the_key(tmp_path, content, expected_message):
    path = tmp_path / "call.toml"
    path.write_bytes(content)
    with pytest.raises(UserError, match=expected_message) as raised:
        Script.load(path)
    assert str(path) in str(raised.value)
    assert "\n" not in str(raised.value)


def write_tones(path, *frequencies_hz):
    times_s = np.arange(SAMPLE_RATE) / SAMPLE_RATE
    wave = sum(0.1 * np.sin(2 * np.pi * hz * times_s) for hz in frequencies_hz)
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, wave, SAMPLE_RATE)


def compute_amplitude(samples, frequency_hz):
    spectrum = np.abs(np.fft.rfft(samples)) * np.sqrt(2) / len(samples)
    return spectrum[round(frequency_hz * len(samples) / SAMPLE_RATE)] / SPEECH_RMS


def test_script_recordings_are_resolved_against_script_directory_and_played_in_order(tmp_path):
    write_tones(tmp_path / "clips/first.wav", 500)
    write_tones(tmp_path / "clips/second.flac", 900)
    path = tmp_path / "call.toml"
    path.write_text(
        MINIMAL_SCRIPT + '[recordings]\nname = ["clips/first.wav", "clips/second.flac"]'
    )
    script = Script.load(path)
    policy, synthesizer = create_policy(script), create_synthesizer(script)

    for frequency_hz in (500, 900, 500):
        speech = synthesizer.synthesize(policy.get_reply(Asked(topic="name")))
        assert compute_amplitude(speech, frequency_hz) == pytest.approx(1, abs=0.02)


def test_scripted_channel_mixes_noise_file_at_snr_and_keeps_g711_after_change(tmp_path):
    write_tones(tmp_path / "noise.wav", 1000, 5000)
    path = tmp_path / "call.toml"
    path.write_text(
        MINIMAL_SCRIPT + '[channel]\ng711 = true\nsnr_db = 20\nnoise = "noise.wav"\n'
        'changes = [{ when_asked = "plate", condition = "road_0db" }]'
    )
    channel = ScriptedChannel(Script.load(path))

    for noise_gain in (0.1, 1):
        output = channel.process(np.zeros(SAMPLE_RATE, np.int16))
        # Each tone has half of the noise power, and G.711 removes the one at 5 kHz.
        assert compute_amplitude(output, 1000) == pytest.approx(noise_gain / np.sqrt(2), rel=0.1)
        assert compute_amplitude(output, 5000) < 0.01 * noise_gain
        channel.on_event(Asked(topic="plate"))


class FakeSynthesizer:
    def __init__(self, stt):
        self.synthesize = lambda reply: stt.make_speech(reply.text, word_s=0.16)

    def warm_up(self):
        pass


class PassThroughChannel:
    """Channel noise would overwrite the sample markers that `FakeSTT` decodes."""

    def __init__(self, *args, **options):
        self.condition = type("Quiet", (), {"truck": False})

    def process(self, samples):
        return samples


async def test_place_call_corrects_wrong_read_back_and_stores_job(tmp_path, monkeypatch):
    monkeypatch.setattr("sim.scripted_call.Channel", PassThroughChannel)
    script, stt = Script.load(EXAMPLES / "misheard_route.toml"), FakeSTT()
    parts = Parts(stt, ToneTTS(), FakeScorer())
    with closing(Store.open(StoreSettings(database_url=f"sqlite:///{tmp_path}/db"))) as store:
        result = await place_call(
            script, parts, store, IntakeSettings(), print, FakeSynthesizer(stt)
        )
        store.open_call(CallInfo(id="later", channel="simulator", is_test=True))
        stored = store.join("later", result.reference, script.truth.callback) or Request()

    report = json.loads(json.dumps(result.to_json()))
    assert (report["outcome"], report["wrong"]) == ("dispatched", [])
    assert report["fields"]["location"]["value"] == report["truth"]["location"]
    assert report["fields"]["location"]["state"] == "confirmed"
    assert "location" in report["read_backs"]
    assert any("fifteen" in t["text"] for t in report["transcript"] if t["speaker"] == "agent")
    assert {view.name: view.value for view in stored.fields}["location"]["road"] == "Route 50"
