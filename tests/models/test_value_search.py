"""The search for values, on scripted model outputs."""

import itertools
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from voice.hearing import Expectation, Word
from voice.local.character_edits import CharacterEditor, TimedCharacters
from voice.local.character_search import choose_characters
from voice.local.characters import FRAME_S, LABELS
from voice.local.ctc import score_labels, search_labels
from voice.local.name_search import choose_names
from voice.local.short_answers import choose_short_answer
from voice.spoken.characters import extract_characters

WORD_S = 0.4
TEN_DIGITS = r"\d{10}"


def make_words(text, confidence=0.9):
    return [
        Word(word, index * WORD_S, (index + 1) * WORD_S, confidence)
        for index, word in enumerate(text.split())
    ]


def make_probabilities(*positions):
    """Each position lasts `WORD_S`, and is a label or a mapping of labels to probabilities."""
    frame_count = round(WORD_S / FRAME_S)
    probabilities = np.full((len(positions) * frame_count, len(LABELS)), 1e-7, np.float32)
    probabilities[:, 0] = 1
    for index, position in enumerate(positions):
        row = probabilities[index * frame_count + frame_count // 2]
        row[0] = 1e-7
        for label, probability in (
            position if isinstance(position, dict) else {position: 1}
        ).items():
            row[LABELS.index(label)] = probability
    return probabilities


def choose_digits(text, *positions, confidence=0.9):
    """Whisper prefers its own transcript to any other by 3 nats."""
    words = make_words(text, confidence)
    return choose_characters(
        words,
        make_probabilities(*positions),
        "digits",
        TEN_DIGITS,
        lambda transcripts: [0 if transcript == words else -3 for transcript in transcripts],
    )


def join_words(words):
    return " ".join(word.text for word in words)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("my number is 555-0147.", "5550147"),
        ("fifty one fifty, fifteen", "515015"),
        ("double five oh triple two", "55O222"),
        ("three hundred and eight", "308"),
        ("two thousand", "2000"),
        ("B as in bravo, A as in alpha, 7", "BA7"),
        ("I think it is A J 4", "AJ4"),
        ("twenty-one", "21"),
    ],
)
def test_extract_characters(text, expected):
    assert "".join(extract_characters(text.split())) == expected


@given(st.integers(0, 1000))
@settings(max_examples=20, derandomize=True)
def test_ctc_search_and_score_equal_the_sum_over_paths(seed):
    probabilities = np.random.default_rng(seed).dirichlet([5, 5, 5], 5).astype(np.float32)
    expected = {}
    for path in itertools.product(range(3), repeat=5):
        labels = tuple(label for label, _ in itertools.groupby(path) if label)
        expected[labels] = expected.get(labels, 0) + probabilities[range(5), path].prod()
    found = search_labels(probabilities, 100)
    for labels, probability in expected.items():
        assert found[labels].probability == pytest.approx(probability, rel=1e-3)
        assert math.exp(score_labels(probabilities, labels)) == pytest.approx(probability, rel=1e-3)


@given(
    st.lists(st.sampled_from(["5", "five", "202-555", "0147,", "um", "fifty", "7."]), max_size=6),
    st.text("0123456789", max_size=12),
)
@settings(max_examples=200, derandomize=True)
def test_rewritten_transcript_dictates_the_target(texts, target):
    editor = CharacterEditor(make_words(" ".join(texts), confidence=0.5), "digits")
    times_s = [0.3 * index for index in range(len(target))]
    assert editor.read_text(editor.rewrite(TimedCharacters(target, times_s))) == target


@pytest.mark.parametrize(
    ("last_letter", "expected"),
    [({"C": 0.9, "T": 0.1}, "JANET"), ({"C": 1 - 1e-5, "T": 1e-5}, "JANEC")],
)
def test_common_name_wins_only_where_the_audio_is_doubtful(last_letter, expected):
    words = make_words("J A N E C")
    chosen = choose_characters(
        words,
        make_probabilities(*"JANE", last_letter),
        "letters",
        "",
        lambda transcripts: [0 if transcript == words else -3 for transcript in transcripts],
        ("Janet", "Bishop"),
    )
    assert join_words(chosen).replace(" ", "") == expected


