"""The playground in Chromium, with its fake microphone device, against fake models."""

import json
import re

import numpy as np
import pytest
import soundfile
from playwright.async_api import expect

from dispatch.events import CallEnded, Dispatched
from frontend.board import fields
from frontend.sample import TRUTH
from tests.support.browser import PHONE_VIEWPORT, open_page
from tests.support.fakes import QUIET
from tests.support.server import wait_until
from voice.events import AgentFinished, AgentSaid, BargeInChanged, CallerSaid
from voice.forms.events import Asked, FieldChanged, FieldView

pytestmark = pytest.mark.browser

GEOLOCATION = {"latitude": 38.8462, "longitude": -77.3064, "accuracy": 8}


class RecordingScorer:
    """Wraps a scorer, and records the audio windows that reach it."""

    name = "recorder"

    def __init__(self, scorer):
        self.windows = []
        self._scorer = scorer

    def assess(self, window):
        self.windows.append(window / 32768)
        return self._scorer.assess(window)

    def close(self):
        pass


async def test_mobile_keyboard_call_resumes_after_disconnect_and_reload(start_site, tmp_path):
    site = await start_site(max_calls=1)
    recorder = site.models.scorer = RecordingScorer(site.models.scorer)
    soundfile.write(tmp_path / "silence.wav", np.zeros(16_000, np.int16), 16_000)
    options = {
        "permissions": ["microphone", "geolocation"],
        "geolocation": GEOLOCATION,
        "viewport": PHONE_VIEWPORT,
    }
    async with open_page(microphone=tmp_path / "silence.wav", **options) as page:
        await page.add_init_script(
            "WebSocket = class extends WebSocket { constructor(u) { super(u); self.ws = this } }"
        )
        await page.goto(site.url)
        call_button = page.get_by_role("button", name="Call for help")
        location = page.locator("[data-field=location]")

        other_client = await site.dial()
        await call_button.click()
        await expect(page.get_by_role("alert")).to_contain_text("All lines are busy")
        await other_client.send(type="hang_up")
        await other_client.wait_for_close()

        await page.get_by_role("slider", name="Road noise").press("End")
        await call_button.press("Enter")
        await expect(page.get_by_role("log")).to_contain_text("safe")
        await page.get_by_role("button", name="Share my location").press("Enter")
        await expect(location).to_contain_text("38.846")

        # The microphone is silent, so any signal is the slider's noise, added after suppression.
        await wait_until(lambda: any(np.std(window) > 0.05 for window in recorder.windows))
        await expect(page.locator("#risk")).to_have_text(f"{QUIET.risk:.2f}")
        await expect(page.get_by_role("meter")).to_have_count(6)
        await expect(page.locator("#scorer")).to_contain_text("recorder")
        assert (
            await page.evaluate("document.documentElement.scrollWidth") == PHONE_VIEWPORT["width"]
        )

        await page.evaluate("ws.close()")
        await expect(page.get_by_role("log")).to_contain_text("Reconnected")
        await page.reload()
        await call_button.dblclick()
        await expect(location).to_contain_text("38.846")
        assert len(await site.list_jobs()) == 1
        other_tab = await page.context.new_page()
        await other_tab.goto(site.url + "/static/icon.svg")
        assert await other_tab.evaluate("localStorage.length + sessionStorage.length") == 0
        await other_tab.close()

        await page.get_by_role("button", name="Hang up").press("Enter")
        await expect(page.locator("#verdict")).to_contain_text("No truck has been sent")
        await page.get_by_role("button", name="Start a new request").click()
        await call_button.click()
        await expect(page.get_by_role("log")).to_contain_text("safe")
        await expect(location).to_contain_text("Not heard yet")


