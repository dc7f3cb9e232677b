"""The load benchmark's callers, and the server or worker under test."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from dispatch.call.messages import CallMetadata
from dispatch.worker.settings import LiveKitSettings
from dispatch.worker.tokens import create_caller_token
from health.scores import Samples
from sim.audio.channel import Channel
from sim.audio.corpus import Split
from sim.bench.clients import CallClient, WebSocketClient
from sim.bench.gate.callers import CALLS_PER_CALLER, Caller, generate_calls
from sim.bench.load.monitor import ProcessMonitor, monitor_process
from sim.bench.load.timed_call import TimedCall, place_timed_call
from sim.bench.processes import run_server, run_worker
from sim.bench.room_client import RoomClient
from sim.caller.policy import AGREEMENTS, SpokenReply
from voice.forms.events import Asked

type Metrics = dict[str, Any]
type Degrade = Callable[[Samples], Samples]

CONDITION = "quiet"
STAGGER_S = 10
"""Call starts are spread over about one exchange, so that callers' turns do not end together."""
_TOPICS: tuple[str, ...] = (
    *("safety", "callback", "location", "problem"),
    *("vehicle", "plate", "name", "anything_else"),
)
_QUESTIONS = (*(Asked(topic=topic) for topic in _TOPICS), Asked(topic="location", part="shoulder"))
_READ_BACK_COUNT = 4


def prepare_callers(split: Split, seed: int, caller_count: int) -> list[Caller]:
    """Synthesise each caller's common replies now, so that TTS takes no CPU during the run."""
    calls = generate_calls(split, seed, caller_count * CALLS_PER_CALLER)
    callers = [caller for caller, _ in calls[::CALLS_PER_CALLER]]
    for caller in callers:
        policy, synthesizer = caller.create_policy(), caller.create_synthesizer()
        synthesizer.warm_up()
        Channel(CONDITION, caller.seed, split)  # generates and caches the background noise
        confirmations = [
            SpokenReply((yes,), repetition_index)
            for yes in AGREEMENTS
            for repetition_index in range(_READ_BACK_COUNT)
        ]
        for reply in (*map(policy.get_reply, _QUESTIONS), *confirmations):
            if isinstance(reply, SpokenReply):
                synthesizer.synthesize(reply)
    return callers


@dataclass(frozen=True)
class LoadTarget:
    url: str
    monitor: ProcessMonitor
    split: Split
    connect: Callable[[Degrade], CallClient]

    def create_client(self, caller: Caller) -> CallClient:
        self.monitor.check_running()
        return self.connect(Channel(CONDITION, caller.seed, self.split).process)

    async def place_call(
        self, caller: Caller, *, deadline_s: float, max_turns: int | None = None
    ) -> TimedCall:
        """Hang up at the monotonic time `deadline_s`, or after `max_turns` replies."""

        def should_hang_up(call: TimedCall) -> bool:
            return time.monotonic() >= deadline_s or (
                max_turns is not None and len(call.latencies) >= max_turns
            )

        return await place_timed_call(
            self.create_client(caller),
            caller.create_policy(),
            caller.create_synthesizer(),
            until=should_hang_up,
        )


@asynccontextmanager
async def start_server_target(
    split: Split, concurrency: int, *, pace: float = 1, **settings: float
) -> AsyncIterator[LoadTarget]:
    settings |= {
        "max_calls": concurrency,
        "max_calls_per_client": concurrency + 1,
        "max_calls_per_client_per_hour": 1_000_000,
    }
    environment = {f"ROADSIDE_{name.upper()}": str(value) for name, value in settings.items()}
    async with run_server(environment) as server, monitor_process(server) as monitor:
        url = server.url
        yield LoadTarget(url, monitor, split, lambda degrade: WebSocketClient(url, degrade, pace))


@asynccontextmanager
async def start_worker_target(
    split: Split, concurrency: int, livekit: LiveKitSettings
) -> AsyncIterator[LoadTarget]:
    """Use a unique agent name, so that benchmark calls and real calls never share a worker."""
    name, url = f"roadside-bench-{uuid4().hex[:8]}", str(livekit.url)
    livekit = livekit.model_copy(update={"agent_name": name})
    environment = {
        "LIVEKIT_URL": url,
        "LIVEKIT_API_KEY": livekit.api_key,
        "LIVEKIT_API_SECRET": livekit.api_secret.get_secret_value(),
        "LIVEKIT_AGENT_NAME": name,
        # A worker reports free capacity some seconds late, and the benchmark redials immediately.
        "ROADSIDE_MAX_CALLS": str(2 * concurrency),
    }

    def connect(degrade: Degrade) -> CallClient:
        metadata = CallMetadata(identity="caller", is_test=True)
        return RoomClient(
            url, create_caller_token(livekit, f"bench-{uuid4().hex}", metadata), degrade
        )

    async with run_worker(environment) as worker, monitor_process(worker) as monitor:
        yield LoadTarget(url, monitor, split, connect)


def count_outcomes(calls: Iterable[TimedCall]) -> dict[str, int]:
    return dict(Counter(call.outcome for call in calls))


def get_round_robin(callers: Sequence[Caller], index: int) -> Caller:
    return callers[index % len(callers)]
