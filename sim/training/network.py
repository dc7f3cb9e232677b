"""The built-in scorer's network, and its conversion to and from ONNX."""

# Only the `train` group installs torch, so the type checker usually sees its classes as Any.
# mypy: allow-subclassing-any

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from health.features import BAND_COUNT, HOP_SAMPLES, SLICE_COUNT
from health.network import DIMENSIONS, EMBEDDING_SIZE, PITCH_COUNT, TRACKS, VOICE_SIZE
from health.scorer import WINDOW_SAMPLES

HIDDEN_SIZE = 80
ROWS_PER_FRAME = 4
HEAD_COUNT = 4
POOLED_FRAME_COUNTS = (3, 11)
_FIRST_MODEL_LAYERS = {
    "near": "local_layers",
    "voiceprint": "speaker_embedding",
    "compare": "speaker_comparison",
    "far": "context_layers",
}


def _make_conv2d_block(
    in_channels: int, out_channels: int, kernel_height: int, stride: tuple[int, int]
) -> nn.Module:
    convolution = nn.Conv2d(
        in_channels, out_channels, (3, kernel_height), stride, (1, kernel_height // 2)
    )
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


def _make_conv1d_block(in_channels: int, kernel_size: int = 1, *, dilation: int = 1) -> nn.Module:
    padding = dilation * ((kernel_size - 1) // 2)
    convolution = nn.Conv1d(in_channels, HIDDEN_SIZE, kernel_size, 1, padding, dilation)
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


def _make_zero_projection(out_size: int = HIDDEN_SIZE) -> nn.Module:
    """End a residual branch with this, so that the branch starts as no change."""
    projection = nn.Linear(HIDDEN_SIZE, out_size, bias=False)
    nn.init.zeros_(projection.weight)
    return projection


def _pool_over_time(frames: Tensor) -> Tensor:
    return torch.cat([frames.mean(dim=2), frames.amax(dim=2)], dim=1)


def _compute_log_powers(spectrum: Tensor) -> Tensor:
    """Return each frame's log power from 200 to 1,650 Hz, less the window's steady noise."""
    log_powers = 2 * 2.302585 * (spectrum[..., 6:64] - 3)
    floor = log_powers.mean(dim=1, keepdim=True).exp()
    excess = (log_powers.exp() - 2 * floor).relu().sum(dim=2)
    return (functional.avg_pool1d(excess[:, None], ROWS_PER_FRAME) + 1e-8).log()


class PitchEncoder(nn.Module):
    """Pitch salience from harmonic combs, which convolutions alone are slow to learn."""

    combs: Tensor

    def __init__(self) -> None:
        super().__init__()
        hz = 25.0 * torch.arange(2, 66)[:, None]
        pitches = 70 * (400 / 70) ** torch.linspace(0, 1, 2 * PITCH_COUNT)
        combs = torch.cos(2 * torch.pi * hz / pitches) * torch.exp(-hz / 900) * (hz > pitches / 2)
        self.register_buffer("combs", combs / combs.norm(dim=0), persistent=False)
        self.contours = nn.Sequential(
            _make_conv2d_block(4, 12, 5, (1, 2)), _make_conv2d_block(12, 12, 5, (1, 2))
        )
        self.merge = nn.Conv1d(12 * 12 + 12, HIDDEN_SIZE, 1)

    def forward(self, spectrum: Tensor) -> tuple[Tensor, Tensor]:
        """Return the hidden features and the pitch distribution of each frame."""
        low_bands = spectrum[..., : self.combs.shape[0]]
        ripple = low_bands - functional.avg_pool1d(low_bands, 11, 1, 5, count_include_pad=False)
        salience = functional.max_pool1d(ripple @ self.combs, 2)
        channels = torch.stack([salience[:, row::4] for row in range(4)], dim=3)
        activations = self.contours(channels.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        joined = torch.cat([activations.flatten(2), activations.amax(dim=2)], dim=2)
        distribution = (5 * channels).softmax(dim=2).mean(dim=3)
        return self.merge(joined.transpose(1, 2)), distribution.transpose(1, 2)


class CallerComparison(nn.Module):
    """Compares power-weighted means around each frame with the caller's and with the window's."""

    def __init__(self) -> None:
        super().__init__()
        feature_count = 2 * len(POOLED_FRAME_COUNTS) * (VOICE_SIZE + 4) + 2
        self.layers = nn.Sequential(
            nn.Linear(feature_count + HIDDEN_SIZE, HIDDEN_SIZE), nn.ReLU(), _make_zero_projection()
        )

    def forward(
        self, frames: Tensor, embeddings: Tensor, caller: Tensor, frame_count: Tensor
    ) -> Tensor:
        weights = (embeddings[:, -1:] - embeddings[:, -1:].amax(dim=2, keepdim=True)).exp() + 1e-6
        weighted = embeddings * weights
        window = weighted.sum(dim=2, keepdim=True) / weights.sum(dim=2, keepdim=True)
        evidence = frame_count.log1p()[..., None] / 3
        is_known = (evidence > 0).float()
        features = [frames, evidence.expand_as(weights), is_known.expand_as(weights)]
        indices = torch.arange(frames.shape[2])
        for count in POOLED_FRAME_COUNTS:
            pooling = ((indices[:, None] - indices).abs() <= count // 2).float()
            local = (weighted @ pooling) / (weights @ pooling)
            features += [_compare(local, caller[..., None]) * is_known, _compare(local, window)]
        result: Tensor = self.layers(torch.cat(features, dim=1).transpose(1, 2))
        return result.transpose(1, 2)


def _compare(embeddings: Tensor, reference: Tensor) -> Tensor:
    voice, pitch, level = embeddings.split([VOICE_SIZE, PITCH_COUNT, 1], dim=1)
    reference_voice, reference_pitch, reference_level = reference.split(
        [VOICE_SIZE, PITCH_COUNT, 1], dim=1
    )
    voices = [
        v / (v.square().sum(dim=1, keepdim=True) + 1e-6).sqrt() for v in (voice, reference_voice)
    ]
    similarity = (voices[0] * voices[1]).sum(dim=1, keepdim=True)
    pitch_overlap = (pitch * reference_pitch + 1e-9).sqrt().sum(dim=1, keepdim=True)
    level_difference = level - reference_level
    features = [
        3 * (voices[0] - voices[1]).abs(),
        4 * (similarity - 0.6),
        8 * (pitch_overlap - 0.75),
        3 * (level_difference / 1.5 + 0.5).tanh(),
        level_difference.clamp(-9, 6) / 2,
    ]
    return torch.cat(features, dim=1)


class AttentionBlock(nn.Module):
    """Lets each frame use any other frame of the window."""

    def __init__(self) -> None:
        super().__init__()
        self.projection = nn.Linear(HIDDEN_SIZE, 3 * HIDDEN_SIZE, bias=False)
        self.merge = _make_zero_projection()

    def forward(self, frames: Tensor) -> Tensor:
        normalised = functional.layer_norm(frames.transpose(1, 2), (HIDDEN_SIZE,))
        heads = self.projection(normalised).reshape(
            -1, frames.shape[2], 3, HEAD_COUNT, HIDDEN_SIZE // HEAD_COUNT
        )
        attended = functional.scaled_dot_product_attention(*heads.permute(2, 0, 3, 1, 4).unbind())
        result: Tensor = self.merge(attended.transpose(1, 2).flatten(2))
        return result.transpose(1, 2)


class ScorerNetwork(nn.Module):
    """Time-frequency convolutions, then temporal ones conditioned on the window and caller."""

    def __init__(self) -> None:
        super().__init__()
        self.spectral = nn.Sequential(
            _make_conv2d_block(4, 16, 5, (1, 2)),
            _make_conv2d_block(16, 24, 3, (2, 2)),
            _make_conv2d_block(24, 24, 3, (1, 2)),
        )
        self.merge = _make_conv1d_block(24 * BAND_COUNT // 8 + ROWS_PER_FRAME * SLICE_COUNT)
        self.pitch = PitchEncoder()
        self.local_layers = nn.ModuleList(
            _make_conv1d_block(HIDDEN_SIZE, 3, dilation=d) for d in (1, 2)
        )
        self.speaker_embedding = nn.Conv1d(HIDDEN_SIZE, VOICE_SIZE, 1)
        self.speaker_comparison = _make_conv1d_block(2 * VOICE_SIZE + 1)
        self.caller_comparison = CallerComparison()
        self.context = nn.ModuleList(nn.Linear(2 * HIDDEN_SIZE, HIDDEN_SIZE) for _ in range(2))
        self.context_layers = nn.ModuleList(
            _make_conv1d_block(HIDDEN_SIZE, 3, dilation=d) for d in (1, 4, 2, 1)
        )
        self.attention = AttentionBlock()
        self.tracks = nn.Conv1d(HIDDEN_SIZE, len(TRACKS), 1)
        self.dimensions = nn.Sequential(
            nn.Linear(2 * HIDDEN_SIZE, HIDDEN_SIZE),
            nn.ReLU(),
            nn.Linear(HIDDEN_SIZE, len(DIMENSIONS)),
        )

    def forward(self, features: Tensor, caller: Tensor, frame_count: Tensor) -> tuple[Tensor, ...]:
        frames, embeddings = self.encode(features)
        tracks, dimensions = self.predict(frames, embeddings, caller, frame_count)
        return tracks.sigmoid(), dimensions.sigmoid(), embeddings

    def encode(self, features: Tensor) -> tuple[Tensor, Tensor]:
        spectrum, levels = features[..., :BAND_COUNT], features[..., BAND_COUNT:]
        centered = spectrum - spectrum.mean(dim=1, keepdim=True)
        # Odd and even rows are separate channels, which halves the computation without loss.
        channels = torch.stack(
            [p[:, row::2] for p in (spectrum, centered) for row in (0, 1)], dim=3
        )
        activations = self.spectral(channels.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(2)
        levels = levels.reshape(-1, activations.shape[1], ROWS_PER_FRAME * SLICE_COUNT)
        pitch_features, pitch_distribution = self.pitch(spectrum)
        frames = self.merge(torch.cat([activations, levels], dim=2).transpose(1, 2))
        frames = frames + pitch_features
        for layer in self.local_layers:
            frames = frames + layer(frames)
        parts = [
            self.speaker_embedding(frames),
            pitch_distribution,
            _compute_log_powers(spectrum),
        ]
        return frames, torch.cat(parts, dim=1)

    def predict(
        self, frames: Tensor, embeddings: Tensor, caller: Tensor, frame_count: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`caller` is the mean embedding of `frame_count` earlier frames, and ignored if none."""
        difference = embeddings[:, :VOICE_SIZE] - caller[:, :VOICE_SIZE, None]
        comparison = torch.cat(
            [difference, difference.abs(), torch.ones_like(difference[:, :1])], dim=1
        )
        frames = (
            frames
            + self.speaker_comparison(comparison * (frame_count[..., None] > 0))
            + self.caller_comparison(frames, embeddings, caller, frame_count)
        )
        for index, layer in enumerate(self.context_layers):
            if index == 2:
                frames = frames + self.attention(frames)
            context = (
                self.context[index // 2](_pool_over_time(frames))[..., None]
                if index % 2 == 0
                else 0
            )
            frames = frames + layer(frames + context)
        return self.tracks(frames), self.dimensions(_pool_over_time(frames))


def load_onnx_weights(network: ScorerNetwork, path: Path, fraction: float = 1) -> None:
    """Move the weights that `path` has by `fraction` towards its values. Others are unchanged."""
    graph = onnx.load(path).graph
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    # The first model had other layer names, and anonymous weights where it was normalised.
    for node in graph.node:
        if node.op_type == "Conv":
            path_in_network = node.name.strip("/").split("/")[:-1]
            layer = ("pitch." if path_in_network[0] == "pitch" else "") + path_in_network[-1]
            head, dot, tail = layer.partition(".")
            layer = _FIRST_MODEL_LAYERS.get(head, head) + dot + tail
            arrays[f"{layer}.weight"], arrays[f"{layer}.bias"] = (arrays[i] for i in node.input[1:])
    for name, parameter in network.named_parameters():
        if name in arrays:
            parameter.data.lerp_(torch.tensor(arrays[name]), fraction)


def export_onnx(network: ScorerNetwork, path: Path) -> None:
    features = torch.zeros(1, WINDOW_SAMPLES // HOP_SAMPLES, BAND_COUNT + SLICE_COUNT)
    torch.onnx.export(
        network,
        (features, torch.ones(1, EMBEDDING_SIZE), torch.ones(1, 1)),
        path,
        input_names=["features", "caller", "frame_count"],
        output_names=["tracks", "dimensions", "embeddings"],
        # Folding would transpose and rename weights, which `load_onnx_weights` needs as they are.
        do_constant_folding=False,
        # The newer exporter writes the training machine's file paths into the model.
        dynamo=False,
    )
