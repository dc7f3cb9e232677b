"""Finds `ROADSIDE_` variables that no settings class reads."""

import importlib
import os
import sys
from dataclasses import dataclass

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA

from voice.environment import ENV_PREFIX, EnvSettings
from voice.errors import UserError

SETTINGS_MODULES = (
    "frontend.settings",
    "frontend.board.settings",
    "voice.settings",
    "dispatch.settings",
    "dispatch.store.settings",
    "sim.cache",
    "frontend.livekit_client",
    "dispatch.worker.settings",
    "fdb_eval.realtime",
)
"""Imported in this order until every variable is accounted for, so the slowest come last."""
_TEST_PREFIX = f"{ENV_PREFIX}TEST_"
_MISSPELLING_SIMILARITY = 75
"""Kubernetes defines ROADSIDE_SERVICE_PORT, which scores 75 against ROADSIDE_SERVICE_AREA."""


@dataclass(frozen=True)
class UnknownSetting:
    name: str
    nearest_name: str

    @property
    def is_misspelling(self) -> bool:
        """Any other name may belong to another program."""
        return (
            _compute_similarity(self.name, self.nearest_name) > _MISSPELLING_SIMILARITY
            or OSA.distance(self.name, self.nearest_name) == 1
        )

    def __str__(self) -> str:
        return f"{self.name} is not a setting: the nearest one is {self.nearest_name}"


def check_setting_names() -> None:
    """Raise `UserError` for a misspelled setting, and warn of any other unknown one."""
    unknown_settings = find_unknown_settings()
    if any(setting.is_misspelling for setting in unknown_settings):
        raise UserError("; ".join(map(str, unknown_settings)))
    for setting in unknown_settings:
        print(f"Warning: {setting}", file=sys.stderr)


def find_unknown_settings() -> list[UnknownSetting]:
    # Kubernetes defines ROADSIDE_LIVEKIT_PORT=tcp://... for a service named roadside-livekit.
    environment = (name for name, value in os.environ.items() if not value.startswith("tcp://"))
    names = {name.upper() for name in (*environment, *EnvSettings.read_env_file_names())}
    names = {name for name in names if name.startswith(ENV_PREFIX)}
    names = {name for name in names if not name.startswith(_TEST_PREFIX)}
    for module_name in SETTINGS_MODULES:
        if names <= _collect_variables().keys():
            return []
        importlib.import_module(module_name)
    variables = _collect_variables()
    documented_names = sorted(set(variables.values()))
    return [
        UnknownSetting(name, max(documented_names, key=lambda known: _rank_candidate(name, known)))
        for name in sorted(names - variables.keys())
    ]


def _collect_variables() -> dict[str, str]:
    """Map each accepted `ROADSIDE_` name to its documented name, which may be a vendor's."""
    classes = [EnvSettings]
    for parent in classes:
        classes += parent.__subclasses__()
    variables = {}
    for settings_class in classes:
        for name, field in settings_class.model_fields.items():
            variable, alias = ENV_PREFIX + name.upper(), field.validation_alias
            variables[variable] = alias if isinstance(alias, str) else variable
    return variables


def _compute_similarity(name: str, other_name: str) -> float:
    return fuzz.ratio(name.removeprefix(ENV_PREFIX), other_name.removeprefix(ENV_PREFIX))


def _rank_candidate(name: str, candidate: str) -> tuple[bool, float]:
    return OSA.distance(name, candidate) == 1, _compute_similarity(name, candidate)
