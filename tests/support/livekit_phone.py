"""A SIP phone: sipp does the signalling, and a UDP socket carries G.711 and RFC 4733 DTMF."""

import asyncio
import io
import re
import socket
import struct
import time
from collections import deque
from contextlib import suppress
from functools import cache

import numpy as np
import soundfile
import soxr

from dispatch.store.tables import CallRow
from health.scores import SAMPLE_RATE
from sim.audio.channel import Channel
from sim.bench.clients import EVENT_ADAPTER
from sim.caller.synthesizer import FRAME
from tests.support.livekit import ROOT, find_free_port, find_program
from tests.support.server import wait_until

SIP_PORT = 5060
SERVICE_NUMBER = "+18005550100"
PACKET_SAMPLES = 160
KEY_CODES = "0123456789*#"


@cache
def build_mu_law_tables():
    """Return the encode and decode tables. Opening a codec per packet would be too slow."""
    raw_format = {"samplerate": 8000, "format": "RAW", "subtype": "ULAW"}
    encoded = io.BytesIO()
    soundfile.write(encoded, np.arange(1 << 16, dtype=np.uint16).view(np.int16), **raw_format)
    decoded, _ = soundfile.read(
        io.BytesIO(bytes(range(256))), dtype="int16", channels=1, **raw_format
    )
    return np.frombuffer(encoded.getvalue(), np.uint8), decoded


class SipPhone:
    def __init__(self, stack, caller, transfer_result="200 OK"):
        self._stack = stack
        self._caller_id = caller if caller.startswith("+") else None
        self._socket = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        self._socket.bind(("127.0.0.1", 0))
        self._socket.setblocking(False)
        rtp_port = self._socket.getsockname()[1]
        self._log_path = stack.directory / f"phone-{rtp_port}.txt"
        self._log_path.touch()
        self._speech = np.zeros(0, np.int16)
        self._dtmf_packets = deque()
        self.peak_amplitude = 0
        self.sipp = stack.start_process(
            "sipp",
            *(find_program("sipp"), f"127.0.0.1:{SIP_PORT}", "-sf", ROOT / "tests/sip/call.xml"),
            *("-m", "1", "-i", "127.0.0.1", "-p", str(find_free_port(socket.SOCK_DGRAM))),
            *("-s", SERVICE_NUMBER, "-nostdin", "-trace_err"),
            *("-trace_logs", "-log_file", self._log_path),
            *("-key", "caller", caller, "-key", "voice_port", str(rtp_port)),
            *("-key", "transfer_result", transfer_result),
        )

    @property
    def sip_log(self):
        return self._log_path.read_text()

    def say(self, samples):
        self._speech = np.concatenate([self._speech, samples])

    def press(self, key):
        """Queue five tone packets, three end packets and a gap."""
        for count in (1, 2, 3, 4, 5, 6, 6, 6):
            flags = 0x80 * (count == 6) + 10
            payload = struct.pack("!BBH", KEY_CODES.index(key), flags, count * PACKET_SAMPLES)
            self._dtmf_packets.append((count == 1, payload))
        self._dtmf_packets.extend([None] * 4)

    async def run_call(self, caller):
        """Run the scripted `caller` until the agent hangs up."""
        sdp_answer = await wait_until(lambda: re.search(r"m=audio (\d+) ", self.sip_log))
        async with asyncio.TaskGroup() as tasks:
            audio_task = tasks.create_task(self._stream_audio(("127.0.0.1", int(sdp_answer[1]))))
            (call,) = await wait_until(
                lambda: self._stack.list_rows(CallRow, caller_id=self._caller_id)
            )
            self.call_id = call.id
            event_task = tasks.create_task(self._poll_events(caller))
            await caller.run()
            await wait_until(lambda: self.sipp.process.poll() is not None)
            audio_task.cancel()
            event_task.cancel()
        assert self.sipp.process.returncode == 0, self.sipp.output

    async def _poll_events(self, caller):
        """SIP callers receive no events, so read each question from the store."""
        event_count = 0
        while True:
            events = await asyncio.to_thread(self._stack.list_events, self.call_id, event_count)
            for event in events:
                caller.on_event(EVENT_ADAPTER.validate_python(event))
            event_count += len(events)
            await asyncio.sleep(0.3)

    async def _stream_audio(self, address):
        channel, resampler = Channel("quiet"), soxr.ResampleStream(SAMPLE_RATE, 8000, 1, "int16")
        pending, start_s, tone_timestamp = np.zeros(0, np.int16), time.monotonic(), 0
        for sequence in range(1, 1 << 16):
            while len(pending) < PACKET_SAMPLES:
                frame, self._speech = self._speech[:FRAME], self._speech[FRAME:]
                degraded = channel.process(np.pad(frame, (0, FRAME - len(frame))))
                pending = np.concatenate([pending, resampler.resample_chunk(degraded)])
            payload = build_mu_law_tables()[0][pending[:PACKET_SAMPLES]].tobytes()
            pending = pending[PACKET_SAMPLES:]
            payload_type, timestamp = 0, sequence * PACKET_SAMPLES
            if tone := self._dtmf_packets and self._dtmf_packets.popleft():
                is_first, payload = tone
                tone_timestamp = timestamp if is_first else tone_timestamp
                payload_type, timestamp = 101 + 0x80 * is_first, tone_timestamp
            header = struct.pack("!BBHII", 0x80, payload_type, sequence, timestamp, 1)
            self._socket.sendto(header + payload, address)
            self._receive_audio()
            await asyncio.sleep(start_s + sequence * PACKET_SAMPLES / 8000 - time.monotonic())

    def _receive_audio(self):
        with suppress(BlockingIOError):
            while packet := self._socket.recv(2048):
                samples = build_mu_law_tables()[1][np.frombuffer(packet[12:], np.uint8)]
                self.peak_amplitude = max(self.peak_amplitude, samples.max(initial=0))
