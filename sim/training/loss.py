"""The training loss, for a batch of calls whose windows serve as each other's caller history."""

import torch
from torch import Tensor
from torch.nn import functional

from health.features import BAND_COUNT
from health.network import (
    DIMENSIONS,
    MAX_ENROLMENT_FRAMES,
    MIN_ENROLMENT_FRAMES,
    TRACKS,
    VOICE_SIZE,
)
from sim.training.examples import WINDOWS_PER_CALL
from sim.training.network import ScorerNetwork

type Batch = dict[str, Tensor]

TRACK_WEIGHTS = (3.0, 2.0, 4.0, 1.0)
DIMENSION_WEIGHTS = (0.5, 0.4, 0.3, 1.5, 0.6, 0.4)
CONTRASTIVE_WEIGHT = 0.1
RISK, SECOND_VOICE, CALLER = map(TRACKS.index, ("risk", "second_voice", "caller"))
INTERFERENCE = DIMENSIONS.index("interfering_speech")


def compute_losses(network: ScorerNetwork, calls: Batch) -> Batch:
    """Return the weighted terms of the loss, by name."""
    features = _augment_features(calls["features"].float()).flatten(0, 1)
    labels = {name: values.flatten(0, 1) for name, values in calls.items()}
    frames, embeddings = network.encode(features)
    powers = embeddings[:, -1].exp()
    caller, frame_count, is_caller_known = _enrol_caller(embeddings, powers, labels)
    tracks, dimensions = network.predict(frames, embeddings, caller, frame_count[:, None])

    # Until the caller is enrolled, a single voice is labelled as the caller.
    is_single_voice = ~labels["spoke"] & ~is_caller_known
    swapped = labels["tracks"].clone()
    swapped[:, RISK], swapped[:, CALLER] = labels["risk_alone"], labels["talker_alone"]
    swapped[:, SECOND_VOICE] = 0
    target_tracks = torch.where(is_single_voice[:, None, None], swapped, labels["tracks"])
    target_dimensions = labels["dimensions"].clone()
    target_dimensions[:, INTERFERENCE] *= ~is_single_voice

    compute_bce = functional.binary_cross_entropy_with_logits
    terms = torch.cat(
        [
            compute_bce(tracks.float(), target_tracks, reduction="none").mean(dim=(0, 2)),
            compute_bce(dimensions.float(), target_dimensions, reduction="none").mean(dim=0),
        ]
    )
    weights = (*TRACK_WEIGHTS, *DIMENSION_WEIGHTS)
    losses = {n: w * t for n, w, t in zip((*TRACKS, *DIMENSIONS), weights, terms, strict=True)}
    voice_loss = _compute_contrastive_loss(embeddings, powers, labels["tracks"][:, CALLER])
    return {**losses, "voice": CONTRASTIVE_WEIGHT * voice_loss}


def _augment_features(features: Tensor) -> Tensor:
    """Apply a random gain and frequency response per call, so that no window repeats exactly."""
    random_values = torch.randn(len(features), 1, 9, device=features.device)
    response = functional.interpolate(0.1 * random_values[..., 1:], BAND_COUNT, mode="linear")
    offsets = functional.pad(response, (0, features.shape[-1] - BAND_COUNT))
    offsets = offsets + 0.1 * random_values[..., :1]
    return features + offsets[:, None] * (features > -1.4)


def _enrol_caller(embeddings: Tensor, powers: Tensor, labels: Batch) -> tuple[Tensor, ...]:
    """Simulate `WindowPredictor`'s enrolment, and its errors, on each window's sibling windows.

    Return the embedding, its frame count, and whether it is the caller's.
    """
    window_count, frames_per_window = powers.shape

    def gather_history(values: Tensor) -> Tensor:
        by_call = values.unflatten(0, (-1, WINDOWS_PER_CALL))
        siblings = [by_call.roll(shift, 1) for shift in range(1, WINDOWS_PER_CALL)]
        return torch.cat(siblings, dim=-1).flatten(0, 1)

    def draw_uniform() -> Tensor:
        return torch.rand(window_count, 1, device=powers.device)

    caller_mask = gather_history(labels["tracks"][:, CALLER])
    talker_mask = gather_history(labels["talker_alone"])
    # The other voice was enrolled if it spoke first, or if it handed the phone over.
    is_talker_enrolled = (draw_uniform() < 0.2) & (talker_mask.sum(dim=1, keepdim=True) > 5)
    contamination = (draw_uniform() < 0.15) * 0.5 * draw_uniform()
    mask = torch.where(is_talker_enrolled, talker_mask, caller_mask + contamination * talker_mask)
    history_length = (3 * draw_uniform() - 0.2) * (WINDOWS_PER_CALL - 1) * frames_per_window
    is_heard = torch.arange(mask.shape[1], device=powers.device) < history_length
    mask = mask * is_heard
    frame_count = mask.sum(dim=1).clamp(max=MAX_ENROLMENT_FRAMES)
    frame_count = frame_count * (frame_count >= MIN_ENROLMENT_FRAMES)
    caller = _average_embeddings(gather_history(embeddings), mask * gather_history(powers))
    has_caller_frames = (caller_mask * is_heard).sum(dim=1) >= MIN_ENROLMENT_FRAMES
    return caller, frame_count, has_caller_frames & ~is_talker_enrolled[:, 0]


def _average_embeddings(embeddings: Tensor, weights: Tensor) -> Tensor:
    weights = weights / weights.sum(dim=1, keepdim=True).clamp(min=1e-12)
    return (embeddings.float() * weights[:, None]).sum(dim=2)


def _compute_contrastive_loss(embeddings: Tensor, powers: Tensor, caller_mask: Tensor) -> Tensor:
    """Low when each window's voice is closer to its own call's than to any other call's."""
    voices = _average_embeddings(embeddings[:, :VOICE_SIZE], powers * caller_mask)
    voices = functional.normalize(voices, eps=1e-4).unflatten(0, (-1, WINDOWS_PER_CALL))
    has_speech = (caller_mask.sum(dim=1) >= 4).unflatten(0, (-1, WINDOWS_PER_CALL))
    similarity = 15 * torch.einsum("awd,bwd->wab", voices, voices.roll(1, 1)).float()
    losses = -similarity.log_softmax(dim=2).diagonal(dim1=1, dim2=2).T
    return (losses * (has_speech & has_speech.roll(1, 1))).mean()
