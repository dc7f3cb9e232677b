"""Speech recognition and synthesis that run on this machine."""

import os

# onnxruntime sends telemetry unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
