"""Working calls, jobs and cards. A second store writes the calls, as a worker does."""

import re

import pytest
from playwright.async_api import expect

from dispatch.events import MarkedUrgent
from dispatch.store.maintenance import close_stale_calls
from health.scores import Score
from tests.support.board_page import BOARD_TEST_MARKS, MARKUP
from tests.support.jobs import FIELDS, CallRecordBuilder, make_field, make_location
from voice.events import AgentSaid, CallerSaid, Scored, TurnTimed

pytestmark = BOARD_TEST_MARKS

SCORE = Score(0.6, 0.6, 0.1, 0.5, 0.0, 0.0, 0.0)
OTHER_CALLBACK = make_field("callback", "+17035550198", "(703) 555-0198")
TURN = TurnTimed(end_of_turn_ms=200, stt_ms=90, understanding_ms=5, tts_ms=60, total_ms=355)


@pytest.mark.postgres
async def test_dispatcher_handles_call_job_card_and_history(blank_board, worker_store, clock):
    board, page = blank_board, blank_board.page
    await board.load()
    await board.submit_credentials("Desk 1", "wrong")
    await expect(page.get_by_text("not right for this name")).to_be_visible()
    await board.sign_in()
    await expect(page.get_by_text("All quiet")).to_be_visible()

    # A live call's events update the open panel.
    caller = CallRecordBuilder(worker_store, channel="phone", caller_id="+12025550147")
    await expect(board.rows).to_contain_text("Listening")
    await board.rows.click()
    await board.job.get_by_label("Note", exact=True).fill("half-typed")
    caller.record(AgentSaid(text="Where are you?"), CallerSaid(text=MARKUP), TURN)
    caller.record(*(Scored(t=t, raw=SCORE, smoothed=SCORE, band="bad") for t in (5, 6)))
    caller.record_fields(
        make_location(
            state="needs_confirmation",
            reasons=("a burst of noise",),
            risk=0.7,
            error_probability=0.34,
        )
    )
    await expect(board.get_field("location")).to_contain_text(
        re.compile("Needs confirmation.*a burst of noise.*risk 0.70 high.*34% chance misheard")
    )
    await expect(board.job.locator(".transcript .caller")).to_contain_text(MARKUP)
    await expect(board.job.get_by_role("img", name="peaking at 0.60")).to_be_visible()
    await expect(board.job.get_by_label("Note", exact=True)).to_have_value("half-typed")

    await page.get_by_role("link", name="Timings").click()
    await expect(page.get_by_role("region", name="Phone calls")).to_contain_text("355 ms")
    await expect(page.get_by_role("region", name="Browser calls")).to_contain_text("No replies")
    await page.go_back()

    # After dispatch, the arrival time reaches the call through its heartbeat.
    unknown = make_field("plate", "GUESS", state="unknown", reasons=("cannot see it",), words="")
    caller.dispatch([*FIELDS, unknown, make_field("name", MARKUP)])
    await expect(board.get_field("location")).to_contain_text("Read back")
    await expect(board.get_field("plate")).to_contain_text(re.compile("Unknown.*cannot see it"))
    await expect(board.get_field("name")).to_contain_text(MARKUP)
    assert "GUESS" not in await page.content()
    await board.click_button("Edit plate")
    await board.submit_dialog(value="much too long a plate")
    await expect(board.dialog).to_contain_text("up to eight")
    await board.submit_dialog(value="abc 1234")
    await expect(board.job).to_contain_text("Desk 1 changed the plate from unknown to ABC1234")
    await board.click_button("Assign truck")
    await board.submit_dialog(truck="Truck 7", minutes="25")
    await expect(board.rows).to_contain_text(re.compile("Desk 1.*Truck 7.*due in 25 min"))
    assert worker_store.heartbeat(caller.id).job.minutes_away == 25

    # A location change after dispatch raises an alarm.
    assert await board.get_tone_count("alarm") == 0
    caller.dispute("location")
    await expect(board.alarms).to_contain_text("Location disputed")
    worker_store.amend(caller.id, [make_location(52)])
    caller.end()
    await expect(board.alarms).to_contain_text("Location changed")
    await expect(board.job).to_contain_text(
        f"Was {make_location().text}Now {make_location(52).text}"
    )
    await expect(page).to_have_title(re.compile("▲ 1"))
    await board.click_button("The truck knows")
    await expect(board.alarms).to_be_empty()
    for label in ("Mark en route", "Mark on scene", "Mark cleared"):
        await board.click_button(label)
    await expect(board.rows).to_have_count(0)

    # An urgent call goes stale; its card is opened with the keyboard.
    tone_count = await board.get_tone_count("alarm")
    CallRecordBuilder(worker_store).dispatch([make_location(9)]).end()
    dropped = (
        CallRecordBuilder(worker_store)
        .record(MarkedUrgent())
        .record_fields(*FIELDS[:4], OTHER_CALLBACK, make_location(7, "needs_confirmation"))
    )
    clock.advance(seconds=11)
    close_stale_calls(worker_store.database)
    await expect(board.rows.first).to_contain_text(re.compile("Call back.*Urgent.*cut off"))
    assert await board.get_tone_count("alarm") > tone_count > 0
    await expect(board.rows).to_have_count(2)
    await page.keyboard.press("/")
    for key in ("ArrowDown", "ArrowDown", "ArrowUp", "Enter"):
        await page.keyboard.press(key)
    await expect(board.job).to_contain_text("No job yet")
    await page.keyboard.press("Tab")
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("Confirm the location with the caller first")).to_be_visible()
    await board.click_button("Edit location")
    await board.submit_dialog(mile_marker="70", state="VA")
    await expect(board.get_field("location")).to_contain_text("Dispatcher")
    await board.click_button("Dispatch")
    await expect(board.get_alarm("new_card")).to_have_count(0)
    await board.click_button("Seen")
    await expect(board.alarms).not_to_contain_text("Urgent")
    await board.job.get_by_label("Note", exact=True).fill(MARKUP)
    await board.click_button("Add note")
    await expect(board.job.locator("#job-history")).to_contain_text(MARKUP)
    assert dropped.job.fields["location"].value["mile_marker"] == 70

    # Search for the first job, export it, erase it, and sign out.
    await page.get_by_role("link", name="History").click()
    await page.get_by_label("Search").fill("abc-1234")
    await expect(board.rows).to_have_count(1)
    await expect(page.locator("#rows")).to_have_attribute("aria-busy", "false")
    (row,) = await board.export_csv()
    assert (row["reference"], row["truck"]) == (caller.reference, "Truck 7")
    await board.rows.click()
    await board.click_button("Erase…")
    await board.click_button("Erase")
    await expect(board.job).to_contain_text("erased the caller's details")
    await expect(page.locator("main")).not_to_contain_text("ABC1234")
    await board.click_button("Sign out")
    await expect(page.get_by_label("Your name")).to_be_visible()


