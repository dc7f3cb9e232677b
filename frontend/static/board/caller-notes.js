// The caller's notes: what they said that fits no other field.

import { NOTES_FIELD } from "../fields.js";
import { openNotesDialog } from "./field-dialogs.js";
import { createElement } from "./dom.js";
import { createPlayButton } from "./player.js";

/** Notes are never read back, so `needs_confirmation` is stated without a warning. */
function describeSource({ verified_by, reasons }) {
  if (verified_by === "dispatcher") return "Edited by a dispatcher";
  return `As heard, not read back${reasons.length ? ` (${reasons.join("; ")})` : ""}`;
}

export function renderCallerNotes(job, getJob) {
  const notes = job.fields[NOTES_FIELD];
  if (!notes?.text) return null;
  const onclick = () => openNotesDialog(getJob());
  return createElement(
    "div.caller-notes",
    { "data-field": NOTES_FIELD },
    createElement("h3", "Caller's notes"),
    createElement("button.quiet", { "aria-label": "Edit the caller's notes", onclick }, "Edit"),
    createElement("blockquote", notes.text),
    createElement("p.evidence", createPlayButton(job, notes), describeSource(notes)),
  );
}
