"""Each alarm sounds, says why, and ends only with its own acknowledgement."""

import re

from playwright.async_api import expect

from dispatch.delivery.webhook import Failure
from dispatch.events import MarkedUrgent
from dispatch.store import Store, StoreSettings
from dispatch.store.accounts import Accounts
from dispatch.store.change import CALLER, change_request
from dispatch.store.outbox import Outbox
from tests.support.board_page import BOARD_TEST_MARKS, MARKUP
from tests.support.jobs import SECRET, CallRecordBuilder, make_field, make_location

pytestmark = BOARD_TEST_MARKS


def report_danger(caller, reason):
    caller.record(MarkedUrgent(reason=reason))


def make_gps_location(latitude):
    value = make_location().value | {"latitude": latitude, "longitude": -77.31, "accuracy_m": 8.0}
    return make_field("location", value, make_location().text, "confirmed")


async def test_new_work_sounds_and_what_is_sounding_comes_first(board, worker_store):
    await expect(board.page).to_have_title("Dispatch board")
    async with board.expect_tone("chime"):
        urgent = CallRecordBuilder(worker_store).dispatch([make_location(1)])
    await expect(board.page).to_have_title("● 1 new · Dispatch board")
    assert await board.get_tone_count("alarm") == 0
    async with board.expect_tone("alarm"):
        report_danger(urgent, f"the car is on fire {MARKUP}")
    await expect(board.page).to_have_title("▲ 1 · ● 1 new · Dispatch board")
    await expect(board.rows).to_contain_text(f"the car is on fire {MARKUP}")
    urgent.acknowledge_alarms()
    await expect(board.page).to_have_title("Dispatch board")

    async with board.expect_tone("chime"):
        card = CallRecordBuilder(worker_store).record_fields(make_location(2)).end("callback")
    await expect(board.alarms).to_have_text("● New card")
    moved = CallRecordBuilder(worker_store).dispatch([make_location(4)])
    worker_store.amend(moved.id, [make_location(3)])
    await expect(board.rows).to_have_text([re.compile(f"mile {mile}") for mile in (3, 2, 1)])

    await board.open_job(urgent)
    await expect(board.job.locator(".notice")).to_contain_text("the car is on fire")
    await board.open_job(card)
    await board.click_button("Claim")
    await expect(board.alarms).not_to_contain_text("New card")
    await board.alarms.get_by_role("link", name="Location changed").click()
    await board.click_button("Claim")
    await expect(board.alarms).to_have_text(re.compile(r"^▲ Location changed \d+ \d+$"))


async def test_cancellation_outlasts_other_acknowledgements_and_reopening(board, worker_store):
    caller = CallRecordBuilder(worker_store).dispatch()
    await board.rows.click()
    await board.save_dialog("Assign truck", truck="Truck 7")
    worker_store.amend(caller.id, [make_location(52)])
    worker_store.cancel(caller.id)
    await expect(board.get_alarm("cancelled")).to_contain_text("Stand down Truck 7")

    await board.click_button("The truck knows")
    await expect(board.get_alarm("moved")).to_have_count(0)
    await board.send_second_click("Stood down")
    await board.click_button("Reopen…")
    await board.click_button("Reopen")
    await expect(board.rows).to_contain_text(re.compile("Assigned.*▲ Cancelled.*Truck 7"))
    await expect(board.history).not_to_contain_text("acknowledged the cancellation")
    assert caller.alarm_causes == ["cancelled"]

    await board.click_button("Stood down")
    await expect(board.alarms).to_be_empty()
    await expect(board.history).to_contain_text("Desk 1 acknowledged the cancellation")


async def test_danger_sounds_until_seen_whatever_the_claim_or_status(board, worker_store, fleet):
    accounts = Accounts(worker_store.database)
    accounts.add("Night desk", "dispatcher")
    claimed, gone = (CallRecordBuilder(worker_store).dispatch() for _ in range(2))
    claimed.create_job_service("Night desk").claim()
    async with board.expect_tone("alarm"):
        report_danger(claimed, "fire")
    accounts.remove("Night desk")

    await fleet.update_job(gone, status="gone_on_arrival")
    await expect(board.get_row(gone)).to_have_count(0)
    report_danger(gone, "my passenger is hurt")

    cancelled = CallRecordBuilder(worker_store).record_fields(make_location(7))
    report_danger(cancelled, "in a live lane")
    worker_store.cancel(cancelled.id)
    cancelled.end("cancelled")

    await expect(board.alarms).to_contain_text("Urgent (3)")
    for caller, reason in ((claimed, "fire"), (gone, "is hurt"), (cancelled, "live lane")):
        await board.open_job(caller)
        await expect(board.get_alarm("urgent")).to_contain_text(reason)
        await board.get_alarm("urgent").get_by_role("button", name="Seen").click()
        await expect(board.history).to_contain_text("Desk 1 acknowledged Urgent")
    await expect(board.alarms).not_to_contain_text("Urgent")
    await expect(board.rows).to_have_count(1)


