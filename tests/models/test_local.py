"""The real Whisper and Piper."""

import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import soxr
from livekit import rtc

from health.scores import SAMPLE_RATE
from sim.audio.corpus import Corpus
from tests.support.shared import get_shared_path
from voice.errors import UserError
from voice.local import hub, whisper_files
from voice.local.piper import Piper, PiperTTS
from voice.local.runtime import WORKER_COUNT, open_session, run_inference
from voice.local.whisper import Whisper, WhisperSTT


@cache
def synthesize(text):
    return Piper.load().synthesize(text, deterministic=True)


def generate_silence(seconds):
    return np.zeros(int(seconds * SAMPLE_RATE), np.int16)


def to_plain_text(words):
    return re.sub(r"[^\w ]", "", " ".join(word.text for word in words).lower())


def test_transcribe_returns_words_with_times_and_confidences():
    first, second = synthesize("My battery is dead."), synthesize("Please send help.")
    words = Whisper.load().transcribe(np.concatenate([first, generate_silence(1.5), second]))
    assert to_plain_text(words) == "my battery is dead please send help"
    assert words[3].end_s == pytest.approx(len(first) / SAMPLE_RATE, abs=0.4)
    assert words[4].end_s > len(first) / SAMPLE_RATE + 1.5
    times = [time for word in words for time in (word.start_s, word.end_s)]
    assert times == sorted(times)
    assert all(0.4 < word.confidence <= 1 for word in words)


def test_transcribe_splits_long_audio_without_losing_words():
    segments = [
        synthesize("My battery is dead."),
        generate_silence(12),
        synthesize("The car is blue."),
        generate_silence(13),
    ]
    audio = np.concatenate([*segments, synthesize("Please send help."), generate_silence(1)])
    words = Whisper.load().transcribe(audio)
    assert to_plain_text(words) == "my battery is dead the car is blue please send help"
    assert words[-1].end_s == pytest.approx(len(audio) / SAMPLE_RATE - 1, abs=0.5)


@pytest.mark.parametrize("seconds", [0, 0.01, 0.2, 3])
def test_transcribe_returns_no_words_for_noise_or_silence(seconds):
    noise = (
        np.random.default_rng(0).normal(0, 2000, len(generate_silence(seconds))).astype(np.int16)
    )
    for audio in (generate_silence(seconds), noise):
        assert Whisper.load().transcribe(audio) == []


def test_recorded_keywords_are_recognised_and_noisy_no_is_never_yes():
    split = Corpus(get_shared_path("audio")).test
    answers = [r for r in split.filter_by_kind("keyword") if "speech_commands" in r.path.parts]
    transcripts = [
        to_plain_text(Whisper.load().transcribe(answer.load_samples())) for answer in answers
    ]
    correct_count = sum(
        text.replace("yeah", "yes") == answer.label
        for text, answer in zip(transcripts, answers, strict=True)
    )
    assert correct_count / len(answers) > 0.92  # one clip is 1.6%, and processors round differently

    traffic = split.filter_by_kind("traffic")[0].load_samples().astype(np.float32)
    for index, answer in enumerate(a for a in answers if a.label == "no"):
        speech = answer.load_samples().astype(np.float32)
        noise = np.resize(np.roll(traffic, -index * 4000), len(speech))
        noisy = speech + noise * (1 + index % 3) * speech.std() / noise.std()
        words = Whisper.load().transcribe((noisy / np.abs(noisy).max() * 20_000).astype(np.int16))
        # A word with a question mark is an unclear answer, which confirms nothing.
        statements = [word for word in words if not word.text.endswith("?")]
        assert not re.search(r"\b(yes|yeah|yep|okay|right)\b", to_plain_text(statements))


async def test_stt_plugin_transcribes_tts_plugin_at_48_khz_stereo():
    frame = await PiperTTS().synthesize("Hello. My battery is dead.").collect()
    resampled = soxr.resample(np.frombuffer(frame.data, np.int16), frame.sample_rate, 48_000)
    stereo = rtc.AudioFrame(np.repeat(resampled, 2).tobytes(), 48_000, 2, len(resampled))
    (speech,) = (await WhisperSTT().recognize(stereo)).alternatives
    assert "battery" in speech.text.lower() and speech.words == speech.text.split()
    assert speech.confidence == min(word.confidence for word in speech.words) > 0
    assert speech.words[-1].end_time <= frame.duration + 0.001


