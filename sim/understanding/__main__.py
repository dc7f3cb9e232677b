"""Builds the model that reads turns: `python -m sim.understanding --help`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from dispatch.nlu.model.labels import ACTS
from dispatch.nlu.model.reader import MODEL_FILENAME
from dispatch.nlu.model.tokenizer import Tokenizer
from sim.understanding.corpus import DATA_DIRECTORY, load_turns
from voice.local.hub import fetch_model_file

BASE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
RECOGNISED_PATH = DATA_DIRECTORY / "recognised.txt"

app = typer.Typer(no_args_is_help=True, add_completion=False)


@app.command()
def train(
    output: Path = Path("dispatch/nlu/model", MODEL_FILENAME),
    epochs: Annotated[int, typer.Option(min=1)] = 9,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Fine-tune the encoder on every file in the data directory, on a GPU if there is one."""
    import torch
    from safetensors.torch import load_file

    from sim.understanding.dataset import build_dataset
    from sim.understanding.export import export_onnx
    from sim.understanding.network import TurnNetwork, train_network

    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("sim").setLevel(logging.INFO)
    vocabulary = fetch_model_file(BASE_MODEL, "vocab.txt").read_text("utf-8").split()
    turns = load_turns(DATA_DIRECTORY.glob("*.txt"))
    dataset = build_dataset(turns, Tokenizer(vocabulary), epochs, seed)
    checkpoint = load_file(fetch_model_file(BASE_MODEL, "model.safetensors"))
    tensors = {name: torch.from_numpy(array) for name, array in dataset.items()}
    torch.manual_seed(seed)
    network = TurnNetwork(checkpoint, len(ACTS), int(dataset["tag_sizes"].sum()))
    train_network(network, tensors)
    export_onnx(network, vocabulary, output)


@app.command()
def recognise(
    output: Path = RECOGNISED_PATH,
    count: Annotated[int, typer.Option(min=1)] = 2000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Speak and transcribe `count` written turns, and write those that were misrecognised."""
    from sim.understanding.recognition import generate_misrecognised_turns

    turns = load_turns(set(DATA_DIRECTORY.glob("*.txt")) - {RECOGNISED_PATH})
    with output.open("w", encoding="utf-8", buffering=1) as file:
        for turn in generate_misrecognised_turns(turns, count, seed):
            print(turn.format(), file=file)


if __name__ == "__main__":
    app()
