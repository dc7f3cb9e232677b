"""Geographic vocabulary: states, road types and landmarks."""

from voice.spoken.tokens import make_vocabulary

STATES = {
    "AL": "Alabama", "AK": "Alaska", "AZ": "Arizona", "AR": "Arkansas", "CA": "California",
    "CO": "Colorado", "CT": "Connecticut", "DE": "Delaware", "DC": "District of Columbia",
    "FL": "Florida", "GA": "Georgia", "HI": "Hawaii", "ID": "Idaho", "IL": "Illinois",
    "IN": "Indiana", "IA": "Iowa", "KS": "Kansas", "KY": "Kentucky", "LA": "Louisiana",
    "ME": "Maine", "MD": "Maryland", "MA": "Massachusetts", "MI": "Michigan", "MN": "Minnesota",
    "MS": "Mississippi", "MO": "Missouri", "MT": "Montana", "NE": "Nebraska", "NV": "Nevada",
    "NH": "New Hampshire", "NJ": "New Jersey", "NM": "New Mexico", "NY": "New York",
    "NC": "North Carolina", "ND": "North Dakota", "OH": "Ohio", "OK": "Oklahoma", "OR": "Oregon",
    "PA": "Pennsylvania", "PR": "Puerto Rico", "RI": "Rhode Island", "SC": "South Carolina",
    "SD": "South Dakota", "TN": "Tennessee", "TX": "Texas", "UT": "Utah", "VT": "Vermont",
    "VA": "Virginia", "WA": "Washington", "WV": "West Virginia", "WI": "Wisconsin", "WY": "Wyoming",
}  # fmt: skip
STATE_CODES = {name.lower(): code for code, name in STATES.items()} | {"jersey": "NJ"}
STATE_NAMES = "|".join(sorted(STATE_CODES, key=len, reverse=True))

STREET_TYPES = {
    "street": "Street", "st": "Street", "avenue": "Avenue", "ave": "Avenue", "av": "Avenue",
    "road": "Road", "rd": "Road", "boulevard": "Boulevard", "blvd": "Boulevard", "drive": "Drive",
    "dr": "Drive", "lane": "Lane", "ln": "Lane", "court": "Court", "ct": "Court", "place": "Place",
    "pl": "Place", "way": "Way", "circle": "Circle", "cir": "Circle", "terrace": "Terrace",
    "trail": "Trail", "pike": "Pike", "alley": "Alley", "loop": "Loop", "crescent": "Crescent",
}  # fmt: skip
HIGHWAY_TYPES = {
    "highway": "Highway", "hwy": "Highway", "parkway": "Parkway", "pkwy": "Parkway",
    "turnpike": "Turnpike", "tpke": "Turnpike", "freeway": "Freeway", "fwy": "Freeway",
    "expressway": "Expressway", "expy": "Expressway", "thruway": "Thruway", "throughway": "Thruway",
    "tollway": "Tollway", "beltway": "Beltway", "skyway": "Skyway", "bypass": "Bypass",
    "causeway": "Causeway", "toll road": "Toll Road",
}  # fmt: skip
ANCHORS = {"exit": "the exit", "mile_marker": "the marker", "cross_street": "the crossing"}
"""The text by which `landmark` refers to another `Location` field: "2 miles past the exit"."""
CARDINAL_DIRECTIONS = ("north", "south", "east", "west")

GENERIC_LANDMARK_WORDS = make_vocabulary("""
    gas service fire police train bus weigh station rest area stop truck travel plaza toll booth
    welcome center parking lot garage deck driveway overpass underpass bridge tunnel water tower
    billboard school high elementary church hospital library post office bank mall shopping store
    grocery restaurant hotel motel park apartment apartments complex building barn house railroad
    tracks river big little old red white blue green
    """)
"""A landmark of only these words has no name: a town can have several."""
