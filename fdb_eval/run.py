"""Runs examples concurrently, and saves each result when it completes."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from livekit.agents import llm, utils

from fdb_eval import agents
from fdb_eval.data import Example, Result, get_result_filename, read_json, write_result
from fdb_eval.mocks import LATENCY_MS, TOOLS_VERSION, LatencySampler
from fdb_eval.speech import AudioSource, get_script, synthesise_script
from fdb_eval.timeout_llm import TimeoutLLM
from fdb_eval.trial import AgentFactory, Trial
from health.scores import Samples
from voice.audio_files import read_audio
from voice.errors import UserError
from voice.local.piper import Piper
from voice.parts import Models, Parts


@dataclass(frozen=True)
class RunConfig:
    results_dir: Path
    provider: str
    as_text: bool = False
    stock: bool = False
    realtime: Callable[[], llm.RealtimeModel] | None = None
    noise: Path | None = None
    snr_db: float = 10.0
    latency: str = "instant"
    """A key of `LATENCY_MS`, or "scenario" for each scenario's own."""
    seed: int = 0
    timeout_s: float = 300.0

    def get_result_path(self, example: Example) -> Path:
        return self.results_dir / example.name / get_result_filename(self.provider)


class BenchmarkRunner:
    def __init__(self, config: RunConfig, models: Models) -> None:
        self._config = config
        self._models = models
        self._noise: Samples | None = read_audio(config.noise) if config.noise else None
        if self._noise is not None and not self._noise.std():
            raise UserError(f"{config.noise}: contains only silence")

    async def get_setup(self) -> dict[str, str]:
        """Return the parameters that affect a result. One provider name must have one setup."""
        config = self._config
        async with self._models.for_call() as parts:
            model = config.realtime() if config.realtime else TimeoutLLM(parts, config.timeout_s)
            await model.aclose()
            return {
                "agent": "stock" if config.stock else "core",
                "model": model.model,
                "input": "text" if config.as_text else "speech",
                "stt": "" if config.as_text or config.realtime else parts.stt.model,
                "noise": f"{config.noise.name} at {config.snr_db:g} dB" if config.noise else "",
                "latency": config.latency,
                "tool version": TOOLS_VERSION,
                "seed": str(config.seed),
            }

    def is_done(self, example: Example, setup: dict[str, str], *, retry_crashed: bool) -> bool:
        path = self._config.get_result_path(example)
        if not path.exists():
            return False
        previous = read_json(Result, path)
        if changed_keys := [key for key in setup if previous.setup.get(key) != setup[key]]:
            raise UserError(
                f"{path} is from a run with a different {changed_keys[0]}: "
                "choose a new --provider, or overwrite it with --force"
            )
        return not (retry_crashed and previous.error)

    async def run(
        self,
        examples: Sequence[Example],
        setup: dict[str, str],
        jobs: int,
        on_result: Callable[[Example, Result], None],
    ) -> None:
        pending = iter(examples)

        async def run_worker() -> None:
            for example in pending:
                result = await self._run_example(example)
                result.setup = setup
                write_result(self._config.get_result_path(example), result)
                on_result(example, result)

        workers = [asyncio.create_task(run_worker()) for _ in range(jobs)]
        try:
            await asyncio.gather(*workers)
        finally:
            await utils.aio.cancel_and_wait(*workers)

    async def _run_example(self, example: Example) -> Result:
        config, scenario = self._config, example.scenario
        profile = scenario.latency_profile if config.latency == "scenario" else config.latency
        try:
            if profile not in LATENCY_MS:
                raise UserError(f"unknown latency profile {profile!r}")
            user_input = await asyncio.to_thread(self._load_input, example)
        except UserError as error:
            return Result(example_id=scenario.id, error=str(error), side_effects=[])
        trial = Trial(scenario, LatencySampler(profile, f"{config.seed} {scenario.id}"))
        async with self._models.for_call() as parts:
            whisper = parts.fallback_stt or parts.stt
            start_agent = self._get_agent_factory(parts)
            return await trial.run(start_agent, user_input, config.timeout_s, output_stt=whisper)

    def _load_input(self, example: Example) -> AudioSource | str:
        config = self._config
        if config.as_text:
            return get_script(example.scenario)
        # Cached on disk, so that every agent gets the same audio and failures can be replayed.
        cache_path = config.get_result_path(example).with_name(f"speech_{config.seed}.wav")
        path = example.recording or cache_path
        if not path.exists():
            piper = Piper.load(self._models.settings.piper_voice)
            synthesise_script(example.scenario, piper, config.seed, path)
        return AudioSource(read_audio(path), self._noise, config.snr_db)

    def _get_agent_factory(self, parts: Parts) -> AgentFactory:
        config = self._config
        if config.realtime:
            return partial(
                agents.start_realtime_agent, config.realtime(), parts, is_stock=config.stock
            )
        start_agent = agents.start_stock_agent if config.stock else agents.start_core_agent
        return partial(start_agent, replace(parts, llm=TimeoutLLM(parts, config.timeout_s)))
