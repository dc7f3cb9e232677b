"""Runs the encoder on a turn, and decodes its logits into a `TurnReading`."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dispatch.nlu.model.labels import ACT_GROUPS, ACTS, ROLES, SLOT_KINDS
from dispatch.nlu.model.tokenizer import Tokenizer
from voice.forms.reading import Slot, TurnReading

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

MODEL_FILENAME = "encoder.onnx"
WINDOW_WORDS = 60
"""A longer turn is read in windows, so that time is linear in its length."""
_MAX_WINDOWS = 10
"""Beyond this, which is minutes of speech, only the first and the last windows are read."""
_MIN_ACT_PROBABILITY = 0.001
_NOTE_INDEX = SLOT_KINDS.index("note") + 1
_MIN_NOTE_PROBABILITY = 0.15
"""A lost note costs more than a needless one."""
_NUMBER_KINDS = ("house_number", "mile_marker", "exit", "zip_code", "number")
_GROUP_INDEXES = np.array([index for index, group in enumerate(ACT_GROUPS) for _ in group])

type Logits = NDArray[np.float32]


@cache
def _load_model() -> tuple[InferenceSession, Tokenizer]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    path = str(files(__package__) / MODEL_FILENAME)
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return session, Tokenizer(session.get_modelmeta().custom_metadata_map["vocabulary"].split())


@lru_cache(maxsize=256)
def read_turn(context: str, words: tuple[str, ...]) -> TurnReading:
    """`context` names the question that `words` answer, as in "location.town"."""
    if not any(character.isalnum() for word in words for character in word):
        return TurnReading()
    windows = list(_split_into_windows(words))
    del windows[1 : 1 - _MAX_WINDOWS]
    slots: list[Slot] = []
    probabilities = np.zeros(len(ACTS), np.float32)
    for window in windows:
        act_logits, word_logits = _run_model(context, words[window.start : window.stop])
        probabilities = np.maximum(probabilities, _normalise_acts(act_logits))
        slots += _decode_slots(word_logits, words, window)
    acts = {
        act: float(probability)
        for act, probability in zip(ACTS, probabilities, strict=True)
        if probability >= _MIN_ACT_PROBABILITY
    }
    return TurnReading(acts, tuple(slots))


def _split_into_windows(words: Sequence[str]) -> Iterator[range]:
    """Split after the last sentence or clause that ends in the second half of each window."""
    start = 0
    while len(words) - start > WINDOW_WORDS:
        stop = max(
            range(start + WINDOW_WORDS // 2, start + WINDOW_WORDS + 1),
            key=lambda i: (words[i - 1].endswith((".", "?", "!")), words[i - 1].endswith(","), i),
        )
        yield range(start, stop)
        start = stop
    yield range(start, len(words))


def _run_model(context: str, words: Sequence[str]) -> tuple[Logits, Logits]:
    """Return the logits of the acts, and those of each word: the mean of its pieces'."""
    session, tokenizer = _load_model()
    encoding = tokenizer.encode(context, words)
    inputs = {"ids": np.array([encoding.ids]), "shapes": np.array([encoding.shapes])}
    act_logits, piece_logits = session.run(None, inputs)
    is_in_word = np.equal.outer(np.arange(len(words)), encoding.word_indexes)
    return act_logits[0], is_in_word @ piece_logits[0] / is_in_word.sum(axis=1, keepdims=True)


def _normalise_acts(logits: Logits) -> Logits:
    """Apply a softmax to each group, in which "none of them" has the logit 0."""
    odds = np.exp(logits.astype(np.float64))
    return np.asarray(odds / (1 + np.bincount(_GROUP_INDEXES, odds)[_GROUP_INDEXES]), np.float32)


def _softmax(logits: Logits) -> Logits:
    exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(exponentials / exponentials.sum(axis=1, keepdims=True))


@cache
def _build_switch_penalties() -> Logits:
    """Return the cost in nats of each pair of kinds on adjacent words. "No kind" has none."""

    def get_penalty(first: str, second: str) -> float:
        if first == second or (first, second) == ("house_number", "road"):
            return 0
        return 4 if first in _NUMBER_KINDS and second in _NUMBER_KINDS else 1

    penalties = [[get_penalty(first, second) for second in SLOT_KINDS] for first in SLOT_KINDS]
    return np.pad(np.array(penalties, np.float32), (1, 0))


def _find_best_path(scores: Logits, follows_pause: NDArray[np.bool]) -> NDArray[np.intp]:
    """Return each word's kind, by Viterbi search, so that a doubtful word joins its neighbours."""
    totals, sources, penalties = scores[0], [], _build_switch_penalties()
    for word_scores, is_free in zip(scores[1:], follows_pause[1:], strict=True):
        candidates = totals[:, None] - penalties * (not is_free)
        sources.append(candidates.argmax(axis=0))
        totals = candidates.max(axis=0) + word_scores
    path = [totals.argmax()]
    for source in reversed(sources):
        path.append(source[path[-1]])
    return np.array(path[::-1])


def _decode_slots(logits: Logits, words: Sequence[str], window: range) -> Iterator[Slot]:
    """The columns are: no kind, each kind, each role, and "starts a slot"."""
    kind_logits, role_logits, start_logits = np.split(logits, [len(SLOT_KINDS) + 1, -1], axis=1)
    kinds, roles = _softmax(kind_logits), _softmax(role_logits)
    follows_pause = np.array([True, *(not words[index][-1:].isalnum() for index in window[:-1])])
    best_kinds = _find_best_path(np.log(kinds + 1e-9), follows_pause)
    best_kinds[(best_kinds == 0) & (kinds[:, _NOTE_INDEX] >= _MIN_NOTE_PROBABILITY)] = _NOTE_INDEX
    # Two slots of one kind and role are all but unknown without punctuation between them.
    can_split = follows_pause | (np.diff(roles.argmax(axis=1), prepend=-1) != 0)
    is_start = (can_split & (start_logits[:, 0] > 0)) | (np.diff(best_kinds, prepend=-1) != 0)
    starts = np.flatnonzero(is_start).tolist()
    for start, stop in zip(starts, [*starts[1:], len(logits)], strict=True):
        if kind := int(best_kinds[start]):
            role = roles[start:stop].mean(axis=0)
            probability = float(kinds[start:stop, kind].min() * role.max())
            yield Slot(SLOT_KINDS[kind - 1], window[start:stop], ROLES[role.argmax()], probability)
