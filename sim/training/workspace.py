"""A split's prepared recordings, decode trials and examples, cached on disk."""

import logging
import pickle
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.random import Generator

from sim.audio.corpus import Split
from sim.training.examples import Examples, generate_examples
from sim.training.hazard import DecodeTrial, HazardModel, run_trial
from sim.training.interference.calls import generate_evidence
from sim.training.sources import AudioSources, load_recordings

logger = logging.getLogger(__name__)


TRIALS_PER_SHARD = 100
CALLS_PER_SHARD = 32


class Workspace:
    """Clear the directory after changing the corpus, the recogniser or the scene generator."""

    def __init__(self, split: Split, directory: Path, seed: int) -> None:
        self._split = split
        self._directory = directory / f"{split.name}-{seed}"
        self._seed = seed

    def load_trials(self, count: int) -> list[DecodeTrial]:
        def generate(rng: Generator) -> list[DecodeTrial]:
            return [run_trial(rng, self._sources) for _ in range(TRIALS_PER_SHARD)]

        shards = [
            self._load_or_generate(f"trials-{shard}", generate)
            for shard in range(count // TRIALS_PER_SHARD)
        ]
        return [trial for shard in shards for trial in shard]

    def load_examples(self, hazard_model: HazardModel, call_count: int) -> Examples:
        return self._load_shards(
            "shard",
            call_count,
            lambda rng: generate_examples(rng, self._sources, hazard_model, CALLS_PER_SHARD),
        )

    def load_evidence(self, call_count: int) -> Examples:
        return self._load_shards(
            "evidence",
            call_count,
            lambda rng: generate_evidence(rng, self._sources, CALLS_PER_SHARD),
        )

    def _load_shards(
        self, prefix: str, call_count: int, generate: Callable[[Generator], Examples]
    ) -> Examples:
        def load_shard(index: int) -> Examples:
            rng = np.random.default_rng([self._seed, index])
            return self._load_or_generate(f"{prefix}-{index}", lambda _: generate(rng))

        shards = [load_shard(index) for index in range(call_count // CALLS_PER_SHARD)]
        return {name: np.concatenate([shard[name] for shard in shards]) for name in shards[0]}

    @cached_property
    def _sources(self) -> AudioSources:
        recordings = self._load_or_generate("recordings", lambda _: load_recordings(self._split))
        return AudioSources(recordings, np.random.default_rng(self._seed))

    def _load_or_generate[T](self, name: str, generate: Callable[[Generator], T]) -> T:
        """`name` is both the file's stem and a part of the random seed."""
        path = self._directory / f"{name}.pickle"
        if not path.exists():
            logger.info("generating %s", name)
            generated = generate(np.random.default_rng([self._seed, *name.encode()]))
            self._directory.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_bytes(pickle.dumps(generated))
            path.with_suffix(".part").replace(path)
        cached: T = pickle.loads(path.read_bytes())
        return cached
