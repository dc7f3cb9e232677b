from pathlib import Path

import pytest

from dispatch.area import ServiceArea
from dispatch.fields import FORM
from tests.support.phrases import parse_text
from voice.errors import UserError

EXAMPLE_PATH = Path(__file__).parents[2] / "examples" / "service_area.toml"
AREA = ServiceArea.load(EXAMPLE_PATH)


def parse_location_proposal(text, area=AREA):
    (proposal,) = parse_text(text, "location", area=area).proposals
    return proposal


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I-95 north, mile 150", None),
        ("I-495 west, exit 57B", None),
        ("12 Elm Street in Vienna", None),
        ("12 Elm Street in Leesburg", ("town", "I don't have Leesburg in my area.")),
        ("12 Elm Street in Quillmont", None),
        ("I-95 north, mile 152, near Dumfries", None),
        ("County Road 9 and Elm Street in Herndon", None),
        ("Route 606 east at Elm Street in Herndon", None),
        ("Route 606 east", ("road", "I don't have Route six oh six in my area.")),
        ("I-16 east in Herndon", ("road", "I don't have Interstate sixteen in my area.")),
        ("I-95 north in Maryland", ("town", "I only cover Virginia.")),
        ("I-16 east", ("road", "I don't have Interstate sixteen in my area.")),
        (
            "Route 15 east",
            ("road", "I don't have Route fifteen in my area. I do have U S fifty, five zero."),
        ),
        ("I-95 east, mile 900", ("direction", "Interstate ninety-five runs north and south here.")),
        (
            "I-66 east, exit 4",
            ("position", "The exits on Interstate sixty-six run from forty to seventy-five here."),
        ),
        (
            "I-66 east, mile 0",
            (
                "position",
                "The mile markers on Interstate sixty-six run from forty to seventy-five here.",
            ),
        ),
    ],
)
def test_find_objection_returns_invalid_part_and_prompt(text, expected):
    assert AREA.find_objection(parse_location_proposal(text).value) == expected


@pytest.mark.parametrize(
    ("text", "part", "expected_name"),
    [
        ("on the Beltway", "road", "I-495"),
        ("on 95 north", "road", "I-95"),
        ("Route 50 west", "road", "US-50"),
        ("12 Gallows", "road", "Gallows Road"),
    ],
)
def test_alias_resolves_to_listed_name_and_is_flagged_as_guessed(text, part, expected_name):
    proposal = parse_location_proposal(text)
    assert getattr(proposal.value, part) == expected_name
    assert "guessed_word" in proposal.doubts


def test_highway_location_defaults_to_area_state_and_needs_no_town():
    location = parse_location_proposal("I-95 north, mile 150").value
    assert location.state == "VA"
    assert FORM["location"].get_optional_parts(location) == ("shoulder",)


def test_find_objection_checks_every_segment_of_a_road(tmp_path):
    path = tmp_path / "area.toml"
    path.write_text(
        '[[roads]]\nname = "Interstate 5"\nmarkers = [0, 9]\n'
        '[[roads]]\nname = "i5"\nmarkers = [30, 40]'
    )
    area = ServiceArea.load(path)
    assert area.find_objection(parse_location_proposal("I-5 mile 35", area).value) is None
    assert area.find_objection(parse_location_proposal("I-5 mile 20", area).value)[0] == "position"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            '[[roads]]\nname = "I-5"\ndirections = ["North", "SB"]',
            {"directions": ("north", "south")},
        ),
        ('[[roads]]\nname = "I-5"\ndirections = "Eastbound, W"', {"directions": ("east", "west")}),
        ('[[roads]]\nname = "I-5"\naliases = "Beltway"', {"aliases": ("Beltway",)}),
        ('[roads]\nname = "I-5"', {}),
        ('roads = ["Interstate 5"]', {}),
    ],
)
def test_load_accepts_informal_values(tmp_path, content, expected):
    path = tmp_path / "area.toml"
    path.write_text(f'towns = "Kent"\n{content}')
    area = ServiceArea.load(path)
    assert area.towns == ("Kent",)
    assert [road.model_dump(exclude_defaults=True) for road in area.roads] == [
        {"name": "I-5", **expected}
    ]


def test_load_accepts_bom_and_crlf(tmp_path):
    path = tmp_path / "area.toml"
    path.write_bytes(EXAMPLE_PATH.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert ServiceArea.load(path) == AREA


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (None, "No such file"),
        (b"state = VA", "line 1"),
        (b'state = "Narnia"', "state: 'Narnia' is not a US state"),
        (b'[[roads]]\nname = "I-5"\nmarkers = [9, 1]', "roads #1 markers"),
        (b'[[roads]]\nname = "I-5"\nmarker = [1, 9]', "roads #1 marker: .*nearest one is markers"),
        (b'[[road]]\nname = "I-5"', "road: .*nearest one is roads"),
        (b'[[roads]]\nName = "I-5"', "Name: .*nearest one is name"),
        (b'[[roads]]\nname = "I-5"\ntowns = ["Kent"]', "towns: .*move it above"),
        (b'[[roads]]\nname = "I-5"\nexits = "1-9"', r"exits: expected \[minimum, maximum\]"),
        (b'[[roads]]\nname = "I-5"\ndirections = ["up"]', "directions #1: .*'north'"),
        (b"", "the service area is empty"),
        (b'# state = "VA"\ntowns = []', "the service area is empty"),
        (b'[[roads]]\nname = " "', "roads #1 name"),
        ('state = "VA"'.encode("utf-16"), "UTF-8"),
    ],
)
def test_load_invalid_file_raises_error_with_path_and_cause(tmp_path, content, expected_message):
    path = tmp_path / "area.toml"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UserError, match=f"area.toml: .*{expected_message}"):
        ServiceArea.load(path)
