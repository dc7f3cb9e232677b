"""Calls, jobs and the outbox, in SQLite or PostgreSQL."""

from dispatch.store.maintenance import run_maintenance
from dispatch.store.settings import StoreSettings
from dispatch.store.store import Store

__all__ = ["Store", "StoreSettings", "run_maintenance"]
