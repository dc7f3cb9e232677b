"""Client identification, and rate limits by client. The counts are per process."""

from ipaddress import IPv6Address, IPv6Network, ip_address

from starlette.requests import HTTPConnection
from throttled import MemoryStore, Throttled
from throttled import per_hour as create_hourly_quota

MAX_TRACKED_CLIENTS = 50_000
# One subscriber may hold all 65,536 /64 prefixes of a /48, or a carrier may give each to a phone.
_SITE_PREFIX_LENGTH = 48
_CLIENTS_PER_SITE = 4


def get_client_id(connection: HTTPConnection) -> str:
    """Return the IPv4 address, or the IPv6 /64, which a single subscriber holds in full."""
    host = connection.client.host if connection.client else "unknown"
    try:
        address = ip_address(host)
    except ValueError:
        return host
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False))
    return host


class RateLimiter:
    """Allows each client `burst` attempts at once, which refill at `per_hour`."""

    def __init__(self, *, burst: int, per_hour: int) -> None:
        self._clients, self._sites = (
            Throttled(
                using="gcra",
                quota=create_hourly_quota(per_hour * scale, burst=burst * scale),
                store=MemoryStore(options={"MAX_SIZE": MAX_TRACKED_CLIENTS}),
            )
            for scale in (1, _CLIENTS_PER_SITE)
        )

    def consume(self, client: str) -> bool:
        """Count an attempt, and return whether it is allowed. A refused one is not counted."""
        return not any(throttle.limit(key).limited for throttle, key in self._list_quotas(client))

    def is_exhausted(self, client: str) -> bool:
        return any(not throttle.peek(key).remaining for throttle, key in self._list_quotas(client))

    def _list_quotas(self, client: str) -> list[tuple[Throttled, str]]:
        try:
            site = IPv6Network(client).supernet(new_prefix=_SITE_PREFIX_LENGTH)
        except ValueError:
            return [(self._clients, client)]
        return [(self._clients, client), (self._sites, str(site))]
