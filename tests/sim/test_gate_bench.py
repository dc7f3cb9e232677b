import json
import math
import re
import shutil
from collections import Counter
from contextlib import aclosing, nullcontext
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from livekit import rtc
from livekit.agents import stt

from dispatch.dialogue import Dialogue
from dispatch.settings import IntakeSettings
from health.builtin import BuiltinScorer
from health.scores import SAMPLE_RATE, SpanRisk
from sim.audio.channel import Channel
from sim.audio.corpus import Corpus, Split
from sim.audio.telephone import read_telephone_answers
from sim.bench.gate import runner
from sim.bench.gate.audio_line import AudioLine, LineSetup
from sim.bench.gate.callers import CALLS_PER_CALLER, CONDITIONS, Caller, generate_calls
from sim.bench.gate.checkpoint import read_checkpoint, resume_checkpoint
from sim.bench.gate.command import gate
from sim.bench.gate.exchange import Request, Response, Silence
from sim.bench.gate.policies import Variant, build_variants
from sim.bench.gate.recognition_cache import hash_package
from sim.bench.gate.report import compute_calibration, compute_metrics
from sim.bench.gate.runner import run_variants
from sim.bench.gate.trial import Capture
from sim.bench.metrics import compute_rate
from sim.caller.pauses import insert_pause, split_at_comma
from sim.caller.policy import SpokenReply
from sim.caller.synthesizer import DEFAULT_VOICE, SPEECH_RMS
from sim.caller.truth import Truth
from tests.support.shared import get_shared_path
from voice import local
from voice.errors import UserError
from voice.forms.events import Asked, FieldView
from voice.forms.policy import TagPolicy
from voice.forms.topic import Question
from voice.hearing import Utterance, Word
from voice.local.whisper import Whisper

SETTINGS = IntakeSettings()
GOOD_AUDIO = SpanRisk(0.05, 0.05, burst=False, second_voice=False)
TRUTH = Truth(
    callback="2025550147",
    problem="fuel",
    plate="482913",
    name="Nancy Porter",
    location={"road": "I-95", "direction": "north", "mile_marker": 42, "state": "VA"},
    vehicle={"color": "blue", "make": "Honda", "model": "Civic"},
)
CALLER = Caller(1, TRUTH, DEFAULT_VOICE)


class FakeLine:
    """Transcribes exactly, but a burst turns the first `spoken` into `misheard`."""

    def __init__(self, spoken="", misheard=""):
        self._spoken, self._misheard = spoken, misheard
        self._now_s = 0.0

    async def run_exchange(self, request):
        prompt_ends_s = tuple(self._advance(2) for _ in request.prompts)
        for index, end_s in enumerate(prompt_ends_s):
            request.on_played(index, end_s)
        heard = request.reply or (None if request.ends_after_prompts else Silence(False))
        if isinstance(heard, SpokenReply):
            heard = Utterance(tuple(map(self._hear_word, heard.text.split())))
        return Response(self._advance(1), prompt_ends_s, bool(request.reply), heard)

    def _hear_word(self, text):
        word = Word(text, self._advance(0.1), self._advance(0.3), 1.0, GOOD_AUDIO)
        if text != self._spoken:
            return word
        self._spoken = ""
        return replace(word, text=self._misheard, audio=replace(GOOD_AUDIO, burst=True))

    def _advance(self, seconds):
        self._now_s += seconds
        return self._now_s


async def run_fake_call(caller, variants, *mishearing):
    """Return the trials by policy, and the number of lines that they needed."""
    lines = []

    def open_line(dialogue):
        lines.append(FakeLine(*mishearing))
        return nullcontext(lines[-1])

    return await run_variants(caller, "truck", variants, open_line, SETTINGS), len(lines)


