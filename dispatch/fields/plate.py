"""The licence plate."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from dispatch.nlu.location.gazetteer import STATE_NAMES
from voice.errors import UserError
from voice.forms.dictation import find_cued_dictation
from voice.forms.events import Recheck
from voice.forms.fields import CodeField
from voice.forms.parse_input import Extraction, ParseInput
from voice.forms.parse_result import Proposal
from voice.forms.topic import Question, make_recheck
from voice.hearing import Completeness, Word, get_span_risk
from voice.spoken.repairs import REPAIR, is_rejected
from voice.spoken.spelling import SPELLING_ALPHABET_PROMPT
from voice.spoken.tokens import Phrase

_MOST_COMMON_LENGTH = 7
_TRAILING_CUE = r"(?P<code>(?:(?:[a-z]{1,4}|\d{1,7}) ){1,8})is (?:my|the) (?:licen[sc]e|plate|tag)"
_RESTART_AFTER_LETTER = (
    rf"(?:{REPAIR})(?: (?:thats|its) an?)? (?P<letter>[a-z]) (?=[a-z]{{0,2}}(?P=letter))[a-z]{{2,}}"
)
_VANITY_WORD = (
    r"(?:vanity|custom|personali[sz]ed|spells|says|reads|word)(?: plate)?(?: it)?(?: says| is)?"
    r" (?P<word>[a-z]{4,8})$"
)
_LETTER_OR_ZERO = (
    r"(?P<zero>(?:(?:number|digit) )?(?:0|zeros|zeroes)|numbers?|digits?|numeral|numeric)"
    r"|(?:letters?|alphabet)(?: oh?)?|(?:oh? (?:as in|for|like) )?(?:oscar|ocean|orange)|o$"
)
# With no sentence after the alphabet, the "my" of an opening is transcribed as "Mike".
_RETRY_STT_PROMPT = (
    f"{SPELLING_ALPHABET_PROMPT} What's on your license plate? "
    "I think my license plate is 6 Romeo Uniform Kilo 3 9 7."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class PlateField(CodeField):
    def parse(self, turn: ParseInput) -> Extraction | None:
        if turn.is_asked(self.name, "letter_or_zero") and (found := self._resolve_letter_o(turn)):
            return found
        found = super().parse(turn)
        if found is None and turn.is_asked(self.name) and not turn.context.reading_back:
            for match in turn.phrase.find(_VANITY_WORD):
                if match["word"] not in ("plate", "something", "nothing"):
                    value, words = (
                        match["word"].upper(),
                        turn.phrase.get_word_indexes(match.stop - 1, match.stop),
                    )
                    return turn.make_extraction(self.name, value, [words], ["guessed_word"])
        return found

    def parse_cued(self, turn: ParseInput) -> Extraction | None:
        if (found := super().parse_cued(turn)) or turn.is_asked(self.name):
            return found
        unmasked = self.mask_other_slots(turn, is_cued=True)
        for match in unmasked.find(_TRAILING_CUE):
            phrase = unmasked.slice_tokens(match.start, match.stop)
            return self.parse_phrase(turn, phrase, range(0), is_cued=True)
        return None

    def find_cue(self, phrase: Phrase) -> tuple[Phrase, range] | None:
        issuer = rf"(?:from )?(?:{STATE_NAMES})"
        return find_cued_dictation(phrase, self.cue_pattern, letters=True, skip_pattern=issuer)

    def parse_phrase(
        self, turn: ParseInput, phrase: Phrase, cue: range, *, is_cued: bool
    ) -> Extraction | None:
        phrase = phrase.mask_matches(
            rf"{STATE_NAMES}|(?<=a )[a-z]{{2}}(?= plates?| tags?)|^dc(?= plate)"
        )
        # In "no, V, VNT" the caller corrects the letter and then restarts the plate.
        phrase = phrase.mask(
            phrase.get_group_span(match, "letter")
            for match in phrase.find(_RESTART_AFTER_LETTER)
            if phrase.has_pause_after(match.stop - 2)
        )
        return super().parse_phrase(turn, phrase, cue, is_cued=is_cued)

    def validate(self, entered: object) -> str:
        plate = re.sub(r"[\s-]", "", self.require_text(entered)).upper()
        if not re.fullmatch(r"[A-Z0-9]{1,8}", plate):
            raise UserError("A plate is up to eight letters and digits.")
        return plate

    def parse_keys(
        self, digits: str, question: Question, known: str | None
    ) -> str | Proposal | None:
        if question.part == "plate_digits":
            plate = replace_digits(known or "", digits)
            is_valid = len(plate) <= self.code_format.max_length
            return Proposal(self.name, plate, range(0), corrects=True) if is_valid else None
        # Keys cannot give letters, so they are a whole plate only once the agent has offered that.
        is_offered = question.method == "keypad" and not question.is_confirmation
        return super().parse_keys(digits, question, known) if is_offered else None

    def get_keypad_parts(
        self, old: str | None, new: str, words: Sequence[Word]
    ) -> list[str | None]:
        """Request the digits by keypad only if other sound masked the words."""
        audio = get_span_risk(words)
        return ["plate_digits"] if audio and (audio.burst or audio.second_voice) else []

    def list_rechecks(self, value: str, part: str) -> list[Question]:
        rechecks = super().list_rechecks(value, part)
        if part != "digits":
            return rechecks
        keyed = Recheck(text="Please key just the numbers in the plate, then pound.")
        return [make_recheck(self, keyed, "keypad", "plate_digits"), *rechecks]

    def get_stt_prompt(self, question: Question, value: str | None) -> str:
        if question.part:
            return ""
        return _RETRY_STT_PROMPT if question.is_retry else self.stt_prompt

    def judge_value(self, value: str, question: Question) -> Completeness:
        if self.is_fragment(value):
            return "mid_value"
        if len(value) < _MOST_COMMON_LENGTH - 1:
            return "incomplete"
        is_short = len(value) < _MOST_COMMON_LENGTH
        return "unsure" if is_short or question.is_confirmation else "complete"

    def _resolve_letter_o(self, turn: ParseInput) -> Extraction | None:
        plate, phrase = turn.get_known_text(self.name), turn.phrase
        number_count = sum(token.is_number for token in phrase.tokens)
        if number_count > 2 or phrase.has_match(r"\d\d+|not sure|know|or"):
            return None
        characters, spans = [], []
        for match in phrase.find(_LETTER_OR_ZERO):
            is_zero = bool(match["zero"]) != is_rejected(phrase, match.start)
            characters.append("0" if is_zero else "O")
            spans.append(phrase.get_word_indexes(match.start, match.stop))
        if len(set(characters)) == 1:
            characters = characters[:1] * plate.count("O")
        if not characters or len(characters) != plate.count("O"):
            return None
        return turn.make_extraction(
            self.name, re.sub("O", lambda _: characters.pop(0), plate), spans
        )


def replace_digits(plate: str, digits: str) -> str:
    """Return the letters of `plate` with `digits`. Its last run absorbs any change of length."""
    *leading, last = re.split(r"\d+", plate) if re.search(r"\d", plate) else (plate, "")
    run_lengths = [len(run) for run in re.findall(r"\d+", plate)[:-1]]
    rebuilt = ""
    for letters, length in zip(leading, [*run_lengths, len(digits)], strict=True):
        rebuilt, digits = rebuilt + letters + digits[:length], digits[length:]
    return rebuilt + last


PLATE = PlateField(
    name="plate",
    label="Plate",
    description="The plate's letters and digits",
    gating="verified",
    read_back_template="I have {value}.",
    length=(5, 8),
    has_letters=True,
    slot_kind="plate",
    questions=(
        "What's the license plate? Only if you know it or can see it safely.",
        "Please spell the plate with words, like B as in bravo.",
        "Once more, slowly, with a word for each letter. If it's all digits, key it, then pound.",
    ),
    part_questions={
        "letter_or_zero": ("Was that the letter O, or a zero?",),
        "plate_digits": ("To be sure, please key just the numbers in the plate, then pound.",),
    },
    stt_prompt="What's the license plate? It's Q J T 5 8 2 0. It's 6 R U K 3 9 7.",
    name_pattern="plates?|tags?|licen[sc]e",
    cue_pattern=(
        r"(?:licen[sc]e )?(?:plates?|tags?)(?: numbers?)?|licen[sc]e(?: number)?|registration"
    ),
    min_cued_length=3,
)
