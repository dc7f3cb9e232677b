"""A device that interrupts a call's audio, as iOS does, simulated in Chromium."""

import json
import re

import pytest
from playwright.async_api import expect

from tests.support.browser import PHONE_VIEWPORT, open_page

pytestmark = pytest.mark.browser

# While `isBlocked`, audio starts only inside a click handler.
DEVICE_SCRIPT = """
self.device = { isBlocked: false, locks: [] };
self.isAllowed = () => !device.isBlocked || self.event?.type === "click";
AudioContext = class extends AudioContext {
  constructor(options) { super(options); device.context = this }
  resume() { return isAllowed() ? super.resume() : Promise.reject(new Error("blocked")) }
  createMediaStreamSource(stream) {
    [device.track] = stream.getTracks();
    return super.createMediaStreamSource(stream);
  }
};
device.setMuted = (value) => {
  Object.defineProperty(device.track, "muted", { value, configurable: true });
  device.track.dispatchEvent(new Event(value ? "mute" : "unmute"));
};
navigator.wakeLock.request = async () => {
  const lock = { released: false, release: () => (lock.released = true) };
  device.locks.push(lock);
  return lock;
};
"""
LIVEKIT_CLIENT_SCRIPT = """
class Room {
  canPlaybackAudio = true;
  listeners = {};
  localParticipant = { publishTrack() {} };
  constructor() { device.room = this }
  on(name, listener) { this.listeners[name] = listener }
  async connect() { this.listeners.TrackSubscribed({ attach() {} }, null, { isAgent: true }) }
  async startAudio() { this.setPlayback(isAllowed()) }
  setPlayback(value) {
    this.canPlaybackAudio = value;
    this.listeners.AudioPlaybackStatusChanged();
  }
}
const RoomEvent = new Proxy({}, { get: (_, name) => name });
self.LivekitClient = { Room, RoomEvent, Track: { Source: {} }, setLogLevel() {} };
"""


async def test_interrupted_audio_resumes_or_asks_for_a_tap(site):
    def accept_socket(socket):
        socket.on_message(lambda message: None)
        socket.send(json.dumps({"type": "accepted", "resume": None}))

    async def wait_for_state(expression):
        await page.wait_for_function(f"() => {expression}")

    async def start_call():
        await page.goto(site.url)
        await page.get_by_role("button", name="Call for help").click()
        await expect(page.locator("#state")).to_have_text("Connected")

    async with open_page(permissions=["microphone"], viewport=PHONE_VIEWPORT) as page:
        await page.add_init_script(DEVICE_SCRIPT)
        await page.route_web_socket(re.compile("/call$"), accept_socket)
        notice = page.locator("#interruption")
        resume_button = page.get_by_role("button", name="Resume sound")
        await start_call()

        await page.evaluate("device.context.suspend()")
        await wait_for_state("device.context.state === 'running'")

        await page.evaluate("device.isBlocked = true; device.context.suspend()")
        await resume_button.click()
        await wait_for_state("device.context.state === 'running'")
        await expect(notice).to_be_hidden()

        await page.evaluate("device.setMuted(true)")
        await expect(notice).to_contain_text("the agent cannot hear you")
        await page.evaluate("device.setMuted(false)")
        await expect(notice).to_be_hidden()

        await page.evaluate("""
          device.locks.forEach((lock) => lock.release());
          document.dispatchEvent(new Event("visibilitychange"));
        """)
        await wait_for_state("device.locks.some((lock) => !lock.released)")

        await page.evaluate("device.track.onended()")
        await wait_for_state("device.locks.every((lock) => lock.released)")
        await wait_for_state("device.context.state === 'closed'")
        await expect(notice).to_be_hidden()

        config = (await site.http.get("/playground/config")).json() | {"transport": "room"}
        await page.route("**/playground/config", lambda route: route.fulfill(json=config))
        await page.route("**/rooms", lambda route: route.fulfill(json={"library": "/client.js"}))
        await page.route(
            "**/client.js",
            lambda route: route.fulfill(body=LIVEKIT_CLIENT_SCRIPT, content_type="text/javascript"),
        )
        await start_call()
        await page.evaluate("device.isBlocked = true; device.room.setPlayback(false)")
        await resume_button.click()
        await expect(notice).to_be_hidden()
        assert await page.evaluate("device.room.canPlaybackAudio")
