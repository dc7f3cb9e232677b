"""The caller's name, said or spelled."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.dialogue import DialogueHarness
from tests.support.labelled import get_values, parse_labelled
from voice.spoken.spelling import NATO

# Each pair is what a recogniser writes, and the caller's own spelling.
FIRST_NAMES = [
    ("Erin", "Aaron"), ("Mike", "Myke"), ("Shawn", "Sean"), ("Phillip", "Filip"), ("Ian", "Iain"),
    ("Ann", "Anne"), ("Jeff", "Geoff"), ("Eileen", "Aileen"), ("Otto", "Otto"), ("Lee", "Li"),
]  # fmt: skip
LAST_NAMES = [
    ("Meyer", "Maier"), ("Clark", "Clarke"), ("Wu", "Woo"), ("Oakley", "Oakleigh"),
    ("Schwartz", "Swartz"), ("Young", "Yung"), ("Abbot", "Abbott"), ("Ivanov", "Iwanow"),
]  # fmt: skip
STYLES = [
    "-".join,
    " ".join,
    ", ".join,
    lambda letters: " ".join(letters).lower(),
    lambda letters: re.sub(r"(\w) \1", r"double \1", " ".join(letters)),
    lambda letters: ", ".join(NATO[letter] for letter in letters),
    lambda letters: ", ".join(f"{letter} as in {NATO[letter]}" for letter in letters),
    lambda letters: ", ".join(f"{letter} for {NATO[letter].title()}" for letter in letters),
]
TEMPLATES = [
    "name | [{heard_first} {heard_last}](name), that's {first}, and then {last}. |",
    "name | [{heard_first}](name), spelled {first}, last name [{heard_last}](name), {last}. |",
    "name | First name {first}, last name {last}. |",
    "name | Last name {last}, first name {first}. |",
    "read_back.name | No, it's {first}. The last name is {last}. | no",
]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(*map(st.sampled_from, (FIRST_NAMES, LAST_NAMES, STYLES, TEMPLATES)))
def test_spelled_name_is_taken_as_spelled(first, last, style, template):
    line = template.format(
        heard_first=first[0],
        heard_last=last[0],
        first=f"[{style(first[1].upper())}](spelling)",
        last=f"[{style(last[1].upper())}](spelling)",
    )
    known = {"name": f"{first[0]} {last[0]}"} if line.startswith("read_back") else {}
    assert get_values(parse_labelled(line, known=known)) == {"name": f"{first[1]} {last[1]}"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("it's [dolores van dyke](name)", "Dolores van Dyke"),
        ("Last name [Ito](name), first name [Ken](name)", "Ken Ito"),
        ("[Gus](name). [Gus Webb](name).", "Gus Webb"),
        ("my wife [Ida](name:other) left, I'm [Abe](name)", "Abe"),
        ("[Rosa](name) Hurt", "Rosa Hurt"),
        ("[Jo](name), [J-O](spelling), [Kim](name)", "Jo Kim"),
        ("it says [Robert](name) but I go by [Skip](name)", "Skip"),
        ("um, Zbigniew", "Zbigniew"),
        ("[Nina Gray](name), [G-R-E-Y](spelling)", "Nina Grey"),
        ("[Win](name), [N-G-U-Y-E-N](spelling)", "Nguyen"),
        ("[Tom Reed](name), [T H O M R E A D](spelling)", "Thom Read"),
        ("[J-O, K-I-M](spelling)", "Jo Kim"),
        ("[McKay](name), [M C K A Y](spelling)", "McKay"),
        ("[O apostrophe D A Y](spelling)", "O'Day"),
        ("[E-L-I](spelling:negated), sorry, [E-L-L-I-E](spelling)", "Ellie"),
        ("[Mark](name) with a C", "Marc"),
        ("[Hanna Cole](name), with an H", "Hannah Cole"),
    ],
)
def test_name_is_assembled_from_its_parts(text, expected):
    assert get_values(parse_labelled(f"name | {text} |")) == {"name": expected}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("no, [B-R-O-W-N-E](spelling)", "Carl Browne"),
        ("no, the last name is [Diaz](name)", "Carl Diaz"),
        ("no, it's with a K", "Karl Brown"),
        ("no, [Ruth Ames](name)", "Ruth Ames"),
    ],
)
def test_correction_keeps_the_rest_of_the_name(text, expected):
    result = parse_labelled(f"read_back.name | {text} | no", known={"name": "Carl Brown"})
    assert get_values(result) == {"name": expected}


@pytest.mark.parametrize(
    "line",
    [
        "name | one moment | hold",
        "name | okay thanks |",
        "name | it's the company's van and I only drive it |",
        "anything_else | this is [Allstate](name), correct? | identity",
        "problem | my brother [Lou](name:other) tried to jump it | tow",
        "location.town | [Sequim](city), [S-E-Q-U-I-M](spelling) |",
    ],
)
def test_other_words_are_not_a_name(line):
    assert "name" not in get_values(parse_labelled(line))


def test_spelled_name_is_read_back_with_its_letters():
    call = DialogueHarness().advance_to("name")
    assert "Nina Grey, G R E Y." in call.say("Nina Gray, that's G-R-E-Y.")
    call.say("yes")
    field = call.get_field("name")
    assert (field.value, field.state) == ("Nina Grey", "confirmed")