def test_piper_trims_leading_silence_and_ignores_phoneme_brackets():
    assert np.abs(synthesize("Please send help.")[: SAMPLE_RATE // 10]).max() > 200
    assert Piper.load().phonemize("[[cat]]") == Piper.load().phonemize("cat")
    assert len(Piper.load().synthesize(" \n")) == 0


def test_piper_phonemises_only_the_marked_sentences_as_spanish():
    piper = Piper.load()
    english, question, command = piper.phonemize("A person? ¿Quiere hablar? ¡Llame ahora!")
    assert [english] == piper.phonemize("A person?")
    # In Spanish "qu" is /k/, "h" is silent and "ll" is /j/.
    assert "".join(question).startswith("kj") and "h" not in question + command
    assert command[0] == "j"
    assert {"β", "ɾ", "ʝ"}.isdisjoint(question + command)


async def test_inference_cancelled_while_queued_never_runs():
    release, completed = threading.Event(), []
    busy = [asyncio.create_task(run_inference(release.wait)) for _ in range(WORKER_COUNT)]
    queued = asyncio.create_task(run_inference(lambda: completed.append("cancelled")))
    try:
        await asyncio.sleep(0)
        queued.cancel()
        await asyncio.wait([queued])
    finally:
        release.set()
    await asyncio.gather(*busy, run_inference(lambda: completed.append("later")))
    assert completed == ["later"]


def test_cached_models_load_once_without_network(monkeypatch):
    assert Whisper.load() is Whisper.load() and Piper.load() is Piper.load()

    def raise_connection_error(*args, **options):
        raise ConnectionError

    monkeypatch.setattr(hub, "hf_hub_download", raise_connection_error)
    Whisper(whisper_files.DEFAULT_MODEL), Piper(Piper.load().name)
    with pytest.raises(UserError, match=r"en_US-nobody-low.*download-files"):
        Piper.load("en_US-nobody-low")


@pytest.fixture
def copy_model(monkeypatch, tmp_path):
    """Return a substitute for the conversion that links the real model into a temporary cache."""
    source_paths = list(whisper_files.download_whisper().iterdir())

    def link_files(repo, model_directory):
        for path in source_paths:
            (model_directory / path.name).symlink_to(path)

    monkeypatch.setattr(whisper_files, "CACHE_DIRECTORY", tmp_path)
    monkeypatch.setattr(whisper_files, "_convert_checkpoint", link_files)
    return link_files


def test_conversion_is_atomic_and_runs_once(monkeypatch, tmp_path, copy_model):
    attempts = []

    def convert(repo, model_directory):
        attempts.append(model_directory)
        copy_model(repo, model_directory)
        if len(attempts) == 1:
            raise OSError(28, "No space left on device")
        (model_directory / "last").touch()

    monkeypatch.setattr(whisper_files, "_convert_checkpoint", convert)
    with pytest.raises(UserError, match="No space left"):
        whisper_files.download_whisper()
    with ThreadPoolExecutor(4) as pool:
        (model_directory,) = set(pool.map(lambda _: whisper_files.download_whisper(), range(4)))
    assert len(attempts) == 2 and (model_directory / "last").exists()
    assert [path for path in tmp_path.iterdir() if path.is_dir()] == [model_directory]


@pytest.mark.parametrize("name", ["decoder.onnx", "tokenizer.json", "silence.npz"])
@pytest.mark.parametrize("size", [None, 0, 5_000], ids=["deleted", "empty", "truncated"])
def test_damaged_model_is_converted_again(copy_model, name, size):
    path = whisper_files.download_whisper() / name
    expected_size = path.stat().st_size
    with path.open("rb") as file:
        prefix = file.read(size or 0)
    path.unlink()
    if size is not None:
        path.write_bytes(prefix)
    assert (whisper_files.download_whisper() / name).stat().st_size == expected_size


def test_unloadable_model_raises_one_line_with_its_path(tmp_path):
    (tmp_path / "voice.onnx").write_bytes(b"not a model")
    with pytest.raises(
        UserError, match=r"\Acannot load the model .*voice\.onnx.*download-files.*\Z"
    ):
        open_session(tmp_path / "voice.onnx")
