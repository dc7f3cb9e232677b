// The fields with their tags and reasons, and the request's dispatch status.

import { NOTES_FIELD, fieldDescriptions, gatesDispatch, getFieldLabel } from "../fields.js";
import { getById, createElement, createIcon, createTag } from "./dom.js";

const STATE_TAGS = {
  incomplete: { shape: "dots", text: "Incomplete" },
  needs_confirmation: { tone: "warn", shape: "warning", text: "Needs confirmation" },
  clean: { tone: "info", shape: "check", text: "Clean" },
  confirmed: { tone: "good", shape: "checks", text: "Confirmed" },
  unknown: { shape: "question", text: "Unknown" },
};
const UNSETTLED_STATES = ["incomplete", "needs_confirmation"];
const NOTES_TAG = { shape: "check", text: "Noted" };
const VERIFICATION_LABELS = {
  clean_audio: "Heard clearly",
  read_back: "Read back",
  keypad: "Keyed in",
  caller_id: "Caller ID",
  gps: "GPS",
  dispatcher: "Set by a dispatcher",
};

export class RequestPanel {
  #fields = new Map();
  #verdictKey = null;

  constructor() {
    this.reset(false);
  }

  reset(isTest) {
    this.#fields.clear();
    Object.assign(this, { isTest, reference: null, needsCallback: false, outcome: null });
    this.hasStoreFailed = false;
    this.#renderFields();
    this.#renderVerdict();
  }

  handleEvent(event) {
    if (event.type === "field") {
      const { name, text } = event.field;
      if (name === NOTES_FIELD && !text) this.#fields.delete(name);
      else this.#fields.set(name, event.field);
      this.#renderFields();
    } else if (event.type === "dispatched") this.reference = event.reference;
    else if (event.type === "callback_needed") this.needsCallback = true;
    else if (event.type === "part_failed" && event.part === "store") this.hasStoreFailed = true;
    else if (event.type === "call_started") [this.outcome, this.hasStoreFailed] = [null, false];
    else if (event.type === "call_ended") this.outcome = event.outcome;
    else return;
    this.#renderVerdict();
  }

  #renderFields() {
    const rows = fieldDescriptions
      .filter((description) => gatesDispatch(description) || this.#fields.has(description.name))
      .map(({ name }) => createFieldRow(name, this.#fields.get(name)));
    getById("fields").replaceChildren(...rows);
  }

  #renderVerdict() {
    const { tone, shape, title, detail } = this.#getVerdict();
    // #verdict is an ARIA live region: re-rendering the same text would announce it again.
    if (this.#verdictKey === title + detail) return;
    this.#verdictKey = title + detail;
    const content = createElement(
      "div",
      "",
      createElement("strong", "", title),
      createElement("p", "", detail),
    );
    getById("verdict").replaceChildren(
      createElement("div", `verdict ${tone}`, createIcon(shape), content),
    );
  }

  #getVerdict() {
    if (this.outcome === "cancelled") {
      const title = this.#fields.size || this.reference ? "Request cancelled" : "No request made";
      return { tone: "", shape: "stop", title, detail: "No truck is coming." };
    }
    const grouped = this.reference?.replace(/^\d{3}/, "$& ");
    if (this.outcome === "unsaved" || (this.hasStoreFailed && !this.outcome)) {
      const title = grouped ? `Change not saved: ${grouped}` : "Request not saved";
      const detail = "Our system failed. Please call again. In an emergency, call 911.";
      return { tone: "warn", shape: "warning", title, detail };
    }
    const unsettled = fieldDescriptions
      .filter(gatesDispatch)
      .filter(({ name }) => UNSETTLED_STATES.includes(this.#fields.get(name)?.state));
    if (this.reference && unsettled.length) {
      const detail = `To confirm: ${joinLabels(unsettled)}. Dispatchers have the earlier details.`;
      return { tone: "warn", shape: "warning", title: `Change not sent: ${grouped}`, detail };
    }
    if (this.reference) {
      const detail = this.isTest
        ? "A test job: no truck is sent."
        : "Give this reference and your callback number if you call again.";
      return { tone: "good", shape: "checks", title: `Request sent: ${grouped}`, detail };
    }
    if (this.needsCallback || this.outcome === "callback") {
      const detail = "No truck has been sent. A dispatcher has to call you back first.";
      return { tone: "info", shape: "phone", title: "Call-back needed", detail };
    }
    const unconfirmed = unsettled.filter(
      ({ name }) => this.#fields.get(name).state === "needs_confirmation",
    );
    if (unconfirmed.length) {
      const detail = `To confirm: ${joinLabels(unconfirmed)}.`;
      return { tone: "warn", shape: "warning", title: "Dispatch held", detail };
    }
    return {
      tone: "",
      shape: "dots",
      title: "Nothing sent yet",
      detail: "A truck needs a confirmed location.",
    };
  }
}

function joinLabels(descriptions) {
  return descriptions.map(({ label }) => label.toLowerCase()).join(", ");
}

function createFieldRow(name, field) {
  const label = createElement("h3", "", getFieldLabel(name));
  const row = createElement("li", "field", label);
  row.dataset.field = name;
  row.dataset.state = field?.state ?? "waiting";
  if (!field) {
    row.append(createElement("p", "value muted", "Not heard yet"));
    return row;
  }
  if (name === NOTES_FIELD) {
    row.append(createTag(NOTES_TAG), createElement("p", "value", field.text));
    return row;
  }
  const isVerified = field.state === "clean" || field.state === "confirmed";
  const evidence = [
    isVerified && VERIFICATION_LABELS[field.verified_by],
    field.risk !== null && `risk ${field.risk.toFixed(2)} when spoken`,
  ].filter(Boolean);
  const reasons = isVerified ? [] : field.reasons;
  const parts = [
    createTag(STATE_TAGS[field.state]),
    field.text && createElement("p", "value", field.text),
    field.words && createElement("p", "words muted", `“${field.words}”`),
    reasons.length && createElement("p", "reasons", reasons.join(" · ")),
    evidence.length && createElement("p", "evidence muted", evidence.join(" · ")),
  ];
  row.append(...parts.filter(Boolean));
  return row;
}
