from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def get_shared_path(name):
    """Return a path in the benchmark data beside the checkout, or skip the test if absent."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is absent")
    return path
