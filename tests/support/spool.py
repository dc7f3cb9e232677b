"""Store timeouts for a loaded machine. A test of a timeout passes its own."""

from dispatch.call import recorder

LONG_TIMEOUTS = recorder.StoreTimeouts(open_s=120, commit_s=120, close_s=120)


def extend_store_timeouts(patch=setattr):
    patch(recorder, "DEFAULT_TIMEOUTS", LONG_TIMEOUTS)
