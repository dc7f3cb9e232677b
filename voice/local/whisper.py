"""Whisper, as a blocking recogniser and as a LiveKit STT plugin."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import soxr
from livekit import rtc
from livekit.agents import NOT_GIVEN, APIConnectOptions, LanguageCode, NotGivenOr, stt
from livekit.agents.types import TimedString
from livekit.agents.utils import AudioBuffer

from health.scores import SAMPLE_RATE, Samples
from voice.hearing import NO_EXPECTATION, Expectation, Word
from voice.local.character_search import choose_characters
from voice.local.characters import ENCODER_REPO, CharacterModel
from voice.local.name_search import choose_names
from voice.local.runtime import cache_with_lock, run_inference
from voice.local.short_answers import choose_short_answer
from voice.local.whisper_files import DEFAULT_MODEL, download_whisper
from voice.local.whisper_network import (
    FRAMES_PER_S,
    Decoding,
    EncodedClip,
    Network,
    Token,
    align_tokens,
)
from voice.local.whisper_tokenizer import Tokenizer
from voice.local.whisper_words import TimedToken, build_prompted_words, build_words, trim_repetition

_MAX_CLIP_S = 28
_MIN_CLIP_S = 0.05
# Exceeds any speaking rate, even for spelling with a comma after each letter.
_MAX_TOKENS_PER_S = 10
_TOKEN_LIMIT_MARGIN = 16
_REPETITION_CONFIDENCE = 0.01
# Together with the longest transcript, this fills the decoder's 448 positions.
_MAX_PROMPT_TOKENS = 140


class Whisper:
    def __init__(self, repo: str) -> None:
        model_directory = download_whisper(repo)
        self.name = repo
        self._network = Network(model_directory)
        self._tokenizer = Tokenizer(model_directory / "tokenizer.json")
        self._character_model = CharacterModel() if repo == ENCODER_REPO else None

    @staticmethod
    def load(repo: str = DEFAULT_MODEL) -> Whisper:
        return _load_cached(repo)

    def transcribe(
        self,
        samples: Samples,
        expectation: Expectation = NO_EXPECTATION,
        cancel_event: threading.Event | None = None,
    ) -> list[Word]:
        """Return the words in `samples`, timed from the first sample. Blocking and thread-safe.

        Setting `cancel_event` stops decoding at the next token, and the result must then be
        discarded.
        """
        return [
            word.shift(offset_s)
            for offset_s, clip in _split_into_clips(samples)
            for word in self._transcribe_clip(clip, expectation, cancel_event or threading.Event())
        ]

    def _transcribe_clip(
        self, samples: Samples, expectation: Expectation, cancel_event: threading.Event
    ) -> list[Word]:
        duration_s = len(samples) / SAMPLE_RATE
        if duration_s < _MIN_CLIP_S or not samples.any() or cancel_event.is_set():
            return []
        clip = self._network.encode(samples)
        decoding, words = self._decode(clip, duration_s, expectation.prompt, cancel_event)
        if words is None:
            decoding, words = self._decode(clip, duration_s, "", cancel_event)
        if cancel_event.is_set():
            return []
        score_transcripts = partial(self._score_transcripts, decoding)
        words = words or []
        words = choose_names(words, expectation.names, score_transcripts)
        if self._character_model and (expectation.dictation or len(words) <= 1):
            probabilities = self._character_model.compute_probabilities(clip)
            words = choose_short_answer(words, probabilities, expectation)
            if expectation.dictation:
                words = choose_characters(
                    words,
                    probabilities,
                    expectation.dictation,
                    expectation.complete_pattern,
                    score_transcripts,
                    expectation.common_names,
                )
        return words

    def _score_transcripts(
        self, decoding: Decoding, transcripts: Sequence[Sequence[Word]]
    ) -> list[float]:
        texts = ("".join(f" {word.text}" for word in words) for words in transcripts)
        return self._network.score_variants(decoding, list(map(self._tokenizer.encode, texts)))

    def _decode(
        self, clip: EncodedClip, duration_s: float, prompt: str, cancel_event: threading.Event
    ) -> tuple[Decoding, list[Word] | None]:
        max_tokens = _TOKEN_LIMIT_MARGIN + round(duration_s * _MAX_TOKENS_PER_S)
        decoding = self._network.decode(
            clip,
            self._tokenizer.encode(prompt and f" {prompt}")[-_MAX_PROMPT_TOKENS:],
            lambda token_count: token_count < max_tokens and not cancel_event.is_set(),
        )
        if not decoding.tokens or cancel_event.is_set():
            return decoding, []
        return decoding, self._build_words(decoding, duration_s, prompt)

    def _build_words(self, decoding: Decoding, duration_s: float, prompt: str) -> list[Word] | None:
        """Return `None` if `prompt` caused a repetition loop or was copied into the output."""
        tokens = decoding.tokens
        is_looping = tokens[-1].id != self._network.eos_id
        if is_looping and prompt:
            return None
        if is_looping:
            tokens = tokens[: len(trim_repetition([token.id for token in tokens])) + 1]
        probabilities = [token.probabilities for token in tokens]
        timed_tokens = self._build_timed_tokens(tokens, probabilities, duration_s)
        if not prompt:
            words = build_words(timed_tokens, self._tokenizer.decode)
            if is_looping:
                return [replace(word, confidence=_REPETITION_CONFIDENCE) for word in words]
            return words
        probabilities = self._network.rescore_without_prompt(decoding.clip, tokens)
        unprompted_tokens = self._build_timed_tokens(tokens, probabilities, duration_s)
        return build_prompted_words(timed_tokens, unprompted_tokens, prompt, self._tokenizer.decode)

    def _build_timed_tokens(
        self, tokens: list[Token], probabilities: list[dict[int, float]], duration_s: float
    ) -> list[TimedToken]:
        """The last token gets no text: it is the end of text, or the start of a repetition."""
        starts_s = [min(frame / FRAMES_PER_S, duration_s) for frame in align_tokens(tokens)]
        ends_s = [*starts_s[1:], duration_s]
        detokenize = self._tokenizer.decode
        return [
            TimedToken(
                self._network.eos_id if token is tokens[-1] else token.id,
                "" if token is tokens[-1] else detokenize([token.id]),
                [(detokenize([token_id]), p) for token_id, p in candidates.items()],
                start_s,
                end_s,
            )
            for token, candidates, start_s, end_s in zip(
                tokens, probabilities, starts_s, ends_s, strict=True
            )
        ]


_load_cached = cache_with_lock(Whisper)


def _split_into_clips(samples: Samples) -> Iterator[tuple[float, Samples]]:
    """Yield (offset in seconds, clip), splitting at the quietest 200 ms of a clip's second half."""
    start, max_length, block_size = 0, _MAX_CLIP_S * SAMPLE_RATE, SAMPLE_RATE // 5
    while len(samples) - start > max_length:
        middle = start + max_length // 2
        levels = samples[middle : start + max_length].reshape(-1, block_size).std(axis=1)
        end = middle + int(levels.argmin()) * block_size + block_size // 2
        yield start / SAMPLE_RATE, samples[start:end]
        start = end
    yield start / SAMPLE_RATE, samples[start:]


