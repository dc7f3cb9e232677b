"""The list, its filters, History, search and export."""

import re
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

from playwright.async_api import expect

from tests.support.board_page import BOARD_TEST_MARKS
from tests.support.jobs import FIELDS, CallRecordBuilder, make_field, make_location

pytestmark = BOARD_TEST_MARKS

SEARCH_URL = re.compile(r"/api/jobs\?")


async def test_wrong_number_appears_only_in_history(board, worker_store):
    caller = CallRecordBuilder(worker_store, channel="phone", caller_id="+12025550147")
    worker_store.cancel(caller.id)
    caller.end("cancelled")
    await expect(board.page.get_by_text("All quiet")).to_be_visible()
    await expect(board.alarms).to_be_empty()
    await board.page.get_by_role("link", name="History").click()
    await expect(board.rows).to_contain_text("No request made")
    await board.rows.click()
    await expect(board.job).to_contain_text("Caller did not need a truck")


async def test_filter_and_search_select_the_rows_and_the_export(board, worker_store, colleague):
    job = CallRecordBuilder(worker_store).dispatch().end()
    card = CallRecordBuilder(worker_store).record_fields(make_location(7)).end("callback")
    for caller in (job, card):
        caller.acknowledge_alarms()
    await colleague.send(job, "POST", "/notes", text="Bring the dolly")
    await expect(board.rows).to_have_count(2)

    await board.page.get_by_role("button", name="Attention").click()
    await expect(board.rows).to_contain_text(["mile 7"])
    await expect(board.rows).to_have_count(1)
    assert [row["id"] for row in await board.export_csv()] == [card.job_id]

    await board.page.get_by_role("button", name=re.compile("^All")).click()
    await board.search.fill("dolly")
    await expect(board.rows).to_have_text([re.compile("mile 42")])
    assert [row["id"] for row in await board.export_csv()] == [job.job_id]

    async with board.fail_requests("**/jobs.csv"):
        await board.click_button("Export CSV")
        await expect(board.messages).to_contain_text("The export failed")


async def test_history_follows_changes_and_reports_failures(board, worker_store, colleague):
    erased = CallRecordBuilder(worker_store).dispatch().end()
    other_fields = [make_location(7), make_field("plate", "ZZZ999")]
    finished = CallRecordBuilder(worker_store).dispatch(other_fields).end()
    await expect(board.rows).to_have_count(2)
    await colleague.update_job(erased, status="cleared")
    await expect(board.rows).to_have_count(1)
    await board.show_view("History")
    await expect(board.get_row(erased)).to_contain_text("7KBD219")

    await colleague.send(erased, "DELETE")
    await expect(board.get_row(erased)).to_contain_text("Erased")
    assert "7KBD219" not in await board.page.content()
    await colleague.update_job(finished, status="cleared")
    await expect(board.rows).to_have_count(2)

    async with board.fail_requests(SEARCH_URL):
        await board.search.fill("zzz999")
        await expect(board.page.get_by_text("The search failed")).to_be_visible()
        await expect(board.rows).to_have_count(0)
    await expect(board.rows).to_have_text([re.compile("ZZZ999")])

    # An erasure also closes a dialog that shows the job's details.
    await board.rows.click()
    await board.click_button("Edit plate")
    await colleague.send(finished, "DELETE")
    await expect(board.dialog).to_have_count(0)
    await expect(board.rows).to_have_count(0)
    assert "ZZZ999" not in await board.page.content()


async def test_history_shows_years_and_exports_a_date_range(board, worker_store, clock):
    def finish_job():
        caller = CallRecordBuilder(worker_store).dispatch(FIELDS).end()
        service = caller.create_job_service()
        service.add_note("Winched out")
        for status in ("assigned", "en_route", "on_scene", "cleared"):
            service.update_progress(status=status, truck="Truck 7")
        return caller

    clock.advance(days=-400)
    old = finish_job()
    clock.advance(days=400)
    finish_job()
    old_time = old.job.created_at.astimezone()
    await board.show_view("History")
    await expect(board.rows).to_have_count(2)
    await expect(board.get_row(old)).to_contain_text(f", {old.job.closed_at.astimezone().year}")

    await board.page.get_by_label("From", exact=True).fill(f"{old_time - timedelta(1):%Y-%m-%d}")
    await board.page.get_by_label("To", exact=True).fill(f"{old_time:%Y-%m-%d}")
    await expect(board.rows).to_have_count(1)
    (row,) = await board.export_csv()
    assert row["id"] == old.job_id
    assert row["on_scene_at"] == old.job.on_scene_at.isoformat(timespec="seconds")
    assert "Winched out" in row["dispatcher_notes"]


async def test_history_is_paged(board, worker_store):
    caller = CallRecordBuilder(worker_store).dispatch().end()
    caller.create_job_service().update_progress(status="cleared")
    summary = caller.job.model_dump(mode="json")
    jobs = [summary | {"id": f"{index:032x}", "truck": f"Truck {index}"} for index in range(102)]

    async def serve_page(route):
        query = parse_qs(urlsplit(route.request.url).query)
        offset, limit = int(query["offset"][0]), int(query["limit"][0])
        await route.fulfill(json=jobs[offset : offset + limit])

    await board.page.route(SEARCH_URL, serve_page)
    await board.show_view("History")
    await expect(board.rows).to_have_count(100)
    await board.click_button("Older")
    await expect(board.rows).to_have_text([re.compile("Truck 100"), re.compile("Truck 101")])
    await expect(board.get_button("Older")).to_have_count(0)
    await board.click_button("Newer")
    await expect(board.rows).to_have_count(100)
