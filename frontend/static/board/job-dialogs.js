// The dialogs that change a job's truck or status, and those that confirm an action.

import { createControl, openDialog } from "./dialog.js";
import { createElement } from "./dom.js";
import { STATUSES, createStatusTag, formatJobName, formatTime, isFinished } from "./format.js";

const CLOSING_STATUSES = ["cleared", "cancelled", "gone_on_arrival"];

const getStatusLabel = (status) => STATUSES[status][0];

/** These changes conflict with a change to the status, the truck or the location. */
function describeProgressConflict(job) {
  const parts = [
    getStatusLabel(job.status),
    job.truck,
    job.arrives_at && `due at ${formatTime(job.arrives_at)}`,
    job.fields.location?.text,
  ];
  return { currentText: parts.filter(Boolean).join(" · ") };
}

export function openConfirmDialog(job, { title, message, action, request }) {
  const body = createElement("p", message);
  openDialog(job, { title, body, action, danger: true, createRequest: () => request });
}

export function openTruckDialog(job) {
  const clearButton = createElement("button.quiet", "Remove the time");
  const minutesPart = { name: "minutes", label: "Minutes away", type: "number" };
  openDialog(job, {
    title: job.truck ? "Change truck or time" : "Assign a truck",
    body: [
      createElement("p", job.fields.location?.text),
      job.disputed.includes("location") &&
        createElement("p.error", "The caller has disputed this location."),
      createElement(
        "div.form-grid",
        createControl({ name: "truck", label: "Truck" }, job.truck, { required: true }),
        createControl(minutesPart, null, { min: 1, max: 1440, step: 1 }),
      ),
      createElement(
        "p.muted",
        job.arrives_at
          ? `It is due at ${formatTime(job.arrives_at)}. Leave the minutes empty to keep that time.`
          : "The agent tells the caller a time only if you give one.",
      ),
    ],
    action: "Assign",
    extraButton: job.arrives_at && clearButton,
    createRequest: ({ truck, minutes }, { revision }, button) => ({
      method: "PATCH",
      body: {
        truck,
        revision,
        ...(button === clearButton
          ? { clear_arrival: true }
          : { minutes_away: Number(minutes) || null }),
      },
      takesJob: true,
    }),
    onConflict: describeProgressConflict,
  });
}

export function openCloseDialog(job) {
  const choices = Object.fromEntries(CLOSING_STATUSES.map((key) => [key, getStatusLabel(key)]));
  const defaultStatus = job.status === "on_scene" ? "cleared" : "cancelled";
  openDialog(job, {
    title: job.reference ? "Close this job" : "Close without sending a truck",
    body: [
      job.reference &&
        createControl({ name: "status", label: "Outcome", choices }, defaultStatus, {
          required: true,
        }),
      createControl({ name: "reason", label: "Reason" }, null, {
        required: !job.reference,
        autofocus: true,
      }),
    ],
    action: job.reference ? "Close job" : "Close card",
    overwriteLabel: "Close anyway",
    danger: true,
    createRequest: ({ status = "cancelled", reason }, { revision }) => ({
      method: "PATCH",
      body: { status, note: reason.trim() || null, revision },
    }),
    onConflict: describeProgressConflict,
  });
}

export function openStepBackDialog(job) {
  const status = getStatusLabel(job.previous_status);
  openDialog(job, {
    title: isFinished(job) ? `Reopen this ${job.reference ? "job" : "card"}?` : "Undo this status?",
    body: createElement(
      "p",
      "Its status goes back to ",
      createElement("b", status),
      ".",
      job.truck && job.previous_status === "received" && ` ${job.truck} is taken off it.`,
    ),
    action: isFinished(job) ? "Reopen" : "Undo",
    danger: true,
    createRequest: (_, { revision }) => ({
      method: "POST",
      path: "/step-back",
      body: { revision },
    }),
  });
}

export const createDispatchRequest = ({ revision }, duplicates = []) => ({
  method: "POST",
  path: "/dispatch",
  body: { revision, not_duplicate_of: duplicates.map(({ id }) => id) },
  takesJob: true,
});

export function openDuplicateDialog(job, duplicates) {
  const createItem = (other) =>
    createElement(
      "li",
      createElement("b", formatJobName(other)),
      " ",
      createStatusTag(other),
      createElement(
        "p.muted",
        [other.fields.location?.text, other.truck].filter(Boolean).join(" · "),
      ),
    );
  openDialog(job, {
    title: "This caller may already have a job",
    body: [
      createElement("ul.duplicates", duplicates.map(createItem)),
      createElement(
        "p",
        "The caller ID, callback number or plate is the same. Dispatching sends a second truck.",
      ),
    ],
    action: "Dispatch a second job",
    danger: true,
    createRequest: () => createDispatchRequest(job, duplicates),
  });
}
