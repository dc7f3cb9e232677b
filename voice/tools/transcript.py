"""Clean a turn for the LLM: remove fillers and stutters, and join each dictated code."""

import re
from collections.abc import Sequence
from dataclasses import replace

from voice.hearing import Utterance, Word, get_span_risk
from voice.spoken import normalise_identifier
from voice.spoken.dates import match_dates
from voice.spoken.numbers import fold_numbers
from voice.spoken.spelling import Symbol, read_symbols
from voice.spoken.tokens import Phrase, tokenise
from voice.spoken.words import FILLERS, STOP_WORDS

_DISCOURSE_MARKER = r"like|well|you know|lets see|let me (?:see|think)"
# A shorter number with an "oh" may be a time: "three oh five".
_MIN_DIGITS_WITH_OH = 5
_TRAILING_PUNCTUATION = re.compile(r"[.,?!]*$")


def to_phrase(words: Sequence[Word]) -> Phrase:
    return Phrase(fold_numbers(tokenise([word.text for word in words])))


def clean_utterance(utterance: Utterance) -> Utterance:
    return Utterance(_join_codes(_remove_fillers(utterance.words)))


def _remove_fillers(raw_words: Sequence[Word]) -> list[Word]:
    # In a typed turn "so...um" is one word.
    words = [
        replace(word, text=text)
        for word in raw_words
        for text in re.sub(r"([.?!,]?)(?:\.{3})+", r"\1 ", word.text).split()
    ]
    phrase = Phrase(tokenise([word.text for word in words]))
    filler_indexes = {
        index
        for index, token in enumerate(phrase.tokens)
        if (token.text in FILLERS and not token.raw.isupper())
        or (
            _may_stutter(token.text)
            and token.text == phrase.get_text(index + 1)
            and not token.pause
        )
    }
    for match in phrase.find(_DISCOURSE_MARKER):
        opens_clause = phrase.has_pause_after(match.start - 1) or match.start - 1 in filler_indexes
        if opens_clause and (
            phrase.tokens[match.stop - 1].pause == "," or match.stop in filler_indexes
        ):
            filler_indexes.update(range(match.start, match.stop))
    spoken = {
        token.first_word for index, token in enumerate(phrase.tokens) if index not in filler_indexes
    }
    dropped = {phrase.tokens[index].first_word for index in filler_indexes} - spoken
    return [word for index, word in enumerate(words) if index not in dropped]


def _may_stutter(text: str) -> bool:
    return text in STOP_WORDS and len(text) > 1 and text not in ("one", "two", "three", "oh")


def _join_codes(words: list[Word]) -> tuple[Word, ...]:
    phrase = to_phrase(words)
    for run in reversed(_find_code_runs(phrase)):
        span = phrase.get_word_indexes(run[0].start, run[-1].stop)
        run_words = words[span.start : span.stop]
        text = " ".join(word.text for word in run_words)
        code = normalise_identifier(re.sub(r"[-,.?!]", " ", text))
        if code.isalnum():
            punctuation = _TRAILING_PUNCTUATION.findall(text)[0]
            confidence = min(word.confidence for word in run_words)
            joined = Word(
                code + punctuation,
                run_words[0].start_s,
                run_words[-1].end_s,
                confidence,
                get_span_risk(run_words),
            )
            words[span.start : span.stop] = [joined]
    return tuple(words)


def _find_code_runs(phrase: Phrase) -> list[list[Symbol]]:
    runs: list[list[Symbol]] = []
    for symbol in read_symbols(phrase, letters=True):
        is_ordinary_word = symbol.is_ambiguous and phrase.tokens[symbol.start].raw.islower()
        is_character = _is_dictated_a(phrase, symbol.start) or _is_zero(phrase, symbol.start)
        if symbol.is_guessed or (is_ordinary_word and not is_character):
            continue
        if runs and _continues_run(phrase, runs[-1][-1], symbol):
            runs[-1].append(symbol)
        else:
            runs.append([symbol])
    return [run for run in runs if _is_code(phrase, run) and not _is_date(phrase, run)]


def _is_dictated_a(phrase: Phrase, index: int) -> bool:
    """Recognisers write a dictated A as the article: "47 a KD"."""
    if (
        phrase.get_text(index) != "a"
        or phrase.has_pause_after(index - 1)
        or phrase.has_pause_after(index)
    ):
        return False
    before, after = phrase.tokens[index - 1], phrase.tokens[index + 1]
    ends_code = phrase.has_pause_after(index + 1) or phrase.get_text(index + 2).isdigit()
    return before.is_number and after.raw.isupper() and len(after.text) < 3 and ends_code


def _is_zero(phrase: Phrase, index: int) -> bool:
    """Return whether token `index` is a dictated "oh", and not the interjection in "12, oh, 14"."""
    if phrase.get_text(index) != "oh":
        return False
    before, after = (re.fullmatch(r"\d+|oh", phrase.get_text(index + side)) for side in (-1, 1))
    is_between_digits = bool(before and after) and phrase.matches_after(index - 1, r"\d oh \d")
    return bool(
        is_between_digits
        or (before and not phrase.has_pause_after(index - 1))
        or (after and not phrase.has_pause_after(index))
    )


def _is_date(phrase: Phrase, run: list[Symbol]) -> bool:
    """Joining "three four sixty-one" would lose the date. Single digits are always a code."""
    return any(len(symbol.text) > 1 for symbol in run) and any(
        date.start <= run[0].start and run[-1].stop <= date.stop for date in match_dates(phrase)
    )


def _continues_run(phrase: Phrase, last: Symbol, symbol: Symbol) -> bool:
    """A pause continues a code only after a single character; otherwise it separates values."""
    is_spelling = len(last.text) == 1 and not phrase.tokens[last.start].is_attached
    paused = phrase.has_pause_after(last.stop - 1)
    is_pronoun = symbol.text == "I" and paused and not phrase.has_pause_after(symbol.start)
    return last.stop == symbol.start and (is_spelling or not paused) and not is_pronoun


def _is_code(phrase: Phrase, run: list[Symbol]) -> bool:
    """Return False for runs such as "500 USD", "12.50" and "2 3-bedroom flats"."""
    tokens = phrase.tokens[run[0].start : run[-1].stop + 1]
    splits_word = tokens[0].is_attached or (run[-1].stop < len(phrase) and tokens[-1].is_attached)
    if len(run) < 2 or splits_word or any(re.search(r"\d\.\d", token.raw) for token in tokens):
        return False
    text = "".join("0" if phrase.get_text(symbol.start) == "oh" else symbol.text for symbol in run)
    has_oh = any(phrase.get_text(symbol.start) == "oh" for symbol in run)
    if has_oh and text.isdigit() and len(text) < _MIN_DIGITS_WITH_OH:
        return False
    singles = [symbol for symbol in run if len(symbol.text) == 1]
    spelled = run[0] in singles or tokens[1].is_attached
    letters_first = (
        run[0].text.isalpha() and spelled and not run[0].is_ambiguous and run[-1].text.isdigit()
    )
    return len(singles) > 2 or letters_first or (len(run) > 2 and bool(singles))