def test_doubled_and_dropped_digits_are_corrected():
    assert (
        join_words(choose_digits("2 0 2 5 5 5 5 0 1 4 7", *"2025550147")) == "2 0 2 5 5 5 0 1 4 7"
    )
    assert join_words(choose_digits("202-555-014", *"2025550147")) == "2025550147"


@pytest.mark.parametrize("digits", ["5550147", "202555014", "20255501478", "0225550147"])
def test_digits_are_not_changed_to_fit_a_phone_number(digits):
    assert re.sub(r"\D", "", join_words(choose_digits(" ".join(digits), *digits))) == digits


def test_doubtful_digit_has_a_posterior_and_a_rival():
    words = choose_digits("2 0 2 5 5 5 0 1 4 9", *"202555014", {"9": 0.4, "5": 0.6})
    assert min(word.confidence for word in words[:-1]) > 0.98
    assert 0.5 < words[-1].confidence < 0.8
    assert words[-1].alternatives[0].text == "5"


def test_strings_outside_the_beam_keep_their_probability():
    noise = dict.fromkeys("0123456789", 0.1)
    words = choose_digits("2 0 2 5 5 5 0 1 4 7", *[noise] * 10)
    assert math.prod(word.confidence for word in words) < 0.01


def test_confident_words_are_not_replaced_by_characters():
    assert (
        join_words(choose_digits("the car is on fire", "_", "_", "3", "0", "5"))
        == "the car is on fire"
    )
    assert join_words(choose_digits("2 0 2 fine", *"2025")) == "2 0 2 fine"
    assert join_words(choose_digits("2 0 2 fine", *"2025", confidence=0.3)) == "2 0 2 5"
    assert join_words(choose_digits("2 0 2 fire", *"2025", confidence=0.3)) == "2 0 2 fire"


def test_character_model_alone_gives_no_short_value():
    assert choose_digits("", "_", "8") == []
    assert join_words(choose_digits("Hey, baby.", *"202", confidence=0.1)) == "2, 0. 2"


@pytest.mark.parametrize(
    ("text", "confidence", "position", "expected"),
    [
        ("Go.", 0.2, "-", "No."),
        ("", 0, "!", "Stop."),
        ("Help.", 0.2, "-", "Help."),
        ("Go.", 0.6, "-", "Go."),
        ("Yeah.", 0.9, {"+": 0.6, "-": 0.4}, "Yeah?"),
        ("Yeah?", 0.3, "+", "Yeah."),
        ("Guess.", 0.2, "+", "Guess."),
        ("", 0, "+", ""),
    ],
)
def test_yes_needs_both_models_and_no_needs_one(text, confidence, position, expected):
    words, expectation = make_words(text, confidence), Expectation(is_yes_or_no=True)
    assert (
        join_words(choose_short_answer(words, make_probabilities(position), expectation))
        == expected
    )


@pytest.mark.parametrize(("penalty", "expected"), [(2, "Kia Sorento."), (15, "Kia Serento.")])
def test_listed_name_needs_the_support_of_the_audio(penalty, expected):
    words = make_words("a blue Kia Serento.", confidence=0.5)
    chosen = choose_names(
        words,
        ("Kia Sorento", "Honda Civic"),
        lambda transcripts: [0 if transcript == words else -penalty for transcript in transcripts],
    )
    assert join_words(chosen) == f"a blue {expected}"
    assert chosen[-1].confidence <= 0.9
    assert {chosen[-1].text, chosen[-1].alternatives[0].text} == {"Sorento.", "Serento."}


@pytest.mark.parametrize("text", ["the car's on fire", "Oak Hill Road", "Ford F-650"])
def test_listed_name_removes_no_word_that_matters(text):
    names = ("Fiero", "Pontiac Sunfire", "Oak Road", "Ford F-250")
    words = make_words(text, 0.5)
    chosen = choose_names(words, names, lambda rivals: [-2 * (rival != words) for rival in rivals])
    assert text.split()[-2] in join_words(chosen)
    assert join_words(chosen).endswith(text.split()[-1])


def test_decoded_name_that_is_listed_gains_confidence():
    words = make_words("a Kia Sorento", 0.5)
    chosen = choose_names(words, ("Kia Sorento",), lambda transcripts: [0] * len(transcripts))
    assert [round(word.confidence, 2) for word in chosen] == [0.5, 0.95, 0.95]
