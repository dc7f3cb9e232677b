"""Fills caches at start-up, so that they add no latency to the first call."""

import asyncio
import contextlib

from dispatch.dialogue.prompts import CALL_911
from dispatch.fields import FORM
from dispatch.nlu.common_names import load_common_names
from dispatch.nlu.parser import RoadsideParser
from voice.forms.parse_result import ParseContext
from voice.forms.prompts import OPENERS
from voice.playback import SpeechSynthesizer, SynthesisError
from voice.prompt import Prompt


async def warm_up_call(synthesizer: SpeechSynthesizer) -> None:
    """Synthesise the prompts that replies start with, and let the parsers build their tables."""
    words = ["a", "blue", "Ford", "on", "I-95", "in", "Richmond,", "Virginia"]
    await asyncio.to_thread(RoadsideParser(FORM).parse, words, ParseContext("location"))
    await asyncio.to_thread(load_common_names)
    lead_ins = [Prompt(spec.read_back_lead_in) for spec in FORM.fields if spec.read_back_lead_in]
    with contextlib.suppress(SynthesisError):
        for prompt in (Prompt(FORM.greeting), *OPENERS, *lead_ins, CALL_911):
            await synthesizer.synthesize(prompt)
