"""Measures whether WebRTC's noise suppression helps Whisper with dictated strings.

    python -m tests.rooms.noise_filter_benchmark AUDIO_DIR

Each string is transcribed twice in the same noise, with and without the filter.
No parameter is tuned.
"""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
from scipy.stats import binomtest

from dispatch.worker.noise import FRAME_MS, WebRtcFilter
from health.scores import SAMPLE_RATE
from sim.audio.channel import CONDITIONS, Channel, to_samples
from sim.audio.corpus import Corpus, Split
from sim.audio.noise import compute_active_rms
from sim.caller.synthesizer import SPEECH_RMS
from voice import pipe
from voice.local.whisper import Whisper
from voice.spoken import normalise_identifier

STRING_COUNT = 75
KINDS = ("phone_number", "zip_code", "alphanumeric")
FRAME_SAMPLES = SAMPLE_RATE * FRAME_MS // 1000
LEAD_IN_SAMPLES = 3 * SAMPLE_RATE  # lets the filter adapt, as it does during the greeting


def apply_filter(samples):
    noise_filter = WebRtcFilter()
    frames = np.pad(samples, (0, -len(samples) % FRAME_SAMPLES)).reshape(-1, FRAME_SAMPLES)
    return np.concatenate(
        [pipe.to_samples(noise_filter._process(pipe.to_frame(frame))) for frame in frames]
    )


def normalise_transcript(text):
    return "".join(filter(str.isalnum, normalise_identifier(text).upper()))


def main(directory):
    corpus, whisper = Corpus(directory), Whisper.load()
    all_recordings = Split(
        "test", corpus.train.recordings + corpus.tune.recordings + corpus.test.recordings
    )
    dictated = [
        recording
        for recording in all_recordings.filter_by_kind(*KINDS)
        if " " not in normalise_identifier(recording.label)
    ]
    strings = Random(0).sample(dictated, STRING_COUNT)
    print("line      noise     wrong without  wrong with  fixed  broken  sign test")
    for narrowband in (False, True):
        for name in ("road_5db", "road_0db"):
            error_counts = Counter()
            for seed, string in enumerate(strings):
                speech = string.load_samples().astype(np.float32)
                speech = to_samples(speech * SPEECH_RMS / compute_active_rms(speech))
                channel = Channel(
                    replace(CONDITIONS[name], narrowband=narrowband), seed, all_recordings
                )
                noisy = channel.process(np.pad(speech, (LEAD_IN_SAMPLES, FRAME_SAMPLES)))
                transcripts = (
                    whisper.transcribe(audio[LEAD_IN_SAMPLES:])
                    for audio in (noisy, apply_filter(noisy))
                )
                texts = (" ".join(word.text for word in words) for words in transcripts)
                expected = normalise_transcript(string.label)
                error_counts[tuple(normalise_transcript(text) != expected for text in texts)] += 1
            both = error_counts[True, True]
            fixed = error_counts[True, False]
            broken = error_counts[False, True]
            p_value = binomtest(fixed, fixed + broken).pvalue if fixed + broken else 1
            bandwidth = "8 kHz" if narrowband else "wideband"
            counts = f"{both + fixed:13} {both + broken:11} {fixed:6} {broken:7}"
            print(f"{bandwidth:9} {name:9} {counts}  p = {p_value:.3f}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
