"""Two dispatchers on one job, and saves whose response is slow or lost."""

import pytest
from playwright.async_api import expect

from tests.support.board_page import BOARD_TEST_MARKS
from tests.support.browser import PHONE_VIEWPORT
from tests.support.jobs import FIELDS, CallRecordBuilder, make_field, make_location

pytestmark = BOARD_TEST_MARKS


@pytest.mark.postgres
async def test_colleagues_value_is_shown_and_replaced_only_deliberately(
    board, worker_store, colleague
):
    caller = CallRecordBuilder(worker_store).dispatch([*FIELDS, make_field("name", "W" * 200)])
    await board.page.set_viewport_size(PHONE_VIEWPORT)
    await board.rows.click()
    await board.click_button("Edit plate")
    await colleague.edit_field(caller, "plate", "AAA111")
    await board.submit_dialog(value="BBB222")
    await expect(board.dialog).to_contain_text("Desk 2 changed this while you had it open")
    await expect(board.dialog).to_contain_text("It is now AAA111")
    await board.page.keyboard.press("Enter")
    await board.submit_dialog(value="BBB222")
    await expect(board.dialog).to_contain_text("It is now AAA111")
    assert caller.job.fields["plate"].value == "AAA111"

    # Replacing covers only the value that was shown.
    await colleague.edit_field(caller, "plate", "CCC333")
    await board.click_button("Replace with mine")
    await expect(board.dialog).to_contain_text("It is now CCC333")
    await board.click_button("Replace with mine")
    await expect(board.get_field("plate")).to_contain_text("BBB222")
    assert await board.job.evaluate("panel => panel.scrollWidth <= innerWidth")

    async def edit_location(their_parts, **my_parts):
        await board.click_button("Edit location")
        await colleague.edit_field(
            caller, "location", caller.job.fields["location"].value | their_parts
        )
        await board.submit_dialog(**my_parts)

    await edit_location({"city": "Fairfax"}, mile_marker="50")
    await expect(board.dialog).to_have_count(0)
    expected = make_location(50).value | {"city": "Fairfax"}
    assert expected.items() <= caller.job.fields["location"].value.items()

    await edit_location({"city": "Vienna", "mile_marker": 60}, mile_marker="70")
    await expect(board.dialog).to_contain_text("mile marker 60")
    await board.click_button("Replace with mine")
    await expect(board.dialog).to_have_count(0)
    expected = make_location(70).value | {"city": "Vienna"}
    assert expected.items() <= caller.job.fields["location"].value.items()


async def test_retried_assignment_shows_colleagues_truck(board, worker_store, colleague):
    caller = CallRecordBuilder(worker_store).dispatch().end()
    await board.rows.click()
    await board.click_button("Assign truck")
    await colleague.update_job(caller, truck="Truck 2")
    await board.submit_dialog(truck="Truck 1")
    await expect(board.dialog).to_contain_text("Desk 2 is working this job")
    await colleague.send(caller, "DELETE", "/claim")
    await board.page.keyboard.press("Enter")
    await expect(board.dialog).to_contain_text("It is now Assigned · Truck 2")
    await board.click_button("Keep theirs")
    assert caller.job.truck == "Truck 2"

    await colleague.send(caller, "PUT", "/claim")
    await board.click_button("Take over")
    await board.dialog.get_by_role("button", name="Take over").click()
    await expect(board.history).to_contain_text("Desk 1 took over from Desk 2")


async def test_slow_save_reports_its_result_without_touching_another_dialog(
    board, worker_store, colleague
):
    caller = CallRecordBuilder(worker_store).dispatch().end()
    await board.rows.click()
    await board.click_button("Edit plate")
    await colleague.edit_field(caller, "plate", "AAA111")
    async with board.delay_requests("**/fields/plate"):
        await board.submit_dialog(value="BBB222")
        await expect(board.dialog).to_contain_text("Saving…")
        await board.page.keyboard.press("Escape")
    await expect(board.messages).to_contain_text("plate” was not saved")
    await board.click_button("Review")
    await expect(board.dialog).to_contain_text("It is now AAA111")
    await expect(board.dialog.get_by_label("Plate")).to_have_value("BBB222")

    async with board.delay_requests("**/fields/plate"):
        await board.click_button("Replace with mine")
        await board.page.keyboard.press("Escape")
        await board.click_button("Edit callback")
        await board.dialog.get_by_label("Callback").fill("703")
    await expect(board.messages).to_contain_text("plate” was saved")
    await expect(board.dialog.get_by_label("Callback")).to_have_value("703")
    assert caller.job.fields["plate"].value == "BBB222"


async def test_close_can_be_retried_after_its_response_is_lost(board, worker_store):
    async def drop_response(route):
        await route.fetch()
        await route.abort()

    caller = CallRecordBuilder(worker_store).dispatch().end()
    await board.rows.click()
    await board.click_button("Close…")
    await board.page.route(
        f"**/api/jobs/{caller.job_id}",
        lambda route: drop_response(route) if route.request.method == "PATCH" else route.fallback(),
    )
    await board.submit_dialog(reason="A friend came")
    await expect(board.dialog).to_contain_text("Check whether the change was made")
    await board.page.unroute_all()
    await board.page.keyboard.press("Enter")
    await expect(board.dialog).to_have_count(0)
    assert caller.job.status == "cancelled"
    assert [line.after for line in caller.job.history if line.action == "note"] == ["A friend came"]