class WhisperSTT(stt.STT[str]):
    """Word times are relative to the start of the buffer."""

    def __init__(self, whisper: Whisper | None = None) -> None:
        super().__init__(
            capabilities=stt.STTCapabilities(
                streaming=False, interim_results=False, aligned_transcript="word"
            )
        )
        self._whisper = whisper or Whisper.load()

    @property
    def model(self) -> str:
        return self._whisper.name

    @property
    def provider(self) -> str:
        return "local"

    async def recognize_words(self, samples: Samples, expectation: Expectation) -> list[Word]:
        cancel_event = threading.Event()
        try:
            return await run_inference(
                partial(self._whisper.transcribe, samples, expectation, cancel_event)
            )
        finally:
            cancel_event.set()

    async def _recognize_impl(
        self,
        buffer: AudioBuffer,
        *,
        language: NotGivenOr[str] = NOT_GIVEN,
        conn_options: APIConnectOptions,
    ) -> stt.SpeechEvent:
        samples = _convert_frame(rtc.combine_audio_frames(buffer))
        words = await self.recognize_words(samples, NO_EXPECTATION)
        speech_data = stt.SpeechData(
            language=LanguageCode("en"),
            text=" ".join(word.text for word in words),
            start_time=words[0].start_s if words else 0.0,
            end_time=words[-1].end_s if words else 0.0,
            confidence=min((word.confidence for word in words), default=0.0),
            words=[TimedString(w.text, w.start_s, w.end_s, w.confidence) for w in words],
        )
        return stt.SpeechEvent(stt.SpeechEventType.FINAL_TRANSCRIPT, alternatives=[speech_data])


def _convert_frame(frame: rtc.AudioFrame) -> Samples:
    channels = np.frombuffer(frame.data, np.int16).reshape(-1, frame.num_channels)
    samples: Samples = channels.mean(axis=1).astype(np.int16)
    if frame.sample_rate != SAMPLE_RATE:
        samples = soxr.resample(samples, frame.sample_rate, SAMPLE_RATE)
    return samples
