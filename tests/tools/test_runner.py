import asyncio
import logging

import pytest
from livekit.agents.llm import ToolError

from voice.hearing import Utterance, Word
from voice.tools.runner import ToolRunner
from voice.tools.tool import Category, Date, Identifier, Tool
from voice.tools.unserved_requests import UnservedRequests


class Hotel:
    def __init__(self, *, can_undo=True, gate="record"):
        self.log = []
        undo = self.release if can_undo else None
        self.runner = ToolRunner(
            [
                Tool(self.find_rooms, changes=False),
                Tool(self.weather, changes=False, fresh_s=0),
                Tool(self.reserve, undo=undo, gate=gate),
                Tool(self.order, undo=undo, gate=gate),
                Tool(self.set_option, gate=gate),
            ],
            hold_s=0,
        )

    async def find_rooms(
        self, city: str, date: Date | None = None, room_type: Category = "any", budget: float = 0
    ):
        self.log.append(("find", city))
        return {"rooms": [{"room_id": f"r-{city.lower()}"}]}

    async def weather(self):
        self.log.append(("weather",))

    async def reserve(self, room_id: Identifier, nights: int = 1):
        self.log.append(("reserve", room_id))

    async def order(self, dish: str):
        if dish == "lobster":
            raise ToolError("sold out.")
        if dish == "oysters":
            raise RuntimeError("password hunter2")
        self.log.append(("order", dish))

    async def set_option(self, value: str | float | bool):
        pass

    async def release(self, call):
        self.log.append(("release", next(iter(call.arguments.values()))))

    async def run_turn(self, text, *calls):
        self.runner.add_turn(Utterance.typed(text))
        results = await asyncio.gather(*(self.runner.call(name, args) for name, args in calls))
        await self.runner.wait_for_undo()
        return results


def order(dish):
    return "order", {"dish": dish}


@pytest.mark.parametrize(
    ("text", "tool", "given", "expected"),
    [
        ("room B as in boy seven", "reserve", {"room_id": "b seven"}, {"room_id": "B7"}),
        ("room Q-R-5-5", "reserve", {"room_id": "Q-R-55"}, {"room_id": "QR55"}),
        ("room 214", "reserve", {"room_id": 214, "nights": "two"}, {"room_id": "214", "nights": 2}),
        ("room 214", "reserve", {"room_id": "214", "nights": None, "pool": 1}, {"nights": 1}),
        ("the third of June", "find_rooms", {"date": "the third of June"}, {"date": "June 3"}),
        ("June 3rd", "find_rooms", {"date": "2022-06-03"}, {"date": "June 3"}),
        ("June 3rd, 2031", "find_rooms", {"date": "2031-06-03"}, {"date": "June 3, 2031"}),
        ("tomorrow", "find_rooms", {"date": "tomorrow"}, {"date": "tomorrow"}),
        ("a twin room", "find_rooms", {"room_type": "Twin Room"}, {"room_type": "twin"}),
        ("cheap", "find_rooms", {"budget": "$1,250"}, {"budget": 1250}),
        ("on", "set_option", {"value": "True"}, {"value": True}),
        ("ninety", "set_option", {"value": "90"}, {"value": 90}),
        ("02134", "set_option", {"value": "02134"}, {"value": "02134"}),
        ("9th Avenue", "set_option", {"value": "9th Avenue"}, {"value": "9th Avenue"}),
    ],
)
async def test_arguments_are_normalised_to_declared_type(text, tool, given, expected):
    given = {"city": "Oslo", **given} if tool == "find_rooms" else given
    [call] = await Hotel().run_turn(f"In Oslo, {text}", (tool, given))
    assert call.state == "done"
    assert expected.items() <= call.arguments.items()


async def test_invalid_arguments_return_validation_errors():
    [call] = await Hotel().run_turn("Room 12", ("reserve", {"nights": "some"}))
    assert call.state == "refused"
    assert "room_id" in call.output and "nights" in call.output


async def test_duplicate_call_runs_only_when_requested_again():
    hotel = Hotel()
    await hotel.run_turn("Send up soup.", order("soup"), order("Soup"))
    await hotel.run_turn("And some bread.", order("soup"), order("bread"))
    await hotel.run_turn("And tea.", order("soup"), order("bread"), order("tea"))
    assert hotel.log == [("order", "soup"), ("order", "bread"), ("order", "tea")]
    await hotel.run_turn("Another tea, please.", order("tea"), order("tea"))
    await hotel.run_turn("Now soup.", order("soup"))
    assert hotel.log[3:] == [("order", "tea"), ("order", "soup")]


