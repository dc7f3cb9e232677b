"""Chooses a dictation's digits and letters from the character model and Whisper together."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from string import ascii_uppercase, digits

import numpy as np
from scipy.special import softmax

from voice.alternatives import merge_hypotheses
from voice.hearing import Dictated, Word
from voice.local.character_edits import CharacterEditor, TimedCharacters
from voice.local.characters import BLANK, FRAME_S, LABELS, NO, STOP, YES
from voice.local.ctc import score_labels, search_labels
from voice.local.name_search import TranscriptScorer
from voice.local.spelled_names import count_listed_letters, list_similar_spellings
from voice.local.whisper_network import FloatArray
from voice.spoken.characters import extract_characters

_BEAM_WIDTH = 16
_MAX_RESCORED_COUNT = 5
_RESCORING_LOG_ODDS = 7.0
_MIN_RIVAL_PROBABILITY = 0.01
_MIN_UNLISTED_PROBABILITY = 1e-5
_UNEXPECTED_LABEL_ODDS = 0.005
_HOMOPHONES: dict[Dictated, dict[str, str]] = {
    "digits": {"O": "0"},
    "letters": {"0": "O", "8": "A"},
    "characters": {},
}
_MIN_SENTENCE_CONFIDENCE = 0.5
# The character model alone finds a character or two in other speech, and in noise.
_MIN_UNCONFIRMED_LENGTH = 3
_ZERO_AFTER_DIGIT = re.compile(r"(?<=\d)O+(?![A-Z])")


@dataclass(frozen=True)
class Weights:
    """Of a log-linear model over the candidate strings."""

    character_model: float
    whisper: float
    max_whisper_penalty: float
    """Whisper's score of a string says little once it is this far below its own transcript's."""
    complete_length: float
    """Small enough that the audio must support a character for it to be added or dropped."""
    listed_letter: float = 0
    """For each letter of a common name."""


WEIGHTS: dict[Dictated, Weights] = {
    "digits": Weights(0.6, 0.25, 8, 4),
    "letters": Weights(0.4, 0.3, 20, 0, 0.6),
    "characters": Weights(0.4, 0.3, 20, 0),
}


@dataclass
class Candidate:
    words: list[Word]
    probability: float
    """According to the character model."""
    is_complete: bool = False
    listed_letter_count: int = 0
    whisper_score: float = -math.inf

    def compute_score(self, weights: Weights) -> float:
        return (
            weights.character_model * math.log(self.probability + 1e-300)
            + weights.whisper * max(self.whisper_score, -weights.max_whisper_penalty)
            + weights.complete_length * self.is_complete
            + weights.listed_letter * self.listed_letter_count
        )


def choose_characters(
    words: list[Word],
    probabilities: FloatArray,
    dictation: Dictated,
    complete_pattern: str,
    score_transcripts: TranscriptScorer,
    common_names: tuple[str, ...] = (),
) -> list[Word]:
    """Return `words` with the most probable characters, whose confidence is their posterior."""
    editor, weights = CharacterEditor(words, dictation), WEIGHTS[dictation]
    if words and not editor.text and fmean(w.confidence for w in words) > _MIN_SENTENCE_CONFIDENCE:
        return words
    probabilities = _restrict_labels(probabilities, dictation)
    candidates = _find_candidates(words, editor, probabilities)
    if common_names:
        _add_common_names(candidates, editor, probabilities, common_names)
    for text, candidate in candidates.items():
        candidate.is_complete = bool(text and re.fullmatch(complete_pattern, text))
    _rescore_candidates(candidates, editor.text, weights, score_transcripts)
    ranked = sorted(candidates.values(), key=lambda candidate: -candidate.compute_score(weights))
    if not editor.text and len(editor.read_text(ranked[0].words)) < _MIN_UNCONFIRMED_LENGTH:
        return words
    # The strings outside the beam keep their probability.
    remainder = max(1 - sum(c.probability for c in ranked), _MIN_UNLISTED_PROBABILITY)
    unlisted = Candidate([], remainder, ranked[0].is_complete)
    *posteriors, unlisted_posterior = softmax(
        [c.compute_score(weights) for c in (*ranked, unlisted)]
    ).tolist()
    best = ranked[0].words
    characters = extract_characters([word.text for word in best])
    # No word is more to blame than another for an unlisted string, so they share its probability.
    share = (1 - unlisted_posterior) ** (1 / max(1, sum(map(bool, characters))))
    ranked[0].words = [
        replace(w, confidence=1) if c else w for w, c in zip(best, characters, strict=True)
    ]
    merged = merge_hypotheses(
        [(c.words, p / sum(posteriors)) for c, p in zip(ranked, posteriors, strict=True)]
    )
    return [
        replace(w, confidence=w.confidence * share) if c else w
        for w, c in zip(merged, characters, strict=True)
    ]


def _find_candidates(
    words: list[Word], editor: CharacterEditor, probabilities: FloatArray
) -> dict[str, Candidate]:
    """Return the character model's best strings and Whisper's, by their characters."""
    candidates: dict[str, Candidate] = {}
    for labels, prefix in search_labels(probabilities, _BEAM_WIDTH).items():
        text = "".join(LABELS[label] for label in labels)
        text = _ZERO_AFTER_DIGIT.sub(lambda match: "0" * len(match[0]), text)
        times_s = [(frame + 0.5) * FRAME_S for frame in prefix.frames]
        rewritten = editor.rewrite(TimedCharacters(text, times_s))
        candidate = candidates.setdefault(editor.read_text(rewritten), Candidate(rewritten, 0))
        candidate.probability += prefix.probability
    for transcript in (words, *_list_whisper_rivals(words)):
        if (text := editor.read_text(transcript)) not in candidates:
            candidates[text] = Candidate(transcript, _compute_probability(probabilities, text))
    candidates[editor.text].words = words
    return candidates


def _add_common_names(
    candidates: dict[str, Candidate],
    editor: CharacterEditor,
    probabilities: FloatArray,
    names: tuple[str, ...],
) -> None:
    """Add the names that resemble either model's best string, which a beam of letters misses."""
    best = max(candidates, key=lambda text: candidates[text].probability)
    for heard in dict.fromkeys(filter(None, (best, editor.text))):
        words = candidates[heard].words
        counts = map(len, extract_characters([word.text for word in words]))
        heard_times_s = [
            word.start_s + (index + 0.5) / count * (word.end_s - word.start_s)
            for word, count in zip(words, counts, strict=True)
            for index in range(count)
        ]
        for text in list_similar_spellings(heard, names):
            positions = np.linspace(0, len(heard) - 1, len(text))
            times_s = np.interp(positions, range(len(heard)), heard_times_s).tolist()
            rewritten = editor.rewrite(TimedCharacters(text, times_s))
            if text not in candidates and editor.read_text(rewritten) == text:
                candidates[text] = Candidate(rewritten, _compute_probability(probabilities, text))
    for text, candidate in candidates.items():
        candidate.listed_letter_count = count_listed_letters(text, names)


