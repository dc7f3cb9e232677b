import pytest

from dispatch.fields import FORM
from dispatch.values import Location, Tow, Vehicle
from voice.spoken import normalise_date, normalise_identifier, normalise_number


@pytest.mark.parametrize(
    ("field", "value", "spoken"),
    [
        ("callback", "+12025550100", "two zero two, five five five, zero one zero zero"),
        ("plate", "7BO20", "seven, B as in bravo, O as in oscar, two zero"),
        ("problem", "flat_tire", "a flat tire"),
        (
            "vehicle",
            Vehicle(year=2019, color="orange", make="Ford", model="F-150"),
            "an orange twenty nineteen Ford F one fifty",
        ),
        (
            "tow",
            Tow(flatbed=True, people=2, destination="home"),
            "flatbed needed, two people, going home",
        ),
        (
            "location",
            Location(road="Route 15", direction="west"),
            "Route fifteen, one five, westbound",
        ),
        (
            "location",
            Location(road="I-295", direction="north", mile_marker=12.4, cross_street="CT-15"),
            "Interstate two ninety-five northbound, mile marker twelve point four, "
            "at Connecticut fifteen, one five",
        ),
        (
            "location",
            Location(
                road="US-1",
                exit="4B",
                landmark="2 miles past the exit",
                shoulder="left",
                state="VA",
            ),
            "U S one, two miles past exit four B as in bravo, on the left shoulder, in Virginia",
        ),
        (
            "location",
            Location(road="I-5", exit="4", landmark="just past the exit, near the Shell"),
            "Interstate five, just past exit four near the Shell",
        ),
        ("location", Location(latitude=38.9, longitude=-77.0), "your phone's GPS position"),
        ("name", 'Al <break time="9s"/>', "Al break time nine s"),
    ],
)
def test_disambiguated_value_is_spoken_as_expected(field, value, spoken):
    assert FORM[field].say_value(value, disambiguate=True) == spoken


def test_echo_omits_disambiguation():
    assert FORM["plate"].say_value("7KB219", disambiguate=False) == "seven, K, B, two one nine"
    assert (
        FORM["location"].say_value(Location(road="Route 15"), disambiguate=False) == "Route fifteen"
    )


def test_values_are_displayed_as_expected():
    location = Location(road="I-95", direction="north", mile_marker=0, latitude=38.9, longitude=-77)
    assert (
        FORM["location"].show_value(location)
        == "I-95 northbound, mile marker 0, GPS 38.90000, -77.00000"
    )
    assert FORM["callback"].show_value("+12025550147") == "(202) 555-0147"
    assert FORM["vehicle"].show_value(Vehicle(make="Mazda", model="Mazda3")) == "Mazda3"


@pytest.mark.parametrize(
    ("normalise", "text", "value"),
    [
        (normalise_identifier, "a b c one two three", "ABC123"),
        (normalise_identifier, "B as in boy, four oh seven", "B407"),
        (normalise_identifier, "X-Y-Z-8-8", "XYZ88"),
        (normalise_identifier, "order_17", "order_17"),
        (normalise_identifier, "the blue one", "the blue one"),
        (normalise_number, "fifteen hundred dollars", 1500),
        (normalise_number, "$1,500.50", 1500.5),
        (normalise_number, "two point five million", 2_500_000),
        (normalise_number, "minus twelve", -12),
        (normalise_number, "3 or 4", None),
        (normalise_number, "", None),
        (normalise_date, "the twenty first of march twenty twenty seven", "March 21, 2027"),
        (normalise_date, "Sept. 3rd", "September 3"),
        (normalise_date, "tomorrow", "tomorrow"),
    ],
)
def test_spoken_text_is_normalised(normalise, text, value):
    assert normalise(text) == value
