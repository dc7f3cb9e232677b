"""The prompts that every form shares. A field's own questions are in its spec."""

from collections.abc import Sequence

from health.scores import Score
from voice.forms import read_back
from voice.forms.entries import Entry
from voice.forms.topic import Question
from voice.forms.values import Value
from voice.prompt import Prompt

GOT_IT = Prompt("Got it.")
THANKS = Prompt("Thank you.")
NO_PROBLEM = Prompt("That's okay.")
SORRY = Prompt("Sorry about that.")
MISSED_THAT = Prompt("Sorry, I didn't catch that.")
"""Only for speech that was not heard."""
NOT_AN_ANSWER = Prompt("Sorry, let me ask that again.")
NEED_YES_OR_NO = Prompt("I need a yes or a no.")
NEED_CHOICE = Prompt("I need to know which one.")
RECHECK_LEAD_IN = Prompt("I want to get this right.")
OKAY = Prompt("Okay.")
NOTED = Prompt("I've made a note of that.")
AUTOMATED = Prompt("I'm an automated assistant. You can ask for a person at any time.")
MOVING_ON = Prompt("Let's leave that for now.")
STILL_THERE = Prompt("Are you still there?")
TAKE_YOUR_TIME = Prompt("Take your time. I'm here.")
NOT_SENT_YET = Prompt("I haven't sent your request yet.")
WHAT_TO_CHANGE = Prompt("What would you like to change?")
ONE_MOMENT = Prompt("One moment, please.")
CANCELLED = Prompt("Your request is cancelled. Goodbye.")
NOT_CANCELLED = Prompt("Okay, I haven't cancelled anything.")
GOODBYE = Prompt("Goodbye.")
CANNOT_HEAR = Prompt("I'm sorry, I can't hear you.")
CANNOT_SAVE = Prompt("I'm sorry, our system failed, and I couldn't put that through.")
CANNOT_COMPLETE = Prompt("I'm not able to do that on this call. Please call us again. Goodbye.")

OPENERS = (GOT_IT, THANKS, read_back.LEAD_IN, RECHECK_LEAD_IN, SORRY, MISSED_THAT, NO_PROBLEM)
"""Replies often start with these, so they are synthesised in advance."""

_WHICH_PART = Prompt("Which part is wrong, and what should it be?")
_RECONFIRM = Prompt("Was that correct? You can also press one if it was, or two if it wasn't.")
_OPTION_KEYS = "Press one for the first, two for the second, or three for neither."
_REVIEW_LEAD_IN = Prompt("I may have misheard this.")
_REVIEW = Prompt("Should I keep that, or change it?")
_KEYPAD_REVIEW = Prompt("Say keep it, or change it. Or press one to keep it, or two to change it.")
_USE_CALLER_ID = Prompt("Can we call you back on that number?")
_AUDIO_HINTS = (
    ("interfering_speech", 0.35, "I hear another voice. If a radio is on, turn it off."),
    ("noise", 0.45, "It's noisy there. If a window is open, closing it will help."),
    ("speaker_reverb", 0.5, "If you're on speakerphone, try holding the phone to your ear."),
)


def build_question(question: Question, value: Value | None) -> Prompt:
    if question.kind == "which_part":
        return _WHICH_PART
    if question.kind == "reconfirm":
        return _RECONFIRM
    if recheck := question.recheck:
        has_keys = question.is_choice and question.method == "keypad"
        text = f"{recheck.text} {_OPTION_KEYS}" if has_keys else recheck.text
        return Prompt(text, is_cacheable=not question.is_choice)
    return Prompt(question.subject.get_question_text(question, value))


def build_field_read_back(
    entries: Sequence[Entry], *, is_amendment: bool, offers_keypad: bool
) -> list[Prompt]:
    """`entries[0]` is the field in question, and is said last."""
    lead_in = "" if is_amendment else entries[0].spec.read_back_lead_in
    statements = [_state_value(entry, entry.spec.read_back_template) for entry in entries[::-1]]
    return read_back.build_read_back(
        statements,
        lead_in=Prompt(lead_in) if lead_in else read_back.LEAD_IN,
        question=read_back.KEYPAD_QUESTION if offers_keypad else read_back.QUESTION,
    )


def build_review(entry: Entry, *, offers_keypad: bool) -> list[Prompt]:
    statement = _state_value(entry, entry.spec.read_back_template)
    return [_REVIEW_LEAD_IN, statement, _KEYPAD_REVIEW if offers_keypad else _REVIEW]


def build_caller_id_offer(entry: Entry, *, offers_keypad: bool) -> list[Prompt]:
    question = read_back.KEYPAD_QUESTION if offers_keypad else _USE_CALLER_ID
    return [_state_value(entry, "You're calling from {value}."), question]


def build_echo(entry: Entry) -> Prompt:
    text = entry.spec.say_value(entry.value, disambiguate=False)
    return entry.spec.make_prompt(f"{text[:1].upper()}{text[1:]}.")


def select_audio_hint(score: Score) -> Prompt | None:
    """Return advice that a caller can follow without moving. Packet loss and codecs have none."""
    hints = (text for name, threshold, text in _AUDIO_HINTS if getattr(score, name) > threshold)
    return next(map(Prompt, hints), None)


def _state_value(entry: Entry, template: str) -> Prompt:
    spec = entry.spec
    value = spec.say_value(entry.value, disambiguate=True)
    return spec.make_prompt(template.format(label=spec.label.lower(), value=value))
