"""What the caller is told, what is stored and what dispatchers see agree in any interleaving."""

import os
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from dispatch.store import Store, StoreSettings
from tests.store.machine.rules import DispatchMachine
from tests.support.jobs import SECRET

SCALE = int(os.environ.get("ROADSIDE_TEST_MACHINE_SCALE", "1"))
SEED = int(os.environ.get("ROADSIDE_TEST_MACHINE_SEED", "0"))
REQUIRED_EVENTS = (
    *("dispatches", "amendments", "cancellations", "urgent reports", "apologies", "joins"),
    *("redials by token", "redials by reference", "stale conflicts", "acknowledgements"),
    "calls by strangers",
    *("replays", "ambiguous commits", "restarts", "clock steps back", "clock steps forward"),
)


@pytest.mark.timeout(300 * SCALE)
def test_caller_store_and_board_agree(database_url, receiver):
    counts = Counter()
    store_settings = StoreSettings(
        database_url=database_url, webhook_url=receiver.url, webhook_secret=SECRET
    )
    with closing(Store.open(store_settings)) as server:
        is_sqlite = server.database.is_sqlite
        run_state_machine_as_test(
            seed(2 * SEED + is_sqlite)(lambda: DispatchMachine(server, counts)),
            settings=settings(
                max_examples=SCALE * (18 if is_sqlite else 7),
                stateful_step_count=20,
                # Shrinking takes minutes, which only a long run can afford.
                phases=[Phase.generate, *[Phase.shrink] * (SCALE > 1)],
                report_multiple_bugs=False,
                suppress_health_check=list(HealthCheck),
            ),
        )
    assert [event for event in REQUIRED_EVENTS if not counts[event]] == [], counts
