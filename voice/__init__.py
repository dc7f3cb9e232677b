"""The agent core, independent of the roadside domain."""

import health  # noqa: F401 - switches onnxruntime's telemetry off before Piper loads it
