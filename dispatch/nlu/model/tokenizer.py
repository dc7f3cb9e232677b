"""Encodes a turn as WordPiece ids, with the word and the letter case of each piece."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

CONTEXT_SHAPE, LOWER_SHAPE, TITLE_SHAPE, UPPER_SHAPE = SHAPES = range(4)
"""The vocabulary is uncased, so the case of a word is a second input."""
MAX_WORD_PIECES = 12
_MAX_WORD_LENGTH = 40


@dataclass(frozen=True)
class Encoding:
    ids: list[int]
    shapes: list[int]
    word_indexes: list[int]
    """-1 for the pieces of the context and the separators."""


class Tokenizer:
    def __init__(self, vocabulary: Sequence[str]) -> None:
        self._ids = {piece: index for index, piece in enumerate(vocabulary)}
        self.encode_word = lru_cache(maxsize=20_000)(self._encode_word)

    def encode(self, context: str, words: Sequence[str]) -> Encoding:
        """`context` names the question that `words` answer, as in "read_back.location"."""
        prefix = [piece for word in re.split("[._]", context) for piece in self.encode_word(word)]
        ids = [self._ids["[CLS]"], *prefix, self._ids["[SEP]"]]
        shapes, word_indexes = [CONTEXT_SHAPE] * len(ids), [-1] * len(ids)
        for index, word in enumerate(words):
            pieces = self.encode_word(word[:_MAX_WORD_LENGTH])
            ids += pieces
            shapes += [_get_shape(word)] * len(pieces)
            word_indexes += [index] * len(pieces)
        return Encoding([*ids, self._ids["[SEP]"]], [*shapes, CONTEXT_SHAPE], [*word_indexes, -1])

    def _encode_word(self, word: str) -> tuple[int, ...]:
        word = unicodedata.normalize("NFKD", word.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
        text = word.encode("ascii", "ignore").decode().lower()
        ids = [
            piece for part in re.findall(r"[a-z0-9]+|[!-~]", text) for piece in self._split(part)
        ]
        return tuple(ids[:MAX_WORD_PIECES]) or (self._ids["[UNK]"],)

    def _split(self, text: str) -> list[int]:
        """Match the longest piece first. Every ASCII character is a piece, so one always does."""
        ids: list[int] = []
        while text:
            marker = "##" if ids else ""
            length = next(n for n in range(len(text), 0, -1) if marker + text[:n] in self._ids)
            ids.append(self._ids[marker + text[:length]])
            text = text[length:]
        return ids


def _get_shape(word: str) -> int:
    if word.isupper():
        return UPPER_SHAPE
    return TITLE_SHAPE if word[:1].isupper() else LOWER_SHAPE
