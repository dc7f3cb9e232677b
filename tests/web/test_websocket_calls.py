"""Calls over the WebSocket: limits, bad input, privacy and resuming."""

import json
from contextlib import suppress

import numpy as np
from websockets.exceptions import ConnectionClosed

from frontend.calls.limits import TokenBucket
from frontend.calls.protocol import MAX_FRAME_BYTES
from tests.support.server import wait_until

POSITION = {"latitude": 38.8462, "longitude": -77.3064, "accuracy_m": 8}


async def assert_location_and_hang_up_succeed(connection):
    await connection.send(type="location", **POSITION)
    assert (await connection.wait_for_message("field"))["field"]["value"]["latitude"] == POSITION[
        "latitude"
    ]
    await connection.send(type="hang_up")
    assert (await connection.wait_for_close())[1] == 1000
    assert connection.get_messages("call_ended")[0]["outcome"] == "callback"


async def test_caller_receives_only_own_events(site):
    caller, other = await site.dial(), await site.dial()
    await caller.say(site.models.stt.make_speech("yes my number is 202 555 0147"))
    assert (await caller.wait_for_message("field"))["field"]["value"] == "+12025550147"
    assert np.frombuffer(b"".join(caller.audio), "<i2").max() > 2000

    # Neither a call id, which the board shows, nor an invented token resumes a call.
    forged = await site.dial(
        resume=caller.get_messages("call_started")[0]["call_id"].ljust(43, "A")
    )
    for connection in (other, forged):
        await connection.send(type="hang_up")
        await connection.wait_for_close()
        assert connection.get_messages("call_ended")[0]["outcome"] == "empty"
        # A random id can contain any four digits.
        sent = [message | {"call_id": None, "resume": None} for message in connection.messages]
        assert "0147" not in json.dumps(sent)


async def test_calls_over_limit_are_rejected_until_one_ends(start_site):
    site = await start_site(max_calls=3, max_calls_per_client=2)
    first = await site.dial(client="2001:db8::1")
    await site.dial(client="2001:db8::2")
    third = await site.dial(client="2001:db8::3")
    assert await third.wait_for_close() == ("too_many_calls", 1013)
    assert "call 911" in third.messages[0]["message"]
    await site.dial(client="192.0.2.1")
    rejected = await site.dial(client="192.0.2.2")
    assert await rejected.wait_for_close() == ("busy", 1013)
    assert [message["type"] for message in rejected.messages] == ["error"]

    await assert_location_and_hang_up_succeed(first)
    assert (await site.dial(client="192.0.2.2")).get_messages("accepted")


async def test_invalid_start_message_is_rejected_without_counting_as_call(site):
    for start in ("", "{", "[]", '{"type":"key"}', '{"resume":"short"}', '{"test":1}', b"\0\0"):
        connection = await site.connect_socket()
        await connection.socket.send(start)
        assert await connection.wait_for_close() == ("bad_message", 1008)
    assert await site.get_call_count() == 0


async def test_malformed_messages_return_errors_and_call_continues(site):
    connection = await site.dial()
    malformed = [
        *(b"", b"odd", "", "null", "[" * 5000, '{"type":"start"}', '{"type":["key"]}'),
        *(json.dumps({"type": "key", "key": key}) for key in ("", "12", "1\n", 1, "\ud800")),
        *(
            json.dumps({"type": "location", **POSITION, "latitude": latitude})
            for latitude in (91, float("nan"), "38", None)
        ),
    ]
    for message in malformed:
        await connection.socket.send(message)
    await assert_location_and_hang_up_succeed(connection)
    assert [error["code"] for error in connection.get_messages("error")] == ["bad_message"] * len(
        malformed
    )


