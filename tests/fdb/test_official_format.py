"""The tools and the results agree with the benchmark's official agent and scripts."""

import json

import numpy as np
import pytest

from fdb_eval.agent_speech import AgentSpeechRecorder
from fdb_eval.data import Result
from fdb_eval.mocks import LatencySampler, MockTools
from tests.support.fakes import FakeSTT


def test_tool_schemas_match_the_official_signatures():
    mocks = MockTools(LatencySampler("instant", ""), lambda: 0)
    schemas = {tool.name: tool.schema["parameters"] for tool in mocks.tools}
    optional_parameters = {
        (name, parameter)
        for name, schema in schemas.items()
        for parameter in schema["properties"].keys() - schema["required"]
    }
    assert optional_parameters == {
        ("calculate_commute", "mode"),
        ("search_products", "max_price"),
        ("add_to_cart", "quantity"),
    }
    assert schemas["update_search_filter"]["properties"]["value"]["type"] == "string"
    assert "enum" not in schemas["calculate_commute"]["properties"]["mode"]


def test_scenario_latency_applies_only_on_request(run_fdb, models, benchmark_file):
    benchmark_file.write_text(benchmark_file.read_text().replace("instant", "glacial"))
    assert "trip_a: pass" in run_fdb("run", "--text", "--only", "trip_a")
    output = run_fdb("run", "--text", "--only", "trip_a", "--latency", "scenario", "--force")
    assert "unknown latency profile 'glacial'" in output


async def test_result_has_the_official_timing_fields():
    stt, now_s = FakeSTT(), 0.0
    recorder = AgentSpeechRecorder(lambda: now_s)
    for start_s, text in ((3.0, "One moment"), (7.0, "Booked")):
        for index, frame in enumerate(np.split(stt.make_speech(text, word_s=0.5), 10)):
            now_s = start_s + index * len(frame) / 16_000
            recorder.push(frame)
    result = Result(example_id="a", user_speech_end_s=2, asr_chunks=await recorder.transcribe(stt))
    saved = json.loads(result.model_dump_json())
    assert saved["user_speech_end_rel"] == 2
    assert saved["audio_agent_speech_start"] == pytest.approx(3)
    assert saved["asr_chunks"] == [
        {"text": "One", "timestamp": [3, 3.5]},
        {"text": "moment", "timestamp": [3.5, 4]},
        {"text": "Booked", "timestamp": [7, 7.5]},
    ]
    assert Result.model_validate(saved) == result
