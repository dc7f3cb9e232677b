"""The speech-to-speech path: the vendors' plugins against loopback servers.

After receiving speech, each server proposes the retracted value, and then the corrected one.
"""

import base64
import json
import ssl
import subprocess
import threading
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile
from websockets.sync.server import serve

from tests.support.fakes import get_speech_sample
from voice.tools.realtime import RealtimeToolAgent

pytestmark = [pytest.mark.vendor, pytest.mark.usefixtures("models", "wait_for_reply")]

TRANSCRIPT = "Add item K-4 to my cart, no wait, K-5."
REPLY_AUDIO = base64.b64encode(bytes(9600)).decode()


class FakeRealtimeServer:
    def __init__(self):
        self.codes = ["K-4", "K-5"]
        self.outputs = []
        self.setup = ""
        self.agent_detected_speech_end = threading.Event()
        self._silence_s = None

    def detect_turn_end(self, audio, sample_rate):
        samples = np.frombuffer(base64.urlsafe_b64decode(audio), np.int16)
        if self._silence_s is None:
            self._silence_s = 0 if abs(samples).max() > 1000 else None
            return False
        previous_silence_s, self._silence_s = (
            self._silence_s,
            self._silence_s + len(samples) / sample_rate,
        )
        if abs(samples).max() > 1000:
            self._silence_s = 0
        # Under load, the agent's VAD can lag behind the server's.
        return previous_silence_s < 1.2 <= self._silence_s and self.agent_detected_speech_end.wait(
            120
        )


class FakeOpenAIServer(FakeRealtimeServer):
    def __call__(self, socket):
        def send(kind, **fields):
            socket.send(json.dumps({"type": kind, "event_id": "e", **fields}))

        def respond():
            name = f"r{len(self.codes)}{len(self.outputs)}"
            send("response.created", response={"id": name, "metadata": metadata})
            item = {"id": name, "type": "message", "role": "assistant", "content": []}
            if self.codes:
                arguments = json.dumps({"product_id": self.codes.pop(0)})
                item = {"id": name, "type": "function_call", "call_id": name}
                item |= {"name": "add_to_cart", "arguments": arguments}
            send("response.output_item.added", item=item)
            add_item(item)
            if item["type"] == "message":
                send("response.content_part.added", item_id=name, part={"type": "audio"})
                send("response.output_audio_transcript.delta", item_id=name, delta="Added.")
                send("response.output_audio.delta", item_id=name, delta=REPLY_AUDIO)
            send("response.output_item.done", item=item)
            send("response.done", response={"id": name, "status": "completed"})

        def add_item(item):
            send("conversation.item.added", item=item, previous_item_id=items[-1])
            items.append(item["id"])

        items, metadata = [None], None
        for event in map(json.loads, socket):
            if event["type"] == "session.update":
                self.setup += json.dumps(event)
            elif event["type"] == "conversation.item.create":
                self.outputs += [event["item"]["output"]] if "output" in event["item"] else []
                add_item(event["item"])
            elif event["type"] == "response.create":
                metadata = event["response"].get("metadata")
                respond()
            elif "audio" in event and self.detect_turn_end(event["audio"], 24000):
                add_item({"id": "user", "type": "message", "role": "user", "content": []})
                respond()
                kind = "conversation.item.input_audio_transcription.completed"
                send(kind, item_id="user", content_index=0, transcript=TRANSCRIPT)


class FakeGeminiServer(FakeRealtimeServer):
    def __call__(self, socket):
        def send(**message):
            socket.send(json.dumps(message))

        def respond():
            if self.codes:
                code = self.codes.pop(0)
                call = {"id": code, "name": "add_to_cart", "args": {"product_id": code}}
                send(toolCall={"functionCalls": [call]})
                return
            audio = {"inlineData": {"mimeType": "audio/pcm;rate=24000", "data": REPLY_AUDIO}}
            send(serverContent={"outputTranscription": {"text": "Added."}})
            send(serverContent={"modelTurn": {"parts": [audio]}})
            send(serverContent={"generationComplete": True, "turnComplete": True})

        for raw in socket:
            [(kind, body)] = json.loads(raw).items()
            kind = kind.replace("_", "").lower()
            if kind == "setup":
                self.setup += raw
                send(setupComplete={})
            elif kind == "toolresponse":
                self.outputs.append(json.dumps(body))
                respond()
            elif "audio" in body and self.detect_turn_end(body["audio"]["data"], 16000):
                send(serverContent={"inputTranscription": {"text": TRANSCRIPT}})
                respond()


@contextmanager
def run_server(vendor, tls=None):
    with serve(vendor, "127.0.0.1", 0, ssl=tls) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.socket.getsockname()[1]


@pytest.fixture
def run_and_check(run_fdb, read_result, tmp_path, monkeypatch):
    def run(vendor, name, url):
        on_user_state = RealtimeToolAgent._on_user_state

        def on_user_state_and_notify(agent, event):
            on_user_state(agent, event)
            if event.old_state == "speaking":
                vendor.agent_detected_speech_end.set()

        monkeypatch.setattr(RealtimeToolAgent, "_on_user_state", on_user_state_and_notify)
        monkeypatch.setattr("voice.tools.realtime._TRANSCRIPT_TIMEOUT_S", 120)
        monkeypatch.setenv("ROADSIDE_REALTIME_URL", url)
        recording = tmp_path / "release/shop_a_speaker/input.wav"
        recording.parent.mkdir(parents=True)
        soundfile.write(recording, np.pad(get_speech_sample()[:16000], (8000, 32000)), 16000)
        run_fdb("run", "--audio", tmp_path / "release", "--realtime", name)
        result = read_result("shop_a_speaker")
        assert result["error"] is None
        assert [call["args"]["product_id"] for call in result["actual_tool_calls"]] == ["K5"]
        assert "search_flights" in vendor.setup and "took back" in vendor.outputs[0]
        assert result["transcript"] == "Added." and result["agent_speech_starts_s"]
        assert result["risk_band"] is None
        assert "no audio score" in result["tags"][-1]["doubts"]

    return run


def test_openai_realtime_runs_only_the_corrected_call(run_and_check, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "loopback")
    with run_server(vendor := FakeOpenAIServer()) as port:
        run_and_check(vendor, "openai", f"http://127.0.0.1:{port}/v1")


def test_gemini_live_runs_only_the_corrected_call(run_and_check, monkeypatch, tmp_path):
    pytest.importorskip("livekit.plugins.google")
    # Google's client requires TLS.
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=loopback -addext"
    options = ["subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *options], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("GOOGLE_API_KEY", "loopback")
    with run_server(vendor := FakeGeminiServer(), tls) as port:
        run_and_check(vendor, "gemini", f"https://127.0.0.1:{port}")
