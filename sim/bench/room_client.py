"""A call client that connects through a LiveKit room."""

import asyncio
import json
import time
from collections.abc import Callable, Coroutine

from livekit import rtc
from livekit.agents import utils

from dispatch.call.messages import MESSAGES_TOPIC
from dispatch.events import CallEnded
from health.scores import SAMPLE_RATE, Samples
from sim.bench.clients import CallClient, parse_event
from voice.pipe import to_frame, to_samples

# Long frames reduce the clients' CPU usage; timing is still accurate to the sample.
_FRAME_MS = 100


class RoomClient(CallClient):
    """Use either `run`, or `join` followed by `leave`."""

    def __init__(self, url: str, token: str, degrade: Callable[[Samples], Samples]) -> None:
        super().__init__(degrade)
        self._url = url
        self._token = token
        self._tasks: list[asyncio.Task[None]] = []
        self._ended = asyncio.Event()

    async def run(self) -> None:
        try:
            await self.join()
            await self._ended.wait()
        except rtc.ConnectError:
            self.error = "unreachable"
        finally:
            await self.leave()

    async def join(self) -> None:
        self.room = rtc.Room()
        self.room.on("data_received", self._on_data)
        self.room.on(
            "track_subscribed", lambda track, *_: self._start_task(self._receive_audio(track))
        )
        self.room.on("disconnected", lambda _: self._ended.set())
        await self.room.connect(self._url, self._token)
        await self._publish_track()
        self._start_task(self._stream_audio())
        self._start_task(self._send_messages())

    async def republish(self) -> None:
        await self.room.local_participant.unpublish_track(self._publication.sid)
        await self._publish_track()

    async def leave(self) -> None:
        await utils.aio.cancel_and_wait(*self._tasks)
        await self.room.disconnect()

    def _start_task(self, coroutine: Coroutine[None, None, None]) -> None:
        self._tasks.append(asyncio.create_task(coroutine))

    def _on_data(self, packet: rtc.DataPacket) -> None:
        self.on_event(event := parse_event(json.loads(packet.data)))
        if isinstance(event, CallEnded):
            self._ended.set()

    async def _publish_track(self) -> None:
        self._source = rtc.AudioSource(SAMPLE_RATE, 1, queue_size_ms=200)
        track = rtc.LocalAudioTrack.create_audio_track("microphone", self._source)
        options = rtc.TrackPublishOptions(source=rtc.TrackSource.SOURCE_MICROPHONE, dtx=False)
        self._publication = await self.room.local_participant.publish_track(track, options)

    async def _stream_audio(self) -> None:
        while True:
            frame = self._read_next_frame(SAMPLE_RATE * _FRAME_MS // 1000)
            await self._source.capture_frame(to_frame(frame))
            self.on_sent(time.monotonic() + self._source.queued_duration)

    async def _send_messages(self) -> None:
        while True:
            message = await self._outbox.get()
            await self.room.local_participant.publish_data(message, topic=MESSAGES_TOPIC)

    async def _receive_audio(self, track: rtc.Track) -> None:
        stream = rtc.AudioStream(track, sample_rate=SAMPLE_RATE, frame_size_ms=_FRAME_MS)
        try:
            async for event in stream:
                self.on_audio(to_samples(event.frame), time.monotonic() - event.frame.duration)
        finally:
            await stream.aclose()
