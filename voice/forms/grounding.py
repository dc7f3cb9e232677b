"""Locates an LLM's quotes in the caller's words."""

from collections.abc import Sequence


class QuoteLocator:
    """Gives each word of a turn to at most one quote. Case, punctuation and spacing are ignored."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = [_squeeze(word) for word in words]
        self._used_indexes: set[int] = set()
        self._next_index = 0

    def claim_span(self, quote: str, occurrence: int | None = None) -> range | None:
        """Return the word indexes of `quote`, or None if it is not a run of unclaimed words.

        `occurrence` selects among repeats, from 1. The default is the first repeat after the
        previous quote.
        """
        spans = self._find_spans(_squeeze(quote))
        if occurrence and 1 <= occurrence <= len(spans):
            spans = [spans[occurrence - 1]]
        unclaimed = [span for span in spans if self._used_indexes.isdisjoint(span)]
        span = min(unclaimed, key=lambda span: span.start < self._next_index, default=None)
        if span:
            self._used_indexes.update(span)
            self._next_index = span.stop
        return span

    def _find_spans(self, text: str) -> list[range]:
        spans = []
        for start, first_word in enumerate(self._words):
            stop, offset = start, 0
            while offset < len(text) and stop < len(self._words):
                if not text.startswith(self._words[stop], offset):
                    break
                stop, offset = stop + 1, offset + len(self._words[stop])
            if first_word and text and offset == len(text):
                spans.append(range(start, stop))
        return spans


def _squeeze(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
