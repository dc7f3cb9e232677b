"""Forks workers that run calls and deliver jobs, and kills each at a random point.

Each call runs the real dialogue on text. Announcements to the caller are logged to standard output.
"""

import asyncio
import gc
import itertools
import os
import random
import signal
import sys
import threading
import time
import traceback

from sqlalchemy import event

from dispatch.dialogue.state import DISPATCH
from dispatch.events import CallEnded
from dispatch.store import Store, StoreSettings, database, run_maintenance
from tests.support.dialogue import ANSWERS, DialogueHarness
from tests.support.jobs import CallRecordBuilder, Clock
from tests.support.server import TIMEOUT_S
from voice.spoken import say_digits

DISPATCHING, DELIVERING = b"D", b"W"
STATEMENT_MARKERS = {
    "WHERE requests.held_reference =": DISPATCHING,
    "DELETE FROM outbox": DELIVERING,
}


def write_log(*words):
    os.write(1, f"{' '.join(words)}\n".encode())


class StoredDialogueHarness(DialogueHarness):
    def __init__(self, store, resume_token):
        self.caller = CallRecordBuilder(store, resume_token=resume_token)
        self.resume_token = resume_token
        self.stored_event_count = 0
        super().__init__(self.caller.request, backend=store, call_id=self.caller.id)

    def apply_step(self, step):
        said, job = super().apply_step(step), self.caller.request.job
        if job and say_digits(job.reference) in said:
            write_log("announced", self.resume_token, job.reference)
        self.caller.record(*self.events[self.stored_event_count :])
        self.stored_event_count = len(self.events)
        return said

    async def perform_action(self, action):
        step = await super().perform_action(action)
        if action is DISPATCH:
            write_log("announced", self.resume_token, self.dialogue.state.job.reference)
        return step


def run_stored_call(store, resume_token):
    harness = StoredDialogueHarness(store, resume_token)
    for _ in range(30):
        if harness.dialogue.state.job:
            harness.caller.record(CallEnded(outcome="dispatched", reason="The caller hung up"))
            return
        harness.say(
            "yes" if harness.last_question.read_back else ANSWERS[harness.last_question.topic]
        )
        if harness.dialogue.gate.entries:
            write_log("heard", resume_token, harness.caller.id)
    raise AssertionError(f"the call never finished: {harness.last_reply}")


def run_worker(store, worker_index, marker_fd):
    # Each worker's clock is a minute ahead, so its predecessor's leases and heartbeats are stale.
    store.database.now = clock = Clock()
    clock.advance(minutes=worker_index)

    @event.listens_for(store.database.engine, "before_cursor_execute")
    def write_marker(connection, cursor, statement, *_):
        markers = (marker for text, marker in STATEMENT_MARKERS.items() if text in statement)
        os.write(marker_fd, next(markers, b"."))

    maintenance = run_maintenance(store, store.settings)
    threading.Thread(target=asyncio.run, args=[maintenance], daemon=True).start()
    if worker_index % 3 == 1:
        # The previous worker's caller resumes, whether or not their job was created.
        run_stored_call(store, f"driver-{worker_index - 1}-0")
    for call_index in itertools.count():
        run_stored_call(store, f"driver-{worker_index}-{call_index}")


def wait_for_kill_point(marker_fd, rng, *, in_delivery):
    """Count SQL statements rather than time, so that kill points do not depend on machine speed."""
    # The dispatch transaction is short and critical, so half of the kills target it.
    if is_targeted := in_delivery or rng.random() < 0.5:
        while os.read(marker_fd, 1) not in (DELIVERING if in_delivery else DISPATCHING, b""):
            pass
    for _ in range(rng.randrange(16 if is_targeted else 100)):
        os.read(marker_fd, 1)
    time.sleep(rng.uniform(0, 0.001))


def main(kill_count):
    database.LOCK_TIMEOUT_S = database._TimeoutConnection.timeout_s = TIMEOUT_S
    store, rng = Store.open(StoreSettings(_env_file=None)), random.Random(6)
    run_stored_call(store, "warm-up")
    store.close()  # so that no connection crosses a fork
    gc.freeze()
    for worker_index in range(kill_count):
        marker_fd, write_fd = os.pipe()
        if (worker_pid := os.fork()) == 0:
            try:
                run_worker(store, worker_index, write_fd)
            except BaseException:
                traceback.print_exc()
            os._exit(1)
        os.close(write_fd)
        # On a fast disk, no worker would otherwise survive until a delivery.
        wait_for_kill_point(marker_fd, rng, in_delivery=worker_index % 10 == 9)
        os.kill(worker_pid, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(worker_pid, 0)[1]) == -signal.SIGKILL
        os.close(marker_fd)
        write_log("killed")


if __name__ == "__main__":
    main(int(sys.argv[1]))
