"""The playground's synthesised voices: a sample caller, and a passenger for the noise slider."""

import asyncio
import io
from collections.abc import Callable

import soundfile
from fastapi import APIRouter, HTTPException, Response

from health.scores import SAMPLE_RATE, Samples

VOICE = "en_US-bryce-medium"

TRUTH = {
    "callback": "+12025550147",
    "location": {
        "road": "I-95",
        "direction": "north",
        "mile_marker": 42,
        "shoulder": "right",
        "state": "VA",
    },
    "problem": "battery",
    "vehicle": {"color": "blue", "make": "Honda", "model": "Civic"},
    "plate": "7KBD219",
    "name": "Alex",
    "member_number": "4471208",
}

# Keyed by the question's topic, with its part or method where the answer differs.
UTTERANCES = {
    "yes": "Yes that's correct.",
    "no": "No that's wrong.",
    "unknown": "I don't know.",
    "safety": "Yes we're all safe.",
    "callback": "My number is two oh two, five five five, oh one four seven.",
    "callback-slowly": "Two oh two. Five five five. Oh one four seven.",
    "location": "I'm on Interstate ninety five north, at mile marker forty two, in Virginia.",
    "location-road": "I'm on Interstate ninety five.",
    "location-direction": "I'm heading north.",
    "location-position": "I'm at mile marker forty two.",
    "location-shoulder": "I'm on the right shoulder.",
    "location-town": "I'm in Virginia.",
    "problem": "My battery is dead.",
    "vehicle": "It's a blue Honda Civic.",
    "plate": "The plate is seven, kilo, bravo, delta, two, one, nine.",
    "name": "My name is Alex.",
    "member_number": "It's four four seven, one two zero eight.",
    "service": "The time is wrong. I need it now.",
    "offer_person": "No thank you.",
    "special_vehicle": "No it's a regular car.",
    "needs_help": "Yes I do.",
    "cancel": "No, please don't cancel it.",
    "anything_else": "No that's all, thank you.",
    "passenger": (
        "I told your sister we would be there for dinner, and she was making that lemon chicken. "
        "Maybe I should send her a message. Did you bring the charger, or is it on the table? "
        "We could have taken the train, you know, and read a book the whole way. "
        "Look at those clouds over there, it is going to rain again before the evening."
    ),
}


def create_sample_router(synthesize: Callable[[str], Samples]) -> APIRouter:
    """Serve only the entries of `UTTERANCES`, each synthesised once and cached."""
    router = APIRouter(prefix="/playground", include_in_schema=False)
    wav_cache: dict[str, bytes] = {}
    synthesis_slots = asyncio.Semaphore(2)  # the long passenger clip must not block an answer

    def synthesize_wav(text: str) -> bytes:
        wav = io.BytesIO()
        soundfile.write(wav, synthesize(text), SAMPLE_RATE, format="WAV")
        return wav.getvalue()

    @router.get("/sample")
    async def get_script() -> dict[str, object]:
        return {"truth": TRUTH, "lines": UTTERANCES}

    @router.get("/speech/{name}.wav")
    async def get_speech(name: str) -> Response:
        if name not in UTTERANCES:
            raise HTTPException(404, "No such line.")
        async with synthesis_slots:
            if name not in wav_cache:
                wav_cache[name] = await asyncio.to_thread(synthesize_wav, UTTERANCES[name])
        return Response(wav_cache[name], media_type="audio/wav")

    return router
