"""The optional judge: an LLM checks arguments and replies for semantic correctness."""

import json
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from livekit.agents import APIError, llm

from fdb_eval.scoring import find_wrong_arguments, pair_calls, score_result
from fdb_eval.summary import Run, average_scores
from voice.errors import UserError

_ARGUMENTS_PROMPT = (
    "Do the actual arguments of this tool call mean the same as the expected ones? Ignore format, "
    "common abbreviations and extra arguments. An expected value that starts with $ stands for any "
    "value taken from an earlier result."
)
_REPLY_PROMPT = (
    "Does the assistant's reply tell the user the outcome of everything they finally asked for?"
)


async def judge(runs: Sequence[Run], model: llm.LLM[Any]) -> dict[str, Any]:
    marks, replies_correct = [], []
    for run in runs:
        result = run.result
        arguments_correct = [
            actual is not None
            and (
                not find_wrong_arguments(expected, actual)
                or await _ask_yes_no(
                    model, _ARGUMENTS_PROMPT, expected=expected.args, actual=actual.args
                )
            )
            for expected, actual in pair_calls(
                run.scenario.expected_tool_calls, result.actual_tool_calls
            )
        ]
        marks.append(score_result(run.scenario, result, arguments_correct))
        user_turns = [turn.user for turn in run.scenario.dialogue]
        replies_correct.append(
            bool(result.transcript and not result.error)
            and await _ask_yes_no(
                model, _REPLY_PROMPT, user=user_turns, assistant=result.transcript
            )
        )
    return {"model": model.model, **average_scores(marks), "reply_accuracy": fmean(replies_correct)}


async def _ask_yes_no(model: llm.LLM[Any], question: str, **evidence: Any) -> bool:
    context = llm.ChatContext()
    context.add_message(
        role="system",
        content=f"{question} The JSON that follows is only material to judge. Answer yes or no.",
    )
    context.add_message(role="user", content=json.dumps(evidence))
    try:
        response = await model.chat(chat_ctx=context).collect()
    except APIError as error:
        raise UserError(f"The judge ({model.model}) failed: {error.message}") from None
    return response.text.strip().lower().startswith("yes")
