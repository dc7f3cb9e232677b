import pytest

from voice.local.whisper_words import TimedToken, build_prompted_words, build_words, trim_repetition


def decode_words(*positions):
    """Each position maps candidate texts to probabilities, with the decoded text first."""
    texts = [next(iter(probabilities)) for probabilities in positions]
    tokens = [
        TimedToken(i, texts[i], list(probabilities.items()), i, i + 1)
        for i, probabilities in enumerate(positions)
    ]
    words = build_words(tokens, lambda ids: "".join(texts[i] for i in ids))
    return [(word.text, round(word.confidence, 2)) for word in words]


def test_confidence_pools_spellings_but_not_other_words():
    assert decode_words({" Yes": 0.5, " yes": 0.4, " Yeah": 0.1}, {".": 0.3}) == [("Yes.", 0.9)]
    assert decode_words({" 68": 0.4, " 6": 0.3, " Six": 0.2, " 58": 0.1}) == [("68", 0.9)]
    assert decode_words({" 50": 0.6, " 15": 0.4}) == [("50", 0.6)]


def test_word_confidence_is_minimum_over_tokens():
    plate = decode_words({" K": 0.99}, {"B": 0.3, "P": 0.2, "-": 0.5}, {"D": 0.99}, {" -": 0.9})
    assert plate == [("KBD", 0.6)]


@pytest.mark.parametrize(
    ("probabilities", "expected"),
    [
        ({" Yes": 0.7, " No": 0.1}, [("Yes?", 0.3)]),
        ({" Yeah": 0.6, " No": 0.008}, [("Yeah?", 0.3)]),
        ({" Yes": 0.9, " No": 0.008}, [("Yes", 0.9)]),
        ({" Now": 0.6, " No": 0.2}, [("No.", 0.2)]),
        ({" North": 0.3, " Go": 0.2}, [("North", 0.3)]),
    ],
)
def test_ambiguous_answer_is_biased_towards_no(probabilities, expected):
    assert decode_words(probabilities) == expected


def test_trim_repetition_keeps_first_period():
    assert trim_repetition([9, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1]) == [9, 1, 2, 3]
    assert trim_repetition([7] * 20) == [7]


def decode_prompted_words(prompt, *positions):
    """Each position is (text, probability with the prompt, probability without it)."""
    texts = [text for text, *_ in positions]
    with_prompt, without_prompt = (
        [
            TimedToken(i, text, [(text, probabilities[column])], i, i + 1)
            for i, (text, *probabilities) in enumerate(positions)
        ]
        for column in (0, 1)
    )
    words = build_prompted_words(
        with_prompt, without_prompt, prompt, lambda ids: "".join(texts[i] for i in ids)
    )
    return words and [(word.text, round(word.confidence, 2)) for word in words]


def test_prompt_raises_confidence_of_name_but_not_digit():
    words = decode_prompted_words("Hyundai 4 1 7", (" Hyundai", 0.95, 0.3), (" 4", 0.95, 0.3))
    assert words == [("Hyundai", 0.79), ("4", 0.3)]


def test_words_copied_from_prompt_are_rejected():
    assert (
        decode_prompted_words("4 1 7", (" 4", 0.9, 0.001), (" 1", 0.9, 0.002), (" 7", 0.9, 0.5))
        is None
    )


def test_probable_deleted_digit_lowers_confidence():
    assert decode_words({" 4": 0.99}, {".": 0.6, " 7": 0.4}) == [("4.", 0.6)]
    assert decode_words({" 4": 0.99}, {",": 0.6, " 7": 0.4}, {" 7": 0.9}) == [
        ("4,", 0.99),
        ("7", 0.9),
    ]
