"""Headless Chromium, from PATH or ROADSIDE_TEST_CHROMIUM, for tests of the pages."""

import os
import shutil
from contextlib import asynccontextmanager, contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.async_api import async_playwright, expect

TIMEOUT_MS = 60_000
EXECUTABLE_NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-fake-device-for-media-stream",
)
DESKTOP_VIEWPORT = {"width": 1440, "height": 900}
PHONE_VIEWPORT = {"width": 390, "height": 844}

expect.set_options(timeout=TIMEOUT_MS)


def find_chromium():
    if configured_path := os.environ.get("ROADSIDE_TEST_CHROMIUM"):
        return configured_path
    for executable in EXECUTABLE_NAMES:
        if path := shutil.which(executable):
            return path
    pytest.skip("needs Chromium on PATH, or its path in ROADSIDE_TEST_CHROMIUM")


@asynccontextmanager
async def open_browser(*, microphone=None):
    """`microphone` is a WAV file for the fake microphone to play in a loop."""
    executable = find_chromium()
    flags = [*FLAGS, *([f"--use-file-for-fake-audio-capture={microphone}"] if microphone else [])]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=executable, args=flags)
        try:
            yield browser
        finally:
            await browser.close()


@contextmanager
def assert_no_page_errors(context):
    """Fail on a script error, CSP violation or external request in any page of `context`."""
    errors = []

    def check_message(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    def check_request(request):
        url = urlsplit(request.url)
        if url.scheme in ("http", "https") and url.hostname not in ("127.0.0.1", "localhost"):
            errors.append(f"request to {request.url}")

    listeners = {
        "weberror": lambda web_error: errors.append(str(web_error.error)),
        "console": check_message,
        "request": check_request,
    }
    for event, listener in listeners.items():
        context.on(event, listener)
    try:
        yield
    finally:
        for event, listener in listeners.items():
            context.remove_listener(event, listener)
        assert not errors, errors


async def create_context(browser, **options):
    context = await browser.new_context(**{"viewport": DESKTOP_VIEWPORT, **options})
    context.set_default_timeout(TIMEOUT_MS)
    return context


@asynccontextmanager
async def open_isolated_page(browser, **options):
    context = await create_context(browser, **options)
    with assert_no_page_errors(context):
        async with context:
            yield await context.new_page()


@asynccontextmanager
async def open_page(*, microphone=None, **options):
    async with (
        open_browser(microphone=microphone) as browser,
        open_isolated_page(browser, **options) as page,
    ):
        yield page
