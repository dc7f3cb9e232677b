"""Parses a turn with its labels in place of the model's reading, so no retraining changes it."""

from dispatch.fields import FORM
from dispatch.nlu.parser import RoadsideParser
from sim.understanding.corpus import parse_turn
from tests.support.phrases import make_context
from voice.forms.reading import Slot, TurnReading


def parse_labelled(line, **context):
    """`line` is in the format of the training data, with a field's question as its context."""
    turn = parse_turn(line)
    slots, start = [], 0
    for segment in turn.segments:
        stop = start + len(segment.words)
        if segment.kind:
            slots.append(Slot(segment.kind, range(start, stop), segment.role))
        start = stop
    asked, _, part = turn.context.removeprefix("read_back.").partition(".")
    is_read_back = turn.context.startswith("read_back.")
    return RoadsideParser(FORM).parse(
        turn.words,
        make_context(asked, part=part or None, reading_back=is_read_back, **context),
        TurnReading(dict.fromkeys(turn.acts, 1.0), tuple(slots)),
    )


def get_values(result):
    return {proposal.field: proposal.value for proposal in result.proposals}
