import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from voice.hearing import Utterance, Word
from voice.spoken.corrections import awaits_correction
from voice.tools.history import TranscriptHistory
from voice.tools.transcript import clean_utterance


def make_history(*turns):
    history = TranscriptHistory()
    for turn in turns:
        history.add(clean_utterance(Utterance.typed(turn)))
    return history


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Um, I... uh, I need the the key.", "I I need the key."),
        ("Well, like, do you know, um, what I like?", "do you know, what I like?"),
        ("Ticket X-K-4-4-0, please.", "Ticket XK440, please."),
        ("It is seven, seven, two, B, nine.", "It is 772B9."),
        ("Case W... um... 3-3-1. I think.", "Case W331. I think."),
        ("Case RT-5521 and case 4-4-1.", "Case RT5521 and case 441."),
        ("It is 47 a KD.", "It is 47AKD."),
        ("Tango Kilo four two", "TK42"),
        ("Call two oh two five five five oh one four seven.", "Call 2025550147."),
        ("Five, five, five, oh, one, four, seven.", "5550147."),
        ("Seat 4-1-B, I think.", "Seat 41B, I think."),
    ],
)
def test_clean_utterance_removes_fillers_and_joins_codes(text, expected):
    assert clean_utterance(Utterance.typed(text)).text == expected


@pytest.mark.parametrize(
    "text",
    [
        "Change 500 USD to EUR.",
        "It costs $12.50, or 1,200 a year.",
        "I want 2 3-bedroom flats.",
        "A 2-hour slot on March 3rd, 2031 at 10:30.",
        "Take me to the ER.",
        "Is 300 a US price?",
        "I need a 4 by 4 for 2, 3 days.",
        "Book it for Mike Adams.",
        "Wake me at three oh five.",
        "Room 12, oh, 14.",
        "Born three four sixty-one.",
        "Born 3/4/61.",
        "Convert USD 500 for me.",
    ],
)
def test_clean_utterance_keeps_ordinary_words_and_numbers(text):
    assert clean_utterance(Utterance.typed(text)).text == text


def test_joined_code_has_minimum_confidence():
    words = [
        Word(text, confidence=confidence)
        for text, confidence in [("K", 0.9), ("4", 0.2), ("2", 0.8)]
    ]
    assert clean_utterance(Utterance(tuple(words))).words == (Word("K42", confidence=0.2),)


@pytest.mark.parametrize(
    ("text", "retracted", "replacement"),
    [
        ("A table for four, no, six.", [4], [6]),
        ("A table in Leeds, sorry, York, for two.", ["Leeds", 2], ["York", 2]),
        ("Leeds on May 2nd. Wait, my boss called, make it May 9th.", ["May 2"], ["Leeds", "May 9"]),
        ("On June 4th, actually the 6th.", ["June 4"], ["June 6"]),
        ("From Leeds to York, no wait, from Hull.", ["Leeds", "York"], ["Hull", "York"]),
        ("3 nights under 200, I mean 4 nights.", [3, 200], [4, 200]),
        ("3 nights under 200, oh wait, 250.", [3, 200], [3, 250]),
        ("Ticket A-4-4, no, it's A-4-5.", ["A44"], ["A45"]),
        ("Go to the bank, no wait, the post office.", ["bank"], ["post office"]),
        ("Pay from cash, sorry, from credit.", ["cash"], ["credit"]),
        ("Send soup. No, never mind. Also, send tea.", ["soup"], ["tea"]),
        ("Go to Leeds. No, not Leeds, York.", ["Leeds"], ["York"]),
        ("Go to Leeds, no, York, no wait, Leeds.", ["York"], ["Leeds"]),
        ("March fourth, sixty-one, no, sixty-two.", ["March 4, 1961"], ["March 4, 1962"]),
        ("Born 3/4/61, sorry, 3/5/61.", ["March 4, 1961"], ["March 5, 1961"]),
        ("Ticket 4271902, sorry, it ends in three, not two.", ["4271902"], ["4271903"]),
        ("Ticket 4471902, it ends in three, not two.", ["4471902"], ["4471903"]),
        ("Ticket KB4471. No, the second letter is D.", ["KB4471"], ["KD4471"]),
        ("Go to Leeds no wait York", ["Leeds"], ["York"]),
    ],
)
def test_correction_retracts_old_values_and_keeps_replacements(text, retracted, replacement):
    assert make_history(text).find_retraction(retracted)
    assert not make_history(text).find_retraction(replacement)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("2 nights, no more than 300.", [2]),
        ("To Leeds, I can't wait to see York.", ["Leeds"]),
        ("Book for Ann Ray. Oh wait, also for Bo Lund.", ["Ann Ray"]),
        ("Book for Ann Ray. Actually, first look at trains to York.", ["Ann Ray"]),
        ("Go to the bank. Actually, the traffic is bad.", ["bank"]),
        ("Room 12 for 3 nights. Sorry, it's been 2 long days.", [12, 3]),
        ("Ticket 4471902 for two nights. Sorry, three, not two.", ["4471902"]),
        ("Ticket 4471902. Sorry, my card ends in 88.", ["4471902"]),
        ("Ticket 4471902. Call 5550147, not 5550148.", ["4471902"]),
        ("To Leeds on May 2nd, no, to Leeds on May 3rd.", ["Leeds"]),
    ],
)
def test_unrelated_cue_word_retracts_nothing(text, values):
    assert not make_history(text).find_retraction(values)


def test_withdrawal_retracts_only_last_request():
    history = make_history("Send soup.", "Send tea. No, forget it.")
    assert history.find_retraction(["tea"]) and not history.find_retraction(["soup"])


def test_correction_in_turn_after_cue_retracts_value():
    assert awaits_correction(make_history("On May 2nd. Oh, wait.").turn)
    assert not awaits_correction(make_history("No.").turn)
    assert make_history("On May 2nd.", "Oh, wait.", "May 9th.").find_retraction(["May 2"])


SAMPLE_WORDS = (
    "no wait, um ... the to Leeds A-1 4 four May 2nd never mind. and also actually — ? é $ 1.5"
)


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from(SAMPLE_WORDS.split()), max_size=12).map(" ".join), max_size=3)
)
def test_correction_indexes_are_in_range_for_any_words(turns):
    history = make_history(*turns)
    history.find_retraction(["Leeds", 4, "A1"])
    for correction in history.corrections:
        assert correction.old and max(correction.old.stop, correction.new.stop) <= len(
            history.words
        )