def _compute_probability(probabilities: FloatArray, text: str) -> float:
    return math.exp(score_labels(probabilities, [LABELS.index(character) for character in text]))


def _list_whisper_rivals(words: Sequence[Word]) -> Iterator[list[Word]]:
    for index, word in enumerate(words):
        for alternative in word.alternatives[:1]:
            if alternative.probability >= _MIN_RIVAL_PROBABILITY:
                yield [*words[:index], replace(word, text=alternative.text), *words[index + 1 :]]


def _rescore_candidates(
    candidates: dict[str, Candidate],
    decoded_text: str,
    weights: Weights,
    score_transcripts: TranscriptScorer,
) -> None:
    """Set `whisper_score` for the candidates that could matter, since each costs decoder time."""
    decoded = candidates[decoded_text]
    if not decoded.words:
        decoded.whisper_score = 0  # Whisper found no speech, so it has no tokens to compare with
        return
    scores = {text: candidate.compute_score(weights) for text, candidate in candidates.items()}
    min_score = max(scores.values()) - _RESCORING_LOG_ODDS
    texts = sorted(
        (t for t in scores if t != decoded_text and scores[t] > min_score), key=lambda t: -scores[t]
    )
    selected = [decoded, *(candidates[text] for text in texts[:_MAX_RESCORED_COUNT])]
    whisper_scores = score_transcripts([candidate.words for candidate in selected])
    for candidate, score in zip(selected, whisper_scores, strict=True):
        candidate.whisper_score = score - whisper_scores[0]


def _restrict_labels(probabilities: FloatArray, dictation: Dictated) -> FloatArray:
    """Move or lower the probability of each label that `dictation` should not have."""
    moves = dict.fromkeys(YES + NO + STOP, BLANK) | _HOMOPHONES[dictation]
    restricted = probabilities.copy()
    for source, target in moves.items():
        restricted[:, LABELS.index(target)] += probabilities[:, LABELS.index(source)]
        restricted[:, LABELS.index(source)] = 0
    if dictation != "characters":
        unexpected = ascii_uppercase if dictation == "digits" else digits
        restricted[:, list(map(LABELS.index, unexpected))] *= _UNEXPECTED_LABEL_ODDS
        restricted /= restricted.sum(axis=1, keepdims=True)
    return restricted
