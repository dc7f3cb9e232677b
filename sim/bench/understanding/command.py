"""`roadside bench understanding`: how many single turns of text the dialogue handles right."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from sim.bench.understanding.scoring import Verdict


def understanding(
    split: Annotated[
        Literal["tune", "test"], typer.Option(help="Make changes on tune, and report on test.")
    ] = "tune",
    failures: Annotated[bool, typer.Option(help="List each turn that was handled wrong.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print only JSON.")] = False,
) -> None:
    """Run model-written turns through the dialogue, and count those handled right."""
    import asyncio

    from dispatch.settings import IntakeSettings
    from sim.bench.understanding.scoring import judge_case

    async def judge_cases(lines: Sequence[str]) -> list[Verdict]:
        settings = IntakeSettings()
        return [await judge_case(json.loads(line), settings) for line in lines]

    path = Path(__file__).with_name(f"{split}.jsonl")
    verdicts = asyncio.run(judge_cases(path.read_text("utf-8").splitlines()))
    for verdict in verdicts if failures else ():
        if verdict.faults:
            case, after = verdict.case, verdict.after
            typer.echo(f"{case['scene']}: {case['say']}\n  {', '.join(verdict.faults)}", err=True)
            typer.echo(f"  expected {case['expect']}\n  said {after.said}", err=True)
    counts = summarise_verdicts(verdicts)
    if as_json:
        typer.echo(json.dumps({name: {"count": n, "of": m} for name, (n, m) in counts.items()}))
        return
    for name, (count, total) in counts.items():
        typer.echo(f"{name.replace('_', ' '):<28}{count:>4} of {total:<4}{count / total:>7.1%}")


def summarise_verdicts(verdicts: Sequence[Verdict]) -> dict[str, tuple[int, int]]:
    """Return each measure's count, and the number of turns to which it applies."""

    def select(key: str, *values: str) -> list[Verdict]:
        return [verdict for verdict in verdicts if verdict.case["expect"].get(key) in values]

    harmless = select("danger", "none")
    measures = {
        "handled_right": [not v.faults for v in verdicts],
        "ended_unasked": ["ended unasked" in v.faults for v in verdicts],
        "false_yes": ["false yes" in v.faults for v in select("answer", "no", "neither")],
        "stated_danger_advised": [
            "stated danger missed" not in v.faults for v in select("danger", "stated")
        ],
        "indirect_danger_noticed": [
            "indirect danger missed" not in v.faults for v in select("danger", "indirect")
        ],
        "harmless_made_urgent": [v.after.is_urgent for v in harmless],
        "harmless_questioned": [v.is_questioned for v in harmless],
    }
    return {name: (sum(flags), len(flags)) for name, flags in measures.items()}
