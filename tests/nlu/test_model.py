"""The encoder's file, its tokenizer, and the shape of what it returns."""

from importlib.resources import files
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.nlu.model.reader import MODEL_FILENAME, WINDOW_WORDS, read_turn
from dispatch.nlu.model.tokenizer import Tokenizer

VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "name", "jose", "a", "ab", "##c", "'", "s"]


def test_model_file_is_within_size_limit():
    assert len(files("dispatch.nlu.model").joinpath(MODEL_FILENAME).read_bytes()) <= 30_000_000


def test_tokenizer_takes_longest_piece_and_keeps_word_and_case():
    encoding = Tokenizer(VOCABULARY).encode("name", ["José\u2019s", "ABC", "\u4f60"])
    pieces = [VOCABULARY[index] for index in encoding.ids]
    assert pieces == ["[CLS]", "name", "[SEP]", "jose", "'", "s", "ab", "##c", "[UNK]", "[SEP]"]
    assert encoding.word_indexes == [-1, -1, -1, 0, 0, 0, 1, 1, 2, -1]
    assert encoding.shapes == [0, 0, 0, 2, 2, 2, 3, 3, 1, 0]


def test_reading_gives_span_role_and_probability():
    words = ("A", "red", "Ford", "hit", "my", "blue", "Honda", "Civic.")
    reading = read_turn("problem", words)
    slots = [(slot.kind, words[slot.words.start], slot.role) for slot in reading.slots]
    assert ("make", "Ford", "other") in slots and ("make", "Honda", "own") in slots
    assert reading.has_act("accident")


@pytest.mark.parametrize("sentence_count", [20, 2000])
def test_slot_indexes_of_long_turn_refer_to_whole_turn(sentence_count):
    words = ("What a day this has been. " * sentence_count + "It's a blue Honda Civic.").split()
    assert len(words) > 2 * WINDOW_WORDS
    (slot,) = read_turn("vehicle", tuple(words)).find_slots("make")
    assert words[slot.words.start : slot.words.stop] == ["Honda"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(words=st.lists(st.text(max_size=50) | st.just("1.2.3.4.5.6.7.8"), max_size=90))
def test_any_words_give_ordered_slots_and_valid_probabilities(words):
    reading = read_turn("location", tuple(words))
    assert all(0 <= s.words.start < s.words.stop <= len(words) for s in reading.slots)
    assert all(first.words.stop <= second.words.start for first, second in pairwise(reading.slots))
    assert all(0 < slot.probability <= 1 for slot in reading.slots)
    assert all(0 < probability <= 1 for probability in reading.acts.values())
