"""`roadside start` with the real STT and scorer, and `ToneTTS` to shorten the calls."""

from contextlib import asynccontextmanager
from dataclasses import replace

from dispatch.worker.cli import start
from tests.support.fakes import ToneTTS
from voice.parts import Models

open_real_parts = Models.for_call


@asynccontextmanager
async def open_parts_with_fake_tts(models):
    async with open_real_parts(models) as parts:
        yield replace(parts, tts=ToneTTS())


if __name__ == "__main__":
    Models.for_call = open_parts_with_fake_tts
    start()
