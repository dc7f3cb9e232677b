"""A page object for the board, and a server that its tests can stop and restart."""

import asyncio
import csv
import socket
from contextlib import asynccontextmanager, nullcontext

import pytest
from playwright.async_api import expect

from frontend.server import bind_socket, make_server
from frontend.settings import WebSettings
from tests.support.server import wait_until

BOARD_TEST_MARKS = [
    pytest.mark.browser,
    pytest.mark.asyncio(loop_scope="session"),
    pytest.mark.xdist_group("board-browser"),
]
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
RECORD_TONES_SCRIPT = """
window.toneFrequencies = [];
const { start } = OscillatorNode.prototype;
OscillatorNode.prototype.start = function (at) {
  toneFrequencies.push(this.frequency.value);
  start.call(this, at);
};
"""
TONE_FREQUENCIES_HZ = {"alarm": 660, "chime": 523}


class BoardServer:
    """Serves `app`, which each test replaces, on a port that stays reserved while it is stopped."""

    def __init__(self):
        self.app = None
        self._task = None
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self._port = self._reservation.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)

    def start(self):
        if self._task:
            return
        self._server = make_server(self, WebSettings(_env_file=None))
        self._server.config.lifespan = "off"
        self._server.capture_signals = nullcontext  # it outlives the tests that use it
        listener = bind_socket("127.0.0.1", self._port)
        self._task = asyncio.create_task(self._server.serve([listener]))

    async def wait_until_idle(self):
        await wait_until(lambda: not self._server.server_state.tasks)

    async def stop(self):
        if self._task:
            await wait_until(lambda: self._server.started)
            self._server.should_exit = True
            await self._task
            self._task = None

    async def aclose(self):
        await self.stop()
        self._reservation.close()


class BoardPage:
    def __init__(self, page, url, token):
        self.page, self.url, self.token = page, url, token
        self.rows = page.locator("#rows a")
        self.job, self.dialog = page.get_by_role("article"), page.get_by_role("dialog")
        self.alarms, self.messages = page.locator("#alarms"), page.locator("#messages")
        self.history = page.locator("#job-history")
        self.note = page.get_by_label("Note", exact=True)
        self.search = page.get_by_label("Search")
        self.name_input = page.get_by_label("Your name")

    async def load(self):
        await self.page.goto(f"{self.url}/board")

    async def open_tab(self):
        """Open the board in another tab of the same browser."""
        tab = BoardPage(await self.page.context.new_page(), self.url, self.token)
        await tab.load()
        return tab

    async def submit_credentials(self, name, token):
        await self.name_input.fill(name)
        await self.page.get_by_label("Token or password").fill(token)
        await self.page.keyboard.press("Enter")

    async def sign_in(self, name="Desk 1"):
        await self.submit_credentials(name, self.token)
        await self.expect_connection("Live")

    async def expect_connection(self, label):
        await expect(self.page.get_by_role("status")).to_contain_text(label)

    async def show_view(self, name):
        await self.page.get_by_role("link", name=name, exact=True).click()

    async def open_job(self, caller):
        await self.get_row(caller).click()
        await expect(self.get_row(caller)).to_have_attribute("aria-current", "true")

    def get_row(self, caller):
        return self.page.locator(f"#rows a[data-id='{caller.job_id}']")

    def get_field(self, name):
        return self.job.locator(f"[data-field={name}]")

    def get_alarm(self, cause):
        return self.job.locator(f"[data-cause={cause}]")

    def get_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    async def click_button(self, name):
        await self.get_button(name).click()

    async def send_second_click(self, name):
        """Send only the second click of a double click, to a button that the first made appear."""
        await self.get_button(name).hover()
        await self.page.mouse.down(click_count=2)
        await self.page.mouse.up(click_count=2)

    async def submit_dialog(self, **entries):
        for name, value in entries.items():
            await self.dialog.locator(f"[name={name}]").fill(value)
        await self.page.keyboard.press("Enter")

    async def save_dialog(self, button_name, **entries):
        """Open a dialog with `button_name`, submit `entries`, and wait until it has closed."""
        await self.click_button(button_name)
        await self.submit_dialog(**entries)
        await expect(self.dialog).to_have_count(0)

    async def export_csv(self):
        async with self.page.expect_download() as download:
            await self.click_button("Export CSV")
        text = (await (await download.value).path()).read_text("utf-8-sig")
        return list(csv.DictReader(text.splitlines(keepends=True)))

    async def advance_clocks(self, duration_ms):
        await self.page.evaluate(
            """(durationMs) => {
              for (const clock of [Date, performance]) {
                const now = clock.now.bind(clock);
                clock.now = () => now() + durationMs;
              }
            }""",
            duration_ms,
        )

    async def get_tone_count(self, tone):
        return (await self.page.evaluate("toneFrequencies")).count(TONE_FREQUENCIES_HZ[tone])

    @asynccontextmanager
    async def expect_tone(self, tone):
        initial_count = await self.get_tone_count(tone)
        yield

        async def has_played():
            return await self.get_tone_count(tone) > initial_count

        await wait_until(has_played)

    @asynccontextmanager
    async def delay_requests(self, pattern):
        """Hold the requests that match `pattern` until the block ends, as a slow link does."""
        released = asyncio.Event()

        async def delay_request(route):
            await released.wait()
            await route.fallback()

        await self.page.route(pattern, delay_request)
        try:
            yield
        finally:
            released.set()

    @asynccontextmanager
    async def fail_requests(self, pattern):
        """Answer the requests that match `pattern` as the server does in a database outage."""
        body = {"detail": "The database is not answering."}
        await self.page.route(pattern, lambda route: route.fulfill(status=503, json=body))
        yield
        await self.page.unroute(pattern)


class ApiActor:
    """Changes jobs over the JSON API, as another dispatcher or the fleet system."""

    def __init__(self, client):
        self._client = client

    async def send(self, caller, method, path="", **body):
        url = f"/api/jobs/{caller.job_id}{path}"
        response = await self._client.request(method, url, json=body)
        assert response.is_success, response.text

    async def update_job(self, caller, **body):
        await self.send(caller, "PATCH", **body)

    async def edit_field(self, caller, name, value):
        await self.send(caller, "PUT", f"/fields/{name}", value=value, revision=caller.job.revision)
