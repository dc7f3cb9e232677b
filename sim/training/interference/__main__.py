"""Trains the decision network on the train split: `python -m sim.training.interference --help`."""

import logging
from pathlib import Path
from typing import Annotated

import torch
import typer

from sim.audio.corpus import Corpus
from sim.training.interference.decision import export_decision_network, train_decision_network
from sim.training.workspace import Workspace
from voice.errors import UserError


def train(
    audio: Annotated[Path, typer.Option(help="A directory with a manifest.csv.")],
    work: Annotated[Path, typer.Option(help="Cache directory, from which a run can resume.")],
    output: Path = Path("health/interference.onnx"),
    calls: Annotated[int, typer.Option(min=100, help="Calls to mix, of 20 s each.")] = 384,
    steps: Annotated[int, typer.Option(min=1)] = 300,
    seed: Annotated[int, typer.Option(min=0)] = 2,
) -> None:
    """Mix calls, extract each hop's evidence, and train the network to detect a second talker."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("sim").setLevel(logging.INFO)
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    try:
        examples = Workspace(Corpus(audio).train, work, seed).load_evidence(calls)
    except UserError as error:
        raise typer.BadParameter(str(error)) from None
    export_decision_network(train_decision_network(examples, steps), output)


if __name__ == "__main__":
    typer.run(train)
