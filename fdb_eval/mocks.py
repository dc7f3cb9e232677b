"""The benchmark's twelve tools: the official signatures, synthetic data and seeded latency."""

import asyncio
import functools
import random
import zlib
from collections.abc import Awaitable, Callable
from typing import Any

from fdb_eval.data import ActualCall, ExpectedCall
from voice.tools.tool import Call, Category, Date, Identifier, Tool

LATENCY_MS = {
    "instant": (0, 0),
    "fast": (50, 200),
    "normal": (200, 800),
    "slow": (1000, 3000),
    "degraded": (500, 2000),
    "timeout_risk": (3000, 8000),
}
TOOLS_VERSION = "2"
"""Increment it when a signature changes, so that a run cannot resume with different tools."""
_DEGRADED_GROWTH_FACTOR = 1.5
_USD_EXCHANGE_RATES = {"USD": 1.0, "EUR": 0.9, "GBP": 0.8, "JPY": 150.0, "CAD": 1.4, "AUD": 1.5}

type ToolOutput = dict[str, Any]


class LatencySampler:
    def __init__(self, profile: str, seed: str) -> None:
        self._range_ms = LATENCY_MS[profile]
        self._growth_factor = _DEGRADED_GROWTH_FACTOR if profile == "degraded" else 1.0
        self._random = random.Random(seed)
        self._call_count = 0

    def sample_delay_s(self) -> float:
        delay_ms = self._random.uniform(*self._range_ms) * self._growth_factor**self._call_count
        self._call_count += 1
        return delay_ms / 1000


def _hash_to_range(seed: str, low: int, high: int) -> int:
    return low + zlib.crc32(seed.lower().encode()) % (high - low)


async def search_flights(destination: str, date: Date) -> ToolOutput:
    """Search for flights.

    Args:
        destination: City
        date: Month name and day
    """
    number = _hash_to_range(destination, 100, 999)
    price = _hash_to_range(destination + date, 180, 900)
    return {"flights": [{"flight_id": f"FL{number}", "price": price}]}


async def book_flight(passenger_name: str) -> ToolOutput:
    """Book a flight for a passenger."""
    return {"status": "booked", "reference": f"BK{_hash_to_range(passenger_name, 100, 999)}"}


async def update_identity_doc(doc_type: Category, doc_number: Identifier) -> ToolOutput:
    """Update the number of an identity document."""
    return {"status": "updated"}


async def get_card_benefits(card_type: Category) -> ToolOutput:
    """Get the benefits of a credit card."""
    return {"benefits": [f"{_hash_to_range(card_type, 1, 6)}% cash back", "purchase protection"]}


async def get_exchange_rate(amount: float, from_currency: str, to_currency: str) -> ToolOutput:
    """Convert money between currencies.

    Args:
        from_currency: 3-letter code
        to_currency: 3-letter code
    """
    from_rate, to_rate = (
        _USD_EXCHANGE_RATES.get(code.upper(), _hash_to_range(code, 2, 90))
        for code in (from_currency, to_currency)
    )
    return {"converted_amount": round(amount * to_rate / from_rate, 2)}


async def modify_autopay(bill_type: Category, source_account: Category) -> ToolOutput:
    """Set which bank account pays a bill automatically."""
    return {"status": "updated"}


async def search_apartments(city: str, bedrooms: int, max_price: float) -> ToolOutput:
    """Search for apartments to rent."""
    rent = round(max_price * 0.9)
    return {"apartments": [{"address": f"{_hash_to_range(city, 10, 99)} Alder Lane", "rent": rent}]}


async def calculate_commute(
    origin_address: str, destination_address: str, mode: str = "driving"
) -> ToolOutput:
    """Get the travel time between two places.

    Args:
        mode: Such as driving, transit, walking or biking
    """
    return {"minutes": _hash_to_range(origin_address + destination_address + mode, 8, 55)}


async def update_search_filter(filter_name: str, value: str) -> ToolOutput:
    """Change one saved filter of the apartment search.

    Args:
        filter_name: In snake_case
    """
    return {"status": "updated"}


async def track_order(order_id: Identifier) -> ToolOutput:
    """Get the delivery status of an order."""
    return {"status": "shipped", "arrives_in_days": _hash_to_range(order_id, 1, 6)}


async def search_products(query: str, max_price: float | None = None) -> ToolOutput:
    """Search the shop for products.

    Args:
        query: The kind of product
    """
    price = round((max_price or _hash_to_range(query, 20, 200)) * 0.8, 2)
    return {"products": [{"product_id": f"PR{_hash_to_range(query, 100, 999)}", "price": price}]}


async def add_to_cart(product_id: Identifier, quantity: int = 1) -> ToolOutput:
    """Add a product to the shopping cart."""
    return {"status": "added"}


_FUNCTIONS: tuple[Callable[..., Awaitable[ToolOutput]], ...] = (
    *(search_flights, book_flight, update_identity_doc),
    *(get_card_benefits, get_exchange_rate, modify_autopay),
    *(search_apartments, calculate_commute, update_search_filter),
    *(track_order, search_products, add_to_cart),
)
_MUTATING_FUNCTIONS = (
    book_flight,
    update_identity_doc,
    modify_autopay,
    update_search_filter,
    add_to_cart,
)


class MockTools:
    """One scenario's tools. They log their own calls, so an agent cannot omit any."""

    def __init__(self, latency_sampler: LatencySampler, clock: Callable[[], float]) -> None:
        self.calls: list[ActualCall] = []
        self.side_effects: list[ExpectedCall] = []
        self._latency_sampler = latency_sampler
        self._clock = clock
        self.tools = [self._create_tool(function) for function in _FUNCTIONS]

    def _create_tool(self, function: Callable[..., Awaitable[ToolOutput]]) -> Tool:
        has_side_effects = function in _MUTATING_FUNCTIONS

        @functools.wraps(function)
        async def record_and_call(**arguments: Any) -> ToolOutput:
            effect = _make_call_record(function.__name__, arguments)
            call = ActualCall(**dict(effect), timestamp_start=self._clock())
            self.calls.append(call)
            if has_side_effects:
                self.side_effects.append(effect)
            try:
                await asyncio.sleep(self._latency_sampler.sample_delay_s())
                return await function(**arguments)
            finally:
                call.timestamp_end = self._clock()

        undo = self._undo if has_side_effects else None
        # Prerecorded audio cannot answer a read-back, so the gate only tags calls.
        return Tool(record_and_call, has_side_effects, undo, gate="record")

    async def _undo(self, call: Call) -> None:
        effect = _make_call_record(call.tool.name, call.arguments)
        if effect in self.side_effects:
            self.side_effects.remove(effect)


def _make_call_record(name: str, arguments: dict[str, Any]) -> ExpectedCall:
    provided = {key: value for key, value in arguments.items() if value is not None}
    return ExpectedCall(function=name, args=provided)
