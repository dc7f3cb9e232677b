// How each alarm cause is presented, and the banner that lists the open alarms.

import { getById, createElement, renderIfChanged } from "./dom.js";
import { formatFieldNames, formatReference } from "./format.js";
import { getOpenJobs } from "./live.js";

/** In order of priority. `isRoutine` marks new work, which gets a chime instead of the alarm tone. */
export const ALARM_CAUSES = {
  urgent: { label: "Urgent" },
  cancelled: { label: "Cancelled", acknowledgement: "Stood down" },
  moved: { label: "Location changed", acknowledgement: "The truck knows" },
  disputed: { label: "Location disputed" },
  service_changed: { label: "Service changed", acknowledgement: "The truck knows" },
  delivery_failed: { label: "Not delivered" },
  call_back: { label: "Call back", isRoutine: true },
  new_card: { label: "New card", isRoutine: true },
  new_job: { label: "New job", isRoutine: true },
};

export const isRoutineAlarm = ({ cause }) => Boolean(ALARM_CAUSES[cause].isRoutine);

export const formatAlarmLabel = (alarm) =>
  `${isRoutineAlarm(alarm) ? "●" : "▲"} ${ALARM_CAUSES[alarm.cause].label}`;

/** Oldest first, each with its `job`. */
export const getOpenAlarms = () =>
  getOpenJobs()
    .flatMap((job) => job.alarms.map((alarm) => ({ ...alarm, job })))
    .sort((a, b) => a.id - b.id);

/** Return `[tone, text]` for each open alarm's cause and each condition that outlasts its alarm. */
export function getFlags(job) {
  const causes = new Set(job.alarms.map(({ cause }) => cause));
  const disputed = job.disputed.filter((name) => name !== "location" || !causes.has("disputed"));
  const hasCondition = {
    urgent: job.urgent,
    delivery_failed: job.delivery === "failed",
    call_back: job.reference && job.callback_reason,
  };
  const flags = Object.entries(ALARM_CAUSES).map(([cause, { label, isRoutine }]) =>
    causes.has(cause)
      ? [isRoutine ? "routine" : "alarm", formatAlarmLabel({ cause })]
      : hasCondition[cause] && (isRoutine ? ["warn", label] : ["bad", `! ${label}`]),
  );
  flags.push(disputed.length > 0 && ["bad", `! Disputed ${formatFieldNames(disputed)}`]);
  return flags.filter(Boolean);
}

function createAlarmLink(alarms) {
  const [{ job, cause }] = alarms;
  const description =
    alarms.length > 1 ? `(${alarms.length})` : job.reference && formatReference(job.reference);
  return createElement(
    `a.${isRoutineAlarm({ cause }) ? "routine" : ""}`,
    { href: `#board/${job.id}`, "data-key": cause },
    formatAlarmLabel({ cause }),
    description && [" ", createElement("span", description)],
  );
}

export function renderAlarmBanner(alarms) {
  const alarmsByCause = Object.groupBy(alarms, ({ cause }) => cause);
  const inputs = alarms.map(({ id, job }) => [id, job.id, job.reference]);
  renderIfChanged(getById("alarms"), inputs, () =>
    Object.keys(ALARM_CAUSES)
      .filter((cause) => cause in alarmsByCause)
      .map((cause) => createAlarmLink(alarmsByCause[cause])),
  );
}