async def test_burst_causes_wrong_dispatch_only_in_policies_that_ignore_audio():
    variants = build_variants("built-in", "local")
    trials, _ = await run_fake_call(CALLER, variants, "eight", "six")
    metrics = compute_metrics({name: [trial] for name, trial in trials.items()})
    actual = {
        name: (policy["all"]["wrong_by_field"], policy["all"]["read_backs"])
        for name, policy in metrics["policies"].items()
        if not name.endswith("careless")
    }
    # Every policy reads the location back.
    assert actual == {
        "no_gate": ({"plate": 1}, 1),
        "no_audio_score": ({"plate": 1}, 1),
        "read_everything": ({}, 5),
        "ours": ({}, 2),
    }
    assert metrics["fields"]["all"]["right_first_time"]["rate"] == 0.8
    assert metrics["fields"]["all"]["clean_but_wrong"]["count"] == 0
    assert metrics["fields_without_audio_score"]["all"]["clean_but_wrong"]["count"] == 1
    assert {capture.risk for capture in trials["no_audio_score"].captures} == {0}


async def test_careless_call_is_run_again_only_if_it_accepts_a_wrong_value():
    variants = {
        "attentive": Variant(TagPolicy()),
        "careless": Variant(TagPolicy(), false_accept_rate=1.0),
    }
    trials, line_count = await run_fake_call(CALLER, variants)
    assert (trials["careless"], line_count) == (trials["attentive"], 1)
    trials, line_count = await run_fake_call(CALLER, variants, "eight", "six")
    assert (trials["attentive"].wrong, trials["careless"].wrong, line_count) == ([], ["plate"], 2)


@pytest.mark.parametrize(
    ("spoken", "misheard", "field"), [("Porter.", "Potter.", "name"), ("Two", "Three", "tow")]
)
async def test_misheard_name_or_tow_is_a_wrong_field(spoken, misheard, field):
    tow = {"flatbed": False, "trailer": False, "people": 2, "destination": "home"}
    truth = Truth.model_validate(TRUTH.get_field_values() | {"problem": "tow", "tow": tow})
    variants = {"no_gate": build_variants("built-in", "local")["no_gate"]}
    trials, _ = await run_fake_call(replace(CALLER, truth=truth), variants, spoken, misheard)
    assert trials["no_gate"].wrong == [field]


async def test_caller_answers_again_after_the_agent_mishears_a_request_to_wait():
    caller = replace(CALLER, field_phrases={"plate": "Q."})
    trials, _ = await run_fake_call(caller, {"ours": Variant(TagPolicy())}, "Q.", "Hold on.")
    transcript = trials["ours"].transcript
    index = transcript.index("heard: Hold on.")
    assert transcript[index + 1 : index + 3] == ["agent: Take your time. I'm here.", "caller: Q."]


async def test_generated_callers_with_exact_transcripts_are_dispatched_correctly():
    for caller, _ in generate_calls(Split("tune"), 0, 40 * CALLS_PER_CALLER)[::CALLS_PER_CALLER]:
        trials, _ = await run_fake_call(caller, {"ours": Variant(TagPolicy())})
        trial = trials["ours"]
        assert (trial.outcome, trial.wrong, trial.unknown) == ("dispatched", [], []), trial
        assert trial.job.keys() >= trial.truth.keys(), trial


def list_replies(split_name):
    """Return first answers, repeated answers and corrections, about whole fields and parts."""
    topics = ("callback", "location", "problem", "vehicle", "plate", "name")
    parts = ("road", "direction", "position", "town", "shoulder")
    wrong_values = {"plate": "X", "location": {"road": "X"}, "vehicle": {"make": "X"}}
    questions = [
        *(Asked(topic=topic, method=method) for topic in topics for method in ("plain", "slowly")),
        *(Asked(topic="location", part=part) for part in parts),
        *(
            Asked(topic=name, read_back=(FieldView(name=name, state="clean", value=value),))
            for name, value in wrong_values.items()
        ),
    ]
    calls = generate_calls(Split(split_name), 0, 40 * CALLS_PER_CALLER)[::CALLS_PER_CALLER]
    replies = {
        caller.paraphrase_reply(caller.create_policy().get_reply(asked), asked.topic).text
        for caller, _ in calls
        for asked in questions
    }
    return replies - {"I don't know."}


def list_stt_prompts():
    dialogue = Dialogue(SETTINGS)
    for spec in dialogue.state.form.fields:
        for variation in ({}, {"method": "slowly"}, {"part": "shoulder"}):
            dialogue.assume_question(Question(spec, **variation))
            yield dialogue.get_expectation(math.inf).prompt


