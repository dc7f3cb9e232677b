// The risk readout, its history, the six dimensions and the barge-in state.

import { getById, createElement, createTag } from "./dom.js";

const HISTORY_S = 60;
const BANDS = {
  good: { tone: "good", shape: "check", text: "Good line" },
  warn: { tone: "warn", shape: "warning", text: "Warning" },
  bad: { tone: "bad", shape: "stop", text: "Bad line" },
};
const DIMENSIONS = {
  noise: "Noise",
  interfering_speech: "Other voices",
  speaker_reverb: "Reverb",
  packet_loss: "Packet loss",
  codec_degradation: "Codec damage",
  speaker_loudness: "Loudness",
};

export class QualityPanel {
  #history = [];
  #meters = new Map();
  #windowS;

  constructor({ good_below, bad_above, window_s }) {
    this.#windowS = window_s;
    const [warnY, badY] = [100 - 100 * good_below, 100 - 100 * bad_above];
    getById("zone-bad").setAttribute("height", badY);
    getById("zone-warn").setAttribute("y", badY);
    getById("zone-warn").setAttribute("height", warnY - badY);
    for (const [band, top] of Object.entries({ bad: 0, warn: badY, good: warnY })) {
      getById(`label-${band}`).style.setProperty("--top", top / 100);
    }
    for (const [name, label] of Object.entries(DIMENSIONS)) {
      const bar = createElement("div", "bar", createElement("i"));
      const value = createElement("span", "number");
      Object.assign(bar, { ariaLabel: label, ariaValueMin: 0, ariaValueMax: 1 });
      bar.setAttribute("role", "meter");
      const row = createElement("div", "dimension", createElement("span", "", label), value, bar);
      row.dataset.dimension = name;
      getById("dimensions").append(row);
      this.#meters.set(name, { bar, value });
    }
    this.reset();
  }

  reset() {
    this.#history = [];
    this.#renderScore(null, { text: "Scored during a call" });
    this.#showBargeIn(true);
  }

  handleEvent(event) {
    if (event.type === "call_started") {
      this.#history = [];
      getById("scorer").textContent = `Scorer: ${event.scorer}`;
      this.#renderScore(null, {
        shape: "dots",
        text: `Listening to the first ${this.#windowS} seconds`,
      });
      this.#showBargeIn(true);
    } else if (event.type === "scored") {
      this.#history = [...this.#history.filter(({ t }) => t >= event.t - HISTORY_S), event];
      this.#renderScore(event.smoothed, BANDS[event.band]);
    } else if (event.type === "part_failed" && event.part === "scorer") {
      this.#renderScore(null, { tone: "warn", shape: "question", text: "No score" });
    } else if (event.type === "barge_in") {
      this.#showBargeIn(event.enabled);
    }
  }

  #renderScore(score, band) {
    getById("risk").textContent = score?.risk.toFixed(2) ?? "–";
    getById("band").replaceChildren(createTag(band));
    for (const [name, { bar, value }] of this.#meters) {
      value.textContent = score?.[name].toFixed(2) ?? "–";
      bar.ariaValueNow = score?.[name].toFixed(2) ?? 0;
      bar.ariaValueText = score ? value.textContent : "no score";
      bar.firstChild.style.width = `${100 * (score?.[name] ?? 0)}%`;
    }
    const startS = Math.max(this.#history[0]?.t ?? 0, (this.#history.at(-1)?.t ?? 0) - HISTORY_S);
    for (const kind of ["raw", "smoothed"]) {
      const points = this.#history.map(
        (event) => `${(100 * (event.t - startS)) / HISTORY_S},${100 - 100 * event[kind].risk}`,
      );
      getById(`history-${kind}`).setAttribute("points", points.join(" "));
    }
    const risks = this.#history.map((event) => event.smoothed.risk);
    getById("history").ariaLabel = risks.length
      ? `Risk in the last minute: ${Math.min(...risks).toFixed(2)} to ${Math.max(...risks).toFixed(2)}`
      : "Risk in the last minute: no scores yet";
  }

  #showBargeIn(enabled) {
    getById("barge-in").replaceChildren(
      createTag(
        enabled
          ? { shape: "check", text: "Barge-in on" }
          : { tone: "warn", shape: "warning", text: "Barge-in off" },
      ),
    );
    getById("barge-in-text").textContent = enabled
      ? "Speak up to interrupt the agent."
      : "Someone else is talking. Say “stop” or “wait” to interrupt.";
  }
}
