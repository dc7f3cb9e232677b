// The one path by which a job is changed, and by which the result reaches the dispatcher.

import { getSignInId, requestApi } from "./api.js";
import { formatJobName } from "./format.js";
import { showFailure } from "./messages.js";

const NEW_WORK_CAUSES = ["new_job", "new_card"];

/** Dispatches `job`, whose `detail` is the job that a response contained. */
export const jobResponses = new EventTarget();

const publishJob = (detail) => jobResponses.dispatchEvent(new CustomEvent("job", { detail }));

export const createAcknowledgement = (alarm) => ({
  method: "POST",
  path: `/alarms/${alarm.id}/acknowledge`,
});

/**
 * Send `request` for `job`, the job as it was displayed. Resolve to null, or to the `ApiError`.
 * `request.takesJob` also acknowledges that the job is new, since its dispatcher has seen it.
 */
export async function sendChange(job, { method, path = "", body, takesJob = false }) {
  const signInId = getSignInId();
  try {
    publishJob(await requestApi(method, `/jobs/${job.id}${path}`, body));
  } catch (error) {
    if (error.status === 401 || signInId !== getSignInId()) {
      // The server's response can quote a caller's details, which must not outlast the session.
      Object.assign(error, { message: "You were signed out.", body: null, isSignedOut: true });
    }
    if (error.body?.job) publishJob(error.body.job);
    if (error.status === 0) error.message += " Check whether the change was made.";
    return error;
  }
  const seenAlarms = job.alarms.filter(({ cause }) => takesJob && NEW_WORK_CAUSES.includes(cause));
  for (const alarm of seenAlarms) runAction(job, "Seen", createAcknowledgement(alarm));
  return null;
}

export function reportFailure(job, label, error, onReview) {
  const outcome = error.status === 0 ? "may not have been saved" : "was not saved";
  const title = `${formatJobName(job)}: “${label}” ${outcome}.`;
  showFailure(title, error.message, !error.isSignedOut && onReview);
}

/** Send a change that has no dialog. */
export async function runAction(job, label, request) {
  const error = await sendChange(job, request);
  if (error) reportFailure(job, label, error);
  return error;
}
