// The dialogs that edit a field. Typed text is sent unchanged, for the server to parse.

import { NOTES_FIELD } from "../fields.js";
import { createControl, openDialog } from "./dialog.js";
import { createElement } from "./dom.js";

const INPUT_PARSERS = { text: String, number: Number, boolean: (text) => text === "true" };
const GPS_PARTS = ["latitude", "longitude", "accuracy_m"];
const PARTS_INDEPENDENT_OF_GPS = [
  ...["direction", "shoulder", "state", "zip_code"],
  ...["unit", "level", "gate_code"],
];

function describeField(job, name) {
  const text = job.fields[name]?.text || "unknown";
  return job.disputed.includes(name) ? `${text}, and the caller disputes it` : text;
}

function parseParts(parts, entries, baseValue) {
  const value = {};
  for (const { name, type } of parts) {
    const text = entries[name].trim();
    if (text) value[name] = INPUT_PARSERS[type](text);
  }
  if (entries.gps) for (const name of GPS_PARTS) value[name] = baseValue[name];
  return value;
}

/** The controls for a compound value, such as a location. */
function createPartsEditor(parts, initialValue) {
  let baseValue = initialValue;
  let isGpsSetByUser = false;
  const controls = parts.map((part) => createControl(part, baseValue[part.name]));
  const inputs = controls.map((control) => control.lastChild);
  const gpsInput = createElement("input", {
    type: "checkbox",
    name: "gps",
    oninput: () => (isGpsSetByUser = true),
  });
  const gpsControl = createElement(
    "label.choice",
    gpsInput,
    "Keep the GPS position that the caller shared",
  );
  const isEdited = (input) => input.value !== String(baseValue[input.name] ?? "");

  // The map link prefers coordinates, so stale ones would send a truck to the previous location.
  function updateGpsControl() {
    gpsControl.hidden = gpsInput.disabled = baseValue.latitude == null;
    if (isGpsSetByUser) return;
    gpsInput.checked = !inputs.some(
      (input) =>
        isEdited(input) &&
        baseValue[input.name] != null &&
        !PARTS_INDEPENDENT_OF_GPS.includes(input.name),
    );
  }

  /** Show `latestValue` in the parts that were not edited, so that saving does not revert them. */
  function rebase(latestValue) {
    for (const input of inputs) if (!isEdited(input)) input.value = latestValue[input.name] ?? "";
    baseValue = latestValue;
    updateGpsControl();
  }

  updateGpsControl();
  const grid = createElement("div.form-grid", { oninput: updateGpsControl }, controls);
  return { body: [grid, gpsControl], rebase };
}

export function openFieldDialog(job, { name, label, gating, choices, parts }) {
  const field = job.fields[name];
  const getValue = ({ fields }) => fields[name]?.value ?? {};
  const editor = parts.length > 0 && createPartsEditor(parts, getValue(job));
  const unknownButton = createElement("button.quiet", { formnovalidate: true }, "Mark unknown");

  function createBody(entries, baseJob, button) {
    if (button === unknownButton) return { value: null };
    if (!editor) return { value: entries.value };
    return {
      value: parseParts(parts, entries, getValue(baseJob)),
      base: getValue(baseJob),
      keep_coordinates: Boolean(entries.gps),
    };
  }

  openDialog(job, {
    title: `${field ? "Correct or confirm" : "Add"}: ${label.toLowerCase()}`,
    body: [
      field?.words && createElement("q", field.words),
      editor
        ? editor.body
        : createControl({ name: "value", label, choices }, choices ? field?.value : field?.text, {
            required: true,
          }),
    ],
    action: "Save as confirmed",
    extraButton: gating !== "confirmed" && unknownButton,
    createRequest: (entries, baseJob, button) => ({
      method: "PUT",
      path: `/fields/${name}`,
      body: { ...createBody(entries, baseJob, button), revision: baseJob.revision },
    }),
    onConflict(latestJob) {
      if (editor) editor.rebase(getValue(latestJob));
      return { currentText: describeField(latestJob, name) };
    },
  });
}

const getNotesText = (job) => job.fields[NOTES_FIELD]?.text ?? "";

export function openNotesDialog(job) {
  const input = createElement("textarea", { name: "value", rows: 8 }, getNotesText(job));
  openDialog(job, {
    title: `${getNotesText(job) ? "Edit" : "Add to"} the caller's notes`,
    body: createElement("label", createElement("span", "Caller's notes"), input),
    action: "Save",
    createRequest: ({ value }, { revision }) => ({
      method: "PUT",
      path: `/fields/${NOTES_FIELD}`,
      body: { value: value.trim() || null, revision },
    }),
    onConflict(latestJob, baseJob) {
      const [latestText, baseText] = [latestJob, baseJob].map(getNotesText);
      if (latestText === baseText || !latestText.startsWith(baseText)) {
        return { currentText: latestText || "empty" };
      }
      const addition = latestText.slice(baseText.length).replace(/^\.? /, "");
      input.value = `${input.value.trim()} ${addition}`.trim();
      return {
        mergeMessage: `Added while you were editing: "${addition}" Check it, then save again.`,
      };
    },
  });
}