async def test_lookup_result_is_reused_only_within_fresh_s():
    hotel, calls = Hotel(), [("find_rooms", {"city": "Oslo"}), ("weather", {})]
    await hotel.run_turn("Rooms in Oslo, and the weather.", *calls, *calls)
    rooms, _ = await hotel.run_turn("How about now?", *calls)
    assert hotel.log == [("find", "Oslo"), ("weather",), ("weather",)]
    assert "r-oslo" in rooms.output


async def test_identifier_from_result_runs_and_invented_one_is_refused():
    hotel = Hotel()
    _, guess = await hotel.run_turn(
        "Find a room in Oslo and reserve it.",
        ("find_rooms", {"city": "Oslo"}),
        ("reserve", {"room_id": "12345"}),
    )
    assert guess.state == "refused"
    await hotel.runner.call("reserve", {"room_id": "r-oslo"})
    await hotel.run_turn("Sorry, I meant Bergen.")
    assert hotel.log == [("find", "Oslo"), ("reserve", "r-oslo"), ("release", "r-oslo")]


async def test_miscopied_code_without_read_back_is_refused_with_callers_code():
    hotel = Hotel()
    [call] = await hotel.run_turn("Reserve room K-7-1-1.", ("reserve", {"room_id": "711"}))
    assert (call.state, hotel.log) == ("refused", [])
    assert '"K711"' in call.output


async def test_miscopied_code_is_read_back_as_callers_code_unless_ambiguous():
    [call] = await Hotel(gate=None).run_turn(
        "Reserve room K-7-1-1.", ("reserve", {"room_id": "711"})
    )
    assert (call.state, call.arguments["room_id"]) == ("read_back", "K711")
    [call] = await Hotel(gate=None).run_turn(
        "Is K-7-1-1 or J-7-1-1 free?", ("reserve", {"room_id": "711"})
    )
    assert call.state == "refused"


async def test_unspoken_values_run_only_on_second_proposal():
    hotel = Hotel()
    [call] = await hotel.run_turn("Something warm, please.", order("soup"))
    assert call.state == "refused"
    call = await hotel.runner.call(*order("soup"))
    assert (call.state, call.doubts) == ("done", ("not in the caller's words",))


async def test_unspoken_date_is_refused():
    [call] = await Hotel().run_turn(
        "Rooms in Oslo.", ("find_rooms", {"city": "Oslo", "date": "May 1"})
    )
    assert call.state == "refused" and "date" in call.output


@pytest.mark.parametrize(
    ("text", "state"), [("Send up Oslo stew.", "refused"), ("Oslo stew, and rooms there.", "done")]
)
async def test_reused_words_ground_second_tool_only_if_it_is_named(text, state):
    _, call = await Hotel().run_turn(text, order("Oslo stew"), ("find_rooms", {"city": "Oslo"}))
    assert call.state == state


@pytest.mark.parametrize(
    ("text", "nights", "max_price"),
    [
        ("Oslo for three nights, under $90.", 3, 90),
        ("Oslo. And no more than 90 dollars.", None, 90),
        ("Oslo under 90, no, under 80.", None, 80),
        ("Oslo, under 5 miles from the sea, for 2 of us.", None, None),
        ("Oslo. Then Bergen for 3 nights, under 90.", None, None),
        ("Oslo for 2 nights or 3 nights.", None, None),
    ],
)
async def test_lookup_gets_numbers_omitted_by_llm(text, nights, max_price):
    async def find(city: str, nights: int | None = None, max_price: float | None = None):
        return nights, max_price

    runner = ToolRunner([Tool(find, changes=False)])
    runner.add_turn(Utterance.typed(text))
    assert (await runner.call("find", {"city": "Oslo"})).result == (nights, max_price)


async def test_request_with_number_and_no_tool_name_is_unserved():
    hotel = Hotel()
    requests = UnservedRequests(hotel.runner.history, hotel.runner.tools.values())
    await hotel.run_turn("Order soup. Then get me 214.", order("soup"))
    assert requests.pop_next(hotel.runner.calls) == "Then get me 214."


