// Labels and formatters. Every state has text or a symbol as well as a colour.

import { getFieldLabel } from "../fields.js";
import { createElement, createTag } from "./dom.js";
import { getServerTime } from "./live.js";

export const STATUSES = {
  in_call: ["In call", "info"],
  call_back: ["Call back", "warn"],
  received: ["Received", "new"],
  assigned: ["Assigned", ""],
  en_route: ["En route", ""],
  on_scene: ["On scene", "good"],
  cleared: ["Cleared", ""],
  cancelled: ["Cancelled", ""],
  gone_on_arrival: ["Gone on arrival", ""],
};

export const CHANNELS = {
  phone: "Phone",
  browser: "Browser",
  console: "Console",
  simulator: "Simulator",
};

const VERIFICATION_LABELS = {
  clean_audio: "Clean audio",
  read_back: "Read back",
  keypad: "Keypad",
  caller_id: "Caller ID",
  gps: "GPS",
  dispatcher: "Dispatcher",
};

export const isFinished = (job) => ["cleared", "cancelled", "gone_on_arrival"].includes(job.status);
export const isVerified = (field) => ["clean", "confirmed"].includes(field.state);
export const formatReference = (reference) => `${reference.slice(0, 3)} ${reference.slice(3)}`;
export const formatJobName = ({ reference }) =>
  reference ? `Job ${formatReference(reference)}` : "Card";
export const formatFieldNames = (names) =>
  names.map((name) => getFieldLabel(name).toLowerCase()).join(", ");

export function createStatusTag({ status }) {
  const [label, tone] = STATUSES[status];
  return createTag(`status.${status}.${tone}`, label);
}

export function createFieldTag(job, field) {
  if (job.disputed.includes(field.name)) return createTag("bad", "! Disputed");
  if (isVerified(field))
    return createTag("good", `✓ ${VERIFICATION_LABELS[field.verified_by] ?? "Confirmed"}`);
  if (field.state === "unknown") return createTag("", "– Unknown");
  return createTag("warn", field.state === "incomplete" ? "… Incomplete" : "? Needs confirmation");
}

function formatDuration(ms) {
  const minutes = Math.floor(Math.max(0, ms) / 60_000);
  if (minutes < 1) return "<1 min";
  if (minutes < 60) return `${minutes} min`;
  const hours = Math.floor(minutes / 60);
  return hours < 48
    ? `${hours} h ${String(minutes % 60).padStart(2, "0")}`
    : `${(hours / 24) | 0} d`;
}

const TIME_FORMAT = new Intl.DateTimeFormat([], { timeStyle: "short" });
const DATE_FORMAT = new Intl.DateTimeFormat([], { dateStyle: "medium" });

export function formatTime(timestamp) {
  const date = new Date(timestamp);
  const isToday = date.toDateString() === new Date(getServerTime()).toDateString();
  return isToday
    ? TIME_FORMAT.format(date)
    : `${DATE_FORMAT.format(date)}, ${TIME_FORMAT.format(date)}`;
}

const RELATIVE_TIME_FORMATTERS = {
  age: (timestamp) => formatDuration(getServerTime() - timestamp),
  due: (timestamp) =>
    timestamp > getServerTime()
      ? `due in ${formatDuration(timestamp - getServerTime() + 59_999)}`
      : `▲ ${formatDuration(getServerTime() - timestamp)} late`,
};

function refreshRelativeTime(node) {
  const text = RELATIVE_TIME_FORMATTERS[node.dataset.relativeTime](Date.parse(node.dateTime));
  if (node.textContent !== text) node.textContent = text;
  node.classList.toggle("late", text.endsWith("late"));
  return node;
}

export const createRelativeTime = (kind, timestamp) =>
  refreshRelativeTime(createElement("time", { datetime: timestamp, "data-relative-time": kind }));
export const createDueTime = (job) =>
  job.arrives_at && !isFinished(job) && createRelativeTime("due", job.arrives_at);
export const refreshRelativeTimes = () =>
  document.querySelectorAll("[data-relative-time]").forEach(refreshRelativeTime);

/** Highlight the parts of `text` that are not in `other`, which may differ by one digit. */
export function markDifferences(text, other) {
  const otherParts = other.split(", ");
  return text
    .split(", ")
    .map((part, index) => [
      index > 0 && ", ",
      otherParts.includes(part) ? part : createElement("mark", part),
    ]);
}
