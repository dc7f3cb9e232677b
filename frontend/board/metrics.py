"""The Prometheus endpoint."""

from collections import Counter
from collections.abc import Mapping
from typing import get_args

import numpy as np
from fastapi import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Gauge, generate_latest

from dispatch.backend import JobStatus
from dispatch.events import CallInfo, Outcome
from dispatch.store.counts import WINDOW, collect_counts
from dispatch.store.tables import AlarmCause
from frontend.board.context import BoardDependency, create_api_router
from voice.events import FailingPart

router = create_api_router(prefix="")

STAGES = ("end_of_turn", "stt", "understanding", "tts", "total")
QUANTILES = (0.5, 0.95)
STATUSES = ("in_call", "call_back", *get_args(JobStatus.__value__))
OUTCOMES = (*get_args(Outcome.__value__), "cut_off")
CHANNELS = get_args(CallInfo.model_fields["channel"].annotation)
ALARM_CAUSES = get_args(AlarmCause.__value__)
FAILING_PARTS = get_args(FailingPart.__value__)


@router.get(
    "/metrics",
    name="metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
def get_metrics(board: BoardDependency) -> Response:
    """Prometheus gauges for the whole deployment; every server returns the same values."""
    counts, registry = collect_counts(board.database), CollectorRegistry()

    def create_gauge(name: str, description: str, *labels: str) -> Gauge:
        return Gauge(name, description, labels, namespace="roadside", registry=registry)

    def set_values(family: Gauge, labels: tuple[str, ...], values: Mapping[str, int]) -> None:
        for label in labels:
            family.labels(label).set(values.get(label, 0))

    set_values(
        create_gauge("open_jobs", "Cards on the board", "status"), STATUSES, counts.open_by_status
    )
    set_values(
        create_gauge("live_calls", "Calls in progress", "channel"), CHANNELS, counts.live_by_channel
    )
    ended_calls = create_gauge("calls_last_hour", "Calls ended in the last hour", "outcome")
    set_values(ended_calls, OUTCOMES, counts.recent_by_outcome)
    failures = create_gauge("part_failures_last_hour", "Parts that failed in a call", "part")
    set_values(failures, FAILING_PARTS, Counter(counts.recent_failed_parts))
    alarms = create_gauge("open_alarms", "Alarms that have not been acknowledged", "cause")
    set_values(alarms, ALARM_CAUSES, counts.open_alarms_by_cause)
    create_gauge("urgent_unclaimed", "Urgent cards that nobody has claimed").set(
        counts.urgent_unclaimed
    )
    create_gauge("outbox_messages", "Webhook messages not yet delivered").set(counts.undelivered)
    create_gauge("outbox_oldest_seconds", "Age of the oldest of them").set(
        counts.oldest_undelivered_s
    )
    create_gauge("failed_deliveries", "Jobs whose delivery keeps failing").set(
        counts.failed_deliveries
    )

    reply_seconds = create_gauge(
        "reply_seconds", "Stages of recent replies", "channel", "stage", "quantile"
    )
    since = board.database.now() - WINDOW
    turns = [turn for turn in board.queries.list_turn_timings() if turn.at > since]
    for channel in {turn.channel for turn in turns}:
        for stage in STAGES:
            times_ms = [getattr(turn, f"{stage}_ms") for turn in turns if turn.channel == channel]
            for quantile in QUANTILES:
                reply_seconds.labels(channel, stage, quantile).set(
                    np.quantile(times_ms, quantile) / 1000
                )
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
