// The panel for one job.

import { requestApi } from "./api.js";
import { showCalls } from "./call.js";
import { renderCallerNotes } from "./caller-notes.js";
import { jobResponses } from "./changes.js";
import { closeDialogs } from "./dialog.js";
import { clearRendered, getById, createElement, renderIfChanged, createTag } from "./dom.js";
import { renderFields } from "./field-rows.js";
import {
  CHANNELS,
  createDueTime,
  createStatusTag,
  formatJobName,
  formatTime,
  isFinished,
} from "./format.js";
import { renderHistory } from "./history.js";
import { createEraseButton, createHeaderButtons, createUndoButton } from "./job-actions.js";
import { board, isCurrentUser, watchJobs } from "./live.js";
import { showNoteForm } from "./note-form.js";
import { renderNotices } from "./notices.js";
import { stopClip } from "./player.js";

const DELIVERY_LABELS = {
  pending: "sending to your system",
  delivered: "in your system",
  abandoned: "delivery stopped",
};
const EMPTY_DETAILS = { history: [], calls: [], clips: [], linked: [] };

let route = {};
let job = null;
let loadError = null;
let pendingRequest = null;

const getJob = () => job;

function formatTitle() {
  if (job.reference) return formatJobName(job);
  return isFinished(job) ? "No job" : "No job yet";
}

const createCloseLink = () =>
  createElement(
    "a.button.quiet.close",
    { href: `#${route.view}`, "aria-label": "Back to the list", "aria-keyshortcuts": "Escape" },
    "✕",
  );

function renderHeader() {
  const metadata = [
    `${CHANNELS[job.channel]} call at ${formatTime(job.created_at)}`,
    job.caller_id && `caller ID ${job.caller_id}`,
    job.is_test ? "a test, never delivered" : DELIVERY_LABELS[job.delivery],
  ];
  const claimant = isCurrentUser(job.claimed_by) ? "you" : job.claimed_by;
  const assignment = [
    claimant
      ? createElement("span", "With ", createElement("b", claimant))
      : !job.closed_at && createElement("span", "Unclaimed"),
    job.truck && createElement("b", job.truck),
    createDueTime(job),
  ];
  return [
    createElement(
      "div.title",
      createElement("h2", formatTitle()),
      createStatusTag(job),
      job.urgent && createTag("bad", "! Urgent"),
      job.live && job.status !== "in_call" && createTag("info", "On the line"),
      job.is_test && createTag("", "Test"),
      createCloseLink(),
    ),
    createElement(
      "p.inline-list.muted",
      metadata.map((text) => text && createElement("span", text)),
    ),
    createElement(
      "div.assignment-line",
      createElement("p.inline-list", assignment),
      createUndoButton(getJob),
    ),
    createElement("div.buttons", createHeaderButtons(getJob)),
  ];
}

function renderLinkedJobs() {
  const createItem = (linkedJob) =>
    createElement(
      "li",
      createStatusTag(linkedJob),
      createElement(
        "a",
        { href: `#${route.view}/${linkedJob.id}` },
        `${linkedJob.reference ? formatJobName(linkedJob) : "Call"}, `,
        formatTime(linkedJob.created_at),
      ),
    );
  return (
    job.linked.length > 0 && [
      createElement("h3", "Same caller ID"),
      createElement(
        "p.muted",
        "A caller ID can be forged or borrowed: check who is calling before you share a job.",
      ),
      createElement("ul", job.linked.map(createItem)),
    ]
  );
}

function renderLoadError() {
  const title = job ? "This may be incomplete or out of date" : "This job cannot be shown";
  const hint =
    loadError.status === 404
      ? "A call that joins an earlier job continues under that job."
      : "Retrying…";
  return createElement(
    "div.notice.warn",
    createElement(
      "div",
      createElement("h3", title),
      createElement("p", `${loadError.message} ${hint}`),
    ),
    !job && createCloseLink(),
  );
}

function renderSections() {
  const { id, fields, history, calls, clips, revision, ...summary } = job;
  const render = (name, inputs, create) => renderIfChanged(getById(`job-${name}`), inputs, create);
  render("header", [summary, route.view], renderHeader);
  render("alerts", [summary, fields.location], () => renderNotices(getJob));
  render("caller-notes", [fields.notes, clips], () => renderCallerNotes(job, getJob));
  render("fields", [fields, clips, summary, board.bands], () => renderFields(job, getJob));
  render("linked", [job.linked, route.view], renderLinkedJobs);
  render("history", history, () => renderHistory(job));
  render("footer", job.transitions, () => createEraseButton(getJob));
}

function renderPanel() {
  getById("job").ariaBusy = String(!job && !loadError);
  getById("job-loading").hidden = Boolean(job || loadError);
  getById("job-activity").hidden = !job;
  renderIfChanged(
    getById("job-error"),
    [loadError?.message, Boolean(job)],
    () => loadError && renderLoadError(),
  );
  if (job) renderSections();
  else getById("job").querySelectorAll("[data-rendered]").forEach(clearRendered);
  watchJobs("panel", job ? [job.id] : []);
  showNoteForm(job);
  showCalls(job);
}

function setJob(updatedJob) {
  if (updatedJob.id !== route.job || updatedJob.revision < job?.revision) return;
  if (updatedJob.erased_at && job && !job.erased_at) {
    stopClip();
    closeDialogs(job.id);
  }
  job = updatedJob;
  renderPanel();
}

function setLoadError(error) {
  loadError = error;
  if (error.status === 404) job = null;
  // The stream's copy has the fields and alarms, which is enough to work the job by phone.
  const summary = error.status !== 404 && board.jobs.get(route.job);
  if (summary && (!job || summary.revision > job.revision))
    setJob({ ...summary, ...EMPTY_DETAILS });
  else renderPanel();
}

/** Called after each message of the stream. A live call's clips can change without a revision. */
export async function refreshJob() {
  if (!route.job || pendingRequest) return;
  const isCurrent = job && !job.live && board.jobs.get(job.id)?.revision === job.revision;
  if (isCurrent && !loadError) return showCalls(job);
  const request = (pendingRequest = requestApi("GET", `/jobs/${encodeURIComponent(route.job)}`));
  const [{ value, reason }] = await Promise.allSettled([request]);
  if (request !== pendingRequest) return;
  pendingRequest = null;
  if (reason) return setLoadError(reason);
  // The API also accepts a reference in the URL, but the list and the stream use ids.
  if (value.id !== route.job) return location.replace(`#${route.view}/${value.id}`);
  loadError = null;
  setJob(value);
}

export function showJob(nextRoute) {
  const isDifferentJob = nextRoute.job !== route.job;
  route = nextRoute;
  getById("job").hidden = !route.job;
  if (isDifferentJob) job = loadError = pendingRequest = null;
  renderPanel();
  if (!isDifferentJob) return;
  stopClip();
  getById("job").scrollTop = 0;
  getById("job").focus();
  refreshJob();
}

jobResponses.addEventListener("job", ({ detail }) => setJob(detail));
