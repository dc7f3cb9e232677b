"""An LLM wrapper that replaces a live call's request timeout with the benchmark's."""

from typing import Any

from livekit.agents import APIConnectOptions, llm

from voice.parts import Parts
from voice.tools.requirements import require_llm


class TimeoutLLM(llm.LLM[Any]):
    def __init__(self, parts: Parts, timeout_s: float) -> None:
        super().__init__()
        self._inner = require_llm(parts.llm)
        self._options = APIConnectOptions(timeout=timeout_s)
        self._inner.on("error", lambda error: self.emit("error", error))

    @property
    def model(self) -> str:
        return self._inner.model

    def chat(self, **request: Any) -> llm.LLMStream:
        return self._inner.chat(**{**request, "conn_options": self._options})
