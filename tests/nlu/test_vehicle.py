"""The vehicle, from labelled slots and through the dialogue."""

import pytest

from dispatch.fields import FORM
from dispatch.nlu.vehicle import repair
from dispatch.nlu.vehicle.catalogue import MAKES, MODELS, get_models
from dispatch.nlu.vehicle.suggestions import find_suggestions
from dispatch.values import Vehicle
from tests.support.dialogue import DialogueHarness
from tests.support.labelled import get_values, parse_labelled

SILVERADO = Vehicle(color="red", make="Chevrolet", model="Silverado")


def parse_proposal(line, **context):
    return parse_labelled(line, **context).get_proposal("vehicle")


@pytest.mark.parametrize(
    ("text", "make", "model"),
    [
        ("[Honda](make) [Accord Hybrid](model)", "Honda", "Accord Hybrid"),
        ("[gmc](make) [sierra thirty five hundred hd](model)", "GMC", "Sierra 3500 HD"),
        ("a [rav four prime](model)", "Toyota", "RAV4 Prime"),
        ("[f two fifty](model)", "Ford", "F-250"),
        ("[KIA](make) [SOUL](model)", "KIA", "SOUL"),
        ("[Ford](make) [F250](model)", "Ford", "F250"),
        ("[Packard](make) [Super Eight](model)", "Packard", "Super Eight"),
        ("[mercedes](make) [s l k two thirty](model)", "Mercedes-Benz", "SLK230"),
        ("[Mercedes](make) [GLK-Class](model)", "Mercedes-Benz", "GLK-Class"),
        ("[Dodge](make) [Ram](make) [3500](model)", "Dodge", "Ram 3500"),
        ("[Range Rover](make) [Velar](model)", "Land Rover", "Range Rover Velar"),
        ("[Ford](make) [Econoline](model) [Wagon](body)", "Ford", "Econoline Wagon"),
        ("[Ford](make) [Taurus](model) [wagon](body)", "Ford", "Taurus"),
        ("a [Sierra](model), the [2500](model)", "GMC", "Sierra 2500"),
        ("[Accord](model) [Honda](make)", "Honda", "Accord"),
        ("[Kia](make) [Rio](model) I think", "Kia", "Rio"),
        ("a [Kia](make) from Avis", "Kia", None),
        ("a [Voyager](model)", None, "Voyager"),
        ("[Kia](make) [Rio](model:negated), sorry, [Forte](model)", "Kia", "Forte"),
    ],
)
def test_model_name_is_kept_whole(text, make, model):
    assert parse_proposal(f"vehicle | {text} |").value == Vehicle(make=make, model=model)


@pytest.mark.parametrize(
    "line",
    [
        "problem | a [green](color:other) [Jeep](make:other) cut me off | accident",
        "problem | my aunt's [tan](color) [Buick](make:other) [Regal](model) can't jump it | tow",
        "vehicle | it isn't a [Honda](make:negated) |",
        "tow.destination | the [Subaru dealer](landmark:destination) |",
        "tow.destination | [Fairway](landmark:destination) [Ford](make) |",
        "problem | the [truck](body) won't start | battery",
    ],
)
def test_vehicle_that_is_not_described_as_own_is_ignored(line):
    assert parse_proposal(line) is None


def test_unlisted_model_is_kept_and_doubted():
    proposal = parse_proposal("vehicle | a [Toyota](make) [Corona](model) |")
    assert (proposal.value.model, proposal.doubts) == ("Corona", ("unusual",))


def test_catalogue_vehicles_round_trip():
    mismatches = []
    for model in sorted({model for models in MODELS.values() for model in models}, key=str):
        vehicle = Vehicle(make=model.make, model=model.name)
        spoken = FORM["vehicle"].say_value(vehicle, disambiguate=True).partition(" ")[2]
        for text in (FORM["vehicle"].show_value(vehicle), spoken):
            # As one slot, so that the catalogue must also find where the make ends.
            if parse_proposal(f"vehicle | [{text}](model) |").value != vehicle:
                mismatches.append(text)
    assert mismatches == []


def test_no_listed_model_is_repaired_to_another():
    swaps = [
        (make, name, other)
        for make in set(MAKES.values())
        for name in get_models(make)
        for other in get_models(make)
        if name != other and name.isalpha() and repair._is_misspelling(name.lower(), other.lower())
    ]
    assert swaps == []


@pytest.mark.parametrize(
    ("text", "make", "model"),
    [
        ("[Nissen](make) [Murano](model)", "Nissan", "Murano"),
        ("[Chevy](make) [Camero](model)", "Chevrolet", "Camaro"),
        ("[Toyoda](make) [Tacomma](model)", "Toyota", "Tacoma"),
    ],
)
def test_misspelled_name_is_repaired_as_a_guess(text, make, model):
    proposal = parse_proposal(f"vehicle | {text} |")
    assert (proposal.value, proposal.doubts) == (Vehicle(make=make, model=model), ("guessed_word",))


