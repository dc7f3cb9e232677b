"""Find requests that the LLM skipped, so that they can be sent to it again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from voice.spoken.corrections import find_request_starts
from voice.spoken.grounding import get_stem
from voice.spoken.numbers import fold_text
from voice.spoken.tokens import Phrase
from voice.spoken.words import STOP_WORDS
from voice.tools.history import TranscriptHistory
from voice.tools.tool import Call, Tool
from voice.tools.transcript import to_phrase

_NOT_ATTEMPTED = ("refused", "dropped", "cancelled", "undone", "stale")
_BACK_REFERENCE = (
    r"there|them|those|these|same|once|if|whichever|results?|options?|[a-z]+est|1st 1|top 1"
    r"|(?<!so )(?<!at )it|(?<!after )that"
)


class UnservedRequests:
    def __init__(self, history: TranscriptHistory, tools: Iterable[Tool]) -> None:
        self._history = history
        self._tool_stems = _get_stems(
            " ".join(f"{t.name} {t.schema['description']}" for t in tools)
        )
        self._next_word_index = 0

    def pop_next(self, calls: Sequence[Call]) -> str | None:
        """Return the corrected text of the first request that no call has used, once each."""
        history = self._history
        used_words = history.get_words_of(
            value for call in calls if call.state not in _NOT_ATTEMPTED for value in call.given
        )
        was_refused = bool(calls) and calls[-1].state == "refused"
        for request in self._iter_requests():
            self._next_word_index = request.stop
            text = history.get_corrected_text(request)
            is_request = (
                was_refused or _get_stems(text) & self._tool_stems or re.search(r"\d", text)
            )
            if text and used_words.isdisjoint(request) and is_request:
                return text
        return None

    def clear(self) -> None:
        """Treat every request so far as answered."""
        self._next_word_index = len(self._history.words)

    def _iter_requests(self) -> Iterator[range]:
        offset = self._next_word_index
        phrase = to_phrase(self._history.words[offset:])
        for start, stop in pairwise([*find_request_starts(phrase), len(phrase)] if phrase else []):
            words = phrase.get_word_indexes(start, stop)
            yield range(offset + words.start, offset + words.stop)


def is_self_contained(request: str) -> bool:
    """Return whether `request` has no reference to earlier requests or results."""
    return not fold_text(request).has_match(_BACK_REFERENCE)


def _get_stems(text: str) -> set[str]:
    tokens = Phrase.of(text.replace("_", " ")).tokens
    return {get_stem(token.text) for token in tokens if token.text not in STOP_WORDS}