async def test_page_renders_events_and_sample_caller_answers(site):
    """The WebSocket is mocked, to send events that a real call would take minutes to produce."""
    received, sockets = [], []

    def accept_socket(socket):
        sockets.append(socket)
        socket.on_message(lambda m: isinstance(m, str) and received.append(json.loads(m)))
        socket.send(json.dumps({"type": "accepted", "resume": None}))

    def send_events(*events):
        for event in events:
            sockets[-1].send(event.model_dump_json())

    def get_sent_keys():
        return "".join(message.get("key", "") for message in received)

    async def send_question(**question):
        send_events(Asked(**question), AgentSaid(text="Well?"), AgentFinished(interrupted=False))

    def make_unconfirmed_field(name, value):
        return FieldView(name=name, state="needs_confirmation", value=value)

    async with open_page() as page:
        await page.route_web_socket(re.compile("/call$"), accept_socket)
        await page.goto(site.url)

        await page.get_by_role("button", name="Call for help").click()
        await expect(page.get_by_role("alert")).to_contain_text("or play the sample caller")

        await page.get_by_role("button", name="Play a sample caller").click()
        await wait_until(lambda: received)
        assert received[0] == {"type": "start", "resume": None, "test": True}

        markup = "<img src=x onerror=alert(1)>"
        view = make_unconfirmed_field("name", markup).model_copy(
            update={"text": markup, "words": markup, "reasons": ("noisy line",)}
        )
        send_events(
            CallerSaid(text=markup), FieldChanged(field=view), BargeInChanged(enabled=False)
        )
        row = page.locator("[data-field=name]")
        for text in (markup, "Needs confirmation", "noisy line"):
            await expect(row).to_contain_text(text)
        await expect(page.get_by_role("log")).to_contain_text(markup)
        send_events(FieldChanged(field=view.model_copy(update={"name": "notes"})))
        await expect(page.locator("[data-field=notes]")).to_have_text(f"NotesNoted{markup}")
        await expect(page.locator("img")).to_have_count(0)
        await expect(page.locator("#barge-in")).to_have_text("Barge-in off")

        for value, clip_name in (
            ({**TRUTH["location"], "exit": None}, "yes"),
            ({**TRUTH["location"], "mile_marker": 40}, "no"),
            ({**TRUTH["location"], "exit": "9"}, "no"),
        ):
            async with page.expect_request(f"**/speech/{clip_name}.wav"):
                send_events(
                    Asked(
                        topic="location",
                        yes_or_no=True,
                        read_back=(make_unconfirmed_field("location", value),),
                    )
                )

        service = make_unconfirmed_field("service", {"time": "tomorrow"})
        for question, clip_name in (
            (Asked(topic="needs_help", yes_or_no=True), "needs_help"),
            (Asked(topic="offer_person", yes_or_no=True), "offer_person"),
            (Asked(topic="special_vehicle", yes_or_no=True), "special_vehicle"),
            (Asked(topic="service"), "service"),
        ):
            async with page.expect_request(f"**/speech/{clip_name}.wav"):
                send_events(question)
        await send_question(topic="service", method="keypad", read_back=(service,))
        await wait_until(lambda: get_sent_keys() == "2")
        received.clear()

        await send_question(topic="callback", method="keypad")
        await wait_until(lambda: get_sent_keys() == "2025550147#")
        await page.get_by_role("button", name="Star", exact=True).click()
        await page.keyboard.press("7")
        await wait_until(lambda: get_sent_keys().endswith("#*7"))

        verdict = page.locator("#verdict")
        send_events(Dispatched(reference="481516"))
        await expect(verdict).to_contain_text("Request sent: 481 516")
        send_events(FieldChanged(field=make_unconfirmed_field("location", TRUTH["location"])))
        await expect(verdict).to_contain_text("Change not sent: 481 516")
        send_events(CallEnded(outcome="unsaved", reason=""))
        await expect(verdict).to_contain_text("Change not saved: 481 516")


