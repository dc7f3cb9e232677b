"""The decision network, its loss and its export."""

# Only the `train` group installs torch, so the type checker usually sees its classes as Any.
# mypy: allow-subclassing-any

import logging
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from health.interference import STATE_SIZE
from sim.training.examples import Examples

logger = logging.getLogger(__name__)

CALLS_PER_BATCH = 128
LEARNING_RATE = 0.01
WEIGHT_DECAY = 2.0
INPUT_NOISE = 0.6
"""Noise against overfitting, in units of each feature's standard deviation."""
SINGLE_WINDOW_WEIGHT = 0.25


class DecisionNetwork(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, evidence: Tensor) -> None:
        """The input is standardised with the statistics of `evidence`."""
        super().__init__()
        self.register_buffer("mean", evidence.mean(dim=(0, 1)))
        self.register_buffer("deviation", evidence.std(dim=(0, 1)))
        self.recurrent = nn.GRU(evidence.shape[-1], STATE_SIZE, batch_first=True)
        self.output = nn.Linear(STATE_SIZE, 1)

    def forward(self, evidence: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        states, last_state = self.recurrent((evidence - self.mean) / self.deviation, state)
        return self.output(states)[..., 0], last_state


def _compute_masked_loss(logits: Tensor, is_positive: Tensor, is_negative: Tensor) -> Tensor:
    losses = functional.softplus(-logits) * is_positive + functional.softplus(logits) * is_negative
    return losses.mean()


def _compute_loss(logits: Tensor, is_positive: Tensor, is_negative: Tensor) -> Tensor:
    """Barge-in switches on two windows in a row, so the lower of each pair matters most."""
    pair_loss = _compute_masked_loss(
        torch.minimum(logits[:, 1:], logits[:, :-1]),
        is_positive[:, 1:] & is_positive[:, :-1],
        is_negative[:, 1:],
    )
    return pair_loss + SINGLE_WINDOW_WEIGHT * _compute_masked_loss(logits, is_positive, is_negative)


def train_decision_network(examples: Examples, step_count: int) -> DecisionNetwork:
    evidence, is_positive, is_negative = (
        torch.from_numpy(examples[name]) for name in ("evidence", "is_positive", "is_negative")
    )
    network = DecisionNetwork(evidence)
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, step_count)
    for _ in range(step_count):
        indices = torch.randperm(len(evidence))[:CALLS_PER_BATCH]
        noise = INPUT_NOISE * network.deviation * torch.randn_like(evidence[indices])
        logits, _ = network(evidence[indices] + noise)
        loss = _compute_loss(logits, is_positive[indices], is_negative[indices])
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
    logger.info("loss: %.3f", _compute_loss(network(evidence)[0], is_positive, is_negative).item())
    return network


def export_decision_network(network: DecisionNetwork, path: Path) -> None:
    torch.onnx.export(
        network,
        (torch.zeros(1, 1, network.recurrent.input_size), torch.zeros(1, 1, STATE_SIZE)),
        path,
        input_names=["evidence", "state"],
        output_names=["logit", "next_state"],
        # The newer exporter writes the training machine's file paths into the model.
        dynamo=False,
    )
