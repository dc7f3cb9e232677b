"""Outages, signing out and expired sign-ins."""

import re

from playwright.async_api import expect
from sqlalchemy import text

from tests.support.board_page import BOARD_TEST_MARKS
from tests.support.jobs import CallRecordBuilder, make_location
from tests.support.outages import fill_disk
from tests.support.server import wait_until

pytestmark = BOARD_TEST_MARKS

REPEAT_INTERVAL_MS = 20_000


async def expect_signed_out(board):
    await expect(board.name_input).to_be_visible()
    assert not re.search("7KBD219|I-95|555-0147", await board.page.content())


async def test_offline_board_says_so_and_keeps_sounding(board, server, worker_store):
    page = board.page
    async with board.expect_tone("alarm"):
        caller = CallRecordBuilder(worker_store).dispatch()
        worker_store.amend(caller.id, [make_location(52)])

    await server.stop()
    await expect(page.locator("#offline")).to_contain_text("The server cannot be reached")
    await expect(page).to_have_title(re.compile("^✕ Offline · ▲ 1"))
    for _ in range(2):
        async with board.expect_tone("alarm"):
            await board.advance_clocks(REPEAT_INTERVAL_MS)
    await board.rows.click()
    await expect(board.job).to_contain_text("This may be incomplete or out of date")
    await expect(board.get_field("callback")).to_contain_text("(202) 555-0147")
    await board.click_button("The truck knows")
    await expect(board.messages).to_contain_text("may not have been saved")

    server.start()
    await board.expect_connection("Live")
    await expect(board.history).to_contain_text("sent the request")
    await expect(board.job).not_to_contain_text("out of date")
    await board.click_button("The truck knows")
    await board.click_button("Seen")
    await expect(page).to_have_title("Dispatch board")

    # With no alarm open, an outage sounds by itself.
    with worker_store.database.write() as session:
        session.execute(text("ALTER TABLE requests RENAME TO renamed_requests"))
    await expect(page.locator("#offline")).to_contain_text("The database is not answering")
    await expect(board.rows).to_have_count(1)
    async with board.expect_tone("alarm"):
        await board.advance_clocks(REPEAT_INTERVAL_MS)
    with worker_store.database.write() as session:
        session.execute(text("ALTER TABLE renamed_requests RENAME TO requests"))
    await board.expect_connection("Live")


async def test_job_that_cannot_be_loaded_says_why_and_recovers(board, worker_store):
    caller = CallRecordBuilder(worker_store).dispatch().end()
    async with board.fail_requests(f"**/api/jobs/{caller.job_id}"):
        await board.rows.click()
        await expect(board.job).to_contain_text("The database is not answering")
        await expect(board.get_field("plate")).to_contain_text("7KBD219")
    await expect(board.job).not_to_contain_text("The database is not answering")

    await board.page.goto(f"{board.url}/board#board/not an id")
    await expect(board.job).to_contain_text("There is no such job")
    await board.page.goto(f"{board.url}/board#board/{caller.reference}")
    await expect(board.get_row(caller)).to_have_attribute("aria-current", "true")


async def test_sign_out_clears_every_tab_even_while_server_is_down(board, server, worker_store):
    caller = CallRecordBuilder(worker_store).dispatch().end()
    await board.rows.click()
    await board.note.fill("half-typed")
    await board.click_button("Edit plate")
    tab = await board.open_tab()
    await expect(tab.rows).to_have_count(1)
    await tab.click_button("Sign out")
    for view in (board, tab):
        await expect_signed_out(view)
        await expect(view.page).to_have_title("Dispatch board")

    await tab.sign_in("Desk 2")
    await expect(board.page.locator("#user-name")).to_have_text("Desk 2")
    await board.open_job(caller)
    await expect(board.note).to_have_value("")

    cookie_header = "; ".join(
        f"{cookie['name']}={cookie['value']}" for cookie in await board.page.context.cookies()
    )
    await server.stop()
    await tab.click_button("Sign out")
    for view in (board, tab):
        await expect_signed_out(view)
    await tab.page.close()

    async def is_session_revoked():
        url, headers = f"{board.url}/api/jobs", {"cookie": cookie_header}
        return (await board.page.request.get(url, headers=headers)).status == 401

    # No tab is retrying the sign-out, and the browser still holds the session cookie.
    server.start()
    assert (await board.page.goto(f"{board.url}/api/jobs")).status == 401
    assert not await is_session_revoked()
    await board.load()
    await expect_signed_out(board)
    await wait_until(is_session_revoked)


async def test_expired_sign_in_says_so_and_sounds(board, store, worker_store, clock):
    CallRecordBuilder(worker_store).dispatch().end()
    await board.rows.click()
    await board.click_button("Claim")
    await board.note.fill("half-typed")
    await board.click_button("Edit plate")
    async with board.delay_requests("**/fields/plate"):
        await board.submit_dialog(value="BBB222")
        async with board.expect_tone("alarm"):
            clock.advance(hours=17)
    await expect_signed_out(board)
    await expect(board.page.locator("#expired")).to_contain_text("Your sign-in has expired")
    await expect(board.page).to_have_title("▲ Signed out · Dispatch board")
    await expect(board.messages).to_contain_text("plate” was not saved")

    await board.sign_in()
    await expect(board.note).to_have_value("half-typed")
    await expect(board.page).not_to_have_title(re.compile("Signed out"))

    # Neither a full disk nor the case of a name keeps a dispatcher from their jobs.
    await board.click_button("Sign out")
    with fill_disk(store.database):
        await board.sign_in("DESK 1")
    await board.page.get_by_role("button", name="Mine").click()
    await board.rows.click()
    await expect(board.job).to_contain_text("With you")
    await board.save_dialog("Assign truck", truck="Truck 7")
