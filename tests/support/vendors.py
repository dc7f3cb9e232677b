"""One loopback server that implements Deepgram's, OpenAI's and Cartesia's documented protocols."""

import asyncio
import io
import json
import uuid
from collections import Counter
from collections.abc import Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import soundfile
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.fakes import FakeSTT
from tests.support.vendors_deepgram import FluxStream, NovaStream
from voice.pipe import to_frame

KEYS = {"DEEPGRAM": "deepgram-secret", "OPENAI": "openai-secret", "CARTESIA": "cartesia-secret"}

LATENCY_S = 0.03
"""Wall-clock time before each HTTP response."""
CARTESIA_MODELS = {"sonic-3", "sonic-3.5", "sonic-3.6"}
RETIRED_CARTESIA_MODELS = {"sonic", "sonic-english", "sonic-multilingual", "sonic-2-2025-03-07"}
# Chat Completions accepts tools for these models only with reasoning_effort="none".
REASONING_EFFORTS = {
    "gpt-6-luna": {"none", "low", "medium", "high"},
    "gpt-6-sol": {"none", "low", "medium", "high"},
    "gpt-6.1-sol": {"low", "medium", "high"},
}


@dataclass
class Fault:
    """`kind` is an HTTP status, "stall", "drop", or a variant that a handler checks for."""

    kind: int | str | None = None
    at_word: str | None = None
    """For a WebSocket: the word that triggers the stall or drop."""


@dataclass
class RecordedRequest:
    stage: str
    path: str
    query: Mapping
    headers: dict
    body: dict


