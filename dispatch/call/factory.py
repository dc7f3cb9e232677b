"""Process-wide resources, and the calls built on them, for the server, worker and console."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from typing import Self

import numpy as np

from dispatch.call.actions import CallTransport
from dispatch.call.limits import CallLimitSettings
from dispatch.call.memory import trim_memory_periodically
from dispatch.call.session import CallSession
from dispatch.call.warmup import warm_up_call
from dispatch.events import CallInfo
from dispatch.keyterms import list_keyterms
from dispatch.settings import IntakeSettings
from dispatch.store import Store, StoreSettings, run_maintenance
from health.scores import SAMPLE_RATE
from voice.forms.limits import TIME_LIMIT_REASON
from voice.parts import Models
from voice.playback import SpeechSynthesizer
from voice.settings import VoiceSettings
from voice.turns.vad import predict_end_of_turn

logger = logging.getLogger("roadside.worker")

# The default is the core count plus four. Maintenance and the boards could hold that many during an
# outage, and end-of-turn detection would queue behind them. Threads start only when needed.
_MAX_EXECUTOR_THREADS = 64


def _print_to_stderr(lines: list[str]) -> None:
    print(*lines, sep="\n", file=sys.stderr)


@dataclass(frozen=True)
class CallFactory:
    models: Models | None
    """`None` in a web server whose calls run on LiveKit workers."""
    store: Store
    intake: IntakeSettings
    limits: CallLimitSettings

    @classmethod
    def load(cls, limits: CallLimitSettings, *, load_models: bool = True) -> Self:
        """Blocking. Call it on the main thread, where the SDK's plugins must be imported."""
        voice, intake = VoiceSettings.load(), IntakeSettings.load()
        store = Store.open(StoreSettings.load())
        models = Models.load(voice, keyterms=list_keyterms(intake.area)) if load_models else None
        return cls(models, store, intake, limits)

    @asynccontextmanager
    async def open(
        self,
        *,
        on_verified: Callable[[list[str]], None] = _print_to_stderr,
        wait_for_warm_up: bool = True,
    ) -> AsyncIterator[None]:
        """Verify the vendor keys, warm up, and run maintenance. Close the store on exit.

        `on_verified` receives the description of the models and any warnings, as lines to print.
        Without `wait_for_warm_up`, the models warm up in the background.
        """
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MAX_EXECUTOR_THREADS))
        with closing(self.store):
            models = self.models
            on_verified([*models.describe(), *await models.verify()] if models else [])
            if wait_for_warm_up:
                await self._warm_up()
            async with asyncio.TaskGroup() as group:
                tasks = [
                    group.create_task(run_maintenance(self.store, self.store.settings)),
                    group.create_task(self._manage_memory(is_warm=wait_for_warm_up)),
                ]
                yield
                for task in tasks:
                    task.cancel()

    @asynccontextmanager
    async def create_call(
        self, info: CallInfo, transport: CallTransport | None = None
    ) -> AsyncIterator[CallSession]:
        """Yield a call that hangs up with `TIME_LIMIT_REASON` after `limits.max_call_s`."""
        assert self.models, "create_call requires load_models=True"
        async with self.models.for_call() as parts:
            call = CallSession(info, parts, self.store, self.intake, transport=transport)
            time_limit = asyncio.get_running_loop().call_later(
                self.limits.max_call_s, call.hang_up, TIME_LIMIT_REASON
            )
            try:
                yield call
            finally:
                time_limit.cancel()

    async def _warm_up(self) -> None:
        """Cache the common prompts and load the lazy models before the first call needs them."""
        if self.models:
            async with self.models.for_call() as parts:
                parts.scorer.close()
                await warm_up_call(SpeechSynthesizer(parts.tts, parts.fallback_tts, logger.warning))
            await predict_end_of_turn(np.zeros(SAMPLE_RATE, np.int16))

    async def _manage_memory(self, *, is_warm: bool) -> None:
        # Trimming freezes every loaded object, so it starts after the warm-up.
        if not is_warm:
            await self._warm_up()
        await trim_memory_periodically()