def find_openers(texts):
    """Return the first two words of each sentence, or only the first if it is "it's"."""
    sentences = (s for text in texts for s in re.split(r"[.?] ", text.lower().removeprefix("no, ")))
    return {match[0] for s in sentences if (match := re.match(r"it's|[a-z']+ [a-z']+", s))}


def find_trigrams(texts):
    return {
        trigram
        for text in texts
        for trigram in re.findall(r"(?=\b((?:[a-z']+ ){2}[a-z']+))", text.lower())
    }


@pytest.mark.parametrize("split_name", ["tune", "test"])
def test_caller_wording_shares_no_template_with_stt_prompts(split_name):
    prompts, replies = list(list_stt_prompts()), list_replies(split_name)
    assert find_openers(prompts) and find_trigrams(prompts)
    assert not find_openers(replies) & find_openers(prompts)
    assert not find_trigrams(replies) & find_trigrams(prompts)


def test_caller_wording_differs_between_splits():
    for topic in ("safety", "callback", "location", "problem", "vehicle", "plate", "name"):
        reply = CALLER.create_policy().get_reply(Asked(topic=topic))
        tune, test = (
            {
                replace(CALLER, seed=seed, split_name=name).paraphrase_reply(reply, topic)
                for seed in range(20)
            }
            for name in ("tune", "test")
        )
        assert not tune & test


def test_any_prefix_of_calls_is_balanced_over_conditions():
    calls = generate_calls(Split("test"), 0, 60)
    for count in range(len(CONDITIONS), len(calls)):
        counts = Counter(condition for _, condition in calls[:count])
        assert counts.keys() == CONDITIONS.keys()
        echo_count = counts.pop("g711_echo")
        assert echo_count == pytest.approx(count / 23, abs=1)
        assert max(counts.values()) - min(counts.values()) <= 1
    assert generate_calls(Split("test"), 0, 25) == calls[:25]


def test_tune_and_test_splits_share_no_voice_speaker_vehicle_or_name():
    corpus, telephone_directory = Corpus(get_shared_path("audio")), get_shared_path("telephone")

    def collect_sources(split):
        answers = read_telephone_answers(telephone_directory, split.name)
        calls = generate_calls(split, 0, 300, answers)
        callers = [caller for caller, _ in calls]
        assert sum(bool(caller.recordings) for caller in callers) == 150
        assert {CONDITIONS[name].narrowband for c, name in calls if c.telephone_phrases} == {True}
        clips = (
            clip for c in callers for recordings in c.recordings.values() for clip in recordings
        )
        names = (
            name
            for c in callers
            for name in (c.voice, c.truth.vehicle.model, *c.truth.name.split())
        )
        return {*names, *(clip.speaker for clip in clips)}

    assert not collect_sources(corpus.tune) & collect_sources(corpus.test)


