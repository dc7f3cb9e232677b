"""The catalogue of makes and models."""

import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files


@dataclass(frozen=True)
class Model:
    make: str
    name: str


def normalise_name(name: str) -> str:
    """Return the lookup key for `name`: "crv" for "CR-V" and "C R V"."""
    return re.sub("[^a-z0-9]", "", name.lower().replace("&", "and"))


def _load_catalogue() -> tuple[dict[str, str], dict[str, list[Model]]]:
    table = tomllib.loads(files(__package__).joinpath("vehicles.toml").read_text("utf-8"))
    makes: dict[str, str] = {}
    models: dict[str, list[Model]] = defaultdict(list)
    for make_forms, entries in table["models"].items():
        make = make_forms.split("|")[0]
        makes |= {normalise_name(form): make for form in make_forms.split("|")}
        for forms in (entry.split("|") for entry in entries.split(", ")):
            for form in forms:
                models[normalise_name(form)].append(Model(make, forms[0]))
    return makes, dict(models)


MAKES, MODELS = _load_catalogue()


@lru_cache(maxsize=128)
def get_models(make: str | None) -> tuple[str, ...]:
    """Return the names of the models of `make`, or of every make if it is None."""
    entries = (model for models in MODELS.values() for model in models)
    return tuple(sorted({model.name for model in entries if is_make(model, make)}))


def is_make(model: Model, make: str | None) -> bool:
    """Return whether `model` is of `make`, in any case. None stands for every make."""
    return make is None or model.make.lower() == make.lower()
