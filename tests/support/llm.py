"""Builds an LLM's replies, and applies them to a dialogue with no server."""

import json

from tests.support.dialogue import GOOD
from voice.forms.llm_tools import TOOL_NAME
from voice.forms.overruling import overrule_result


def make_report(acts="", *slots, probability=0.99):
    """Return the tool's arguments. A slot is a kind, a quote, and optionally a role."""
    return {
        "acts": [{"act": act, "probability": probability} for act in acts.split()],
        "slots": [
            dict(zip(("kind", "quote", "role"), slot, strict=False), probability=probability)
            for slot in slots
        ],
    }


def make_reply(acts="", *slots):
    """Return a value for `VendorServer.llm_responder` to return."""
    return [(TOOL_NAME, make_report(acts, *slots))]


def say_with_llm(call, text, report, local_reading=None):
    """Take one turn, and return its result. `local_reading` replaces the local model's."""
    dialogue, utterance = call.dialogue, call.make_utterance(text, GOOD, 0.99)
    local = dialogue.parse_utterance(utterance)
    if local_reading:
        local = dialogue.parser.parse(text.split(), local.context, local_reading)
    result = overrule_result(dialogue, utterance, local, json.dumps(report))
    call.apply_step(dialogue.handle_utterance(utterance, result))
    return result