@pytest.mark.parametrize(
    "turns", [["No, it's a Chevy Camero."], ["No.", "It's a red Chevy Camero."]]
)
def test_caller_who_rejects_a_repair_keeps_their_word(turns):
    call = DialogueHarness().advance_to("vehicle")
    assert "Camaro" in call.say("It's a red Chevy Camero.")
    for turn in turns:
        call.say(turn)
    assert call.get_field("vehicle").value["model"] == "Camero"


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("no, it's the [2500](model)", {"model": "Silverado 2500"}),
        ("no, a [Tundra](model)", {"make": "Toyota", "model": "Tundra"}),
        ("no, it's a [Ford](make)", {"make": "Ford", "model": None}),
        ("the [Silverado](model) is at home, this is a [Tahoe](model)", {"model": "Tahoe"}),
        ("no, [oh nine](number)", {"year": 2009}),
        ("no, [twenty](year) [eleven](year)", {"year": 2011}),
        ("[Chevy](make)'s right, but it's a [Tahoe](model)", {"model": "Tahoe"}),
        ("no, [light gray](color)", {"color": "gray"}),
    ],
)
def test_correction_changes_only_what_it_implies(text, changes):
    proposal = parse_proposal(f"read_back.vehicle | {text} | no", known={"vehicle": SILVERADO})
    assert proposal.value == SILVERADO.model_copy(update=changes)


def test_other_spelling_of_known_vehicle_is_not_a_correction():
    known = {"vehicle": Vehicle(make="Ford", model="F-150")}
    result = parse_labelled("read_back.vehicle | yes, an [F150](model) | yes", known=known)
    assert (get_values(result), result.answer) == ({}, "yes")


def test_body_style_is_shown_until_a_model_is_known():
    vehicle = parse_proposal("vehicle | a [gray](color) [minivan](body) |").value
    assert FORM["vehicle"].get_missing_parts(vehicle) == ("make",)
    assert FORM["vehicle"].show_value(vehicle) == "gray minivan"
    proposal = parse_proposal("vehicle.make | a [Sienna](model) |", known={"vehicle": vehicle})
    assert FORM["vehicle"].show_value(proposal.value) == "gray Toyota Sienna"
    assert not proposal.corrects


def test_name_in_capitals_is_not_spelled_out():
    spoken = FORM["vehicle"].say_value(Vehicle(make="KIA", model="SOUL"), disambiguate=True)
    assert spoken == "a Kia Soul"


@pytest.mark.parametrize(
    ("heard", "color", "doubts"),
    [
        ("rad", "red", ("guessed_word",)),
        ("back", "black", ("guessed_word",)),
        ("light", "white", ("guessed_word",)),
        ("Egyptian", "egyptian", ("unusual",)),
        ("dark", "dark", ("unusual",)),
        ("navy", "navy", ()),
        ("champagne metallic", "champagne", ()),
        ("light blue", "blue", ()),
    ],
)
def test_only_a_listed_color_has_no_doubt(heard, color, doubts):
    proposal = parse_proposal(f"vehicle | a [{heard}](color) [Kia](make) [Rio](model) |")
    assert (proposal.value.color, proposal.doubts) == (color, doubts)


@pytest.mark.parametrize(
    ("text", "is_unusual"),
    [
        ("[Packard](make)", True),
        ("[Kia](make) [Civic](model)", True),
        ("[Honda](make) [Civic Moses](model)", True),
        ("[Honda](make) [bondage](body)", True),
        ("[Honda](make) [Civic Hybrid](model)", False),
        ("[Honda](make) [station wagon](body)", False),
    ],
)
def test_any_unlisted_part_is_unusual(text, is_unusual):
    assert ("unusual" in parse_proposal(f"vehicle | a {text} |").doubts) == is_unusual


@pytest.mark.parametrize(
    ("make", "model", "expected"),
    [
        ("Honda", "Siavi", {"model": "CR-V"}),
        ("Honda", "CRB", {"model": "CR-V"}),
        ("Honda", "Odd Essay Touring", {"model": "Odyssey Touring"}),
        ("Nissan", "Outimer", {"model": "Altima"}),
        ("Chit", "Wrangler", {"make": "Jeep"}),
        ("Honda", "CRX", {}),
        ("Honda", "Civic", {}),
        ("Toyota", "GR Supra", {}),
        ("Packard", "Super Eight", {}),
    ],
)
def test_suggestion_is_the_listed_name_that_sounds_closest(make, model, expected):
    assert find_suggestions(Vehicle(make=make, model=model)) == expected