async def test_field_added_on_server_is_listed_and_holds_dispatch(site, monkeypatch):
    descriptions = [
        *fields.describe_fields(),
        fields.FieldDescription(name="pets", label="Pets", gating="verified"),
        fields.FieldDescription(name="pay", label="Payment", gating="none"),
    ]
    monkeypatch.setattr(fields, "describe_fields", lambda: descriptions)

    def accept_socket(socket):
        socket.send(json.dumps({"type": "accepted", "resume": None}))
        for name in ("pets", "pay"):
            field = {"name": name, "state": "needs_confirmation", "reasons": [], "risk": None}
            socket.send(json.dumps({"type": "field", "t": 1, "field": field}))

    async with open_page() as page:
        await page.route_web_socket(re.compile("/call$"), accept_socket)
        await page.goto(site.url)
        await expect(page.locator("[data-field=pets]")).to_have_text("PetsNot heard yet")
        await expect(page.locator("[data-field=pay]")).to_have_count(0)
        await page.get_by_role("button", name="Play a sample caller").click()
        await expect(page.locator("[data-field=pay]")).to_have_text("PaymentNeeds confirmation")
        await expect(page.locator("#verdict")).to_contain_text("To confirm: pets.")


async def test_resampler_preserves_passband_and_removes_aliasing(site):
    async with open_page() as page:
        await page.goto(site.url)
        results = await page.evaluate("""async () => {
          const { Resampler } = await import("/static/playground/resampler.js");
          const cases = [[48000, 16000, 3000], [44100, 16000, 6000], [16000, 44100, 3000],
                         [48000, 16000, 9000]];
          return cases.map(([from, to, hertz]) => {
            const resampler = new Resampler(from, to), output = [];
            const tone = Float32Array.from(
              { length: from }, (_, n) => Math.sin((2 * Math.PI * hertz * n) / from));
            for (let at = 0; at < from; at += 128) {
              output.push(...resampler.process(tone.subarray(at, at + 128)));
            }
            return { to, hertz, output };
          });
        }""")
    for result in results:
        output, rate, hertz = np.array(result["output"]), result["to"], result["hertz"]
        assert 0 <= rate - len(output) < rate / 500
        expected = np.sin(2 * np.pi * hertz * np.arange(len(output)) / rate) * (hertz < 8000)
        assert np.abs(output - expected)[100:].max() < 0.01


async def test_second_voice_is_louder_than_other_sounds_together(site):
    async with open_page() as page:
        await page.goto(site.url)
        gains_by_selection = await page.evaluate("""async () => {
          const { computeSoundGain } = await import("/static/playground/sounds.js");
          const names = ["voice", "traffic", "wind", "truck"];
          const selections = [names, names.slice(0, 2), ["voice"], names.slice(1)];
          return selections.map((sounds) => names.map((name) => computeSoundGain(name, sounds)));
        }""")
    powers = np.square(gains_by_selection)
    assert powers.sum(axis=1) == pytest.approx(1)
    assert powers[:, 0] == pytest.approx([0.75, 0.75, 1, 0])


async def test_second_voice_starts_after_caller_first_speaks(site):
    async with open_page() as page:
        await page.goto(site.url)
        await page.locator("h1").click()  # an `AudioContext` needs a user gesture
        speech_s, loop_start_s = await page.evaluate("""async () => {
          const { CallAudio } = await import("/static/playground/audio.js");
          const audio = new CallAudio(() => {});
          audio.mix.connect(audio.speaker);
          const buffer = audio.context.createBuffer(1, 80000, 16000);
          buffer.getChannelData(0).fill(0.1);
          window.fetch = async () => new Response("");
          audio.context.decodeAudioData = async () => buffer;
          const { start } = AudioBufferSourceNode.prototype;
          let loopStartS;
          AudioBufferSourceNode.prototype.start = function (whenS) {
            if (this.loop) loopStartS = whenS;
            start.call(this, whenS);
          };
          const isStarted = audio.setNoise({ snrDb: 10, sounds: ["voice"], audible: false });
          while (audio.context.currentTime < 0.3) await new Promise(requestAnimationFrame);
          const speechS = audio.context.currentTime;
          audio.playSpeech(buffer);
          await isStarted;
          return [speechS, loopStartS];
        }""")
    assert loop_start_s >= speech_s + 2