def test_inserted_pauses_have_the_measured_distribution():
    word, gap = np.full(SAMPLE_RATE // 2, 1000, np.int16), np.zeros(SAMPLE_RATE // 5, np.int16)
    speech = np.concatenate([word, gap, word])
    pauses_s = [np.sum(insert_pause(speech, seed) == 0) / SAMPLE_RATE for seed in range(500)]
    assert np.percentile(pauses_s, [50, 90]) == pytest.approx([1.3, 2.4], rel=0.1)
    assert np.array_equal(insert_pause(word, 0), word)


def test_dictation_is_split_between_groups():
    reply = SpokenReply(("No.", "two oh two, five five five, oh one"))
    assert {split_at_comma(reply, seed).phrases for seed in range(20)} == {
        ("No.", "two oh two,", "five five five, oh one"),
        ("No.", "two oh two, five five five,", "oh one"),
    }


def test_echo_is_a_delayed_and_attenuated_copy_of_the_played_audio():
    played = np.random.default_rng(0).normal(0, SPEECH_RMS, SAMPLE_RATE).astype(np.int16)
    channel = Channel(replace(CONDITIONS["g711_echo"], narrowband=False))
    channel.add_echo(played)
    line = channel.process(np.zeros(SAMPLE_RATE, np.int16))
    assert line[: SAMPLE_RATE // 20].std() < SPEECH_RMS / 100
    assert 20 * np.log10(line[SAMPLE_RATE // 2 :].std() / SPEECH_RMS) == pytest.approx(-10, abs=1.5)


class ClipCollectingSTT(stt.STT):
    def __init__(self):
        super().__init__(capabilities=stt.STTCapabilities(streaming=False, interim_results=False))
        self.clips = []

    async def _recognize_impl(self, buffer, *, language=None, conn_options):
        self.clips.append(bytes(rtc.combine_audio_frames(buffer).data))
        speech = stt.SpeechData("en", "A blue Honda Civic.", confidence=0.9)
        return stt.SpeechEvent(stt.SpeechEventType.FINAL_TRANSCRIPT, alternatives=[speech])


@pytest.mark.parametrize("condition", ["g711_road_10db", "reverb", "packet_loss"])
async def test_answer_has_the_same_audio_at_any_time_in_the_call(condition):
    async def get_last_clip(*prompts):
        setup = LineSetup(ClipCollectingSTT(), Split("tune"), SETTINGS, DEFAULT_VOICE)
        line = AudioLine(CALLER, condition, Dialogue(SETTINGS), BuiltinScorer(), setup)
        async with aclosing(line):
            response = await line.run_exchange(Request(prompts, SpokenReply(("A blue Civic.",))))
        assert response.end_s > response.prompt_ends_s[-1] > len(prompts) * 2
        return setup.stt.clips[-1]

    assert await get_last_clip("word " * 7) == await get_last_clip("word " * 9, "word " * 8)


def test_rate_with_zero_count_has_nonzero_upper_bound():
    assert compute_rate(0, 300)["interval"] == pytest.approx([0, 0.0126], abs=1e-4)


def test_calibration_compares_predicted_with_observed_errors():
    captures = [
        Capture.model_construct(error_probability=probability, is_wrong=is_wrong)
        for probability, is_wrong in [(0.0, False), (0.8, False), (1.0, True)]
    ]
    rows = [row for row in compute_calibration(captures) if row["observed"]["of"]]
    assert [(row["predicted"], row["observed"]["rate"]) for row in rows] == [(0, 0), (0.9, 0.5)]


def test_recognition_cache_key_covers_every_source_file_of_the_package(tmp_path, monkeypatch):
    package = shutil.copytree(local.__path__[0], tmp_path / "local")
    monkeypatch.setattr(local, "__path__", [str(package)])
    paths = list(package.rglob("*.py"))
    assert "whisper_mel.py" in {path.name for path in paths}
    digests = {hash_package("voice.local")}
    for path in paths:
        path.write_text(path.read_text() + "# modified\n")
        digests.add(hash_package("voice.local"))
    assert len(digests) == len(paths) + 1


def test_checkpoint_of_other_content_is_rejected_and_unchanged(tmp_path):
    for content in ("notes", "notes\n"):
        (path := tmp_path / "notes.txt").write_text(content)
        with pytest.raises(UserError, match="not a checkpoint"):
            resume_checkpoint(path, {})
        assert path.read_text() == content


def test_run_is_repeated_from_cache_and_resumed_from_checkpoint(tmp_path, capsys, monkeypatch):
    options = {"calls": len(CONDITIONS), "conditions": "quiet", "split": "tune", "as_json": True}
    options["policies"] = "ours,ours_careless"
    checkpoint, svg = tmp_path / "calls.jsonl", tmp_path / "chart.svg"
    gate(**options, svg=svg, checkpoint=checkpoint)
    first_output = capsys.readouterr()
    assert "synthetic" in first_output.err
    assert json.loads(first_output.out)["policies"]["ours"]["all"]["lost"]["count"] == 0
    assert "This gate" in "".join(ElementTree.parse(svg).getroot().itertext())

    monkeypatch.delattr(Whisper, "transcribe")
    gate(**options)
    assert capsys.readouterr().out == first_output.out

    monkeypatch.setattr(runner, "run_variants", None)
    checkpoint.write_text(checkpoint.read_text() + '{"setup": {"spl')
    gate(**options, checkpoint=checkpoint)
    assert capsys.readouterr().out == first_output.out
    assert checkpoint.read_text().endswith("}\n") and len(read_checkpoint(checkpoint)) == 1

    gate(checkpoint=checkpoint, report_only=True)
    assert "| This gate, careless caller | 1 " in capsys.readouterr().out
    with pytest.raises(UserError, match="different seed"):
        gate(**options, seed=1, checkpoint=checkpoint)
