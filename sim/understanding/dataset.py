"""Encodes augmented turns as the arrays that `network.train_network` takes."""

from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dispatch.nlu.model.labels import ACT_GROUPS, ROLES, SLOT_KINDS
from dispatch.nlu.model.tokenizer import Tokenizer
from sim.understanding.augmentation import Augmenter
from sim.understanding.corpus import Turn

IGNORED = -1
MAX_PIECES = 96


def build_dataset(
    turns: Sequence[Turn], tokenizer: Tokenizer, epochs: int, seed: int
) -> dict[str, NDArray[Any]]:
    random = Random(seed)
    augmenter = Augmenter(turns, random)
    indexes = [i for _ in range(epochs) for i in random.sample(range(len(turns)), len(turns))]
    variants = [augmenter.make_variant(turns[index]) for index in indexes]
    return encode_turns(variants, tokenizer) | {"turn_indexes": np.array(indexes, np.int32)}


def encode_turns(turns: Sequence[Turn], tokenizer: Tokenizer) -> dict[str, NDArray[Any]]:
    """Return a row for each turn. Id 0 is padding, and label 0 is "none"."""
    ids = np.zeros((len(turns), MAX_PIECES), np.int16)
    shapes = np.zeros_like(ids, np.int8)
    tags = np.full((len(turns), 3, MAX_PIECES), IGNORED, np.int8)
    acts = np.zeros((len(turns), len(ACT_GROUPS)), np.int8)
    for row, turn in enumerate(turns):
        encoding = tokenizer.encode(turn.context, turn.words)
        length = min(len(encoding.ids), MAX_PIECES)
        ids[row, :length], shapes[row, :length] = encoding.ids[:length], encoding.shapes[:length]
        word_tags = [
            (SLOT_KINDS.index(segment.kind) + 1, ROLES.index(segment.role), index == 0)
            if segment.kind
            else (0, IGNORED, IGNORED)
            for segment in turn.segments
            for index in range(len(segment.words))
        ]
        # The index -1, of a piece in no word, selects the appended row.
        tags[row, :, :length] = np.array([*word_tags, [IGNORED] * 3])[encoding.word_indexes][
            :length
        ].T
        acts[row] = [
            next((index for index, act in enumerate(group, 1) if act in turn.acts), 0)
            for group in ACT_GROUPS
        ]
        if not turn.has_answer_label:
            acts[row, 0] = IGNORED
    return {
        "ids": ids,
        "shapes": shapes,
        "tags": tags,
        "acts": acts,
        "group_sizes": np.array([len(group) for group in ACT_GROUPS]),
        "tag_sizes": np.array([len(SLOT_KINDS) + 1, len(ROLES), 1]),
    }
