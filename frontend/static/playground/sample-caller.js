// A scripted caller for visitors with no microphone. It answers each question after
// `agent_finished`, and rejects a read-back that differs from the script's `truth`.

import { fetchSpeech } from "./sounds.js";

const REPLY_DELAY_MS = 500;
const DECLINED_OFFERS = ["offer_person", "special_vehicle"];

function matchesTruth(actual, truth) {
  if (typeof actual !== "object")
    return String(actual).toLowerCase() === String(truth).toLowerCase();
  return Object.entries(actual ?? {}).every(
    ([part, value]) => value === null || matchesTruth(value, truth?.[part]),
  );
}

// Return `{clipNames}` to play, or `{keys}` to press.
export function selectAnswer(
  { topic, part, method, yes_or_no, read_back },
  { truth, lines: textByClipName },
) {
  const selectClipName = (...names) => names.find((name) => name in textByClipName) ?? "unknown";
  if (read_back.length) {
    const mismatch = read_back.find((field) => !matchesTruth(field.value, truth[field.name]));
    if (method === "keypad") return { keys: mismatch ? "2" : "1" };
    if (!mismatch) return { clipNames: ["yes"] };
    return { clipNames: ["no", mismatch.name].filter((name) => name in textByClipName) };
  }
  if (method === "keypad" && DECLINED_OFFERS.includes(topic)) return { keys: "2" };
  if (method === "keypad" && topic === "callback") return { keys: `${truth.callback.slice(2)}#` };
  if (method === "keypad" && part === "position") return { keys: `${truth.location.mile_marker}#` };
  const clipName = selectClipName(`${topic}-${part}`, `${topic}-${method}`, topic);
  return { clipNames: [clipName === "unknown" && yes_or_no ? "no" : clipName] };
}

export class SampleCaller {
  #audio;
  #script;
  #pressKey;
  #onError;
  #answer = null;
  #timer = null;
  #playbackQueue = Promise.resolve();

  static async create(audio, { pressKey, onError }) {
    const caller = new SampleCaller();
    caller.#audio = audio;
    caller.#pressKey = pressKey;
    caller.#onError = onError;
    caller.#script = await (await fetch("/playground/sample")).json();
    return caller;
  }

  handleEvent(event) {
    if (event.type === "asked") {
      const { clipNames = [], keys = "" } = selectAnswer(event, this.#script);
      // Prefetch while the agent is still speaking.
      const clips = Promise.all(
        clipNames.map((clipName) => fetchSpeech(this.#audio.context, clipName)),
      );
      this.#answer = { keys, clips: clips.catch((error) => (this.#onError(error), [])) };
    } else if (event.type === "agent_said" || event.type === "call_ended") {
      clearTimeout(this.#timer);
    } else if (event.type === "agent_finished" && this.#answer) {
      this.#timer = setTimeout(() => this.#playAnswer(), REPLY_DELAY_MS);
    }
  }

  #playAnswer() {
    const answer = this.#answer;
    this.#playbackQueue = this.#playbackQueue.then(async () => {
      if (answer !== this.#answer) return;
      this.#answer = null;
      for (const key of answer.keys) this.#pressKey(key);
      for (const clip of await answer.clips) await this.#audio.playSpeech(clip);
    });
  }
}
