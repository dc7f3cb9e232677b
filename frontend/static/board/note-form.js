// The form for a dispatcher's note. Unsent text is kept for each job.

import { runAction } from "./changes.js";
import { getById } from "./dom.js";

const form = getById("note");
const input = form.elements.text;
let draftsByJobId = new Map();
let job = null;

export function showNoteForm(nextJob) {
  if (nextJob?.erased_at) draftsByJobId.delete(nextJob.id);
  job = nextJob;
  form.hidden = !job || Boolean(job.erased_at);
  const draft = draftsByJobId.get(job?.id) ?? "";
  if (input.value !== draft) input.value = draft;
}

export const discardDrafts = () => (draftsByJobId = new Map());

input.addEventListener("input", () => draftsByJobId.set(job.id, input.value));
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  // Captured, because the job or the user can change before the response arrives.
  const [drafts, { id }, text] = [draftsByJobId, job, input.value];
  drafts.delete(id);
  input.value = "";
  if (await runAction(job, "Add note", { method: "POST", path: "/notes", body: { text } })) {
    drafts.set(id, `${text} ${drafts.get(id) ?? ""}`.trim());
    showNoteForm(job);
  }
});
