"""An end-to-end call: `roadside serve`, the real local models, a browser and the board."""

import asyncio
import json

import pytest
from playwright.async_api import expect

from frontend.sample import TRUTH
from sim.bench.processes import run_server
from sim.caller.policy import AGREEMENTS, CallerPolicy, KeypadReply, SpokenReply
from sim.caller.truth import Truth
from tests.support.browser import open_page
from tests.support.livekit import ROOT
from tests.support.livekit_caller import DeterministicSynthesizer
from tests.support.server import BOARD_TOKEN, ROADSIDE_WITHOUT_TIMEOUTS
from voice.forms.events import Asked

pytestmark = [pytest.mark.browser, pytest.mark.timeout(600)]

CALLER_TRUTH = Truth(**TRUTH | {"plate": None})
SCRIPTED_REPLIES = {
    "safety": ["Yes we're safe. My battery is dead."],
    "location": [
        "I'm on I ninety-five northbound, at mile marker forty-two, "
        "on the right shoulder, in Virginia."
    ],
    "vehicle": ["It's a blue Honda Civic."],
    "plate": ["I have no idea."] * 3,
}

# Chromium's own fake device can only loop a file, and this caller has to answer questions.
FAKE_MICROPHONE_SCRIPT = """
navigator.mediaDevices.getUserMedia = async () => {
  const context = new AudioContext();
  const microphone = context.createMediaStreamDestination();
  self.speak = (samples) => {
    const buffer = context.createBuffer(1, samples.length, 16000);
    buffer.copyToChannel(Float32Array.from(samples, (sample) => sample / 32768), 0);
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(microphone);
    source.start();
  };
  return microphone.stream;
};
"""
SEEDED_RANDOM_SCRIPT = """
let seed = 1;
Math.random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
"""


async def test_noisy_field_is_read_back_and_job_reaches_board():
    policy = CallerPolicy(CALLER_TRUTH, scripted_replies=SCRIPTED_REPLIES)
    synthesizer = DeterministicSynthesizer()
    events = asyncio.Queue()
    settings = {
        "ROADSIDE_BOARD_TOKEN": BOARD_TOKEN,
        "ROADSIDE_ASK_NAME": "false",
        "ROADSIDE_SILENCE_S": "20",
        "ROADSIDE_DEAD_LINE_S": "600",
        "PYTHONPATH": str(ROOT),
    }
    # Synthesised in advance, or on a busy machine the agent's silence timeout would expire.
    for text in (*AGREEMENTS, *(replies[0] for replies in SCRIPTED_REPLIES.values())):
        synthesizer.synthesize(SpokenReply((text,)))

    def on_frame(frame):
        if isinstance(frame, str):
            events.put_nowait(json.loads(frame))

    async with (
        run_server(settings, command=ROADSIDE_WITHOUT_TIMEOUTS) as server,
        open_page() as page,
    ):
        await page.add_init_script(FAKE_MICROPHONE_SCRIPT + SEEDED_RANDOM_SCRIPT)
        page.on("websocket", lambda socket: socket.on("framereceived", on_frame))
        await page.goto(server.url)
        await page.get_by_role("button", name="Call for help").click()
        await page.get_by_label("Passing truck").uncheck()
        slider = page.get_by_role("slider", name="Road noise")
        vehicle, verdict = page.locator("[data-field=vehicle]"), page.locator("#verdict")

        async def send_reply(reply):
            if isinstance(reply, KeypadReply):
                await page.keyboard.type(reply.keys)
            else:
                speech = await asyncio.to_thread(synthesizer.synthesize, reply)
                await page.evaluate("s => speak(JSON.parse(s))", json.dumps(speech.tolist()))

        risks, asked, was_read_back = {"quiet": [], "noisy": []}, None, False
        condition = "quiet"
        while (event := await events.get())["type"] != "dispatched":
            if event["type"] in ("agent_said", "caller_said", "field"):
                print(event)
            assert event["type"] not in ("call_ended", "error"), event
            if event["type"] == "scored":
                risks[condition].append(event["smoothed"]["risk"])
            elif event["type"] == "asked":
                asked = Asked.model_validate(event)
                # The vehicle is given in noise, at a lower level after a failed first attempt.
                is_noisy = asked.topic == "vehicle" and not (asked.read_back or was_read_back)
                level = "70" if condition == "quiet" else "62"
                await slider.fill(level if is_noisy else "0")
                condition = "noisy" if is_noisy else condition
                if asked.topic == "vehicle" and asked.read_back and not was_read_back:
                    was_read_back = True
                    await expect(vehicle).to_contain_text("Needs confirmation")
                    await expect(vehicle.locator(".reasons")).to_contain_text("nois")
                    await expect(verdict).to_contain_text("Dispatch held")
            elif event["type"] == "agent_finished" and asked and not event["interrupted"]:
                # The keypad is quicker than a dictation and its read-back.
                is_number = asked.topic == "callback" and not asked.read_back
                if is_number and await page.is_hidden("#keypad"):
                    await page.get_by_role("button", name="Keypad").click()
                await send_reply(
                    KeypadReply(CALLER_TRUTH.callback[2:]) if is_number else policy.get_reply(asked)
                )

        assert was_read_back
        assert max(risks["noisy"]) > max(0.3, min(risks["quiet"]) + 0.15), risks
        await expect(vehicle).to_contain_text("Confirmed")
        await expect(page.get_by_role("log")).to_contain_text("Read-back")
        await expect(verdict).to_contain_text(event["reference"][3:])

        async with page.context.expect_page() as opened:
            await page.get_by_role("link", name="Open the board").click()
        board = await opened.value
        await board.get_by_label("Your name").fill("Dispatcher")
        await board.get_by_label("Token or password").fill(BOARD_TOKEN)
        await board.get_by_role("button", name="Sign in").click()
        await expect(board.locator("#rows")).to_contain_text(event["reference"][3:])
        await expect(board.locator("#rows")).to_contain_text("I-95 northbound, mile marker 42")
