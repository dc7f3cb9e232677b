"""Erasure of a request's personal data.

The rows are deleted at once. `erasure_pending` then stays set until no copy remains in the
write-ahead log or the spool, and until the same holds for the caller's call-back cards.
"""

from collections.abc import Collection
from itertools import batched

from sqlalchemy import delete, or_, select, update

from dispatch.store.accounts import SYSTEM
from dispatch.store.change import Change
from dispatch.store.database import Database
from dispatch.store.search import normalise_for_search
from dispatch.store.tables import CallRow, ClipRow, EventRow, HistoryRow, MessageRow, RequestRow

_UPDATE_BATCH_SIZE = 500


def erase_request(change: Change) -> None:
    """Delete the caller's speech and identifying data. Keep the timestamps and status."""
    session, row = change.session, change.row
    call_ids = select(CallRow.id).where(CallRow.request_id == row.id)
    session.execute(delete(EventRow).where(EventRow.call_id.in_(call_ids)))
    for table in (ClipRow, HistoryRow, MessageRow):
        session.execute(delete(table).where(table.request_id == row.id))
    session.execute(
        update(CallRow).where(CallRow.request_id == row.id).values(caller_id=None, token_hash=None)
    )
    row.fields, row.disputed, row.caller_id = {}, [], None
    if row.delivery == "pending":
        row.delivery = "abandoned"
    row.erased_at, row.erasure_pending = change.now, True
    change.add_history("erased")


def erase_request_and_cards(change: Change) -> None:
    """An open card is only marked, because its caller may be waiting for the call back."""
    session, row = change.session, change.row
    cards = [
        Change.lock(session, card_id, change.actor, change.now)
        for card_id in _find_card_ids(change)
    ]
    # An earlier erasure that waits for one of these cards joins this one's group.
    earlier_groups = {member.row.erased_with for member in (change, *cards)} - {None}
    session.execute(
        update(RequestRow)
        .where(RequestRow.erased_with.in_(earlier_groups))
        .values(erased_with=row.id)
    )
    for card in cards:
        card.row.erased_with, card.row.erasure_pending = row.id, True
        _erase_card_if_closed(card)
        card.finish()
    row.erased_with = row.id
    erase_request(change)


def complete_erasures(database: Database, spooled_call_ids: Collection[str] = ()) -> None:
    """Advance every pending erasure as far as possible."""
    _erase_closed_cards(database)
    with database.read() as session:
        pending_rows = session.execute(
            select(RequestRow.id, RequestRow.erased_with, RequestRow.erased_at).where(
                RequestRow.erasure_pending
            )
        ).all()
        spooled_query = select(CallRow.request_id).where(CallRow.id.in_(spooled_call_ids))
        spooled_ids = set(session.scalars(spooled_query)) if pending_rows else set()
    # Read before the checkpoint, so that it covers each of these erasures.
    if not any(row.erased_at for row in pending_rows) or not database.truncate_wal():
        return
    waiting_groups = {
        row.erased_with or row.id
        for row in pending_rows
        if not row.erased_at or row.id in spooled_ids
    }
    completed_ids = [
        row.id for row in pending_rows if (row.erased_with or row.id) not in waiting_groups
    ]
    for ids in batched(completed_ids, _UPDATE_BATCH_SIZE, strict=False):
        with database.write() as session:
            session.execute(
                update(RequestRow)
                .where(RequestRow.id.in_(ids))
                .values(erasure_pending=False, erased_with=None, revision=RequestRow.revision + 1)
            )


def _erase_closed_cards(database: Database) -> None:
    query = select(RequestRow.id).where(
        RequestRow.erasure_pending,
        RequestRow.erased_at.is_(None),
        RequestRow.closed_at.is_not(None) | RequestRow.dispatched_at.is_not(None),
    )
    with database.read() as session:
        card_ids = session.scalars(query).all()
    for card_id in card_ids:
        with database.write() as session:
            # A join may have deleted the card since.
            if session.scalar(query.filter_by(id=card_id).with_for_update()):
                card = Change.lock(session, card_id, SYSTEM, database.now())
                _erase_card_if_closed(card)
                card.finish()


def _erase_card_if_closed(card: Change) -> None:
    row = card.row
    if card.is_job:
        # It has been dispatched since, and another job is never part of an erasure.
        row.erasure_pending, row.erased_with = False, None
    elif row.closed_at and not row.live and not row.erased_at:
        erase_request(card)


def _find_card_ids(change: Change) -> list[str]:
    """Return the other requests that are not jobs and share a phone number or a browser."""
    session, row = change.session, change.row
    calls = session.scalars(select(CallRow).where(CallRow.request_id == row.id)).all()
    numbers = {call.caller_id for call in calls if call.caller_id}
    callback = change.get_field("callback")
    # An unverified number may be a misheard one, and so somebody else's.
    if callback and callback.state in ("clean", "confirmed"):
        numbers.add(str(callback.value))
    token_hashes = {call.token_hash for call in calls if call.token_hash}
    other_cards = select(RequestRow).where(
        RequestRow.id != row.id,
        RequestRow.dispatched_at.is_(None),
        RequestRow.erased_at.is_(None),
        RequestRow.is_test == row.is_test,
    )
    same_caller_ids = select(CallRow.request_id).where(
        CallRow.caller_id.in_(numbers) | CallRow.token_hash.in_(token_hashes)
    )
    cards = list(session.scalars(other_cards.where(RequestRow.id.in_(same_caller_ids))))
    if numbers:
        mentions = (RequestRow.search.contains(normalise_for_search(number)) for number in numbers)
        cards += (
            card
            for card in session.scalars(other_cards.where(or_(*mentions)))
            if card.fields.get("callback", {}).get("value") in numbers
        )
    return sorted({card.id for card in cards})
