"""Parameter kinds and code corrections, through `ToolRunner` on cleanly heard words."""

import datetime
from typing import Annotated, NewType

import pytest
from pydantic import Field

from tests.tools.clean_turns import add_turn
from voice.tools.runner import ToolRunner
from voice.tools.tool import Category, Date, Identifier, Tool

type Code = Identifier
type OptionalCodes = list[Code] | None
type ListOf[T] = list[T]
type Tree = list[Tree] | str

Constrained = Annotated[Identifier, Field(pattern=r"^[A-Z]\d+$")]


def make_tool(annotation):
    async def refill(value):
        return value

    refill.__annotations__ = {"value": annotation}
    return Tool(refill)


async def propose(annotation, value, *turns):
    runner = ToolRunner([make_tool(annotation)], hold_s=0)
    for text in turns:
        add_turn(runner, text)
    return await runner.call("refill", {"value": value})


@pytest.mark.parametrize(
    ("annotation", "is_list"),
    [
        (Constrained, False),
        (Constrained | None, False),
        (None | Identifier, False),
        (Annotated[Identifier | None, Field(description="A code")], False),
        (Code, False),
        (NewType("Ticket", Identifier), False),
        (list[Identifier], True),
        (tuple[Constrained, ...], True),
        (OptionalCodes, True),
        (ListOf[Identifier], True),
    ],
)
async def test_wrapped_identifier_is_normalised_and_grounded(annotation, is_list):
    spoken = await propose(annotation, ["k 42"] if is_list else "k 42", "Ticket K42")
    assert spoken.state == "done"
    assert spoken.given == ["K42"]
    invented = await propose(annotation, ["K42", "Z99"] if is_list else "Z99", "Ticket K42")
    assert invented.state == "refused"


@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        (Annotated[Date, Field(min_length=3)] | None, "date"),
        (list[datetime.date], "calendar_date"),
        (list[Category], "category"),
        (datetime.datetime, None),
        (Tree, None),
    ],
)
def test_kind_is_found_in_nested_annotation(annotation, expected):
    assert make_tool(annotation).kind("value") == expected


@pytest.mark.parametrize(
    ("turns", "old", "new"),
    [
        (["4471902", "sorry, it ends in three, not two"], "4471902", "4471903"),
        (["Four four seven one nine oh two. No, the last digit is three."], "4471902", "4471903"),
        (["4471902", "March fourth, sixty-one", "Oops, it starts with five"], "4471902", "5471902"),
        (["4471902", "the last digit should be three"], "4471902", "4471903"),
        (["4471902", "sorry, nine oh three"], None, "4471903"),
        (["4471902", "no, it ends in three", "sorry, it ends in four"], "4471903", "4471904"),
        (["202-555-0147", "no, the last four are oh one five eight"], "2025550147", "2025550158"),
        (["Ticket 7KBD219", "no, P as in papa, not B"], "7KBD219", "7KPD219"),
    ],
)
async def test_edited_code_is_read_back_and_old_code_is_refused(turns, old, new):
    call = await propose(Identifier, new, *turns)
    assert (call.state, call.arguments["value"]) == ("read_back", new)
    if old:
        assert (await propose(Identifier, old, *turns)).state == "refused"


@pytest.mark.parametrize(
    "turns",
    [
        ["4471902", "Call 202-555-0147", "Sorry, it ends in three"],
        ["4471902", "Sorry, the prescription ends in three"],
        ["4471902", "It ends in three"],
    ],
)
@pytest.mark.parametrize("value", ["4471902", "4471903"])
async def test_ambiguous_edit_reads_back_either_code(turns, value):
    call = await propose(Identifier, value, *turns)
    assert (call.state, call.arguments["value"]) == ("read_back", value)


@pytest.mark.parametrize(
    "text", ["For two months. Sorry, three, not two.", "No, that is all.", "The last 2 ran out."]
)
async def test_unrelated_turn_leaves_code_clean(text):
    assert (await propose(Identifier, "4471902", "4471902", text)).state == "done"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("2025550147", "two, oh, two, five, five, five, oh, one, four, seven"),
        ("202-555-0147", "two oh two, triple five, oh one forty-seven"),
        ("+12025550147", "two oh two five five five oh one four seven"),
        ("2025550147", "area code 202, um, and then 555 oh one four seven"),
    ],
)
async def test_dictated_phone_number_runs(value, text):
    assert (await propose(Identifier, value, text)).result == "2025550147"


@pytest.mark.parametrize(
    ("annotation", "value", "text", "state", "expected"),
    [
        (Date, "March 4, 1961", "three four sixty-one", "done", "March 4, 1961"),
        (Date, "March 4", "March fourth, sixty-one", "read_back", "March 4, 1961"),
        (Date, "1916-03-04", "March fourth, sixty-one", "read_back", "March 4, 1961"),
        (Date, "2022-03-04", "March fourth", "read_back", "March 4"),
        (datetime.date, "1961-03-04", "3/4/61", "done", datetime.date(1961, 3, 4)),
        (datetime.date, "2022-03-04", "March fourth", "read_back", datetime.date(2022, 3, 4)),
        (datetime.date, "March 4", "March fourth", "refused", "March 4"),
        (datetime.date, "1961-02-30", "February thirtieth, sixty-one", "refused", "1961-02-30"),
    ],
)
async def test_date_runs_only_if_proposal_matches_spoken_year(
    annotation, value, text, state, expected
):
    call = await propose(annotation, value, text)
    assert (call.state, call.arguments["value"]) == (state, expected)


