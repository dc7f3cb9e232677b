"""The real dialogue and executor, driven by text with the audio evidence that a test chooses."""

from dispatch.backend import JobState, Request
from dispatch.call.actions import MemoryBackend, RoadsideActions
from dispatch.dialogue import Dialogue
from dispatch.settings import IntakeSettings
from health.scores import SpanRisk
from voice.forms.events import Asked
from voice.forms.text import TextCall

GOOD = SpanRisk(0.05, 0.05, burst=False, second_voice=False)
NOISE = SpanRisk(0.8, 0.8, burst=False, second_voice=False)
BURST = SpanRisk(0.1, 0.9, burst=True, second_voice=False)
PASSENGER = SpanRisk(0.6, 0.8, burst=False, second_voice=True)
JOB = JobState("481516", "received")

ANSWERS = {
    "safety": "yes",
    "callback": "202 555 0147",
    "location": "I-95 north at mile marker 42 on the right shoulder in Virginia",
    "problem": "my tire blew out",
    "vehicle": "a blue Honda Civic",
    "plate": "alpha romeo lima 4 4 8 1",
    "name": "it's Sam",
    "anything_else": "no thanks",
}


def run_synchronously(coroutine):
    """Run a coroutine that never suspends, with or without a running event loop."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value
    raise AssertionError("the coroutine suspended")


class FormHarness(TextCall):
    """Drives any form. `max_played_prompts` cuts the next reply short."""

    run_coroutine = staticmethod(run_synchronously)

    def __init__(self, dialogue, actions):
        super().__init__(dialogue, actions)
        self.events, self.actions = [], []
        self.last_reply = ""
        self.max_played_prompts = None

    @property
    def last_question(self):
        return next(event for event in reversed(self.events) if isinstance(event, Asked))

    def get_field(self, name):
        return self.dialogue.gate.entries[name].to_view()

    def say(self, text, audio=GOOD, confidence=1.0):
        utterance = self.make_utterance(text, audio, confidence)
        return self.apply_step(self.dialogue.handle_utterance(utterance))

    def enter_keys(self, digits):
        return self.apply_step(self.dialogue.handle_keys(digits))

    def stay_silent(self, **options):
        return self.apply_step(self.dialogue.handle_silence(**options))

    def apply_step(self, step):
        reply = self.run_coroutine(self.run_step(step))
        self.events += reply.events
        self.last_reply = reply.text
        return self.last_reply

    async def play_prompts(self, prompts, *, wait):
        limit, self.max_played_prompts = self.max_played_prompts, None
        return await super().play_prompts(prompts[:limit], wait=wait)

    async def perform_action(self, action):
        self.actions.append(action.name)
        return await super().perform_action(action)


class RecordingBackend(MemoryBackend):
    """Keeps the job's fields after each write, and knows one earlier job."""

    def __init__(self):
        super().__init__(JOB)
        self.versions = []

    def amend(self, call_id, fields):
        job = super().amend(call_id, fields)
        self.versions.append(dict(self.fields))
        return job

    def join(self, call_id, reference, number):
        return Request(job=JOB) if (reference, number) == (JOB.reference, "+12025550147") else None


class DialogueHarness(FormHarness):
    """Drives the roadside dialogue. A transfer is never answered."""

    def __init__(
        self,
        request=None,
        *,
        caller_id=None,
        can_transfer=False,
        backend=None,
        call_id="",
        **settings,
    ):
        dialogue = Dialogue(
            IntakeSettings(**settings), caller_id=caller_id, can_transfer=can_transfer
        )
        self.backend = backend or RecordingBackend()
        super().__init__(dialogue, RoadsideActions(dialogue, self.backend, call_id))
        self.apply_step(dialogue.open(request))

    @property
    def jobs(self):
        return self.backend.versions

    def answer_question(self):
        question = self.last_question
        answers = ANSWERS | {"tow": "I don't know"}
        return self.say("yes" if question.read_back else answers[question.topic])

    def advance_to(self, topic, *, read_back=False):
        """Answer truthfully until the agent asks about `topic`."""
        for _ in range(20):
            if (
                self.last_question.topic == topic
                and bool(self.last_question.read_back) == read_back
            ):
                return self
            self.answer_question()
        raise AssertionError(f"never asked about {topic}: {self.last_reply}")
