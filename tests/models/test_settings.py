from unittest.mock import create_autospec

import aic_sdk as aic
import pytest

from voice import scorers
from voice.doctor import describe_settings, verify_credentials
from voice.errors import UserError
from voice.settings import VoiceSettings


@pytest.fixture
def load_settings(monkeypatch):
    def load_settings(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return VoiceSettings.load()

    return load_settings


def get_selected_models(settings):
    return {remote.stage: (remote.vendor, remote.model) for remote in settings.get_remote_models()}


def test_no_keys_selects_local_models(load_settings):
    settings = load_settings()
    assert get_selected_models(settings) == {}
    assert all(line.endswith("on this machine") for line in describe_settings(settings))
    assert "Tyto" not in scorers.create_scorer(settings).name


def test_vendor_key_selects_only_its_stage(load_settings):
    assert get_selected_models(load_settings(OPENAI_API_KEY="k")) == {
        "llm": ("openai", "gpt-6-luna")
    }
    settings = load_settings(DEEPGRAM_API_KEY="k", CARTESIA_API_KEY="k", ROADSIDE_LLM=" Local ")
    assert get_selected_models(settings) == {
        "stt": ("deepgram", "nova-3"),
        "tts": ("cartesia", "sonic-3.5"),
    }
    assert "audio off this machine to api.deepgram.com" in describe_settings(settings)[0]


def test_description_distinguishes_loopback_from_remote_server(load_settings):
    settings = load_settings(
        ROADSIDE_STT="org/model@http://localhost:8000/v1/", ROADSIDE_LLM="a:8b@https://llm.test/v1"
    )
    assert settings.get_remote_model("stt").url == "http://localhost:8000/v1"
    stt, llm, *_ = describe_settings(settings)
    assert "on this machine" in stt and "words off this machine to llm.test" in llm


@pytest.mark.parametrize(
    ("variable", "value", "expected_variable"),
    [
        ("ROADSIDE_STT", "deepgram", "DEEPGRAM_API_KEY"),
        ("ROADSIDE_STT", "cartesia", "ROADSIDE_STT"),
        ("ROADSIDE_LLM", "http://localhost:8000/v1", "ROADSIDE_LLM"),
        ("ROADSIDE_LLM", "m@http://localhost:99999/v1", "ROADSIDE_LLM"),
        ("ROADSIDE_LLM", "m@https://me:secret@llm.test/v1", "ROADSIDE_LLM"),
        ("ROADSIDE_SCORER", "tyto", "AIC_SDK_LICENSE"),
        ("ROADSIDE_SCORER", "best", "ROADSIDE_SCORER"),
        ("ROADSIDE_PIPER_VOICE", "john", "ROADSIDE_PIPER_VOICE"),
        ("OPENAI_BASE_URL", "http://llm.test/v1", "OPENAI_BASE_URL"),
        ("CARTESIA_API_KEY", "\u201csecret\u201d", "CARTESIA_API_KEY"),
    ],
)
def test_invalid_setting_gives_one_line_error_naming_variable(
    load_settings, variable, value, expected_variable
):
    with pytest.raises(UserError, match=f"^{expected_variable}: [^\n]+$") as raised:
        load_settings(**{variable: value})
    assert "secret" not in str(raised.value)


def test_blank_key_is_unset_and_padded_key_is_stripped(load_settings):
    settings = load_settings(DEEPGRAM_API_KEY="  ", OPENAI_API_KEY=" secret\r")
    assert list(get_selected_models(settings)) == ["llm"]
    assert settings.get_remote_model("llm").key.get_secret_value() == "secret"
    assert "secret" not in repr(settings) + repr(settings.get_remote_models())


@pytest.fixture
def analyzer_pair(monkeypatch):
    """The real analyser would check its licence with ai-coustics."""
    model = create_autospec(aic.Model, instance=True)
    model.get_optimal_block_size.return_value = 240
    monkeypatch.setattr(scorers, "load_tyto_model", lambda: model)
    monkeypatch.setattr(aic, "analyzer_pair", create_autospec(aic.analyzer_pair))
    return aic.analyzer_pair


def test_licence_selects_tyto_unless_overridden(load_settings, analyzer_pair):
    assert scorers.create_scorer(load_settings(AIC_SDK_LICENSE="k")).name == "Tyto"
    assert scorers.create_scorer(load_settings(ROADSIDE_SCORER="local")).name != "Tyto"


async def test_rejected_licence_aborts_startup(load_settings, analyzer_pair):
    settings = load_settings(AIC_SDK_LICENSE="k")
    analyzer_pair.side_effect = aic.LicenseExpiredError("expired")
    with pytest.raises(UserError, match=r"^AIC_SDK_LICENSE: refused"):
        await verify_credentials(settings)
    analyzer_pair.side_effect = aic.ProcessingNotAllowedError("no contact")
    (warning,) = await verify_credentials(settings)
    assert "AIC_SDK_LICENSE" in warning
