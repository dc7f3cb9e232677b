"""Deepgram's two streaming protocols, as documented, backed by a `FakeSTT`.

Besides "drop" and "stall", these fault kinds apply:

- "noise": neither model detects the end of speech.
- "interim only": Nova gives no final result, even after `Finalize`.
- "deletion": the fault's `at_word` is omitted from results.
- "no eager end": Flux goes straight to its end of turn, as it may.
- "no word times": Flux omits them.
"""

import asyncio
import json

import numpy as np
from aiohttp import WSMsgType, web

from health.scores import SAMPLE_RATE
from voice.pipe import to_frame

LATENCY_S = 0.03
"""Wall-clock time. The other durations are audio time."""
INTERIM_INTERVAL_S = 1.0
UPDATE_INTERVAL_S = 0.25
EAGER_END_OF_TURN_S = 0.15
END_OF_TURN_S = 1.2


class DeepgramStream:
    """One WebSocket. `fault` is checked on each message."""

    def __init__(self, stt, fault):
        self.stt, self.fault = stt, fault
        self.socket = web.WebSocketResponse()
        self.audio = b""
        self.segment_start_s = self.sent_at_s = 0.0
        self._outbox = asyncio.Queue()

    @property
    def now_s(self):
        return self.segment_start_s + len(self.audio) / 2 / SAMPLE_RATE

    async def serve(self, request):
        _validate_query(request.query)
        await self.socket.prepare(request)
        self.on_connect(request.query)
        sender_task = asyncio.create_task(self._send_with_latency())
        try:
            await self._receive_messages(request)
        finally:
            sender_task.cancel()
            await asyncio.gather(sender_task, return_exceptions=True)
        await self.socket.close()
        return self.socket

    def send(self, message):
        self.sent_at_s = self.now_s
        self._outbox.put_nowait((asyncio.get_running_loop().time() + LATENCY_S, message))

    def start_segment(self):
        self.segment_start_s, self.audio = self.now_s, b""

    async def _receive_messages(self, request):
        async for message in self.socket:
            control = json.loads(message.data)["type"] if message.type == WSMsgType.TEXT else None
            if control == "CloseStream":
                return
            if message.type == WSMsgType.BINARY:
                self.audio += message.data
            words = await self._recognize_words()
            is_triggered = self.fault.at_word in [word["word"] for word in words]
            if is_triggered and self.fault.kind == "drop":
                request.transport.abort()
                return
            if self.fault.kind == "deletion":
                words = [word for word in words if word["word"] != self.fault.at_word]
            if not (is_triggered and self.fault.kind == "stall"):
                has_endpoint = words and self.fault.kind != "noise"
                silence_s = self.now_s - words[-1]["end"] if has_endpoint else 0.0
                self.send_results(words, silence_s, control)

    async def _send_with_latency(self):
        while True:
            send_time, message = await self._outbox.get()
            await asyncio.sleep(send_time - asyncio.get_running_loop().time())
            await self.socket.send_json(message)

    async def _recognize_words(self):
        if not self.audio:
            return []
        event = await self.stt.recognize(to_frame(np.frombuffer(self.audio, np.int16)))
        return [
            {
                "word": str(word),
                "start": self.segment_start_s + word.start_time,
                "end": self.segment_start_s + word.end_time,
                "confidence": word.confidence,
            }
            for word in event.alternatives[0].words
        ]


class NovaStream(DeepgramStream):
    def on_connect(self, query):
        self.endpointing_s = int(query.get("endpointing", 10)) / 1000

    def send_results(self, words, silence_s, control):
        can_finalise = self.fault.kind != "interim only"
        is_endpoint = can_finalise and silence_s >= self.endpointing_s
        from_finalize = can_finalise and control == "Finalize"
        is_due = self.now_s - self.sent_at_s >= INTERIM_INTERVAL_S
        is_final = is_endpoint or from_finalize or (is_due and not words)
        if not (is_final or is_due):
            return
        texts = [word["word"] for word in words]
        if texts:
            texts[0] = texts[0][0].upper() + texts[0][1:]
            texts[-1] += "." if is_final else ""
        alternative = {
            "transcript": " ".join(texts),
            "confidence": 0.99 if words else 0.0,
            "words": [
                {**word, "punctuated_word": text} for word, text in zip(words, texts, strict=True)
            ],
        }
        self.send(
            {
                "type": "Results",
                "channel_index": [0, 1],
                "start": self.segment_start_s,
                "duration": self.now_s - self.segment_start_s,
                "is_final": is_final,
                "speech_final": is_endpoint,
                "from_finalize": from_finalize,
                "channel": {"alternatives": [alternative]},
                "metadata": {"request_id": "nova"},
            }
        )
        if is_final:
            self.start_segment()


class FluxStream(DeepgramStream):
    is_eager = False
    turn_index = 0
    sent_words = ()

    def on_connect(self, query):
        self.has_eager_threshold = "eager_eot_threshold" in query
        self.send({"type": "Connected", "request_id": "flux", "sequence_id": 0})

    def send_results(self, words, silence_s, control):
        sends_eager_end = self.has_eager_threshold and self.fault.kind != "no eager end"
        if words and not self.sent_words:
            self._send_turn_info("StartOfTurn", words)
        elif self.is_eager and words != self.sent_words:
            self.is_eager = False
            self._send_turn_info("TurnResumed", words)
        elif silence_s >= END_OF_TURN_S:
            self._send_turn_info("EndOfTurn", words)
            self.is_eager, self.turn_index, self.sent_words = False, self.turn_index + 1, ()
            self.start_segment()
        elif sends_eager_end and silence_s >= EAGER_END_OF_TURN_S and not self.is_eager:
            self.is_eager = True
            self._send_turn_info("EagerEndOfTurn", words)
        elif self.now_s - self.sent_at_s >= UPDATE_INTERVAL_S:
            self._send_turn_info("Update", words)

    def _send_turn_info(self, event, words):
        self.sent_words = words
        if self.fault.kind == "no word times":
            words = [{"word": word["word"], "confidence": word["confidence"]} for word in words]
        self.send(
            {
                "type": "TurnInfo",
                "request_id": "flux",
                "event": event,
                "turn_index": self.turn_index,
                "audio_window_start": self.segment_start_s,
                "audio_window_end": self.now_s,
                "transcript": " ".join(word["word"] for word in words),
                "words": words,
                "end_of_turn_confidence": 0.8 if event == "EndOfTurn" else 0.5,
            }
        )


def _validate_query(query):
    """Count one token per character, which is the worst case."""
    keyterms = query.getall("keyterm", [])
    if len(" ".join(keyterms)) > 500 or int(query.get("alternatives", 1)) > 1:
        raise web.HTTPBadRequest
    if keyterms and not query["model"].startswith(("nova-3", "flux")):
        raise web.HTTPBadRequest
