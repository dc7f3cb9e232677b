from itertools import combinations

import numpy as np
import pytest
import soundfile

from health.scores import SAMPLE_RATE
from sim.audio.channel import CONDITIONS, Channel
from sim.audio.corpus import Corpus
from sim.caller.synthesizer import SPEECH_RMS
from tests.support.shared import get_shared_path
from voice.errors import UserError


def generate_tone(hz, seconds=2):
    t = np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    return (SPEECH_RMS * np.sqrt(2) * np.sin(2 * np.pi * hz * t)).astype(np.int16)


def generate_silence(seconds):
    return np.zeros(seconds * SAMPLE_RATE, np.int16)


def compute_level_db(samples):
    return 20 * np.log10(samples.std() / SPEECH_RMS)


@pytest.mark.parametrize("name", CONDITIONS)
def test_channel_output_depends_on_seed_and_not_on_frame_size(name):
    def process_in_frames(seed, frame_count):
        channel = Channel(name, seed, talker=generate_tone(700))
        channel.pass_truck(0.5)
        return np.concatenate(
            [channel.process(p) for p in np.array_split(generate_tone(440), frame_count)]
        )

    assert np.abs(process_in_frames(1, 1) - process_in_frames(1, 37)).max() <= 1
    assert np.abs(process_in_frames(1, 1) - process_in_frames(2, 1)).max() > 100


def test_channel_adds_noise_to_silence_and_applies_condition_changes():
    channel = Channel("road_5db", talker=generate_tone(700))
    assert compute_level_db(channel.process(generate_silence(20))) == pytest.approx(-5, abs=0.2)
    channel.condition = CONDITIONS["quiet"]
    assert compute_level_db(channel.process(generate_silence(2))) < -35
    channel.condition = CONDITIONS["second_talker"]
    assert compute_level_db(channel.process(generate_silence(2))) == pytest.approx(-5, abs=0.2)


def test_pass_truck_adds_burst_at_requested_offset():
    channel = Channel("truck")
    channel.process(generate_silence(1))
    channel.pass_truck(in_s=1.0)
    is_loud = [
        compute_level_db(frame) > -12
        for frame in channel.process(generate_silence(3)).reshape(30, -1)
    ]
    assert np.flatnonzero(is_loud).tolist() == list(range(10, 16))


def test_g711_attenuates_frequencies_outside_its_band():
    assert compute_level_db(Channel("g711").process(generate_tone(1000))) == pytest.approx(0, abs=1)
    assert compute_level_db(Channel("g711").process(generate_tone(5000))) < -30


def test_packet_loss_condition_drops_ten_percent_of_packets():
    packets = Channel("packet_loss").process(generate_tone(440, 60)).reshape(-1, 320)
    assert np.mean(~packets.any(axis=1)) == pytest.approx(0.1, abs=0.03)


def test_corpus_splits_share_no_speaker_recording_or_voice():
    corpus = Corpus(get_shared_path("audio"))
    splits = [corpus.train, corpus.tune, corpus.test]
    names = [{r.speaker or r.path for r in s.recordings} | set(s.voices) for s in splits]
    assert not any(a & b for a, b in combinations(names, 2))
    assert all(
        s.filter_by_kind(kind) for s in splits for kind in ("phone_number", "traffic", "rir")
    )


def test_unlisted_corpus_with_bom_and_blank_rows_loads_as_test_split(tmp_path):
    soundfile.write(tmp_path / "a.wav", generate_tone(440), SAMPLE_RATE)
    text = "\ufeff\r\nPath, kind,label,speaker\r\n\r\na.wav, keyword ,yes,someone\r\n,,,\r\n"
    (tmp_path / "manifest.csv").write_bytes(text.encode())
    corpus = Corpus(tmp_path)
    (recording,) = corpus.test.filter_by_kind("keyword")
    assert np.array_equal(recording.load_samples(), generate_tone(440))
    assert not corpus.train.recordings and not corpus.tune.recordings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "columns path"),
        ("path;kind;label;speaker\n", "comma-separated"),
        ("path,kind,label,speaker\n", "no recordings"),
        ("path,kind,label,speaker\ngone.wav,wind,,\n", "line 2: there is no file 'gone.wav'"),
    ],
)
def test_invalid_manifest_raises_error_naming_the_file(tmp_path, text, message):
    (tmp_path / "manifest.csv").write_text(text)
    with pytest.raises(UserError, match=f"manifest.csv.*{message}"):
        Corpus(tmp_path)
