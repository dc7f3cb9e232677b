"""The CLI entry point: `python agent.py X` and `roadside X` are the same command."""

import sys

import typer

from dispatch.backup_command import backup
from dispatch.call.chat import chat
from dispatch.doctor import doctor
from dispatch.doctor import download_files as download_models
from dispatch.worker.cli import console, dev, start
from fdb_eval.cli import app as fdb
from frontend.board.dispatchers import app as dispatchers
from frontend.cli import serve
from sim.bench.answers.command import answers
from sim.bench.gate.command import gate
from sim.bench.hearing.command import hearing
from sim.bench.latency.command import latency
from sim.bench.load.command import load
from sim.bench.scorer.command import scorer
from sim.bench.understanding.command import understanding
from sim.commands.hear import hear
from sim.commands.score import score
from sim.commands.simulate import simulate
from voice.errors import UserError

app = typer.Typer(
    help="A voice agent for stranded drivers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
bench = typer.Typer(help="Run a benchmark.", no_args_is_help=True)


@app.callback()
def _check_environment(context: typer.Context) -> None:
    from dispatch.setting_names import check_setting_names

    # `doctor` reports the same names among its findings.
    if context.invoked_subcommand != "doctor":
        check_setting_names()


def download_files() -> None:
    """Fetch every file that the settings need, so that nothing is downloaded at start-up."""
    from frontend import livekit_client, rooms, sample
    from voice.local.piper import download_voice

    download_voice(sample.VOICE)
    if rooms.is_livekit_configured():
        livekit_client.download_client()
    download_models()


for command in (
    serve,
    chat,
    simulate,
    score,
    hear,
    dev,
    start,
    console,
    download_files,
    doctor,
    backup,
):
    app.command()(command)
for benchmark in (gate, answers, scorer, hearing, understanding, latency, load):
    bench.command()(benchmark)
app.add_typer(bench, name="bench")
app.add_typer(fdb, name="fdb")
app.add_typer(dispatchers, name="dispatchers")


def main() -> None:
    try:
        app(prog_name="roadside")
    except UserError as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2)


def __dir__() -> list[str]:
    return [*globals(), "server"]


def __getattr__(name: str) -> object:
    """Provide `server` for LiveKit's CLI. It is built lazily, so that `--help` loads no model."""
    if name != "server":
        raise AttributeError(name)
    from dispatch.setting_names import check_setting_names
    from dispatch.worker.server import get_shared_server

    check_setting_names()
    return get_shared_server()


if __name__ == "__main__":
    main()
