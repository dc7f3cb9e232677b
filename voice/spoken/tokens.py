"""Tokenise a transcript for pattern matching. Each token keeps its word indexes."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import accumulate
from typing import Self

MASK = "_"
"""Replaces the text of a token that has been consumed."""

_PIECE = re.compile(
    r"""(?P<piece>
        [0-9]{1,3}(?:,[0-9]{3}){1,4}(?:\.[0-9]{1,9})?(?![0-9])
      | [0-9]{1,9}(?:st|nd|rd|th)(?![A-Za-z0-9])
      | (?<![0-9]\.)[0-9]{1,9}\.[0-9]{1,9}(?![0-9]|\.[0-9])
      | [0-9]{1,24}
      | [A-Za-z](?:\.[A-Za-z])+(?![A-Za-z])(?:\.(?!$))?
      | [^\W\d_]{1,40}(?:'[^\W\d_]{1,9}){0,2}
      | [&@]
    )(?P<tail>[^\w&@]*)""",
    re.VERBOSE,
)
_SIGNS = {"&": "and", "@": "at"}
_BEFORE_NT = re.compile("don|can|won|ain|(?:is|are|was|did|does|has|have|could|would)n")
_LOOKAROUND_TOKENS = 8


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    """Lower case, with no apostrophes or dots: "cant", "us", "12.4"."""
    raw: str
    first_word: int
    last_word: int
    """The indexes of its first and last word; a spelled number covers several."""
    pause: str = ""
    """The punctuation after it, if any: a comma, a full stop or a question mark."""
    is_attached: bool = False
    """It was written as one word with the token before: the 95 of "I-95"."""
    is_guessed: bool = False

    @property
    def is_number(self) -> bool:
        return self.text.isascii() and self.text.isdigit()

    @property
    def is_capitalised(self) -> bool:
        return self.raw[:1].isupper()


def make_vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


def join_patterns(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


def tokenise(words: Sequence[str]) -> list[Token]:
    tokens: list[Token] = []
    for index, word in enumerate(words):
        for chunk in _strip_accents(word).split():
            pieces = list(_PIECE.finditer(chunk))
            if not pieces and tokens:
                tokens[-1] = replace(
                    tokens[-1], pause=tokens[-1].pause or _classify_pause(chunk) or ","
                )
            for position, match in enumerate(pieces):
                raw, tail = match["piece"], match["tail"]
                text = _SIGNS.get(raw, raw).lower().replace("'", "").replace(",", "")
                if not text[0].isdigit():
                    text = text.replace(".", "")
                is_inner_dot = position + 1 < len(pieces) and tail == "."
                pause = "" if is_inner_dot else _classify_pause(tail)
                if raw == "t" and tokens and _BEFORE_NT.fullmatch(tokens[-1].text):
                    stem = tokens.pop()  # "don t"
                    tokens.append(
                        Token(f"{stem.text}t", f"{stem.raw}'t", stem.first_word, index, pause)
                    )
                else:
                    tokens.append(Token(text, raw, index, index, pause, is_attached=position > 0))
    return tokens


def _strip_accents(word: str) -> str:
    if word.isascii():
        return word
    word = word.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("\N{EM DASH}", ", ")
    return "".join(c for c in unicodedata.normalize("NFKD", word) if not unicodedata.combining(c))


def _classify_pause(punctuation: str) -> str:
    if "?" in punctuation:
        return "?"
    if ".." in punctuation or "--" in punctuation or "," in punctuation or ";" in punctuation:
        return ","
    return "." if "." in punctuation or "!" in punctuation else ""


def merge_spans(spans: Iterable[range]) -> range:
    """Return the shortest range that contains all of `spans`."""
    non_empty = [span for span in spans if span]
    if not non_empty:
        return range(0)
    return range(min(span.start for span in non_empty), max(span.stop for span in non_empty))


@dataclass(frozen=True, slots=True)
class TokenMatch:
    """A pattern's match, over the tokens from `start` up to `stop`."""

    start: int
    stop: int
    match: re.Match[str]

    def __getitem__(self, group: int | str) -> str:
        return self.match[group] or ""


@cache
def _compile_pattern(
    pattern: str, prefix: str = r"(?<!\S)", end: str = r"(?!\S)"
) -> re.Pattern[str]:
    return re.compile(f"{prefix}(?:{pattern}){end}")


class Phrase:
    """Tokens to search. Patterns match whole tokens, joined by spaces, with no punctuation."""

    def __init__(self, tokens: Iterable[Token]) -> None:
        self.tokens = tuple(tokens)
        self._texts = [token.text for token in self.tokens]
        self.text = " ".join(self._texts)
        self._offsets = [0, *accumulate(len(text) + 1 for text in self._texts)]

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(tokenise(text.split()))

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def is_cased(self) -> bool:
        """Whether the recogniser capitalises names, so that a lower-case word is not a name."""
        return any(
            token.raw.istitle() and len(token.text) > 2 and not self.has_pause_after(index - 1)
            for index, token in enumerate(self.tokens)
        )

    def get_text(self, index: int) -> str:
        """Return the text of token `index`, or an empty string if it is out of range."""
        return self._texts[index] if 0 <= index < len(self._texts) else ""

    def has_pause_after(self, index: int) -> bool:
        """Return whether a clause ends after token `index`. Both ends of the phrase count."""
        return not 0 <= index < len(self) - 1 or bool(self.tokens[index].pause)

    def has_match(self, pattern: str) -> bool:
        return _compile_pattern(pattern).search(self.text) is not None

    def matches_whole(self, pattern: str) -> bool:
        return _compile_pattern(pattern).fullmatch(self.text) is not None

    def find(self, pattern: str) -> Iterator[TokenMatch]:
        for match in _compile_pattern(pattern).finditer(self.text):
            yield TokenMatch(*self._to_token_span(*match.span()), match)

    def get_group_span(self, token_match: TokenMatch, group: str) -> tuple[int, int]:
        return self._to_token_span(*token_match.match.span(group))

    def _to_token_span(self, start: int, end: int) -> tuple[int, int]:
        return bisect_right(self._offsets, start) - 1, bisect_right(self._offsets, end)

    def matches_before(self, index: int, pattern: str) -> bool:
        """Return whether the tokens before `index` end with `pattern`."""
        text = " ".join(self._texts[max(0, index - _LOOKAROUND_TOKENS) : max(0, index)])
        return _compile_pattern(pattern, end="$").search(text) is not None

    def matches_after(self, index: int, pattern: str) -> bool:
        """Return whether the tokens from `index` onwards begin with `pattern`."""
        text = " ".join(self._texts[index : index + _LOOKAROUND_TOKENS])
        return _compile_pattern(pattern).match(text) is not None

    def get_word_indexes(self, start: int, stop: int) -> range:
        """Return the word indexes of the tokens from `start` up to `stop`."""
        return range(self.tokens[start].first_word, self.tokens[stop - 1].last_word + 1)

    def slice_tokens(self, start: int, stop: int | None = None) -> Phrase:
        return Phrase(self.tokens[start:stop])

    def mask(self, spans: Iterable[tuple[int, int]]) -> Phrase:
        """Return a copy with the tokens in `spans` masked, so that no pattern matches them."""
        masked = {index for start, stop in spans for index in range(start, stop)}
        if not masked:
            return self
        return Phrase(
            replace(token, text=MASK) if index in masked else token
            for index, token in enumerate(self.tokens)
        )

    def mask_matches(self, pattern: str) -> Phrase:
        return self.mask(
            (token_match.start, token_match.stop) for token_match in self.find(pattern)
        )

    def mask_words(self, words: Container[int]) -> Phrase:
        return self.mask(
            (i, i + 1) for i, token in enumerate(self.tokens) if token.first_word in words
        )

    def drop_words(self, texts: Container[str]) -> Phrase:
        return Phrase(token for token in self.tokens if token.text not in texts)

    def split_clauses(self, openers: Container[str] = ()) -> Iterator[Phrase]:
        """Split at punctuation, and before each word in `openers`."""
        start = 0
        for index in range(len(self)):
            if self.has_pause_after(index) or self.get_text(index + 1) in openers:
                yield self.slice_tokens(start, index + 1)
                start = index + 1