async def test_rate_limit_closes_only_offending_call(site):
    bystander = await site.dial()
    for message, expected_close in (
        (bytes(MAX_FRAME_BYTES + 2), (None, 1009)),
        (bytes(MAX_FRAME_BYTES), ("too_fast", 1008)),
        (bytes(2), ("too_fast", 1008)),
        ("{}", ("too_fast", 1008)),
    ):
        connection = await site.dial()
        with suppress(ConnectionClosed):
            for _ in range(1 if len(message) > MAX_FRAME_BYTES else 5000):
                await connection.socket.send(message)
        assert await connection.wait_for_close() == expected_close
    await assert_location_and_hang_up_succeed(bystander)

    async def has_no_calls():
        return await site.get_call_count() == 0

    await wait_until(has_no_calls)


def test_token_bucket_allows_burst_after_stall_up_to_capacity():
    bucket = TokenBucket(rate_per_s=1, initial_tokens=5, capacity=20, now_s=0)
    assert bucket.consume(12, now_s=12)
    assert not bucket.consume(21, now_s=1000)


async def test_call_without_audio_times_out(start_site):
    site = await start_site(dead_line_s=0.5)
    assert await (await site.dial()).wait_for_close() == ("too_slow", 1008)
    assert await site.get_call_count() == 0


async def list_cards(site):
    return [job for job in await site.list_jobs() if job["status"] == "call_back"]


async def test_time_limit_ends_call_and_creates_card(start_site):
    # The location is sent on a site with the default limit, since sending it can be slow.
    default_site, limited_site = await start_site(), await start_site(max_call_s=0.5)
    first = await default_site.dial()
    await first.send(type="location", **POSITION)
    await first.wait_for_message("field")
    await first.socket.close()
    await wait_until(lambda: list_cards(default_site))
    resumed = await limited_site.dial(resume=first.get_messages("accepted")[0]["resume"])
    assert await resumed.wait_for_close() == ("too_long", 1008)
    (card,) = await limited_site.list_jobs()
    assert "time limit" in card["callback_reason"] and card["fields"]["location"]


async def test_location_shared_before_the_greeting_survives_a_hang_up(site):
    caller = await site.connect_socket()
    await caller.send(type="start")
    await caller.send(type="location", latitude=38.85, longitude=-77.31, accuracy_m=8)
    await caller.send(type="hang_up")
    await caller.wait_for_close()
    (card,) = await wait_until(site.list_jobs)
    assert (card["status"], card["fields"]["location"]["value"]["latitude"]) == ("call_back", 38.85)


async def test_dropped_call_is_card_until_resumed(start_site):
    site = await start_site(max_calls=1)
    dropped = await site.dial()
    token = dropped.get_messages("accepted")[0]["resume"]
    await dropped.send(type="location", **POSITION)
    await dropped.wait_for_message("field")
    dropped.socket.transport.abort()

    async def list_cards():
        return [job for job in await site.list_jobs() if job["callback_reason"] and not job["live"]]

    (card,) = await wait_until(list_cards)

    resumed = await site.dial(resume=token)
    assert resumed.get_messages("field")[0]["field"]["value"]["latitude"] == POSITION["latitude"]

    # The old socket still holds the only call slot, and the resumed call replaces it.
    resumed_again = await site.dial(resume=token)
    assert await resumed.wait_for_close() == ("moved", 1008)
    assert resumed_again.get_messages("field")
    assert [(job["id"], job["live"]) for job in await site.list_jobs()] == [(card["id"], True)]


async def test_test_call_never_resumes_real_request(site):
    real = await site.dial()
    await real.send(type="location", **POSITION)
    await real.wait_for_message("field")
    test = await site.dial(test=True, resume=real.get_messages("accepted")[0]["resume"])
    assert test.get_messages("accepted")[0]["resume"] is None and not test.get_messages("field")
    assert sorted(job["is_test"] for job in await site.list_jobs() if job["live"]) == [False, True]


async def test_token_of_call_that_was_hung_up_shows_nothing(site):
    first = await site.dial()
    await assert_location_and_hang_up_succeed(first)
    assert first.get_messages("call_ended")[0]["outcome"] == "callback"

    second = await site.dial(resume=first.get_messages("accepted")[0]["resume"])
    assert not second.get_messages("field")
