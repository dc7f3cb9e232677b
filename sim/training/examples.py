"""Converts scenes to the network's inputs and targets."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from health.features import compute_features
from sim.training.hazard import HazardModel, get_degradation_features
from sim.training.scenes import ABSENT_DB, Scene, generate_call, generate_scene
from sim.training.sources import AudioSources

type Examples = dict[str, NDArray[Any]]

BURST_MIN_EXCESS_DB = 7
"""A burst exceeds the window's baseline noise by at least this much."""
BURST_MIN_LEVEL_DB = -7
"""A burst also reaches at least this level, relative to the caller's speech."""
FULL_INTERFERENCE_FRAMES = 4
WINDOWS_PER_CALL = 3
OPUS_PROBABILITY = 0.02
"""Low, because encoding a window takes ten times as long as mixing it."""


def generate_examples(
    rng: Generator, sources: AudioSources, hazard_model: HazardModel, call_count: int
) -> Examples:
    """Return arrays indexed by call, then by window. A call's windows are each other's history."""
    calls = (generate_call(rng, sources, OPUS_PROBABILITY) for _ in range(call_count))
    rows = [
        _convert_to_arrays(generate_scene(rng, sources, call))
        for call in calls
        for _ in range(WINDOWS_PER_CALL)
    ]
    scenes = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
    examples = {"features": scenes["features"], **_compute_targets(scenes, hazard_model)}
    return {
        name: values.reshape(call_count, WINDOWS_PER_CALL, *values.shape[1:])
        for name, values in examples.items()
    }


def _convert_to_arrays(scene: Scene) -> Examples:
    return {
        "features": compute_features(scene.audio).astype(np.float16),
        "causes": get_degradation_features(scene).astype(np.float32),
        "speaking": scene.speaking,
        "level_db": np.array(scene.level_db, np.float32),
    }


def _compute_targets(scenes: Examples, hazard_model: HazardModel) -> Examples:
    """Return tracks and dimensions in the order that `health.network` expects."""
    frames, speaking = scenes["causes"], scenes["speaking"]
    talker_db, lost, reverb, codec, _ = np.moveaxis(frames[..., 5:], -1, 0)
    masking_db = hazard_model.compute_masking_db(frames)
    baseline_db = np.percentile(masking_db, 35, axis=1, keepdims=True)
    burst_margin_db = np.minimum(
        masking_db - baseline_db - BURST_MIN_EXCESS_DB, masking_db - BURST_MIN_LEVEL_DB
    )

    is_talker_active = talker_db > ABSENT_DB + 10
    # Gaps between a second talker's words get the same risk as the words.
    dilated_talker_db = ndimage.maximum_filter1d(talker_db, 3, axis=1)
    frames = np.concatenate(
        [frames[..., :5], dilated_talker_db[..., None], frames[..., 6:]], axis=-1
    )
    frames_without_talker = frames.copy()
    frames_without_talker[..., 5] = ABSENT_DB
    # A voice masked by the noise counts as noise.
    second_voice = (dilated_talker_db > ABSENT_DB + 10) * np.clip(
        (dilated_talker_db - masking_db + 13) / 6, 0, 1
    )
    # A voice far below the caller's does not change the caller's own words.
    second_voice *= np.where(speaking, np.clip((dilated_talker_db + 17) / 4, 0, 1), 1)

    has_speech = speaking.sum(axis=1) >= 3
    noise_db = 10 * np.log10(np.mean(10 ** (masking_db / 10), axis=1))
    dimensions = [
        np.interp(noise_db, [-30, 5], [0, 1]),
        reverb[:, 0] * has_speech,
        np.interp(scenes["level_db"], [-55, -5], [0, 1]) * has_speech,
        np.clip((second_voice * is_talker_active).sum(axis=1) / FULL_INTERFERENCE_FRAMES, 0, 1),
        np.clip(4 * lost.mean(axis=1), 0, 1),
        codec[:, 0],
    ]
    tracks: list[NDArray[Any]] = [
        hazard_model.compute_risk(frames),
        np.clip(0.5 + burst_margin_db / 6, 0, 1),
        second_voice,
        speaking & (talker_db < -2),
    ]
    return {
        "tracks": np.stack(tracks, axis=1).astype(np.float32),
        "dimensions": np.stack(dimensions, axis=1).astype(np.float32),
        "risk_alone": hazard_model.compute_risk(frames_without_talker),
        "talker_alone": (second_voice * (is_talker_active & ~speaking)).astype(np.float32),
        "spoke": has_speech,
    }
