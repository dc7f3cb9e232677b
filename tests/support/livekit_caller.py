"""Room participants with a microphone, optionally driven by a scripted caller."""

from contextlib import asynccontextmanager
from functools import cache
from uuid import uuid4

from livekit import api

from dispatch.call.messages import CallMetadata
from dispatch.events import CallStarted
from dispatch.worker.tokens import create_caller_token
from frontend.sample import TRUTH
from sim.audio.channel import Channel
from sim.bench.room_client import RoomClient
from sim.caller.live import LiveCaller
from sim.caller.policy import CallerPolicy
from sim.caller.synthesizer import DEFAULT_VOICE, PAUSE_S, join_clips
from sim.caller.truth import Truth
from tests.support.server import wait_until
from voice.forms.events import FieldChanged
from voice.local.piper import Piper

HIGHWAY_TRUTH = Truth(**TRUTH | {"plate": "4471"})
STREET_TRUTH = Truth(
    callback="703-555-0162",
    location={"road": "Main Street", "house_number": "12", "city": "Richmond", "state": "VA"},
    problem="lockout",
    vehicle={"color": "red", "make": "Toyota", "model": "Camry"},
    plate="9038",
)

# Several fields per utterance keep a call short. The agent asks again for misrecognised ones.
OPENING_UTTERANCES = {
    "I-95": "Yes. My battery is dead. I'm on Interstate ninety five north at mile forty two, "
    "in Virginia, on the right shoulder.",
    "Main Street": "Yes. I locked my keys in the car. "
    "I'm at twelve Main Street in Richmond, Virginia.",
}


def create_caller_policy(truth, policy_class=CallerPolicy):
    return policy_class(
        truth, scripted_replies={"safety": [OPENING_UTTERANCES[truth.location.road]]}
    )


class DeterministicSynthesizer:
    """Synthesises identical audio on every run, so that no test depends on TTS sampling."""

    def synthesize(self, turn):
        return join_clips(map(_synthesize_phrase, turn.phrases), PAUSE_S)


@cache
def _synthesize_phrase(phrase):
    return Piper.load(DEFAULT_VOICE).synthesize(phrase, deterministic=True)


class RoomCaller(RoomClient):
    """Records the events and the peak audio amplitude that it receives."""

    def __init__(self, url, token, channel):
        super().__init__(url, token, channel.process)
        self.events = []
        self.peak_amplitude = 0
        self.on_event, self.on_audio = self.events.append, self._record_peak

    def get_events(self, event_type):
        return [event for event in self.events if isinstance(event, event_type)]

    @property
    def call_id(self):
        return self.get_events(CallStarted)[0].call_id

    @property
    def fields(self):
        return {event.field.name: event.field for event in self.get_events(FieldChanged)}

    async def answer_questions(self, truth):
        """Answer every question, until the call ends."""
        caller = create_live_caller(create_caller_policy(truth), self)
        for event in self.events:
            caller.on_event(event)
        self.on_event = lambda event: (self.events.append(event), caller.on_event(event))
        await caller.run()

    def _record_peak(self, samples, _):
        self.peak_amplitude = max(self.peak_amplitude, samples.max())


def create_live_caller(policy, client):
    """Return a caller that passes each reply whole to `client`, which paces the audio."""
    return LiveCaller(
        policy,
        DeterministicSynthesizer(),
        send=lambda _: None,
        press=client.press,
        on_speak=lambda _, clip: client.say(clip),
    )


@asynccontextmanager
async def join_room(participant):
    await participant.join()
    try:
        yield participant
    finally:
        await participant.leave()


@asynccontextmanager
async def connect_caller(stack, *, agent_name="roadside", condition="quiet"):
    """Join with a playground token, and yield once a worker has started the call."""
    token = create_caller_token(
        stack.create_settings(agent_name), uuid4().hex, CallMetadata(identity="caller")
    )
    async with join_room(RoomCaller(stack.url, token, Channel(condition))) as caller:
        await wait_until(lambda: caller.get_events(CallStarted))
        yield caller


def connect_dispatcher(stack, room_name, *, condition="quiet"):
    token = api.AccessToken(stack.key, stack.secret).with_identity("dispatcher")
    token = token.with_grants(api.VideoGrants(room_join=True, room=room_name))
    return join_room(RoomCaller(stack.url, token.to_jwt(), Channel(condition)))


def connect_sip_caller(stack, number, agent_name):
    """Join with the participant kind and attributes that livekit-sip sets, without SIP."""
    token = api.AccessToken(stack.key, stack.secret).with_identity(f"sip_{number}").with_kind("sip")
    token = token.with_attributes({"sip.phoneNumber": number})
    token = token.with_grants(api.VideoGrants(room_join=True, room=f"call_{number}"))
    room_config = api.RoomConfiguration(agents=[api.RoomAgentDispatch(agent_name=agent_name)])
    return join_room(RoomCaller(stack.url, token.with_room_config(room_config).to_jwt(), Channel()))