@pytest.mark.parametrize(
    ("annotation", "value", "text", "state"),
    [
        (datetime.date, "2061-03-04", "March fourth, sixty-one", "read_back"),
        (datetime.date, "1861-03-04", "March fourth, sixty-one", "read_back"),
        (datetime.date, "1905-03-04", "March fourth, oh five", "read_back"),
        (datetime.datetime, "2061-03-04T00:00", "March fourth, sixty-one", "read_back"),
        (Date, "March 4, 2061", "3/4/61", "read_back"),
        (str, "2061-03-04", "March fourth, sixty-one", "read_back"),
        (datetime.date, "2061-03-04", "March fourth, twenty sixty-one", "done"),
        (datetime.date, "1905-03-04", "March fourth, nineteen oh five", "done"),
        (datetime.date, "2005-03-04", "March fourth, oh five", "done"),
    ],
)
async def test_implausible_century_is_read_back_unless_spoken(annotation, value, text, state):
    assert (await propose(annotation, value, text)).state == state


@pytest.mark.parametrize("offset", [5, -95])
async def test_ambiguous_century_is_read_back(offset):
    year = datetime.date.today().year + offset
    call = await propose(datetime.date, f"{year}-03-04", f"March 4th, {year % 100:02}")
    assert (call.state, call.arguments["value"].year) == ("read_back", year)


@pytest.mark.parametrize("value", ["40 Elm Street", "12 Oak Street"])
async def test_value_from_scattered_words_is_read_back(value):
    call = await propose(str, value, "I've waited 40 minutes at 12 Elm Street, by Oak Avenue")
    assert (call.state, call.doubts) == ("read_back", ("not in the caller's words",))


@pytest.mark.parametrize(
    ("annotation", "value", "turns"),
    [
        (Identifier, "447", ["447 1902"]),
        (Identifier, "1902", ["447 1902"]),
        (Identifier, "447", ["447, um, 1902"]),
        (Identifier, "447", ["447 dash 1902"]),
        (Identifier, "447", ["447 and then 1902"]),
        (Identifier, "447", ["447", "1902"]),
        (Identifier, "202555", ["202, 555, 0147"]),
        (Identifier, "123", ["Order ABC 123"]),
        (Identifier, "ABC", ["Order ABC 123"]),
        (list[Identifier], ["447"], ["447 1902"]),
        (str, "555-0147", ["Call 202 555 0147"]),
        (int, 447, ["447 1902"]),
    ],
)
async def test_code_fragment_is_refused_once_and_then_read_back(annotation, value, turns):
    runner = ToolRunner([make_tool(annotation)], hold_s=0)
    for text in turns:
        add_turn(runner, text)
    first, second = [await runner.call("refill", {"value": value}) for _ in range(2)]
    assert first.state == "refused" and "only part" in first.output
    assert (second.state, second.doubts) == ("read_back", ("part of a longer code",))
    runner.read_back.played_s = 0.0
    add_turn(runner, "Yes.")
    assert (await runner.call("refill", {"value": value})).state == "done"


@pytest.mark.parametrize(
    ("annotation", "value", "turns"),
    [
        (Identifier, "4471902", ["447 1902"]),
        (Identifier, "4471902", ["44, 447 1902"]),
        (Identifier, "4471902", ["4471902", "202 555 0147"]),
        (Identifier, "2025550147", ["4471902, 202 555 0147"]),
        (Identifier, "2025550147", ["+1 2025550147"]),
        (Identifier, "447", ["Born March 4th, 1961, 447"]),
        (Identifier, "214", ["Room 214, 3 nights"]),
        (Identifier, "214", ["Rooms 214 and 215"]),
        (Identifier, "K42", ["K42, K43"]),
        (Identifier, "K42", ["K42, I think"]),
        (int, 500, ["500 USD"]),
        (int, 1500, ["Under 1500, 2 bedrooms"]),
    ],
)
async def test_complete_code_next_to_other_value_runs(annotation, value, turns):
    assert (await propose(annotation, value, *turns)).state == "done"


async def test_repeated_change_after_again_is_read_back():
    runner = ToolRunner([make_tool(str)], hold_s=0)
    states = []
    for text, value in [
        ("Twelve Main Street", "twelve Main Street"),
        ("Thanks", "12 Main Street."),
        ("Can you say that again?", "12 Main Street"),
    ]:
        add_turn(runner, text)
        states.append((await runner.call("refill", {"value": value})).state)
    assert states == ["done", "repeated", "read_back"]