async def test_skipped_request_is_returned_once_with_correction_applied():
    hotel = Hotel()
    requests = UnservedRequests(hotel.runner.history, hotel.runner.tools.values())
    await hotel.run_turn(
        "Order soup. And it was a long day. Then find rooms in Oslo, no wait, Bergen.",
        order("soup"),
    )
    popped = [requests.pop_next(hotel.runner.calls) for _ in range(2)]
    assert popped == ["Then find rooms in Bergen. no wait, Bergen.", None]


@pytest.mark.parametrize(
    ("correction", "is_undone"),
    [
        ("No wait, salad.", True),
        ("Sorry, I meant salad.", True),
        ("Actually, salad instead.", True),
        ("Oh wait, also salad.", False),
        ("Actually, I could eat salad.", False),
        ("Now pasta, no wait, salad.", False),
    ],
)
async def test_finished_change_is_undone_only_by_correction(correction, is_undone):
    hotel = Hotel()
    await hotel.run_turn("Send up soup.", order("soup"))
    await hotel.run_turn(correction, order("salad"))
    assert hotel.log == [("order", "soup"), *[("release", "soup")] * is_undone, ("order", "salad")]


async def test_correction_of_same_value_in_other_request_undoes_nothing():
    hotel = Hotel()
    await hotel.run_turn("Reserve room 12.", ("reserve", {"room_id": "12"}))
    await hotel.run_turn("Wake me at 12, no, 11.")
    [call] = await hotel.run_turn(
        "Reserve room 30 for 2 nights. Then wake me at 2, no, 3.",
        ("reserve", {"room_id": "30", "nights": 2}),
    )
    assert (call.state, hotel.log) == ("done", [("reserve", "12"), ("reserve", "30")])


async def test_retracted_change_without_undo_is_reported_as_stale():
    hotel = Hotel(can_undo=False)
    [call] = await hotel.run_turn("Send up soup.", order("soup"))
    await hotel.run_turn("Never mind.")
    assert call.state == "stale"
    assert "cannot be undone" in call.output


async def test_retracted_value_runs_when_requested_again():
    hotel = Hotel()
    [call] = await hotel.run_turn("Room 12, no, 14.", ("reserve", {"room_id": "12"}))
    assert call.output == 'Not run: the user took back "12" and said "14".'
    await hotel.run_turn("I will take room 12 after all.", ("reserve", {"room_id": "12"}))
    assert hotel.log == [("reserve", "12")]


async def test_tool_failure_exposes_only_tool_error_text(caplog):
    with caplog.at_level(logging.DEBUG):
        known, unknown = await Hotel().run_turn(
            "Lobster, oysters.", order("lobster"), order("oysters")
        )
    assert known.output == "Failed: sold out."
    assert unknown.state == "failed"
    assert "hunter2" not in unknown.output + caplog.text


@pytest.mark.parametrize(
    ("played_s", "confidence", "dish", "runs"),
    [(4.0, 0.9, "soup", True), (None, 0.9, "soup", False), (5.1, 0.9, "soup", False),
     (4.0, 0.1, "soup", False), (4.0, 0.9, "stew", False)],
)  # fmt: skip
async def test_only_confident_yes_after_playout_confirms_same_call(
    played_s, confidence, dish, runs
):
    hotel = Hotel(gate=None)
    pending, queued = await hotel.run_turn("Soup, and the weather.", order("soup"), ("weather", {}))
    assert (pending.state, queued.state) == ("read_back", "dropped")
    hotel.runner.read_back.played_s = played_s
    hotel.runner.add_turn(Utterance((Word("Yes.", 5.0, 5.3, confidence),)))
    await hotel.runner.call(*order(dish))
    assert hotel.log == [("order", dish)] * runs


async def test_no_to_read_back_keeps_earlier_changes():
    hotel = Hotel(gate=None)
    await hotel.run_turn("Send up soup.", order("soup"))
    hotel.runner.read_back.played_s = 0.0
    hotel.runner.add_turn(Utterance.typed("Yes."))
    await hotel.runner.call(*order("soup"))
    await hotel.run_turn("Send up bread.", order("bread"))
    await hotel.run_turn("No, rolls.", order("rolls"))
    assert hotel.log == [("order", "soup")]
