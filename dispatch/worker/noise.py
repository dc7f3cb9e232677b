"""Noise filters for the caller's track. They precede the tap, so scores reflect them."""

import logging
from importlib import import_module

import aic_sdk as aic
import numpy as np
from livekit import rtc
from livekit.agents.utils.misc import is_cloud
from platformdirs import user_cache_path

from dispatch.worker.settings import FilterName, WorkerSettings
from health import tyto
from health.scores import SAMPLE_RATE
from voice.errors import UserError
from voice.pipe import to_frame, to_samples
from voice.settings import VoiceSettings

logger = logging.getLogger("roadside.worker")

FRAME_MS = 20
VOICE_FOCUS_MODEL = "quail-vf-2.2-l-16khz"
type NoiseFilter = rtc.FrameProcessor[rtc.AudioFrame] | rtc.NoiseCancellationOptions


class _Filter(rtc.FrameProcessor[rtc.AudioFrame]):
    _enabled = True

    @property
    def enabled(self) -> bool:
        return self._enabled

    @enabled.setter
    def enabled(self, value: bool) -> None:
        self._enabled = value

    def _close(self) -> None:
        self._enabled = False


class WebRtcFilter(_Filter):
    """WebRTC's stationary noise suppression. It does not remove interfering speech."""

    def __init__(self) -> None:
        self._module = rtc.AudioProcessingModule(noise_suppression=True, high_pass_filter=True)

    def _process(self, frame: rtc.AudioFrame) -> rtc.AudioFrame:
        self._module.process_stream(frame)
        return frame


class VoiceFocusFilter(_Filter):
    """ai-coustics Quail Voice Focus. An error disables it for the rest of the call."""

    def __init__(self, model: aic.Model, license_key: str) -> None:
        self._model = model
        self._license_key = license_key
        self._processor: aic.Processor | None = None

    def _process(self, frame: rtc.AudioFrame) -> rtc.AudioFrame:
        try:
            if self._processor is None:
                config = aic.ProcessorConfig(SAMPLE_RATE, frame.samples_per_channel)
                self._processor = aic.Processor(self._model, self._license_key, config)
            filtered = self._processor.process((to_samples(frame) / 32768).astype(np.float32))
        except Exception as error:  # The SDK's errors share no base class.
            logger.warning("the ai-coustics filter is off for this call: %r", error)
            self.enabled = False
            return frame
        return to_frame(np.clip(filtered * 32768, -32768, 32767).astype(np.int16))

    def _close(self) -> None:
        super()._close()
        self._processor = None  # ends its metered session


def find_filter_variable(settings: WorkerSettings, name: FilterName) -> str | None:
    """Return the environment variable that selects the filter `name`, if any."""
    if settings.noise_filter == name:
        return "ROADSIDE_NOISE_FILTER"
    return "ROADSIDE_PHONE_NOISE_FILTER" if settings.phone_noise_filter == name else None


def load_voice_focus_model() -> aic.Model:
    """Load the model, downloading it if it is not cached."""
    cache = user_cache_path("roadside-dispatch")
    try:
        return tyto.load_model(tyto.download_model(cache, VOICE_FOCUS_MODEL))
    except tyto.TytoError as error:
        raise UserError(f"the ai-coustics noise filter: {error}") from None


class NoiseFilters:
    """Loads the configured filters once. Raises `UserError` if one is unusable."""

    def __init__(self, settings: WorkerSettings, voice: VoiceSettings, url: str | None) -> None:
        self._settings = settings
        if variable := find_filter_variable(settings, "livekit"):
            if not is_cloud(url or ""):
                raise UserError(f"{variable}: livekit works only with LiveKit Cloud")
            try:
                noise_cancellation = import_module("livekit.plugins.noise_cancellation")
            except ImportError:
                hint = "install livekit-plugins-noise-cancellation"
                raise UserError(f"{variable}: {hint}") from None
            self._cloud_options: dict[bool, rtc.NoiseCancellationOptions] = {
                False: noise_cancellation.BVC(),
                True: noise_cancellation.BVCTelephony(),
            }
        if variable := find_filter_variable(settings, "ai-coustics"):
            if not voice.aic_license:
                raise UserError(f"{variable}: ai-coustics needs AIC_SDK_LICENSE")
            self._license_key = voice.aic_license.get_secret_value()
            self._model = load_voice_focus_model()

    def for_call(self, *, is_phone: bool) -> NoiseFilter | None:
        match self._settings.phone_noise_filter if is_phone else self._settings.noise_filter:
            case "webrtc":
                return WebRtcFilter()
            case "livekit":
                return self._cloud_options[is_phone]
            case "ai-coustics":
                return VoiceFocusFilter(self._model, self._license_key)
            case "off":
                return None