class VendorServer:
    def __init__(self):
        self.stt = FakeSTT()
        self.faults = {"stt": Fault(), "llm": Fault(), "tts": Fault(), "models": Fault()}
        self.shutdown_dates = dict.fromkeys([*REASONING_EFFORTS, "gpt-transcribe"])
        """OpenAI's models, with each one's `shutdown_date` string. Any other is rejected."""
        self.concurrency_limits = {"stt": 4, "llm": 4, "tts": 2, "models": 4}
        """For HTTP requests. Cartesia's free plan allows 2; the others model rate limits."""
        self.rate_limited_count = 0
        self._active_counts = Counter()
        self.requests = []
        self.url = self.redirect_to = ""
        self.llm_responder = lambda transcript: []
        """Maps a transcript to the LLM's reply: a list of text and (tool, arguments) pairs."""

    def inject_fault(self, stage, kind, at_word=None):
        self.faults[stage].kind, self.faults[stage].at_word = kind, at_word

    def get_requests(self, stage):
        return [request for request in self.requests if request.stage == stage]

    @property
    def tts_texts(self):
        return [r.body.get("transcript") or r.body["input"] for r in self.get_requests("tts")]

    @property
    def llm_transcripts(self):
        return [_extract_transcript(request.body) for request in self.get_requests("llm")]

    def get_environment(self):
        return {
            **{f"{vendor}_API_KEY": key for vendor, key in KEYS.items()},
            "DEEPGRAM_BASE_URL": self.url,
            "CARTESIA_BASE_URL": self.url,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            # Synthesised prompts are cached by voice for the whole process.
            "ROADSIDE_TTS_VOICE": str(uuid.uuid4()),
        }

    def create_app(self):
        """The routes under /own/ act as a user's OpenAI-compatible server, which needs no key."""
        deepgram = ("Authorization", f"Token {KEYS['DEEPGRAM']}")
        cartesia = ("X-API-Key", KEYS["CARTESIA"])
        app = web.Application()
        app.router.add_get("/v1/listen", self._wrap_handler("stt", deepgram, self._serve_nova))
        app.router.add_get("/v2/listen", self._wrap_handler("stt", deepgram, self._serve_flux))
        app.router.add_post("/tts/bytes", self._wrap_handler("tts", cartesia, self._serve_sonic))
        for prefix, key in (("/v1", ("Authorization", f"Bearer {KEYS['OPENAI']}")), ("/own", None)):
            app.router.add_get(
                f"{prefix}/models", self._wrap_handler("models", key, self._serve_models)
            )
            for stage, path, handler in (
                ("llm", "chat/completions", self._serve_chat),
                ("stt", "audio/transcriptions", self._serve_transcription),
                ("tts", "audio/speech", self._serve_speech),
            ):
                app.router.add_post(f"{prefix}/{path}", self._wrap_handler(stage, key, handler))
        return app

    def _wrap_handler(self, stage, key, handler):
        async def handle(request):
            is_json = request.content_type == "application/json"
            body = await request.json() if is_json else dict(await request.post())
            self.requests.append(
                RecordedRequest(stage, request.path, request.query, dict(request.headers), body)
            )
            fault = self.faults[stage]
            kind = 401 if key and request.headers.get(key[0]) != key[1] else fault.kind
            if kind == "redirect":
                raise web.HTTPTemporaryRedirect(self.redirect_to + request.path)
            if isinstance(kind, int):
                # OpenAI's own message contains the rejected key.
                error = {"message": f"Refused: {request.headers.get('Authorization')}"}
                return web.json_response({"error": error}, status=kind)
            if kind == "stall" and not fault.at_word:
                await asyncio.Event().wait()
            if request.path.endswith("/listen"):
                return await handler(request, body)
            if request.path.startswith("/v1/") and "model" in body:
                self._validate_openai_request(body)
            async with self._reserve_slot(stage):
                await asyncio.sleep(LATENCY_S)
                return await handler(request, body)

        return handle

    @asynccontextmanager
    async def _reserve_slot(self, stage):
        if self._active_counts[stage] >= self.concurrency_limits[stage]:
            self.rate_limited_count += 1
            raise _create_error(web.HTTPTooManyRequests, "Too many concurrent requests")
        self._active_counts[stage] += 1
        try:
            yield
        finally:
            self._active_counts[stage] -= 1

    def _validate_openai_request(self, body):
        model, effort = body["model"], body.get("reasoning_effort")
        shutdown_date, today = self.shutdown_dates.get(model), str(datetime.now(UTC).date())
        if model not in self.shutdown_dates or (shutdown_date and shutdown_date <= today):
            raise _create_error(web.HTTPNotFound, f"No model `{model}`", code="model_not_found")
        if effort and effort not in REASONING_EFFORTS.get(model, ()):
            raise _create_error(web.HTTPBadRequest, "Unsupported value", param="reasoning_effort")
        if body.get("tools") and model in REASONING_EFFORTS and effort != "none":
            message = "Function tools require reasoning_effort 'none'"
            raise _create_error(web.HTTPBadRequest, message, param="reasoning_effort")

    async def _serve_nova(self, request, body):
        return await NovaStream(self.stt, self.faults["stt"]).serve(request)

    async def _serve_flux(self, request, body):
        return await FluxStream(self.stt, self.faults["stt"]).serve(request)

    async def _serve_models(self, request, body):
        if self.faults["models"].kind == "html":
            return web.Response(text="<h1>Welcome</h1>", content_type="text/html")
        models = [
            {
                "id": name,
                "object": "model",
                "created": 0,
                "owned_by": "openai",
                "shutdown_date": shutdown_date,
            }
            for name, shutdown_date in self.shutdown_dates.items()
        ]
        return web.json_response({"object": "list", "data": models})

    async def _serve_transcription(self, request, body):
        with body["file"].file as file:
            samples, _ = soundfile.read(io.BytesIO(file.read()), dtype="int16")
        event = await self.stt.recognize(to_frame(samples))
        return web.json_response({"text": event.alternatives[0].text})

    async def _serve_sonic(self, request, body):
        if body["model_id"] in RETIRED_CARTESIA_MODELS:
            raise web.HTTPBadRequest(text="Model sunsetted: it is no longer available.")
        if body["model_id"] not in CARTESIA_MODELS:
            raise web.HTTPNotFound(text="Model not found: check the model's ID.")
        audio = _generate_tone(body["transcript"], body["output_format"]["sample_rate"]).tobytes()
        response = web.StreamResponse(headers={"Content-Type": "audio/pcm"})
        await response.prepare(request)
        await response.write(audio[:200])
        if self.faults["tts"].kind == "drop":
            request.transport.abort()
        else:
            await response.write_eof(audio[200:])
        return response

    async def _serve_speech(self, request, body):
        if body["response_format"] == "pcm":
            audio = _generate_tone(body["input"], 24_000)
            return web.Response(body=audio.tobytes(), content_type="audio/pcm")
        file = io.BytesIO()
        soundfile.write(file, _generate_tone(body["input"], 22_050), 22_050, format="WAV")
        return web.Response(body=file.getvalue(), content_type="audio/wav")

    async def _serve_chat(self, request, body):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def send(delta, finish_reason=None):
            choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
            chunk = {"id": "chat", "object": "chat.completion.chunk", "choices": [choice]}
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())

        await send({"role": "assistant"})
        if self.faults["llm"].kind == "drop":
            request.transport.abort()
            return response
        reply = self.llm_responder(_extract_transcript(body))
        calls = [part for part in reply if not isinstance(part, str)]
        for text in (part for part in reply if isinstance(part, str)):
            await send({"content": text})
        for index, (name, arguments) in enumerate(calls):
            first_delta = {"id": f"call_{index}", "type": "function", "function": {"name": name}}
            arguments_delta = {"function": {"arguments": json.dumps(arguments)}}
            for delta in (first_delta, arguments_delta):
                await send({"tool_calls": [{"index": index, **delta}]})
        await send({}, "tool_calls" if calls else "stop")
        await response.write_eof(b"data: [DONE]\n\n")
        return response


def _create_error(response_class, message, **details):
    error = {"message": message, "type": "invalid_request_error", **details}
    return response_class(text=json.dumps({"error": error}), content_type="application/json")


def _extract_transcript(body):
    content = body["messages"][-1]["content"]
    return json.loads(content)["transcript"] if content.startswith("{") else content


def _generate_tone(text, rate):
    """Return 10 ms of audio per word."""
    length = rate // 100 * len(text.split())
    return (3000 * np.sin(np.arange(length) / 8)).astype(np.int16)


@asynccontextmanager
async def serve_vendors():
    vendors = VendorServer()
    async with TestServer(vendors.create_app(), host="127.0.0.1") as server:
        vendors.url = f"http://127.0.0.1:{server.port}"
        yield vendors
