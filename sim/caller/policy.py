"""Selects the simulated caller's next reply from the ground truth and the agent's question."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from dispatch.fields import FieldName
from dispatch.fields.suggestions import SUGGESTION_PREFIX
from dispatch.values import Location, Service, Tow, Vehicle
from sim.caller import phrasing
from sim.caller.truth import Truth
from voice.forms.events import Asked, FieldView, Recheck

YES, NO = "Yes.", "No."
AGREEMENTS = ("Yes, that's right.", "That's correct.", "Yeah, that's it.")
OPTION_REPLIES = ("The first one.", "The second one.")
KEEP, CHANGE = "Keep it.", "Change it."
NEITHER = "Neither."
UNKNOWN_REPLY = "I don't know."
UNKNOWN_REPLY_BY_TOPIC: dict[str, str] = {
    "location": "I don't know where I am.",
    "plate": "I can't see it from here.",
}
DECLINE_BY_OFFER = {
    "offer_person": "No, thank you.",
    "special_vehicle": "No, it's a regular car.",
}
DENIAL_BY_SERVICE_PART = {
    "time": "The time is wrong. I need it now.",
    "fuel_type": "The fuel type is wrong.",
    "has_spare": "The spare is wrong.",
    "is_on_trailer": "The trailer is wrong.",
}
POSITION_PARTS = ("mile_marker", "exit", "house_number", "cross_street", "landmark")
CODE_FIELDS = ("callback", "plate", "member_number")
SPELLABLE_PARTS = ("road", "cross_street", "city")
VALUE_PARTS_BY_QUESTION_PART: dict[str | None, Collection[str]] = {
    "position": POSITION_PARTS,
    "town": ("city", "state"),
    "make": ("make", "model"),
}


@dataclass(frozen=True)
class SpokenReply:
    """Phrases separated by short pauses. `repetition_index` counts earlier identical replies."""

    phrases: tuple[str, ...]
    repetition_index: int = 0

    @property
    def text(self) -> str:
        return " ".join(self.phrases)


@dataclass(frozen=True)
class KeypadReply:
    keys: str


type Reply = SpokenReply | KeypadReply


class CallerPolicy:
    """The caller's behaviour in one call. It verifies read-backs, and ignores other statements.

    `scripted_replies` holds the exact first replies for a topic, in order. `field_phrases` holds
    the text for a whole field at normal speed. `recorded_phrases` holds, for a topic or for "yes"
    or "no", phrases that replace the generated ones, used cyclically. A `terse` caller answers a
    read-back with exactly `YES` or `NO`. `false_accept_rate` is the probability of accepting an
    incorrect read-back, and of selecting one of two incorrect options.
    """

    def __init__(
        self,
        truth: Truth,
        *,
        scripted_replies: Mapping[str, Sequence[str]] | None = None,
        field_phrases: Mapping[FieldName, str] | None = None,
        recorded_phrases: Mapping[str, Sequence[str]] | None = None,
        terse: bool = False,
        false_accept_rate: float = 0.0,
        seed: int = 0,
    ) -> None:
        self._truth = truth
        self._scripted_replies = {
            topic: list(texts) for topic, texts in (scripted_replies or {}).items()
        }
        self._field_phrases = field_phrases or {}
        self._recorded_phrases = recorded_phrases or {}
        self._false_accept_rate = false_accept_rate
        self._seed = seed
        self._is_terse = terse
        self._reply_counts: Counter[tuple[str, ...]] = Counter()
        self._recording_counts: Counter[str] = Counter()
        self._choice_counts: Counter[str] = Counter()
        self._error_counts: Counter[FieldName] = Counter()
        self._last_wrong_view: FieldView | None = None

    def get_reply(self, asked: Asked) -> Reply:
        if scripted_replies := self._scripted_replies.get(asked.topic):
            return self._create_reply(scripted_replies.pop(0))
        if asked.read_back:
            return self._verify_read_back(asked)
        if asked.recheck and asked.recheck.options:
            return self._select_option(asked, asked.recheck)
        if asked.method == "keypad" and asked.topic in DECLINE_BY_OFFER:
            return KeypadReply("2")
        if asked.method == "keypad" and asked.suggestion:
            return KeypadReply("1" if self._format_answer(asked) == YES else "2")
        if asked.method == "keypad" and (digits := self._get_keypad_digits(asked)):
            return KeypadReply(digits + "#")
        return self._create_reply(self._answer_question(asked))

    def _create_reply(self, *phrases: str) -> SpokenReply:
        self._reply_counts[phrases] += 1
        return SpokenReply(phrases, repetition_index=self._reply_counts[phrases] - 1)

    def _create_rng(self, *purpose: object) -> Random:
        """Seed by `purpose`, so that a choice does not depend on the order of the questions."""
        return Random(repr((self._seed, *purpose)))

    def _next_recording(self, key: str) -> str | None:
        if not (phrases := self._recorded_phrases.get(key)):
            return None
        self._recording_counts[key] += 1
        return phrases[(self._recording_counts[key] - 1) % len(phrases)]

    def _verify_read_back(self, asked: Asked) -> Reply:
        wrong = next((v for v in asked.read_back if self._truth.find_errors(v.name, v.value)), None)
        if wrong is not None:
            self._error_counts[wrong.name] += 1
            self._last_wrong_view = wrong
            rng = self._create_rng("attention", wrong.name, self._error_counts[wrong.name])
            if rng.random() < self._false_accept_rate:
                wrong = None
        if asked.method == "keypad":
            return KeypadReply("2" if wrong else "1")
        if asked.is_review:
            correction = wrong and (
                self._next_recording(wrong.name) or self._format_correction(wrong)
            )
            return (
                self._create_reply(CHANGE, correction) if correction else self._create_reply(KEEP)
            )
        if wrong is None:
            agreement = YES if self._is_terse else self._create_rng("agreement").choice(AGREEMENTS)
            return self._create_reply(self._next_recording("yes") or agreement)
        recorded_no, recorded_value = self._next_recording("no"), self._next_recording(wrong.name)
        correction = recorded_value or self._format_correction(wrong)
        if self._is_terse or recorded_no or recorded_value:
            return self._create_reply(recorded_no or NO, correction)
        return self._create_reply(f"No, {correction}")

    def _select_option(self, asked: Asked, recheck: Recheck) -> Reply:
        matches = (o for o in recheck.options if self._is_option_right(asked.topic, recheck, o))
        option = next(matches, None)
        self._choice_counts[asked.topic] += 1
        rng = self._create_rng("choice", asked.topic, self._choice_counts[asked.topic])
        if option is None and rng.random() < self._false_accept_rate:
            option = rng.choice(recheck.options)
        index = None if option is None else recheck.options.index(option)
        if asked.method == "keypad":
            return KeypadReply("3" if index is None else str(index + 1))
        if index is None:
            return self._create_reply(NEITHER, self._format_right_option(asked.topic, recheck))
        text = _format_option(asked.topic, recheck.part, str(option), rng)
        return self._create_reply(text if text and rng.random() < 0.5 else OPTION_REPLIES[index])

    def _is_option_right(self, field: FieldName, recheck: Recheck, option: object) -> bool:
        if field in CODE_FIELDS:
            code = (getattr(self._truth, field) or "").removeprefix("+1")
            return code.startswith(str(option), recheck.offset)
        value = {recheck.part: option} if recheck.part else str(option)
        return not self._truth.find_errors(field, value)

    def _format_right_option(self, field: FieldName, recheck: Recheck) -> str:
        if field not in CODE_FIELDS:
            return self._format_repetition(field, recheck)
        code = (getattr(self._truth, field) or "").removeprefix("+1")
        characters = code[recheck.offset :][: len(str(recheck.options[0]))]
        letter = f"{characters} as in " if characters in phrasing.ALPHABET else ""
        return f"It's {letter}{phrasing.say_characters(characters or code, slowly=True)}."

    def _format_repetition(self, field: FieldName, recheck: Recheck) -> str:
        value = getattr(self._truth, field, None)
        if recheck.offset and value:
            tail = value.removeprefix("+1")[recheck.offset :]
            return f"{', '.join(phrasing.say_digits(tail).split()).capitalize()}."
        text = self._format_field(field, (recheck.part,) if recheck.part else None, slowly=True)
        name = getattr(value, recheck.part, None) if recheck.part else value
        if recheck.is_spelled and name and not any(map(str.isdigit, name)):
            return f"{text.removesuffix('.')}, {phrasing.spell_name(name)}."
        return text

    def _format_correction(self, view: FieldView) -> str:
        errors = self._truth.find_errors(view.name, view.value)
        expected = self._truth.get_field_values().get(view.name)
        slowly = self._error_counts[view.name] > 1
        # The service is read back with the location, so a denial must identify it.
        if view.name == "service" and errors[0] not in (expected or {}):
            return DENIAL_BY_SERVICE_PART[errors[0]]
        if expected is None:
            return "That's wrong."
        if view.name == "tow" and errors[0] == "flatbed":
            return (
                "It's all wheel drive." if expected.get("flatbed") else "It's not all wheel drive."
            )
        if isinstance(expected, dict) and all(part in expected for part in errors):
            name = expected[errors[0]] if len(errors) == 1 and errors[0] in SPELLABLE_PARTS else ""
            if slowly and name and not any(map(str.isdigit, name)):
                text = self._format_field(view.name, errors, slowly=True).removesuffix(".")
                return f"{text}, {phrasing.spell_name(name)}."
            if "house_number" in errors or "cross_street" in errors:
                errors.append("road")
            return self._format_field(view.name, errors, slowly=slowly)
        return self._format_field(view.name, None, slowly=slowly)

    def _answer_question(self, asked: Asked) -> str:
        text = self._format_answer(asked)
        # A recording of the whole field cannot supply a part that the truth omits.
        if asked.part and text == UNKNOWN_REPLY:
            return text
        # Replies that begin with "Yes" or "No" answer a yes/no question.
        first_word = text.split()[0].rstrip(",.").lower()
        yes_or_no = first_word if first_word in ("yes", "no") else ""
        return self._next_recording(asked.topic) or self._next_recording(yes_or_no) or text

    def _format_answer(self, asked: Asked) -> str:
        match asked.topic:
            case "safety":
                replies = ("Yes, we're safe.", "Yes, I'm off the road.")
                return self._create_rng("safety").choice(replies)
            case topic if topic in DECLINE_BY_OFFER:
                return DECLINE_BY_OFFER[topic]
            case "needs_help":
                return "Yes, I do."
            case "anything_else":
                return "No, that's all, thank you."
            case "cancel":
                return "No, I still need the truck."
            case field if asked.suggestion:
                part = (asked.part or "").removeprefix(SUGGESTION_PREFIX)
                is_right = getattr(getattr(self._truth, field), part, None) == asked.suggestion
                return YES if is_right else NO
            case "name" if asked.method != "plain" and self._truth.name:
                return phrasing.spell_full_name(
                    self._truth.name, with_words=asked.method == "keypad"
                )
            case field if asked.recheck:
                return self._format_repetition(field, asked.recheck)
            case "tow" if not asked.part and (view := self._last_wrong_view) and view.name == "tow":
                return self._format_correction(view)
            case "reference":
                return "I don't have one."
            case "plate" if asked.part == "letter_or_zero" and self._truth.plate:
                return "It's the letter." if "O" in self._truth.plate else "It's a zero."
            case field:
                parts = asked.part and VALUE_PARTS_BY_QUESTION_PART.get(asked.part, (asked.part,))
                return self._format_field(field, parts, slowly=asked.method != "plain")

    def _format_field(
        self, field: FieldName, parts: Collection[str] | None, *, slowly: bool
    ) -> str:
        """Return a sentence with `parts` of `field`, or with the default parts for `None`."""
        value = getattr(self._truth, field, None)
        if value is None:
            return UNKNOWN_REPLY_BY_TOPIC.get(field, UNKNOWN_REPLY)
        is_whole_value = parts is None or isinstance(value, str)
        if field in self._field_phrases and not slowly and is_whole_value:
            return self._field_phrases[field]
        rng = self._create_rng(field)
        match value:
            case Location() if parts is None:
                default_parts = set(Location.model_fields) - {"shoulder"}
                prefix = "I'm at" if value.house_number else "I'm on" if value.road else "I'm"
                text = f"{prefix} {phrasing.say_location(value, default_parts, rng, slowly=slowly)}"
            case Location():
                text = phrasing.say_location(value, parts or (), rng, slowly=slowly)
                is_clause = text.startswith(("at ", "near ", "just ", "by ", "on ", "in ", "head"))
                text = text and f"{'we are' if is_clause else 'it is'} {text}"
            case Vehicle():
                text = phrasing.say_vehicle(value, parts or Vehicle.model_fields)
                text = text and f"It's {'an' if text[0] in 'aeiouAEIOU' else 'a'} {text}"
            case Service():
                text = phrasing.say_service(value, parts or Service.model_fields)
            case Tow():
                text = _format_tow(value, parts or ("flatbed",))
            case _ if field == "problem":
                symptoms = phrasing.SYMPTOMS[value]
                return symptoms[(rng.randrange(len(symptoms)) + slowly) % len(symptoms)]
            case _ if field == "callback":
                return phrasing.say_phone(value, slowly=slowly)
            case _ if field == "name":
                text = f"My name is {value}"
            case _:
                text = f"It's {phrasing.say_characters(value, slowly=slowly)}"
        return f"{text[0].upper()}{text[1:]}." if text else UNKNOWN_REPLY

    def _get_keypad_digits(self, asked: Asked) -> str | None:
        """Return the digits that answer `asked`, or `None` if the answer is not numeric."""
        truth = self._truth
        answer: object = None
        if asked.topic == "callback" and truth.callback:
            answer = truth.callback[2:]
        elif asked.part == "plate_digits":
            answer = "".join(filter(str.isdigit, truth.plate or ""))
        elif asked.topic in ("plate", "member_number"):
            answer = getattr(truth, asked.topic)
        elif asked.topic == "location" and (location := truth.location):
            road_match = phrasing.NUMBERED_ROAD.fullmatch(location.road or "")
            if asked.part == "road":
                answer = road_match and road_match[2]
            elif asked.part == "position":
                answer = location.house_number or str(location.mile_marker)
        return answer if isinstance(answer, str) and answer.isdigit() else None


def _format_option(field: FieldName, part: str, option: str, rng: Random) -> str | None:
    """Return None for a name, which may sound like the other option."""
    if field in CODE_FIELDS:
        text = phrasing.say_characters(option, slowly=True)
    elif phrasing.NUMBERED_ROAD.fullmatch(option):
        text = phrasing.say_road(option, rng, slowly=True, unabbreviated=True)
    elif field == "vehicle" or (field == "location" and part not in (*SPELLABLE_PARTS, "state")):
        text = phrasing.say_numbers_in_text(option, slowly=field == "location")
    else:
        return None
    return f"{text[0].upper()}{text[1:]}."


def _format_tow(tow: Tow, parts: Collection[str]) -> str:
    if "flatbed" in parts and tow.flatbed is not None:
        return "yes, it's all wheel drive" if tow.flatbed else "no, it isn't"
    if "trailer" in parts and tow.trailer is not None:
        return "yes, I have a trailer" if tow.trailer else "no trailer"
    if "people" in parts and tow.people is not None:
        return "just me" if tow.people == 1 else f"{phrasing.say_number(str(tow.people))} people"
    if "destination" in parts and tow.destination:
        return f"take it to {tow.destination}"
    return ""
