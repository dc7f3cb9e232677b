"""Showing and editing a job's fields."""

import re

import numpy as np
from playwright.async_api import expect

from frontend.board import fields
from tests.support.board_page import BOARD_TEST_MARKS, MARKUP
from tests.support.browser import PHONE_VIEWPORT
from tests.support.jobs import FIELDS, CallRecordBuilder, make_field, make_location

pytestmark = BOARD_TEST_MARKS


async def test_field_added_on_server_is_listed_and_editable(blank_board, worker_store, monkeypatch):
    parts = [
        {"name": "kind", "label": "Kind", "type": "text", "choices": {"dog": "Dog", "cat": "Cat"}},
        {"name": "count", "label": "Count", "type": "number"},
        {"name": "crated", "label": "In a crate", "type": "boolean"},
    ]
    descriptions = [
        *fields.describe_fields(),
        fields.FieldDescription(name="pets", label="Pets", gating="confirmed", parts=parts),
        fields.FieldDescription(name="pay", label="Payment", gating="none", choices={"c": "Cash"}),
    ]
    monkeypatch.setattr(fields, "describe_fields", lambda: descriptions)
    CallRecordBuilder(worker_store).dispatch().end()
    board = blank_board
    await board.load()
    await board.sign_in()
    await board.rows.click()
    await expect(board.get_field("pets")).to_contain_text("Not given")
    await expect(board.get_field("pay")).to_have_count(0)

    await board.click_button("Add pets")
    await board.dialog.get_by_label("Kind").select_option(label="Cat")
    await board.dialog.get_by_label("In a crate").select_option(label="No")
    await expect(board.dialog.get_by_role("button", name="Mark unknown")).to_have_count(0)
    async with board.page.expect_request("**/fields/pets") as request:
        await board.submit_dialog(count="2")
    body = (await request.value).post_data_json
    assert body["value"] == {"kind": "cat", "count": 2, "crated": False}
    await board.click_button("Back")

    await board.click_button("+ Payment")
    await board.dialog.get_by_label("Payment").select_option(label="Cash")
    await expect(board.dialog.get_by_role("button", name="Mark unknown")).to_be_visible()
    async with board.page.expect_request("**/fields/pay") as request:
        await board.click_button("Save as confirmed")
    assert (await request.value).post_data_json["value"] == "c"


async def test_caller_notes_are_shown_as_text_and_survive_a_concurrent_edit(board, worker_store):
    text = f"{MARKUP} {'W' * 300}{' The dog is in the back.' * 150}"
    unscored = {"state": "needs_confirmation", "reasons": ("no audio score",)}
    service = make_field("service", {"time": "after 5"}, "service requested for after 5")
    caller = CallRecordBuilder(worker_store).dispatch([*FIELDS, service])
    await board.page.set_viewport_size(PHONE_VIEWPORT)
    notes = board.get_field("notes")
    await expect(board.rows).to_contain_text("Later: after 5")
    caller.record_fields(make_field("notes", text, **unscored))
    await expect(board.rows).to_contain_text("Caller's notes")
    await board.rows.click()
    await expect(notes.locator("blockquote")).to_have_text(text)
    await expect(
        board.job.locator("img, .tag.warn, .tag.bad, .notice:not(.routine)")
    ).to_have_count(0)
    assert await board.job.evaluate("panel => panel.scrollWidth <= innerWidth")

    await board.click_button("Edit the caller's notes")
    await board.dialog.get_by_role("textbox").fill(f"Bring a ramp. {text}")
    caller.record_fields(make_field("notes", f"{text} My phone is flat.", **unscored))
    await board.click_button("Save")
    await expect(board.dialog).to_contain_text('while you were editing: "My phone is flat."')
    await board.click_button("Save")
    await expect(notes).to_contain_text("Edited by a dispatcher")
    assert caller.job.fields["notes"].value == f"Bring a ramp. {text} My phone is flat."

    await board.click_button("Edit the caller's notes")
    await board.dialog.get_by_role("textbox").clear()
    await board.click_button("Save")
    await expect(notes).to_have_count(0)
    await expect(board.job).to_contain_text("Desk 1 cleared the caller's notes")
    await board.click_button("+ Caller's notes")
    await board.dialog.get_by_role("textbox").fill("Has a dog.")
    await board.click_button("Save")
    await expect(notes.locator("blockquote")).to_have_text("Has a dog.")


