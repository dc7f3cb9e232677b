"""The worker: a LiveKit `AgentServer` that runs one call per dispatched room."""

import asyncio
import functools
import logging
import signal

from livekit import rtc
from livekit.agents import AgentServer, JobContext, JobExecutorType, utils
from livekit.agents.worker import ServerEnvOption

from dispatch.call.factory import CallFactory
from dispatch.worker.job import RoomJob
from dispatch.worker.logs import redact_personal_data
from dispatch.worker.noise import NoiseFilters
from dispatch.worker.settings import LiveKitSettings, WorkerSettings
from dispatch.worker.unanswered import UnansweredCallMonitor
from voice.settings import VoiceSettings

# livekit-server offers no calls to a worker that reports this load or more.
FULL_LOAD = 0.7


class Worker(AgentServer):
    def __init__(
        self,
        livekit: LiveKitSettings,
        settings: WorkerSettings,
        factory: CallFactory,
        filters: NoiseFilters,
    ) -> None:
        default_port = ServerEnvOption(dev_default=0, prod_default=8081)
        super().__init__(
            ws_url=livekit.url,
            api_key=livekit.api_key,
            api_secret=livekit.api_secret.get_secret_value(),
            host=settings.health_host,
            port=default_port if settings.health_port is None else settings.health_port,
            # A process executor would reload the models for every call.
            job_executor_type=JobExecutorType.THREAD,
            # Threads, despite the name. With fewer, the SDK counts a starting call as several.
            num_idle_processes=settings.max_calls,
            initialize_process_timeout=60,
            # With the SDK's default CPU metric, a burst of STT work would reject a call.
            load_fnc=lambda: FULL_LOAD * (len(self.active_jobs) / settings.max_calls),
            load_threshold=FULL_LOAD,
        )
        self._factory = factory
        self._max_calls = settings.max_calls
        self._unanswered_monitor = UnansweredCallMonitor(livekit, factory.store)
        # livekit.rtc initialises its runtime lazily and without a lock. If two call threads race,
        # one never connects, so initialise it here.
        rtc.AudioProcessingModule()

        @self.rtc_session(agent_name=livekit.agent_name)
        async def handle_job(context: JobContext) -> None:
            await context.connect()
            RoomJob(context, factory, filters, settings).start()

    async def run(self, *, devmode: bool = False, unregistered: bool = False) -> None:
        for handler in logging.getLogger().handlers:
            handler.addFilter(redact_personal_data)
        async with self._factory.open():
            started = asyncio.Event()
            self.once("worker_started", started.set)
            monitor_task = asyncio.create_task(self._monitor_unanswered_calls(started))
            try:
                await super().run(devmode=devmode, unregistered=unregistered)
            finally:
                await utils.aio.cancel_and_wait(monitor_task)

    async def _monitor_unanswered_calls(self, started: asyncio.Event) -> None:
        await started.wait()
        await self._unanswered_monitor.run(
            lambda: self.draining or len(self.active_jobs) >= self._max_calls
        )


@functools.cache
def get_shared_server() -> Worker:
    """Return the process-wide worker, configured from the environment. Blocks on model loading."""
    livekit, settings, voice = LiveKitSettings.load(), WorkerSettings.load(), VoiceSettings.load()
    filters = NoiseFilters(settings, voice, livekit.url)
    return Worker(livekit, settings, CallFactory.load(settings), filters)


async def run_until_signalled(worker: Worker, *, devmode: bool) -> None:
    """Drain on the first signal and close on the second. With `devmode`, close on the first."""
    loop = asyncio.get_running_loop()
    signals: asyncio.Queue[int] = asyncio.Queue()

    def on_signal(signal_number: int, _frame: object) -> None:
        loop.call_soon_threadsafe(signals.put_nowait, signal_number)

    async def stop_on_signal() -> None:
        await signals.get()
        if not devmode:
            tasks = [asyncio.create_task(worker.drain(None)), asyncio.create_task(signals.get())]
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                task.cancel()
        await worker.aclose()

    stop_tasks: list[asyncio.Task[None]] = []

    @worker.once("worker_started")
    def install_signal_handlers() -> None:
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, on_signal)
        stop_tasks.append(asyncio.create_task(stop_on_signal()))

    try:
        await worker.run(devmode=devmode)
    finally:
        await worker.aclose()
