"""Checks the queued webhook messages, as a receiver that applies them in order would."""

import json

COMPARED_KEYS = {"reference", "status", "truck", "urgent", "disputed"}


def _summarise_job(data):
    field_values = {name: field["value"] for name, field in data["fields"].items()}
    return {key: data[key] for key in COMPARED_KEYS} | field_values


class WebhookMonitor:
    def __init__(self, system):
        self._system = system
        self._last_messages = {}

    def check_job(self, job):
        last = self._last_messages.get(job.id)
        old_status, sequence = (last["data"]["status"], last["sequence"]) if last else (None, 0)
        topics = []
        for body in self._system.read_messages(job.id, after_sequence=sequence):
            last, sequence = json.loads(body), sequence + 1
            assert last["sequence"] == sequence
            assert (last["type"] == "job.created") == (sequence == 1), last["type"]
            topics.append(last["type"])
        assert last, f"job {job.reference} has no message"
        assert _summarise_job(last["data"]) == _summarise_job(job.model_dump(mode="json"))
        is_newly_cancelled = job.status == "cancelled" != old_status
        assert topics.count("job.cancelled") == is_newly_cancelled, topics
        self._last_messages[job.id] = last