async def test_location_edit_keeps_gps_unless_position_changes(board, worker_store):
    value = make_location().value | {"latitude": 38.85, "longitude": -77.31, "accuracy_m": 8.0}
    location = make_field("location", value, "I-95 north, mile 42", "confirmed")
    caller = CallRecordBuilder(worker_store).dispatch([location]).end()
    await board.rows.click()
    for entries, expected_latitude in (({"state": "VA"}, 38.85), ({"mile_marker": "50"}, None)):
        await board.save_dialog("Edit location", **entries)
        saved = caller.job.fields["location"].value
        assert (saved["state"], saved.get("latitude")) == ("VA", expected_latitude)


async def test_map_link_omits_access_details(board, worker_store):
    address = {"house_number": "12", "road": "Elm Street", "city": "Dayton", "state": "OH"}
    value = address | {"unit": "4B", "gate_code": "7731"}
    text = "12 Elm Street, unit 4B, Dayton, OH, gate code 7731"
    CallRecordBuilder(worker_store).dispatch([make_field("location", value, text, "confirmed")])
    await board.rows.click()
    await expect(board.get_field("location")).to_contain_text("gate code 7731")
    href = await board.job.get_by_role("link", name="Map").get_attribute("href")
    assert href.endswith("?api=1&query=12+Elm+Street%2C+Dayton%2C+OH")


async def test_typed_values_are_stored_as_meant(board, worker_store):
    caller = CallRecordBuilder(worker_store).dispatch().end()
    await board.rows.click()

    await board.save_dialog("Edit location", road="I-95 North", exit="Exit 12B", mile_marker="")
    await expect(board.get_field("location")).to_contain_text("I-95 northbound, exit 12B")
    await board.save_dialog("Edit location", road="123 Main St", exit="", city="Fairfax")
    await expect(board.get_field("location")).to_contain_text("123 Main St")
    assert caller.job.fields["location"].value["house_number"] == "123"

    await board.save_dialog("Edit plate", value="VA ABC123")
    assert caller.job.fields["plate"].value == "ABC123"
    for typed, expected in (
        ("703\u2011555\u20110198", "+17035550198"),
        ("(703) 555-0123 ext. 45", "+17035550123"),
    ):
        await board.save_dialog("Edit callback", value=typed)
        assert caller.job.fields["callback"].value == expected


async def test_audio_can_be_stopped_and_drafts_stay_with_their_job(board, worker_store):
    first, second = (CallRecordBuilder(worker_store).dispatch() for _ in range(2))
    first.save_clip("location", np.zeros(16_000 * 120, np.int16))
    await board.page.evaluate(
        """() => {
          const { play } = HTMLMediaElement.prototype;
          HTMLMediaElement.prototype.play = function () { return play.call((window.clip = this)); };
        }"""
    )
    await board.open_job(first)
    async with board.page.expect_response(re.compile("/location/audio")) as response:
        await board.click_button("Play the caller's words for location")
    assert (await response.value).ok
    assert not await board.page.evaluate("clip.paused")
    await board.click_button("Stop the caller's words for location")
    assert await board.page.evaluate("clip.paused")

    await board.click_button("Play the caller's words for location")
    await board.note.fill("half-typed")
    await board.open_job(second)
    await expect(board.note).to_have_value("")
    assert await board.page.evaluate("clip.paused")
    await board.open_job(first)
    await expect(board.note).to_have_value("half-typed")

    # A note that fails after another job has been opened returns to its own job.
    async with board.fail_requests("**/notes"):
        async with board.delay_requests("**/notes"):
            await board.click_button("Add note")
            await board.open_job(second)
        await expect(board.messages).to_contain_text("“Add note” was not saved")
    await expect(board.note).to_have_value("")
    await board.open_job(first)
    await expect(board.note).to_have_value("half-typed")
