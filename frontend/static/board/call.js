// A job's calls: the risk over time, the transcript and each reply's timings.

import { getFieldLabel } from "../fields.js";
import { pollApi } from "./api.js";
import { getById, createElement, renderIfChanged, createSvgElement } from "./dom.js";
import { board } from "./live.js";
import { createTurnTable } from "./timings.js";
import { CHANNELS, formatTime } from "./format.js";

const PAGE_SIZE = 2000;
const callViews = new Map();

const formatOffset = (seconds) =>
  `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

function createRiskChart(events) {
  const scores = events.filter((event) => event.type === "scored");
  if (scores.length === 0) return createElement("p.muted", "No audio has been scored.");
  const durationS = Math.max(10, scores.at(-1).t);
  const timeToX = (t) => `${((100 * t) / durationS).toFixed(2)}%`;
  const riskToY = (risk) => `${100 * (1 - risk)}%`;
  const createPolyline = (kind) =>
    createSvgElement("polyline", {
      class: kind,
      points: scores.map((score) => `${score.t},${1 - score[kind].risk}`).join(" "),
    });
  const spansByField = new Map(
    events.filter((event) => event.type === "field").map(({ field }) => [field.name, field.spans]),
  );
  const spans = [...spansByField].flatMap(([name, fieldSpans]) =>
    fieldSpans.map((span) => [name, ...span]),
  );
  const peak = Math.max(...scores.map((score) => score.smoothed.risk));
  return createElement(
    "figure.chart",
    createSvgElement(
      "svg",
      {
        role: "img",
        "aria-label": `Audio risk over ${formatOffset(durationS)}, peaking at ${peak.toFixed(2)}`,
      },
      spans.map(([name, start, end], index) => [
        createSvgElement("rect", {
          class: "span",
          x: timeToX(start),
          width: timeToX(end - start),
          height: "100%",
        }),
        createSvgElement(
          "text",
          { x: timeToX(start), dx: 3, y: 12 + 12 * (index % 2) },
          getFieldLabel(name),
        ),
      ]),
      board.bands.map((band) => [
        createSvgElement("line", { x2: "100%", y1: riskToY(band), y2: riskToY(band) }),
        createSvgElement(
          "text",
          { x: -4, y: riskToY(band), dy: 4, "text-anchor": "end" },
          band.toFixed(1),
        ),
      ]),
      createSvgElement(
        "svg",
        { viewBox: `0 0 ${durationS} 1`, preserveAspectRatio: "none" },
        createPolyline("raw"),
        createPolyline("smoothed"),
      ),
    ),
    createElement(
      "figcaption",
      createElement("span", "0:00"),
      createElement("span", "Audio risk: thick is smoothed, thin is raw"),
      createElement("span", formatOffset(durationS)),
    ),
  );
}

function createTranscriptItems(events) {
  const entries = [];
  let partial = null;
  for (const event of events) {
    if (event.type === "caller_said") {
      partial = event.final ? null : { ...event, speaker: "Caller", text: `${event.text}…` };
      if (event.final) entries.push({ ...event, speaker: "Caller" });
    } else if (event.type === "agent_said") {
      entries.push({ ...event, speaker: "Agent" });
    } else if (event.type === "agent_finished" && event.interrupted) {
      entries.push({ ...event, speaker: "Note", text: "The agent was interrupted." });
    } else if (event.type === "part_failed") {
      entries.push({
        ...event,
        speaker: "Note",
        text: `The ${event.part} failed: ${event.detail}`,
      });
    }
  }
  const createItem = ({ t, speaker, text }) =>
    createElement(
      `li.${speaker.toLowerCase()}`,
      createElement("time", formatOffset(t)),
      createElement("b", speaker),
      createElement("p", text),
    );
  return [...entries, partial].filter((entry) => entry?.text).map(createItem);
}

function renderCall(view, call) {
  const countEvents = (...types) =>
    view.events.filter((event) => types.includes(event.type)).length;
  const durationText =
    call.ended_at && formatOffset((Date.parse(call.ended_at) - Date.parse(call.started_at)) / 1000);
  const statusText = call.ended_at
    ? `${durationText} long${call.outcome ? "" : ", cut off"}`
    : "in progress";
  renderIfChanged(view.header, call, () => [
    createElement("h3", `${CHANNELS[call.channel]} call, ${formatTime(call.started_at)}`),
    createElement(
      "p.inline-list.muted",
      createElement("span", statusText),
      call.scorer && createElement("span", `scorer: ${call.scorer}`),
    ),
  ]);
  renderIfChanged(view.chart, [countEvents("scored", "field"), board.bands], () =>
    createRiskChart(view.events),
  );
  renderIfChanged(
    view.transcript,
    [
      countEvents("caller_said", "agent_said", "agent_finished", "part_failed"),
      call.transcript_deleted_at,
    ],
    () =>
      call.transcript_deleted_at
        ? createElement("li.note", "The transcript has been deleted.")
        : createTranscriptItems(view.events),
  );
  const turns = view.events.filter((event) => event.type === "turn_timed");
  renderIfChanged(
    view.turns,
    turns.length,
    () => turns.length > 0 && createTurnTable(turns, (turn) => formatOffset(turn.t)),
  );
}

async function fetchNewEvents(view, call) {
  if (view.loading || (view.complete && call.ended_at)) return;
  view.loading = true;
  const page = await pollApi(`/calls/${encodeURIComponent(call.id)}/events?after=${view.after}`);
  view.loading = false;
  if (!page) return;
  view.events.push(...page.map((event) => event.body));
  view.after = page.at(-1)?.id ?? view.after;
  view.complete = Boolean(call.ended_at) && page.length < PAGE_SIZE;
  renderCall(view, call);
}

function createCallView() {
  const elements = {
    header: createElement("header"),
    chart: createElement("div"),
    transcript: createElement("ol.transcript"),
    turns: createElement("div"),
  };
  return {
    ...elements,
    section: createElement("section.call", Object.values(elements)),
    events: [],
    after: 0,
  };
}

export function showCalls(job) {
  const calls = !job || job.erased_at ? [] : job.calls.toReversed();
  const ids = calls.map((call) => call.id);
  for (const id of callViews.keys()) if (!ids.includes(id)) callViews.delete(id);
  for (const call of calls) {
    if (!callViews.has(call.id)) callViews.set(call.id, createCallView());
    fetchNewEvents(callViews.get(call.id), call);
  }
  renderIfChanged(getById("job-calls"), ids, () => ids.map((id) => callViews.get(id).section));
}
