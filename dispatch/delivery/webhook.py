"""At-least-once delivery of outbox messages, signed as Standard Webhooks."""

import asyncio
import base64
import ipaddress
import logging
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Protocol

import httpx
from standardwebhooks import Webhook

from dispatch.backend import BackendError

logger = logging.getLogger(__name__)

TIMEOUT_S = 15
"""Standard Webhooks advises 15 to 30 s. The lowest delays a job's next message least."""
POLL_INTERVAL_S = 0.25
MAX_CONCURRENT_DELIVERIES = 8
MIN_KEY_BYTES = 24


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    secret: str = field(repr=False)
    """One secret or, during a rotation, several separated by whitespace."""


@dataclass(frozen=True)
class Message:
    id: str
    """Constant across attempts, so the receiver can use it as an idempotency key."""
    job_id: str
    body: str = field(repr=False)


@dataclass(frozen=True)
class Failure:
    reason: str
    """Shown on the board."""
    was_sent: bool = True
    """The receiver may have read the message, so the failure may be specific to it."""
    status_code: int | None = None
    retry_after_s: float = 0

    @property
    def is_refusal(self) -> bool:
        """The receiver is unlikely ever to accept this message."""
        is_transient = self.status_code in (
            HTTPStatus.REQUEST_TIMEOUT,
            HTTPStatus.TOO_MANY_REQUESTS,
        )
        return httpx.codes.is_client_error(self.status_code or 0) and not is_transient


class MessageQueue(Protocol):
    """Every method blocks, and may raise `BackendError`."""

    def enable_endpoint(self) -> None: ...

    def lease_messages(self, limit: int) -> list[Message]: ...

    def mark_delivered(self, message: Message) -> None: ...

    def mark_failed(self, message: Message, failure: Failure) -> None: ...


def validate_url(text: str) -> None:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        raise ValueError("not a valid URL") from None
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65_535:
        raise ValueError('give an https:// address, or "off"')
    try:
        is_private = ipaddress.ip_address(url.host).is_private
    except ValueError:
        is_private = "." not in url.host
    if url.scheme == "http" and not is_private:
        raise ValueError("jobs hold personal data, so use https:// outside a private network")


def validate_secret(secrets: str) -> None:
    for secret in secrets.split() or [""]:
        try:
            key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        except ValueError:
            key = b""
        if len(key) < MIN_KEY_BYTES:
            raise ValueError(
                f"give at least {MIN_KEY_BYTES} bytes in base64, as from `openssl rand -base64 32`"
            )


async def deliver_messages(queue: MessageQueue, endpoint: Endpoint) -> None:
    """Run until cancelled. Jobs are delivered concurrently, so a slow one blocks no other."""
    in_flight: set[asyncio.Task[None]] = set()
    is_starting = True
    async with httpx.AsyncClient(timeout=None) as client, asyncio.TaskGroup() as tasks:
        while True:
            in_flight = {task for task in in_flight if not task.done()}
            try:
                if is_starting:
                    # After a 410, a restart is how an operator supplies a new URL.
                    await asyncio.to_thread(queue.enable_endpoint)
                    is_starting = False
                messages = await asyncio.to_thread(
                    queue.lease_messages, MAX_CONCURRENT_DELIVERIES - len(in_flight)
                )
            except BackendError:
                messages = []  # They stay in the outbox, and maintenance logs the outage.
            for message in messages:
                in_flight.add(tasks.create_task(_deliver_message(client, queue, endpoint, message)))
            if in_flight:
                await asyncio.wait(
                    in_flight, timeout=POLL_INTERVAL_S, return_when=asyncio.FIRST_COMPLETED
                )
            else:
                await asyncio.sleep(POLL_INTERVAL_S)


async def _deliver_message(
    client: httpx.AsyncClient, queue: MessageQueue, endpoint: Endpoint, message: Message
) -> None:
    failure = await _post_message(client, endpoint, message)
    try:
        if failure:
            logger.warning("Webhook message %s was not delivered: %s", message.id, failure.reason)
            await asyncio.to_thread(queue.mark_failed, message, failure)
        else:
            await asyncio.to_thread(queue.mark_delivered, message)
    except BackendError as error:
        logger.warning("Webhook message %s will be sent again: %s", message.id, error)


async def _post_message(
    client: httpx.AsyncClient, endpoint: Endpoint, message: Message
) -> Failure | None:
    now = datetime.now(UTC)
    signers = map(Webhook, endpoint.secret.split())
    headers = {
        "content-type": "application/json",
        "idempotency-key": message.id,
        "webhook-id": message.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(s.sign(message.id, now, message.body) for s in signers),
    }
    try:
        # One timeout covers the whole request, and the response body is never read, so that a slow
        # receiver cannot outlast the message's lease.
        async with (
            asyncio.timeout(TIMEOUT_S),
            client.stream("POST", endpoint.url, content=message.body, headers=headers) as response,
        ):
            if response.is_success:
                return None
            return Failure(
                f"the receiver answered {response.status_code}",
                status_code=response.status_code,
                retry_after_s=_parse_retry_after(response.headers.get("retry-after", "")),
            )
    except TimeoutError:
        return Failure(f"the receiver did not answer within {TIMEOUT_S} s")
    except Exception as error:  # any error is reported on the board, and delivery continues
        return Failure(
            f"the receiver could not be reached ({type(error).__name__})",
            was_sent=not isinstance(error, httpx.ConnectError),
        )


def _parse_retry_after(text: str) -> float:
    """Return the delay in seconds that the header gives as a number or a date, or 0."""
    if text.isdecimal():
        return float(text)
    try:
        time = parsedate_to_datetime(text)
    except ValueError:
        return 0
    return max(0, (time.replace(tzinfo=time.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
