"""Renders a summary as terminal tables or as an HTML page."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from fdb_eval.summary import GROUPINGS

RATE_HEADINGS = {
    "pass_rate": "Pass",
    "f1": "F1",
    "precision": "Prec.",
    "recall": "Recall",
    "argument_accuracy": "Args",
    "turn_take_rate": "Turn",
}
LATENCY_HEADINGS = {
    "first_word_s": "First word",
    "first_call_s": "First call",
    "answer_s": "Answer",
}

STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
section { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem; border-bottom: 1px solid #8884; text-align: left;
         vertical-align: top; white-space: pre-line }
th:first-child { width: 14rem }
"""


@dataclass(frozen=True)
class Section:
    title: str
    columns: list[str]
    rows: list[list[str]]


def print_summary(summary: dict[str, Any], console: Console) -> None:
    for section in _build_sections(summary):
        table = Table(*section.columns, title=section.title, title_justify="left", box=None)
        for row in section.rows:
            table.add_row(*map(Text, row))
        console.print(table, "")
    for note in _build_notes(summary):
        console.print(Text(note))


def render_html(summary: dict[str, Any]) -> str:
    examples = Section(
        "Examples",
        ["Example", "Result", "Heard"],
        [
            [example["name"], "\n".join(example["faults"]) or "pass", "\n".join(example["heard"])]
            for example in summary["examples"]
        ],
    )
    title = escape(f"Full-Duplex-Bench v3: {summary['provider']}")
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title><style>{STYLE}</style><h1>{title}</h1>",
            *(f"<p>{escape(note)}</p>" for note in _build_notes(summary)),
            *map(_render_section, [*_build_sections(summary), examples]),
            "</html>",
        ]
    )


def _render_section(section: Section) -> str:
    def render_row(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    rows = render_row("th", section.columns)
    rows += "".join(render_row("td", cells) for cells in section.rows)
    return f"<section><h2>{section.title}</h2><table>{rows}</table></section>"


def _build_sections(summary: dict[str, Any]) -> Iterator[Section]:
    yield _build_rate_section("Exact match", {"all": summary})
    for name in GROUPINGS:
        yield _build_rate_section(f"By {name.replace('_', ' ')}", summary[f"by_{name}"])
    if any(summary["latency"].values()):
        groups = [("all", summary)]
        groups += [group for name in GROUPINGS for group in summary[f"by_{name}"].items()]
        yield Section(
            "Mean seconds from the end of the user's speech",
            ["", *LATENCY_HEADINGS.values()],
            [
                [label, *(_format_mean_s(group["latency"][key]) for key in LATENCY_HEADINGS)]
                for label, group in groups
            ],
        )
    if judge_scores := summary.get("judge"):
        keys = ["pass_rate", "argument_accuracy", "reply_accuracy"]
        yield Section(
            "Judged by meaning (not exact match)",
            ["Judge", "Pass", "Args", "Reply"],
            [[judge_scores["model"], *(f"{judge_scores[key]:.3f}" for key in keys)]],
        )


def _build_rate_section(title: str, groups: dict[str, Any]) -> Section:
    return Section(
        title,
        ["", "Passed", *RATE_HEADINGS.values()],
        [
            [
                label,
                f"{group['passed']}/{group['results']}",
                *(f"{group[key]:.3f}" for key in RATE_HEADINGS),
            ]
            for label, group in groups.items()
        ],
    )


def _format_mean_s(statistics: dict[str, float] | None) -> str:
    return f"{statistics['mean']:.2f}" if statistics else "-"


def _build_notes(summary: dict[str, Any]) -> Iterator[str]:
    yield f"{summary['passed']} of {summary['results']} passed; {summary['crashed']} crashed."
    if (retractions := summary["taken_back"])["results"]:
        not_undone_count = retractions["left_in_force"]
        yield (
            f"Of {retractions['results']} with a self-correction, {retractions['called']} called a "
            "tool with the value taken back"
            + ("." if not_undone_count is None else f", and {not_undone_count} left it in force.")
        )
    if missing := summary["scenarios_without_result"]:
        yield f"Scenarios with no result, and so not counted: {len(missing)}."
    if unmatched := summary["results_without_scenario"]:
        yield f"Results of scenarios that the benchmark file lacks, not counted: {len(unmatched)}."
