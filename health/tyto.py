"""The Tyto scorer, through aic-sdk. It runs on this machine, and reports usage to ai-coustics."""

from pathlib import Path

import aic_sdk as aic
import numpy as np

from health.scorer import Assessment
from health.scores import SAMPLE_RATE, Samples, Score

MODEL_ID = "tyto-1.1-l-16khz"
"""Each generation of the SDK loads only its own model: this one is for 3.1 to 3.3."""


class TytoError(Exception):
    """The model could not be fetched or loaded. The message is one user-facing line."""


def download_model(directory: Path, model_id: str = MODEL_ID) -> Path:
    """Return the model's path under `directory`, downloading it only if it is absent."""
    model_directory = directory / model_id
    # The SDK's own download fetches a manifest every time, even for a cached file.
    if paths := sorted(model_directory.glob("*.aicmodel")):
        return paths[-1]
    try:
        model_directory.mkdir(parents=True, exist_ok=True)
        return Path(aic.Model.download(model_id, model_directory))
    except (aic.ModelDownloadError, OSError) as error:
        raise TytoError(f"could not download {model_id}: {_format_error(error)}") from error


def load_model(path: Path) -> aic.Model:
    """Call once per process, since calls share the model."""
    try:
        return aic.Model.from_file(path)
    except (
        aic.FilePathInvalidError,
        aic.FileSystemError,
        aic.ModelDataUnalignedError,
        aic.ModelInvalidError,
        aic.ModelVersionUnsupportedError,
    ) as error:
        raise TytoError(
            f"{path}: {_format_error(error)} Delete it to download it again."
        ) from error


def _format_error(error: Exception) -> str:
    return " ".join(str(getattr(error, "message", error)).split())


class TytoScorer:
    name = "Tyto"
    pauses_for_agent = True
    """Its scores cover a whole window, so a question's echo would mark the answer."""

    def __init__(self, model: aic.Model, license_key: str) -> None:
        self._model = model
        self._license_key = license_key
        self._block_size = model.get_optimal_block_size(SAMPLE_RATE)
        self._pair: tuple[aic.Collector, aic.Analyzer] | None = None

    def assess(self, window: Samples) -> Assessment:
        collector, analyzer = self._pair or self._create_analyzer_pair()
        # Windows overlap or skip the agent's turns, so none continues the previous one.
        analyzer.reset()
        # The collector requires whole blocks. It keeps only the last window, so padding goes first.
        padded = np.pad((window / 32768).astype(np.float32), (-len(window) % self._block_size, 0))
        for block in padded.reshape(-1, self._block_size):
            collector.buffer(block)
        result = analyzer.analyze_buffered()
        return Assessment(
            Score(
                risk=result.risk_score,
                noise=result.noise,
                speaker_reverb=result.speaker_reverb,
                speaker_loudness=result.speaker_loudness,
                interfering_speech=result.interfering_speech,
                packet_loss=result.packet_loss,
                codec_degradation=result.codec_degradation,
            )
        )

    def close(self) -> None:
        if self._pair:
            self._pair[1].terminate_session()
            self._pair = None

    def _create_analyzer_pair(self) -> tuple[aic.Collector, aic.Analyzer]:
        """Deferred to the first window, so that an invalid licence fails scoring, not the call."""
        collector, analyzer = aic.analyzer_pair(self._model, self._license_key)
        collector.initialize(aic.ProcessorConfig(SAMPLE_RATE, self._block_size))
        self._pair = collector, analyzer
        return self._pair
