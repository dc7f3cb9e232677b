"""OpenAI's Whisper weights, converted once to the format that `whisper_network` runs."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from filelock import FileLock

from voice.errors import UserError
from voice.local.hub import CACHE_DIRECTORY, fetch_model_file
from voice.local.integrity import is_file_complete
from voice.local.piper import Piper
from voice.local.whisper_network import Encoder

DEFAULT_MODEL = "openai/whisper-base.en"
# Increment this when the graphs or the silence cache change, to invalidate older conversions.
_FORMAT_VERSION = 3
_COPIED_FILES = ("config.json", "generation_config.json", "tokenizer.json")
_MODEL_FILES = (*_COPIED_FILES, "encoder.onnx", "decoder.onnx", "silence.npz")


def download_whisper(repo: str = DEFAULT_MODEL) -> Path:
    """Return the converted model's directory, creating it atomically if it is incomplete."""
    model_directory = CACHE_DIRECTORY / f"{repo.replace('/', '--')}-{_FORMAT_VERSION}"
    if _is_model_complete(model_directory):
        return model_directory
    try:
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        with (
            FileLock(f"{model_directory}.lock"),
            tempfile.TemporaryDirectory(dir=CACHE_DIRECTORY) as temporary_directory,
        ):
            if not _is_model_complete(model_directory):
                staging_directory = Path(temporary_directory, "model")
                staging_directory.mkdir()
                _convert_checkpoint(repo, staging_directory)
                if model_directory.exists():
                    shutil.rmtree(model_directory)
                staging_directory.rename(model_directory)
    except OSError as error:
        raise UserError(
            f"cannot write the speech model to {model_directory}: {error.strerror}"
        ) from None
    return model_directory


def _is_model_complete(model_directory: Path) -> bool:
    return all(is_file_complete(model_directory / name) for name in _MODEL_FILES)


def _convert_checkpoint(repo: str, model_directory: Path) -> None:
    from safetensors.numpy import load_file

    from voice.local import whisper_graphs

    config = json.loads(fetch_model_file(repo, "config.json").read_bytes())
    if config.get("model_type") != "whisper":
        raise UserError(f"ROADSIDE_WHISPER_MODEL: {repo} is not a model like {DEFAULT_MODEL}")
    for name in _COPIED_FILES:
        shutil.copyfile(fetch_model_file(repo, name), model_directory / name)
    weights_path = fetch_model_file(repo, "model.safetensors")
    speech = Piper.load().synthesize("Hello there.", deterministic=True)
    print(f"Converting {repo} (once)", file=sys.stderr)
    checkpoint = whisper_graphs.Checkpoint(
        {name.removeprefix("model."): tensor for name, tensor in load_file(weights_path).items()},
        config["encoder_layers"],
        config["decoder_layers"],
        json.loads((model_directory / "generation_config.json").read_bytes())["alignment_heads"],
    )
    for name, build in (
        ("encoder", whisper_graphs.build_encoder),
        ("decoder", whisper_graphs.build_decoder),
    ):
        (model_directory / f"{name}.onnx").write_bytes(build(checkpoint).SerializeToString())
    np.savez(
        model_directory / "silence.npz", *Encoder(model_directory).compute_silence_cache(speech)
    )