async def test_arrival_time_outlasts_a_rename_but_not_a_cancellation(board, worker_store):
    caller = CallRecordBuilder(worker_store).dispatch()
    await board.rows.click()
    await board.save_dialog("Assign truck", truck="Truck 7", minutes="20")
    arrives_at = caller.job.arrives_at
    await board.save_dialog("Truck or time", truck="Truck 8")
    await expect(board.rows).to_contain_text(re.compile("Truck 8.*due in"))
    assert caller.job.arrives_at == arrives_at

    await board.click_button("Truck or time")
    await board.click_button("Remove the time")
    await expect(board.history).to_contain_text("Desk 1 removed the arrival time")
    assert caller.job.arrives_at is None

    await board.save_dialog("Truck or time", minutes="20")
    worker_store.cancel(caller.id)
    for view in (board.rows, board.job):
        await expect(view).to_contain_text("Cancelled")
        await expect(view).not_to_contain_text("due in")


async def test_status_is_undone_only_deliberately(board, worker_store):
    caller = CallRecordBuilder(worker_store).dispatch().end()
    await board.rows.click()
    await board.save_dialog("Assign truck", truck="Truck 7")
    await board.click_button("Mark en route")
    await board.click_button("Mark on scene")
    await board.send_second_click("Mark cleared")
    await board.click_button("Undo status…")
    await board.click_button("Undo")
    await board.click_button("Mark on scene")
    await expect(board.get_button("Mark cleared")).to_be_visible()

    await board.click_button("Close…")
    await expect(board.dialog.get_by_label("Outcome")).to_have_value("cleared")
    await board.click_button("Back")

    box = await board.get_button("Mark cleared").bounding_box()
    await board.click_button("Mark cleared")
    await expect(board.get_button("Reopen…")).to_be_visible()
    await board.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    await expect(board.rows).to_have_count(0)
    await expect(board.dialog).to_have_count(0)
    assert (caller.job.status, caller.job.truck) == ("cleared", "Truck 7")

    await board.click_button("Reopen…")
    await board.click_button("Reopen")
    await expect(board.rows).to_contain_text(re.compile("On scene.*Truck 7"))


async def test_card_is_dispatched_only_while_open_and_after_a_duplicate_check(board, worker_store):
    card = CallRecordBuilder(worker_store).record_fields(*FIELDS).end("callback")
    job = CallRecordBuilder(worker_store).dispatch().end()
    await board.open_job(card)
    await board.save_dialog("Close…", reason="No answer")
    await expect(board.get_button("Dispatch")).to_have_count(0)
    await board.click_button("Reopen…")
    await board.click_button("Reopen")

    await board.click_button("Dispatch")
    await expect(board.dialog).to_contain_text(f"Job {job.reference[:3]} {job.reference[3:]}")
    await board.page.keyboard.press("Enter")
    await expect(board.dialog).to_have_count(0)
    assert card.job.reference is None
    await board.click_button("Dispatch")
    await board.click_button("Dispatch a second job")
    await expect(board.get_button("Assign truck")).to_be_visible()
