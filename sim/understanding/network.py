"""A BERT encoder with one head for acts and one for slots, and its training loop.

It imports nothing from the project, so it runs on any machine that has PyTorch.
"""

import logging
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

logger = logging.getLogger(__name__)

_HEAD_COUNT = 12
_SHAPE_COUNT = 4
_DROPOUT = 0.1
_BATCH_SIZE = 32
_BUCKET_SIZE = 8 * _BATCH_SIZE
_LEARNING_RATE = 3e-4
_WARM_UP_STEPS = 150
_HEAD_RATE = 10.0
_LAYER_DECAY = 0.5
"""The lowest layer's learning rate as a share of the highest's."""
_PIECE_DROPOUT = 0.02
_MASK_ID = 103
_TAG_WEIGHT = 0.25
_HARD_LOSS = 0.3
_MIN_SAMPLED_SHARE = 0.25


def _load_linear(weights: Mapping[str, Tensor], *names: str) -> nn.Linear:
    weight, bias = (
        torch.cat([weights[f"{n}.{part}"] for n in names]) for part in ("weight", "bias")
    )
    linear = nn.Linear(weight.shape[1], weight.shape[0])
    linear.load_state_dict({"weight": weight, "bias": bias})
    return linear


def _load_norm(weights: Mapping[str, Tensor], name: str) -> nn.LayerNorm:
    state = {part: weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias")}
    norm = nn.LayerNorm(len(state["bias"]), eps=1e-12)
    norm.load_state_dict(state)
    return norm


class _Layer(nn.Module):  # type: ignore[misc]
    def __init__(self, weights: Mapping[str, Tensor], name: str) -> None:
        super().__init__()
        projections = (f"{name}.attention.self.{part}" for part in ("query", "key", "value"))
        self.projection = _load_linear(weights, *projections)
        self.attention_output = _load_linear(weights, f"{name}.attention.output.dense")
        self.attention_norm = _load_norm(weights, f"{name}.attention.output")
        self.expansion = _load_linear(weights, f"{name}.intermediate.dense")
        self.output = _load_linear(weights, f"{name}.output.dense")
        self.output_norm = _load_norm(weights, f"{name}.output")

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        heads = self.projection(x).unflatten(2, (3, _HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*heads.unbind(), mask)
        attended = self.attention_output(attended.transpose(1, 2).flatten(2))
        x = self.attention_norm(x + attended)
        return self.output_norm(x + self.output(functional.gelu(self.expansion(x))))


class TurnNetwork(nn.Module):  # type: ignore[misc]
    def __init__(self, weights: Mapping[str, Tensor], act_count: int, tag_count: int) -> None:
        """`weights` is the checkpoint of a pretrained BERT encoder."""
        super().__init__()
        table = weights["embeddings.word_embeddings.weight"].float()
        width = table.shape[1]
        # Frozen, so that words absent from training stay aligned with those present.
        self.pieces = nn.Embedding.from_pretrained(table)
        self.positions = nn.Parameter(weights["embeddings.position_embeddings.weight"].float())
        segment = weights["embeddings.token_type_embeddings.weight"][0].float()
        self.shapes = nn.Embedding.from_pretrained(segment.repeat(_SHAPE_COUNT, 1), freeze=False)
        self.norm = _load_norm(weights, "embeddings")
        self.dropout = nn.Dropout(_DROPOUT)
        layer_count = sum(name.endswith("intermediate.dense.bias") for name in weights)
        self.layers = nn.ModuleList(
            _Layer(weights, f"encoder.layer.{i}") for i in range(layer_count)
        )
        self.act_head = nn.Linear(2 * width, act_count)
        self.tag_head = nn.Linear(width, tag_count)
        nn.init.constant_(self.act_head.bias, -3.0)

    def forward(self, ids: Tensor, shapes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits of each turn's acts, and of each piece's tags."""
        x = self.pieces(ids) + self.shapes(shapes) + self.positions[: ids.shape[1]]
        x, is_piece = self.dropout(self.norm(x)), ids > 0
        for layer in self.layers:
            # Inference has one turn at a time, and so no padding.
            x = layer(x, is_piece[:, None, None] if self.training else None)
        weights = is_piece[..., None].float()
        pooled = torch.cat([x[:, 0], (x * weights).sum(1) / weights.sum(1)], dim=1)
        return self.act_head(self.dropout(pooled)), self.tag_head(self.dropout(x))


def compute_losses(
    network: TurnNetwork, batch: Mapping[str, Tensor], group_sizes: list[int], tag_sizes: list[int]
) -> Tensor:
    """Return the loss of each row."""
    act_logits, tag_logits = network(batch["ids"], batch["shapes"])

    def compute_cross_entropy(logits: Tensor, labels: Tensor, *, has_none: bool) -> Tensor:
        """With `has_none`, label 0 is an extra class whose logit is 0."""
        logits = functional.pad(logits, (int(has_none), 0)).movedim(-1, 1)
        return functional.cross_entropy(logits, labels, ignore_index=-1, reduction="none")

    acts = zip(act_logits.split(group_sizes, 1), batch["acts"].T, strict=True)
    tags = zip(tag_logits.split(tag_sizes, 2), batch["tags"].unbind(1), strict=True)
    act_losses = sum(compute_cross_entropy(x, y, has_none=True) for x, y in acts)
    tag_losses = sum(compute_cross_entropy(x, y, has_none=x.shape[2] == 1).sum(1) for x, y in tags)
    return act_losses + _TAG_WEIGHT * tag_losses


def _generate_batches(
    turn_indexes: Tensor, lengths: Tensor, turn_losses: Tensor
) -> Iterator[tuple[Tensor, float]]:
    """Yield the rows of each batch, and the share of all rows that precede it.

    A turn whose last variant had a low loss is usually skipped, which halves the training time.
    The rows of a batch have similar lengths, to save padding.
    """
    pending = torch.zeros(0, dtype=torch.long)
    for rows in torch.arange(len(lengths)).split(_BATCH_SIZE):
        shares = (turn_losses[turn_indexes[rows]] / _HARD_LOSS).clamp(min=_MIN_SAMPLED_SHARE)
        pending = torch.cat([pending, rows[torch.rand(len(rows)) < shares]])
        if len(pending) >= _BUCKET_SIZE:
            bucket, pending = pending[:_BUCKET_SIZE], pending[_BUCKET_SIZE:]
            batches = bucket[lengths[bucket].argsort(stable=True)].split(_BATCH_SIZE)
            for index in torch.randperm(len(batches)):
                yield batches[index], int(rows[0]) / len(lengths)


def train_network(network: TurnNetwork, dataset: Mapping[str, Tensor]) -> None:
    """Fine-tune for one pass over `dataset`, whose rows are already augmented and shuffled."""
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    group_sizes, tag_sizes = dataset["group_sizes"].tolist(), dataset["tag_sizes"].tolist()
    network.to(device).train()
    rates = torch.linspace(_LAYER_DECAY, 1, len(network.layers)).tolist()
    groups = [
        *zip((list(layer.parameters()) for layer in network.layers), rates, strict=True),
        ([network.positions, network.shapes.weight, *network.norm.parameters()], _LAYER_DECAY),
        ([*network.act_head.parameters(), *network.tag_head.parameters()], _HEAD_RATE),
    ]
    optimiser = torch.optim.AdamW([{"params": parameters} for parameters, _ in groups], fused=True)
    turn_indexes, lengths = dataset["turn_indexes"].long(), (dataset["ids"] > 0).sum(1)
    turn_losses = torch.full((int(turn_indexes.max()) + 1,), _HARD_LOSS)
    for step, (rows, progress) in enumerate(_generate_batches(turn_indexes, lengths, turn_losses)):
        for group, (_, rate) in zip(optimiser.param_groups, groups, strict=True):
            group["lr"] = (
                _LEARNING_RATE * rate * min(1, (step + 1) / _WARM_UP_STEPS) * (1 - progress)
            )
        length = int(lengths[rows].max())
        batch = {name: dataset[name][rows, ..., :length] for name in ("ids", "shapes", "tags")}
        batch["acts"] = dataset["acts"][rows]
        batch = {name: value.to(device).long() for name, value in batch.items()}
        is_dropped = torch.rand_like(batch["ids"].float()) < _PIECE_DROPOUT
        batch["ids"] = batch["ids"].masked_fill(is_dropped & (batch["tags"][:, 0] > 0), _MASK_ID)
        losses = compute_losses(network, batch, group_sizes, tag_sizes)
        optimiser.zero_grad()
        losses.mean().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        turn_losses[turn_indexes[rows]] = losses.detach().cpu()
        if step % 200 == 0:
            logger.info("step %d, %.0f%%: loss %.3f", step, 100 * progress, turn_losses.mean())
    network.cpu().eval()
