// How long each stage of a reply takes, for phone and browser calls side by side.

import { pollApi } from "./api.js";
import { getById, createElement, renderIfChanged, createTag } from "./dom.js";
import { CHANNELS, formatTime } from "./format.js";

const STAGES = {
  end_of_turn_ms: "End of turn",
  stt_ms: "STT",
  understanding_ms: "Understand",
  tts_ms: "TTS",
};
const COLUMNS = { ...STAGES, total_ms: "Total" };
const MAX_TURN_ROWS = 25;

function computeQuantile(turns, stage, fraction) {
  const sorted = turns.map((turn) => turn[stage]).sort((a, b) => a - b);
  return sorted[Math.ceil(fraction * sorted.length) - 1];
}

function createStageBar(turn, scaleMs) {
  const segments = Object.keys(STAGES).map((stage) => {
    const segment = createElement(`span.${stage}`);
    segment.style.width = `${(100 * turn[stage]) / scaleMs}%`;
    return segment;
  });
  return createElement("td.bar", { "aria-hidden": "true" }, createElement("div", segments));
}

const computeScaleMs = (turns) => Math.max(1000, ...turns.map((turn) => turn.total_ms));

export function createTurnTable(
  turns,
  formatLabel,
  { scaleMs = computeScaleMs(turns), summaries = [] } = {},
) {
  const createCells = (getValue) =>
    Object.keys(COLUMNS).map((stage) => createElement("td", Math.round(getValue(stage))));
  const createHeading = ([stage, name]) => createElement(`th.${stage}`, { scope: "col" }, name);
  return createElement(
    "table.turns",
    createElement(
      "thead",
      createElement(
        "tr",
        createElement("th", { scope: "col" }, "Reply, ms"),
        Object.entries(COLUMNS).map(createHeading),
        createElement("td.bar"),
      ),
    ),
    createElement(
      "tbody.summary",
      summaries.map(([name, getValue]) =>
        createElement(
          "tr",
          createElement("th", { scope: "row" }, name),
          createCells(getValue),
          createElement("td.bar"),
        ),
      ),
    ),
    createElement(
      "tbody",
      turns.map((turn) =>
        createElement(
          "tr",
          createElement("th", { scope: "row" }, formatLabel(turn)),
          createCells((stage) => turn[stage]),
          createStageBar(turn, scaleMs),
        ),
      ),
    ),
  );
}

function createChannelCard(channel, turns, scaleMs) {
  const liveCallCount = new Set(turns.filter((turn) => turn.live).map((turn) => turn.call_id)).size;
  const formatLabel = (turn) => [
    createElement("a", { href: `#board/${turn.job_id}` }, formatTime(turn.at)),
    turn.live && " live",
  ];
  const summaries = [
    ["Median", (stage) => computeQuantile(turns, stage, 0.5)],
    ["95th percentile", (stage) => computeQuantile(turns, stage, 0.95)],
  ];
  return createElement(
    "section.card",
    { "aria-label": `${CHANNELS[channel]} calls` },
    createElement(
      "header",
      createElement("h2", `${CHANNELS[channel]} calls`),
      liveCallCount > 0 && createTag("info", `${liveCallCount} in progress`),
    ),
    turns.length === 0
      ? createElement("p.muted", "No replies have been timed yet.")
      : [
          createElement(
            "p.headline",
            createElement("b", `${Math.round(computeQuantile(turns, "total_ms", 0.5))} ms`),
            ` median of the last ${turns.length} ${turns.length === 1 ? "reply" : "replies"}`,
          ),
          createTurnTable(turns.slice(0, MAX_TURN_ROWS), formatLabel, { scaleMs, summaries }),
        ],
  );
}

let loading = false;

export async function refreshTimings() {
  if (loading || !getById("timings").checkVisibility()) return;
  loading = true;
  const turns = await pollApi("/turns");
  loading = false;
  if (!turns || getById("app").hidden) return;
  const byChannel = { phone: [], browser: [], ...Object.groupBy(turns, (turn) => turn.channel) };
  // One scale for every channel, so that bars can be compared across the page.
  const scaleMs = computeScaleMs(
    Object.values(byChannel).flatMap((channelTurns) => channelTurns.slice(0, MAX_TURN_ROWS)),
  );
  renderIfChanged(getById("timings"), turns, () => [
    createElement(
      "p.muted",
      "From the end of the caller's speech to the first audio of the reply, measured at the agent.",
    ),
    Object.entries(byChannel).map(([channel, channelTurns]) =>
      createChannelCard(channel, channelTurns, scaleMs),
    ),
  ]);
}
