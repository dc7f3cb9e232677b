"""`roadside fdb run` and `roadside fdb score`."""

import asyncio
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

from voice.errors import UserError

if TYPE_CHECKING:
    from fdb_eval.data import Example
    from fdb_eval.run import BenchmarkRunner
    from fdb_eval.summary import Run
    from voice.settings import VoiceSettings

app = typer.Typer(
    help="Full-Duplex-Bench v3: tool calls under disfluent speech.", no_args_is_help=True
)

BenchmarkFile = Annotated[Path, Option(help="The scenario file, benchmark_data_v2.json.")]
Profile = Literal["instant", "fast", "normal", "slow", "degraded", "timeout_risk", "scenario"]
RESULTS_DIR = Path("fdb-results")


@app.command()
def run(
    benchmark: BenchmarkFile,
    audio: Annotated[
        Path | None, Option(help="The dataset directory. Default: synthesise the scripts.")
    ] = None,
    text: Annotated[bool, Option("--text", help="Send each script as text.")] = False,
    results_dir: Annotated[
        Path | None, Option(help="Default: beside each recording, or else ./fdb-results.")
    ] = None,
    provider: Annotated[
        str | None, Option(help="Names result_PROVIDER.json. Default: roadside, or stock.")
    ] = None,
    stock: Annotated[bool, Option("--stock", help="A stock AgentSession, to compare.")] = False,
    realtime: Annotated[
        Literal["openai", "gemini"] | None, Option(help="Use a speech-to-speech model.")
    ] = None,
    noise: Annotated[Path | None, Option(help="A recording of road noise to mix in.")] = None,
    snr: Annotated[float, Option(min=-30, max=60, help="Signal-to-noise ratio, in dB.")] = 10.0,
    latency: Annotated[
        Profile, Option(help="The mock tools' delay. `scenario`: each scenario's own.")
    ] = "instant",
    seed: Annotated[int, Option(help="For tool latencies and synthesised pauses.")] = 0,
    only: Annotated[list[str] | None, Option(help="A scenario's id; may be repeated.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Only the first N examples.")] = None,
    force: Annotated[bool, Option("--force", help="Overwrite existing results.")] = False,
    retry_crashed: Annotated[
        bool, Option("--retry-crashed", help="Rerun crashed examples.")
    ] = False,
    jobs: Annotated[int, Option(min=1, max=64, help="Number of concurrent examples.")] = 1,
    timeout: Annotated[float, Option(min=1, help="Seconds before an example fails.")] = 300.0,
) -> None:
    """Run the agent on each example and save its tool calls. An interrupted run resumes."""
    if text and (audio or noise or realtime):
        raise UserError("--text cannot be combined with --audio, --noise or --realtime")
    examples = _load_examples(benchmark, audio, only or [])[:limit]
    settings = _load_settings(needs_llm=not realtime)

    from fdb_eval.data import get_result_filename
    from fdb_eval.realtime import create_realtime_factory
    from fdb_eval.run import BenchmarkRunner, RunConfig
    from voice.parts import Models

    config = RunConfig(
        results_dir or audio or RESULTS_DIR,
        provider or ("stock" if stock else "roadside"),
        as_text=text,
        stock=stock,
        realtime=create_realtime_factory(realtime) if realtime else None,
        noise=noise,
        snr_db=snr,
        latency=latency,
        seed=seed,
        timeout_s=timeout,
    )
    filename = get_result_filename(config.provider)
    # Every failure is already reported in its example's result.
    logging.getLogger("livekit").setLevel(logging.CRITICAL)
    runner = BenchmarkRunner(config, Models.load(settings))
    with _convert_os_errors():
        asyncio.run(_run_examples(runner, examples, jobs, force=force, retry_crashed=retry_crashed))
    typer.echo(f"Results are in {config.results_dir}/*/{filename}; next, run `roadside fdb score`.")


def _load_settings(*, needs_llm: bool) -> VoiceSettings:
    """Validate the settings before loading the speech models, which may need a download."""
    from voice.settings import VoiceSettings
    from voice.tools.requirements import require_llm

    settings = VoiceSettings.load()
    if needs_llm:
        require_llm(settings.get_remote_model("llm"))
    return settings


def _load_examples(benchmark: Path, audio: Path | None, only: Sequence[str]) -> list[Example]:
    from fdb_eval.data import Example, find_recorded_examples, read_scenarios

    scenarios = read_scenarios(benchmark)
    if unknown := [name for name in only if name not in scenarios]:
        raise UserError(f"{benchmark} has no scenario {unknown[0]!r}")
    selected = {name: scenarios[name] for name in only or scenarios}
    if audio:
        return find_recorded_examples(audio, selected)
    return [Example(name, scenario) for name, scenario in selected.items()]


async def _run_examples(
    runner: BenchmarkRunner,
    examples: Sequence[Example],
    jobs: int,
    *,
    force: bool,
    retry_crashed: bool,
) -> None:
    from livekit.agents.utils import http_context
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from fdb_eval.data import Result
    from fdb_eval.scoring import describe_failures

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    async with http_context.open():
        setup = await runner.get_setup()
        console.print(", ".join(f"{key}: {value}" for key, value in setup.items() if value))
        pending = [
            example
            for example in examples
            if force or not runner.is_done(example, setup, retry_crashed=retry_crashed)
        ]
        with Progress(
            *Progress.get_default_columns(), MofNCompleteColumn(), console=console
        ) as progress:
            task = progress.add_task(
                "Examples", total=len(examples), completed=len(examples) - len(pending)
            )

            def on_result(example: Example, result: Result) -> None:
                status = "; ".join(describe_failures(example.scenario, result)) or "pass"
                console.print(f"{example.name}: {status}")
                progress.advance(task)

            await runner.run(pending, setup, jobs, on_result)


@app.command()
def score(
    benchmark: BenchmarkFile,
    results_dir: Annotated[Path, Option(help="Holds EXAMPLE/result_PROVIDER.json.")] = RESULTS_DIR,
    provider: Annotated[str, Option(help="The provider name to score.")] = "roadside",
    as_json: Annotated[bool, Option("--json", help="Print only JSON.")] = False,
    html: Annotated[Path | None, Option(help="Also write a report to this file.")] = None,
    judge: Annotated[
        bool, Option("--judge", help="Also score semantically, with the configured LLM.")
    ] = False,
) -> None:
    """Score saved results by exact match, as the benchmark's own scripts do."""
    from rich.console import Console

    from fdb_eval.data import read_scenarios
    from fdb_eval.report import print_summary, render_html
    from fdb_eval.summary import read_runs, summarise_runs

    scenarios = read_scenarios(benchmark)
    runs, unmatched = read_runs(scenarios, results_dir, provider)
    summary = {
        "provider": provider,
        **summarise_runs(runs),
        "scenarios_without_result": sorted(set(scenarios) - {run.scenario.id for run in runs}),
        "results_without_scenario": unmatched,
    }
    if judge:
        summary["judge"] = asyncio.run(_run_judge(runs))
    if html:
        with _convert_os_errors():
            html.write_text(render_html(summary), encoding="utf-8")
    if as_json:
        typer.echo(json.dumps(summary, indent=2))
    else:
        print_summary(summary, Console())


async def _run_judge(runs: Sequence[Run]) -> dict[str, Any]:
    from fdb_eval.judge import judge
    from fdb_eval.timeout_llm import TimeoutLLM
    from voice.parts import Models

    async with Models.load(_load_settings(needs_llm=True)).for_call() as parts:
        return await judge(runs, TimeoutLLM(parts, timeout_s=120))


@contextmanager
def _convert_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from None
