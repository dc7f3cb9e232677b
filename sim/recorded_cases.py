"""`roadside hear` for cases with audio, which need the STT and the scorer."""

from collections.abc import Callable, Sequence
from typing import Any

from dispatch.calibration import get_policy
from dispatch.dialogue import Dialogue
from dispatch.keyterms import list_keyterms
from dispatch.settings import IntakeSettings
from health.scores import Samples
from sim.cases import Case, create_result, evaluate_case, evaluate_text_case, prepare_question
from sim.offline import add_background, transcribe_turns
from voice.audio_files import read_audio
from voice.errors import UserError
from voice.parts import Models, Parts
from voice.settings import VoiceSettings

MAX_AUDIO_S = 120
_NO_ANSWER: dict[str, Any] = {
    "value": None,
    "state": "incomplete",
    "risk": None,
    "error_probability": None,
    "reasons": [],
    "danger": False,
    "danger_suspected": False,
    "heard": [],
}


async def evaluate_cases(
    cases: Sequence[Case], settings: IntakeSettings, on_result: Callable[[dict[str, Any]], None]
) -> None:
    """Call `on_result` for every case. A case whose file cannot be read gets an `error`."""
    voice_settings, models = VoiceSettings.load(), None
    for case in cases:
        if case.audio is None:
            on_result(evaluate_text_case(case, settings))
            continue
        try:
            clip = read_audio(case.audio, max_duration_s=MAX_AUDIO_S)
        except UserError as error:
            on_result(create_result(case, _NO_ANSWER | {"error": f"{case.origin}: {error}"}))
            continue
        # Loaded after the first valid clip, so that a refusal takes little time and memory.
        models = models or Models.load(voice_settings, keyterms=list_keyterms(settings.area))
        try:
            async with models.for_call() as parts:
                on_result(await evaluate_audio_case(case, clip, parts, settings))
        except UserError as error:
            raise UserError(f"{case.origin}: {error}") from None


async def evaluate_audio_case(
    case: Case, clip: Samples, parts: Parts, settings: IntakeSettings
) -> dict[str, Any]:
    dialogue = Dialogue(settings, policy=get_policy(parts.scorer.name, parts.stt.model))
    prepare_question(case, dialogue)
    audio = add_background(clip)
    return evaluate_case(
        case, dialogue, await transcribe_turns(audio, dialogue, parts.stt, parts.scorer, settings)
    )
