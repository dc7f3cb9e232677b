"""Creates the configured scorer without importing LiveKit or a speech model."""

import functools
from typing import TYPE_CHECKING

from health.builtin import BuiltinScorer
from health.fallback import FallbackScorer
from health.scorer import Scorer
from voice.errors import UserError
from voice.local.hub import CACHE_DIRECTORY, fetch_model_file
from voice.settings import VoiceSettings

if TYPE_CHECKING:
    import aic_sdk


def create_scorer(settings: VoiceSettings) -> Scorer:
    """Create a scorer for one call or file. The first in a process may block to load its model."""
    # This also loads the built-in models under Tyto, so that its fallback downloads nothing.
    builtin_scorer = _create_builtin_scorer()
    if not settings.tyto_license:
        return builtin_scorer
    from health.tyto import TytoScorer

    return TytoScorer(load_tyto_model(), settings.tyto_license.get_secret_value())


def create_call_scorer(settings: VoiceSettings) -> Scorer:
    """Like `create_scorer`, but the built-in scorer takes over if Tyto fails."""
    scorer = create_scorer(settings)
    return FallbackScorer(scorer, _create_builtin_scorer) if settings.tyto_license else scorer


def _create_builtin_scorer() -> Scorer:
    return BuiltinScorer(fetch_model_file)


@functools.cache
def load_tyto_model() -> aic_sdk.Model:
    from health import tyto

    try:
        return tyto.load_model(tyto.download_model(CACHE_DIRECTORY))
    except tyto.TytoError as error:
        raise UserError(f"{error} (ROADSIDE_SCORER=builtin does not need this model)") from None
