// One job's row in the list.

import { NOTES_FIELD, fieldDescriptions, getFieldLabel } from "../fields.js";
import { getFlags } from "./alarms.js";
import { createElement, createTag } from "./dom.js";
import {
  createDueTime,
  formatTime,
  isVerified,
  formatReference,
  createStatusTag,
  createRelativeTime,
} from "./format.js";

/** An unverified value is always marked, so that it cannot be mistaken for a verified one. */
function createFieldSummary(job, name) {
  const field = job.fields[name];
  if (!field) return null;
  if (field.state === "unknown")
    return createElement("span.muted", `${getFieldLabel(name).toLowerCase()} unknown`);
  if (isVerified(field) && !job.disputed.includes(name)) return createElement("span", field.text);
  return createElement(
    "span.unverified",
    field.text,
    createElement("b", { role: "img", "aria-label": "unconfirmed" }, "?"),
  );
}

function getLocationPlaceholder(job) {
  if (job.erased_at) return "Erased";
  if (job.status === "cancelled" && Object.keys(job.fields).length === 0) return "No request made";
  return job.live ? "Listening…" : "No location";
}

function createLaterTimeTag({ fields: { service }, disputed }) {
  if (!service?.value?.time) return null;
  const isTrusted = isVerified(service) && !disputed.includes("service");
  const suffix = isTrusted ? "" : " (unconfirmed)";
  return createTag("info.later", `Later: ${service.value.time}${suffix}`);
}

export function createRowCells(job, sharesCallerId) {
  const summaries = fieldDescriptions
    .filter(({ name, gating }) => gating === "verified" && name !== "callback")
    .map(({ name }) => createFieldSummary(job, name));
  // Only a card needs a call back, so a job's row omits the number.
  if (!job.reference)
    summaries.push(
      createFieldSummary(job, "callback") ??
        (job.caller_id && createElement("span", job.caller_id)),
    );
  const tags = [
    getFlags(job).map(([tone, text]) => createTag(tone, text)),
    createLaterTimeTag(job),
    job.fields[NOTES_FIELD]?.text && createTag("", "Caller's notes"),
    job.live && job.status !== "in_call" && createTag("info", "On the line"),
    sharesCallerId && createTag("", "Same caller ID"),
    job.is_test && createTag("", "Test"),
  ];
  const claimant = job.claimed_by
    ? createElement("span", job.claimed_by)
    : !job.closed_at && createElement("span.muted", "Unclaimed");
  return [
    createElement(
      "span.state",
      createStatusTag(job),
      createElement("span.reference", job.reference && formatReference(job.reference)),
    ),
    createElement(
      "span.details",
      createElement(
        "span.location",
        tags,
        createFieldSummary(job, "location") ??
          createElement("span.muted", getLocationPlaceholder(job)),
      ),
      createElement(
        "span.inline-list",
        job.callback_reason && createElement("span.reason", job.callback_reason),
        summaries,
      ),
      job.urgent_reasons.length > 0 &&
        createElement("span.reason.urgent", job.urgent_reasons.toReversed().join("; ")),
    ),
    createElement(
      "span.assignment",
      createElement("span.inline-list", claimant, job.truck && createElement("span", job.truck)),
      createDueTime(job),
    ),
    createElement(
      job.closed_at ? "span.age.closed" : "span.age",
      job.closed_at ? formatTime(job.closed_at) : createRelativeTime("age", job.created_at),
    ),
  ];
}
