"""Schedules a passing truck so that it masks a spoken number."""

import re
from random import Random

from num2words import num2words

from sim.audio.channel import TRUCK_S
from sim.caller.policy import SpokenReply

_NUMBER_WORD = re.compile(rf"\b({'|'.join(num2words(n) for n in range(100))})\b", re.IGNORECASE)


def choose_truck_time_s(reply: SpokenReply, speech_s: float, seed: int) -> float | None:
    """Return the offset at which a truck masks a number in `reply`, or `None` for no truck.

    A number's relative position in the text approximates its position in the audio. The
    probability of a truck halves with each repetition of the reply.
    """
    rng = Random(seed)
    number_matches = list(_NUMBER_WORD.finditer(reply.text))
    if not number_matches or rng.random() >= 0.5**reply.repetition_index:
        return None
    relative_position = sum(rng.choice(number_matches).span()) / 2 / len(reply.text)
    return max(0.0, relative_position * speech_s - TRUCK_S / 2)
