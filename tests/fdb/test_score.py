import json
from dataclasses import asdict

import pytest

from fdb_eval.data import ExpectedCall, Result, Scenario, read_scenarios
from fdb_eval.mocks import LATENCY_MS, LatencySampler
from fdb_eval.scoring import score_result, uses_retracted_value
from tests.support.shared import get_shared_path
from voice.errors import UserError


def test_exact_match_agrees_with_the_official_scorer():
    scenarios = read_scenarios(get_shared_path("fdb/benchmark_data_v2.even.json"))
    lines = get_shared_path("fdb/scorer_cases.jsonl").read_text().splitlines()
    assert len(lines) == 230
    for case in map(json.loads, lines):
        scores = asdict(score_result(scenarios[case["example_id"]], Result(**case)))
        assert {key: round(value, 3) for key, value in scores.items()} == {
            key: case[key] for key in scores
        }, (case["example_id"], case["change"])


@pytest.fixture
def save_result(tmp_path):
    def write(directory, encoding="utf-8", **result):
        path = tmp_path / "results" / directory / "result_roadside.json"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(result), encoding=encoding)
        return path

    return write


def make_booking_calls(name, **timestamps):
    return [{"function": "book_flight", "args": {"passenger_name": name}, **timestamps}]


def test_score_averages_over_results_and_counts_crash_as_failure(run_fdb, save_result):
    save_result(
        "trip_a_1",
        "utf-8-sig",
        example_id="trip_a",
        actual_tool_calls=make_booking_calls("ann_ray "),
    )
    save_result(
        "trip_a_2",
        example_id="trip_a",
        actual_tool_calls=make_booking_calls("Ann"),
        transcript="Booked.",
    )
    save_result(
        "trip_a_3",
        example_id="trip_a",
        actual_tool_calls=make_booking_calls("Ann Ray"),
        error="boom",
    )
    save_result("trip_a_4", example_id="trip_a", transcript=None)
    save_result("other_1", example_id="other")
    summary = run_fdb("score", "--json")
    metrics = [summary[key] for key in ("pass_rate", "f1", "argument_accuracy", "turn_take_rate")]
    assert metrics == [0.25, 0.5, 0.25, 0.25]
    assert summary["by_domain"]["travel"]["results"] == 4
    assert summary["scenarios_without_result"] == ["shop_a"]
    assert summary["results_without_scenario"] == ["other_1"]
    assert "1 of 4 passed; 1 crashed." in run_fdb("score")


def test_latencies_are_measured_from_end_of_speech(run_fdb, save_result):
    calls = make_booking_calls("Ann Ray", timestamp_start=11.0, timestamp_end=13.0)
    save_result(
        "trip_a",
        example_id="trip_a",
        actual_tool_calls=calls,
        user_speech_end_s=10.0,
        agent_speech_starts_s=[4.0, 11.5, 14.0],
    )
    means = {
        name: statistics["mean"]
        for name, statistics in run_fdb("score", "--json")["latency"].items()
    }
    assert means == {"first_word_s": 1.5, "first_call_s": 1.0, "answer_s": 4.0}


def test_html_report_escapes_transcripts_and_arguments(run_fdb, save_result, tmp_path):
    script = "<script>alert(1)</script>"
    save_result(
        "trip_a", example_id="trip_a", actual_tool_calls=make_booking_calls(script), heard=[script]
    )
    run_fdb("score", "--html", tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text()
    assert "<script>" not in html and html.count("&lt;script&gt;") == 2


def test_invalid_input_error_names_the_file_or_option(run_fdb, save_result, benchmark_file):
    with pytest.raises(UserError, match=r"no result_roadside\.json"):
        run_fdb("score")
    with pytest.raises(UserError, match="--provider"):
        run_fdb("score", "--provider", "../x")
    save_result("trip_a", example_id="trip_a").write_text("{")
    with pytest.raises(UserError, match=r"trip_a.result_roadside\.json: Invalid JSON"):
        run_fdb("score")
    benchmark_file.write_text('{"scenarios": [{"id": "../up", "expected_tool_calls": []}]}')
    with pytest.raises(UserError, match=r"scenarios\.0\.id"):
        run_fdb("score")


@pytest.mark.parametrize("profile", LATENCY_MS)
def test_latency_is_seeded_and_within_its_profile(profile):
    first, second = LatencySampler(profile, "seed"), LatencySampler(profile, "seed")
    low, high = LATENCY_MS[profile]
    for index in range(5):
        growth = 1.5**index if profile == "degraded" else 1
        delay_s = first.sample_delay_s()
        assert delay_s == second.sample_delay_s()
        assert low * growth <= delay_s * 1000 <= high * growth


@pytest.mark.parametrize(("room", "expected"), [("b-2", True), ("C3", False)])
def test_retracted_value_matches_only_the_corrected_call(room, expected):
    original, corrected = {"room": "B2", "nights": 1}, {"room": "B2", "nights": 4}
    scenario = Scenario(
        id="stay",
        expected_tool_calls=[{"function": "reserve", "args": corrected}],
        state_rollback_details={"original_param": original, "corrected_param": corrected},
    )
    call = ExpectedCall(function="reserve", args={"room": room, "nights": 1})
    assert uses_retracted_value(scenario, [call]) == expected
