"""Give a `ToolRunner` turns that pass the audio gate."""

from dataclasses import replace

from health.scores import SpanRisk
from voice.hearing import Utterance

CLEAN = SpanRisk(0.0, 0.0, burst=False, second_voice=False)


def add_turn(runner, text):
    words = Utterance.typed(text).words
    runner.add_turn(Utterance(tuple(replace(word, audio=CLEAN) for word in words)))
