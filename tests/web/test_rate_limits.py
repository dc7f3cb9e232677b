import secrets

from frontend.calls.limits import CallRateLimiter
from frontend.settings import WebSettings
from tests.support.server import wait_until


def count_admitted(limiter, clients):
    return sum(limiter.admit_call(client, secrets.token_urlsafe()) for client in clients)


def test_client_gets_burst_then_one_call_a_minute(advance_monotonic):
    limiter = CallRateLimiter(WebSettings())
    assert count_admitted(limiter, ["192.0.2.1"] * 160) == 20
    assert count_admitted(limiter, ["192.0.2.2"]) == 1
    advance_monotonic(60)
    assert count_admitted(limiter, ["192.0.2.1"] * 160) == 1


def test_ipv6_prefixes_of_one_site_share_a_larger_limit(advance_monotonic):
    limiter = CallRateLimiter(WebSettings())
    assert count_admitted(limiter, [f"2001:db8:1:{index:x}::/64" for index in range(500)]) == 80
    assert count_admitted(limiter, ["2001:db8:2::/64"]) == 1


def test_redials_have_their_own_limit(advance_monotonic):
    limiter = CallRateLimiter(WebSettings())
    assert limiter.admit_call("192.0.2.1", "token")
    count_admitted(limiter, ["192.0.2.1"] * 20)
    assert sum(limiter.admit_call("192.0.2.1", "token") for _ in range(160)) == 20


async def test_repeated_calls_are_refused_with_911_advice_and_make_no_cards(start_site):
    site = await start_site(max_calls_per_client_per_hour=3)
    first = await site.dial(client="192.0.2.1")
    await first.send(type="location", latitude=38.85, longitude=-77.31, accuracy_m=8)
    await first.socket.close()
    # The proxy appends the address that it saw to whatever the client sent.
    for client in ("192.0.2.1", "::ffff:192.0.2.1", "198.51.100.9, 192.0.2.1"):
        refused = await site.dial(client=client)
        assert await refused.wait_for_close() == ("too_many_calls", 1013)
        assert "call 911" in refused.messages[0]["message"]
    assert len(await wait_until(site.list_jobs)) == 1
    redial = await site.dial(client="192.0.2.1", resume=first.messages[0]["resume"])
    assert redial.get_messages("accepted")
    await redial.send(type="hang_up")
    await redial.wait_for_close()
    # After a hang-up the token resumes nothing, so each further call would add a card.
    refused = await site.dial(client="192.0.2.1", resume=first.messages[0]["resume"])
    assert not refused.get_messages("accepted")
    assert await refused.wait_for_close() == ("too_many_calls", 1013)