async def test_changes_that_a_driving_truck_must_know_raise_alarms(board, worker_store, fleet):
    caller = CallRecordBuilder(worker_store).dispatch()
    await board.rows.click()
    await board.save_dialog("Assign truck", truck="Van 2")
    async with board.expect_tone("alarm"):
        worker_store.amend(caller.id, [make_field("problem", "tow", "Tow")])
    await expect(board.get_alarm("service_changed")).to_contain_text("Was Flat tireNow Tow")
    await board.click_button("The truck knows")
    await expect(board.alarms).to_be_empty()

    await fleet.update_job(caller, status="en_route")
    async with board.expect_tone("alarm"):
        await fleet.update_job(caller, status="cancelled")
    await expect(board.get_alarm("cancelled")).to_contain_text(
        re.compile("Fleet system.*Stand down Van 2")
    )


async def test_location_change_that_moves_no_truck_leaves_no_alarm(board, worker_store):
    caller = CallRecordBuilder(worker_store).dispatch([make_gps_location(38.85)])
    await board.rows.click()
    await board.save_dialog("Assign truck", truck="Truck 7", minutes="20")
    worker_store.amend(caller.id, [make_gps_location(38.85002), make_field("name", "Sam")])
    await expect(board.get_field("name")).to_contain_text("Sam")
    await expect(board.job).to_contain_text("due in")
    await expect(board.alarms).to_be_empty()
    assert await board.get_tone_count("alarm") == 0

    with change_request(worker_store.database, caller.job_id, CALLER) as change:
        change.dispute("location", make_location(52, "needs_confirmation"))
    await expect(board.get_field("location")).to_contain_text("now gives I-95 north, mile 52")
    worker_store.amend(caller.id, [make_location(52)])
    await expect(board.alarms).to_contain_text("Location changed")
    worker_store.amend(caller.id, [make_gps_location(38.85)])
    await expect(board.alarms).to_be_empty()

    caller.end()
    await expect(board.job).not_to_contain_text("On the line")
    await board.click_button("Close…")
    await board.dialog.get_by_label("Outcome").select_option("cleared")
    await board.click_button("Close job")
    await expect(board.rows).to_have_count(0)
    closed_at = caller.job.closed_at
    await board.save_dialog("Edit location", mile_marker="60")
    await expect(board.job.locator(".notice")).to_have_count(0)
    assert (caller.job.closed_at, caller.alarm_causes) == (closed_at, [])


async def test_failed_delivery_sounds_and_can_be_stopped_and_resumed(board, worker_store):
    webhook = {"webhook_url": "http://127.0.0.1/unused", "webhook_secret": SECRET}
    Store.open(StoreSettings(database_url=worker_store.settings.database_url, **webhook)).close()
    caller = CallRecordBuilder(worker_store).dispatch().end()
    outbox = Outbox(worker_store.database)

    def fail_delivery():
        for _ in range(3):
            caller.create_job_service().retry_delivery()
            outbox.mark_failed(
                *outbox.lease_messages(1), Failure("the receiver answered 500", status_code=500)
            )

    async with board.expect_tone("alarm"):
        fail_delivery()
    await expect(board.rows).to_contain_text("Not delivered")
    await board.rows.click()
    await expect(board.get_alarm("delivery_failed")).to_contain_text("the receiver answered 500")

    await board.click_button("Stop sending")
    await board.dialog.get_by_role("button", name="Stop sending").click()
    await expect(board.alarms).not_to_contain_text("Not delivered")
    await board.click_button("Resume sending")
    await expect(board.history).to_contain_text("Desk 1 resumed its delivery")

    fail_delivery()
    caller.create_job_service().retry_delivery()
    outbox.mark_delivered(*outbox.lease_messages(1))
    await expect(board.get_alarm("delivery_failed")).to_contain_text("Your system has it now")
