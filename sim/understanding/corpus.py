"""Reads and writes labelled turns, in the format that data/README.md describes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from dispatch.nlu.model.labels import ACTS, ROLES, SLOT_KINDS
from voice.errors import UserError

DATA_DIRECTORY = Path(__file__).with_name("data")
_SEGMENT = re.compile(
    r"(?P<opening>[^\s\[]*)\[(?P<text>[^\]]+)\]\((?P<kind>\w+)(?::(?P<role>\w+))?\)"
    r"(?P<closing>[^\s\[]*)|(?P<word>\S+)"
)


@dataclass(frozen=True)
class Segment:
    """A slot, or one word outside any slot."""

    text: str
    kind: str = ""
    role: str = "own"
    closing: str = ""
    """The punctuation or possessive after a slot, which stays when its value is replaced."""

    @property
    def words(self) -> list[str]:
        return (self.text + self.closing).split()

    def format(self) -> str:
        role = "" if self.role == "own" else f":{self.role}"
        return (f"[{self.text}]({self.kind}{role})" if self.kind else self.text) + self.closing


@dataclass(frozen=True)
class Turn:
    context: str
    segments: tuple[Segment, ...]
    acts: frozenset[str]
    has_answer_label: bool = True
    """False once the turn has been moved to a question that it was not labelled for."""

    @property
    def words(self) -> list[str]:
        return [word for segment in self.segments for word in segment.words]

    @property
    def kinds(self) -> set[str]:
        return {segment.kind for segment in self.segments if segment.kind}

    def with_segments(self, segments: Iterable[Segment]) -> Turn:
        return replace(self, segments=tuple(segment for segment in segments if segment.words))

    def format(self) -> str:
        text = " ".join(segment.format() for segment in self.segments)
        return f"{self.context} | {text} | {' '.join(sorted(self.acts))}".rstrip()


def parse_turn(line: str) -> Turn:
    """Raises `ValueError` for a malformed line or an unknown label."""
    context, text, labels = line.split("|")
    segments = tuple(
        Segment(match["word"])
        if match["word"]
        else Segment(
            match["opening"] + match["text"],
            match["kind"],
            match["role"] or "own",
            match["closing"],
        )
        for match in _SEGMENT.finditer(text)
    )
    turn = Turn(context.strip(), segments, frozenset(labels.split()))
    roles = {segment.role for segment in segments}
    if unknown := (turn.acts - {*ACTS}) | (turn.kinds - {*SLOT_KINDS}) | (roles - {*ROLES}):
        raise ValueError(f"unknown labels {sorted(unknown)}")
    return turn


def load_turns(paths: Iterable[Path]) -> list[Turn]:
    turns = []
    for path in sorted(paths):
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
            try:
                turns += [parse_turn(line)] if line.strip() and line[0] != "#" else []
            except ValueError as error:
                raise UserError(f"{path}, line {number}: {error}") from None
    return turns
