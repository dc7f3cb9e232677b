// The buttons that act on a job. The server lists the transitions that its state allows.

import { reportFailure, runAction, sendChange } from "./changes.js";
import { getOpenDialog } from "./dialog.js";
import { createButton } from "./dom.js";
import {
  createDispatchRequest,
  openCloseDialog,
  openConfirmDialog,
  openDuplicateDialog,
  openStepBackDialog,
  openTruckDialog,
} from "./job-dialogs.js";
import { isCurrentUser } from "./live.js";

const NEXT_STATUS = {
  assigned: ["en_route", "Mark en route"],
  en_route: ["on_scene", "Mark on scene"],
  on_scene: ["cleared", "Mark cleared"],
};

/** The button is disabled until `onPress` resolves. Unlike `disabled`, this keeps its focus. */
function createPendingButton(label, onPress, className, attributes) {
  async function press({ currentTarget: button }) {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    await onPress();
    button.ariaDisabled = null;
  }
  return createButton(label, press, className, attributes);
}

/** `createRequest` receives the job as it is displayed when the button is pressed. */
export function createActionButton(label, getJob, createRequest, className, attributes) {
  const onPress = () => runAction(getJob(), label, createRequest(getJob()));
  return createPendingButton(label, onPress, className, attributes);
}

async function dispatchCard(getJob) {
  const job = getJob();
  const error = await sendChange(job, createDispatchRequest(job));
  if (!error) return;
  const review =
    error.body?.code === "duplicate" && (() => openDuplicateDialog(job, error.body.duplicates));
  if (review && getJob()?.id === job.id && !getOpenDialog()) review();
  else reportFailure(job, "Dispatch", error, review);
}

const confirmTakeOver = (job) =>
  openConfirmDialog(job, {
    title: `Take over from ${job.claimed_by}?`,
    message: `${job.claimed_by} is working this job. The history will show that you took it.`,
    action: "Take over",
    request: {
      method: "PUT",
      path: "/claim",
      body: { instead_of: job.claimed_by },
      takesJob: true,
    },
  });

const confirmErasure = (job) =>
  openConfirmDialog(job, {
    title: "Erase this caller's details?",
    message:
      "Its fields, audio, transcripts, notes and caller ID will be gone for good. So will those " +
      "of the same caller's call-back cards, each once it is closed.",
    action: "Erase",
    request: { method: "DELETE" },
  });

export function createHeaderButtons(getJob) {
  const { erased_at, claimed_by, status, transitions } = getJob();
  const allows = (transition) => transitions.includes(transition);
  const createDialogButton = (label, open, className) =>
    createButton(label, () => open(getJob()), className);
  if (erased_at) return [];
  if (claimed_by && !isCurrentUser(claimed_by)) {
    return [createDialogButton("Take over", confirmTakeOver)];
  }
  // Right-aligned, away from the button that has just finished the job.
  if (allows("reopen")) return [createDialogButton("Reopen…", openStepBackDialog, "reopen")];
  const [nextStatus, nextLabel] = NEXT_STATUS[status] ?? [];
  const createAdvance = ({ revision }) => ({
    method: "PATCH",
    body: { status: nextStatus, revision },
  });
  const claim = { method: "PUT", path: "/claim", body: {}, takesJob: true };
  return [
    allows("dispatch") && createPendingButton("Dispatch", () => dispatchCard(getJob), "primary"),
    allows("advance") &&
      nextStatus &&
      createActionButton(nextLabel, getJob, createAdvance, "primary"),
    allows("assign") &&
      (status === "received"
        ? createDialogButton("Assign truck", openTruckDialog, "primary")
        : createDialogButton("Truck or time", openTruckDialog)),
    claimed_by
      ? createActionButton("Release", getJob, () => ({ method: "DELETE", path: "/claim" }))
      : createActionButton("Claim", getJob, () => claim),
    allows("close") && createDialogButton("Close…", openCloseDialog),
  ];
}

export function createUndoButton(getJob) {
  const { claimed_by, transitions } = getJob();
  const isAllowed = transitions.includes("step_back") && (!claimed_by || isCurrentUser(claimed_by));
  return isAllowed && createButton("Undo status…", () => openStepBackDialog(getJob()), "quiet");
}

export const createEraseButton = (getJob) =>
  getJob().transitions.includes("erase") && createButton("Erase…", () => confirmErasure(getJob()));
