"""Piper, as a blocking synthesiser and as a LiveKit TTS plugin."""

import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import soxr
from livekit.agents import DEFAULT_API_CONNECT_OPTIONS, APIConnectOptions, tts, utils
from piper_tts import PiperConfig, PiperVoice, SynthesisConfig

from health.scores import SAMPLE_RATE, Samples
from voice.errors import UserError
from voice.local.hub import fetch_model_file
from voice.local.runtime import cache_with_lock, open_session, run_inference

DEFAULT_VOICE = "en_US-ljspeech-medium"
_PEAK_AMPLITUDE = 0.7 * 32767
_SILENCE_THRESHOLD = 0.01 * _PEAK_AMPLITUDE
# Kept on each side when trimming silence, because a soft consonant starts below the threshold.
_MARGIN_SAMPLES = SAMPLE_RATE * 3 // 100
_SENTENCE_GAP = np.zeros(SAMPLE_RATE // 4, np.int16)
# A TTS plugin receives only text. These marks occur in no English text, so they identify Spanish.
_SPANISH_SENTENCE = re.compile(r"(¿[^?]*\?|¡[^!]*!)")
# An English voice was never trained on these Spanish phonemes, and garbles a sentence with them.
_ENGLISH_BY_SPANISH_PHONEME = str.maketrans(
    {"a": "ɑː", "e": "ɛ", "i": "iː", "o": "əʊ", "u": "uː"}  # noqa: RUF001
    | {"β": "b", "ɣ": "ɡ", "ʝ": "j", "ɾ": "ɹ", "r": "ɹ", "x": "h", "ɲ": "nj", "ʲ": ""}  # noqa: RUF001
)


def download_voice(voice: str = DEFAULT_VOICE) -> tuple[Path, Path]:
    """Return the paths of the voice's model and configuration files."""
    if voice.count("-") != 2:
        raise UserError(f"{voice!r} is not the name of a Piper voice, such as {DEFAULT_VOICE}")
    locale, speaker, quality = voice.split("-")
    name = f"{locale.partition('_')[0]}/{locale}/{speaker}/{quality}/{voice}.onnx"
    repo = "rhasspy/piper-voices"
    return fetch_model_file(repo, name), fetch_model_file(repo, f"{name}.json")


class Piper:
    def __init__(self, voice: str) -> None:
        model_path, config_path = download_voice(voice)
        self.name = voice
        session = open_session(model_path)
        config = PiperConfig.from_dict(json.loads(config_path.read_bytes()))
        self._voice = PiperVoice(session, config)
        self._spanish_voice = PiperVoice(session, replace(config, espeak_voice="es-419"))

    @staticmethod
    def load(voice: str = DEFAULT_VOICE) -> Piper:
        return _load_cached(voice)

    def synthesize(self, text: str, *, deterministic: bool = False) -> Samples:
        """Synthesise `text` without leading or trailing silence. Blocking and thread-safe.

        `deterministic` disables the voice's sampling noise, which makes the output deterministic.
        """
        sentences = [
            self.synthesize_sentence(phonemes, deterministic=deterministic)
            for phonemes in self.phonemize(text)
        ]
        segments = [segment for sentence in sentences for segment in (_SENTENCE_GAP, sentence)]
        return np.concatenate(segments[1:]) if segments else np.zeros(0, np.int16)

    def phonemize(self, text: str) -> list[list[str]]:
        """Return a list of phonemes for each sentence. One in "¿…?" or "¡…!" is read as Spanish."""
        # Piper interprets [[...]] as raw phonemes, and `text` may contain a caller's words.
        sanitised = " ".join(text.replace("[", " ").replace("]", " ").replace("\0", " ").split())
        sentences: list[list[str]] = []
        for segment in _SPANISH_SENTENCE.split(sanitised):
            if _SPANISH_SENTENCE.fullmatch(segment):
                sentences += [
                    list("".join(phonemes).translate(_ENGLISH_BY_SPANISH_PHONEME))
                    for phonemes in self._spanish_voice.phonemize(segment)
                ]
            else:
                sentences += self._voice.phonemize(segment.strip())
        return [phonemes for phonemes in sentences if phonemes]

    def synthesize_sentence(self, phonemes: list[str], *, deterministic: bool = False) -> Samples:
        config = SynthesisConfig(noise_scale=0, noise_w_scale=0) if deterministic else None
        audio = self._voice.phoneme_ids_to_audio(self._voice.phonemes_to_ids(phonemes), config)
        audio = soxr.resample(audio, self._voice.config.sample_rate, SAMPLE_RATE)
        audio *= _PEAK_AMPLITUDE / max(np.abs(audio).max(), 0.05)
        audible_indices = np.flatnonzero(np.abs(audio) > _SILENCE_THRESHOLD)
        if not len(audible_indices):
            return np.zeros(0, np.int16)
        start = max(0, audible_indices[0] - _MARGIN_SAMPLES)
        samples: Samples = audio[start : audible_indices[-1] + _MARGIN_SAMPLES].astype(np.int16)
        return samples


_load_cached = cache_with_lock(Piper)


class PiperTTS(tts.TTS[str]):
    def __init__(self, piper: Piper | None = None) -> None:
        super().__init__(
            capabilities=tts.TTSCapabilities(streaming=False),
            sample_rate=SAMPLE_RATE,
            num_channels=1,
        )
        self.piper = piper or Piper.load()

    @property
    def model(self) -> str:
        return self.piper.name

    @property
    def provider(self) -> str:
        return "local"

    def synthesize(
        self, text: str, *, conn_options: APIConnectOptions = DEFAULT_API_CONNECT_OPTIONS
    ) -> tts.ChunkedStream:
        return _PiperStream(self, text, conn_options)


class _PiperStream(tts.ChunkedStream):
    def __init__(self, plugin: PiperTTS, text: str, conn_options: APIConnectOptions) -> None:
        super().__init__(tts=plugin, input_text=text, conn_options=conn_options)
        self._piper = plugin.piper

    async def _run(self, output_emitter: tts.AudioEmitter) -> None:
        output_emitter.initialize(
            request_id=utils.shortuuid(),
            sample_rate=SAMPLE_RATE,
            num_channels=1,
            mime_type="audio/pcm",
        )
        # One job per sentence, so playback starts sooner and other calls share the pool fairly.
        gap = b""
        for phonemes in await run_inference(partial(self._piper.phonemize, self.input_text)):
            samples = await run_inference(partial(self._piper.synthesize_sentence, phonemes))
            output_emitter.push(gap + samples.tobytes())
            gap = _SENTENCE_GAP.tobytes()
            output_emitter.flush()
