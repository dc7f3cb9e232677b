"""Audio quality: the tap and its sample clock, scorers, smoothing and bands."""

import os

# onnxruntime reads this once, on import, and every package that uses it imports `health`.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
