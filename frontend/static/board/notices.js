// The notices at the top of a job: its open alarms, and the conditions that outlast them.

import { ALARM_CAUSES, formatAlarmLabel, isRoutineAlarm } from "./alarms.js";
import { createAcknowledgement } from "./changes.js";
import { createButton, createElement } from "./dom.js";
import { formatFieldNames, formatTime, markDifferences } from "./format.js";
import { createActionButton } from "./job-actions.js";
import { openConfirmDialog } from "./job-dialogs.js";

const createParagraph = (...children) => createElement("p", ...children);

const describeChange = ({ previous, detail }) => [
  previous && createParagraph("Was ", markDifferences(previous, detail ?? "")),
  detail && createParagraph("Now ", createElement("b", markDifferences(detail, previous ?? ""))),
];

const ALARM_DESCRIBERS = {
  urgent: ({ detail }) => createParagraph(detail ?? "The caller reported danger."),
  cancelled: ({ detail }) => createParagraph(`Stand down ${detail ?? "any truck that was sent"}.`),
  moved: (alarm, job) =>
    alarm.detail === job.fields.location?.text
      ? describeChange(alarm)
      : [
          createElement("p.muted", `From ${alarm.previous} to ${alarm.detail}`),
          createParagraph(
            "It has changed again. Now ",
            createElement("b", job.fields.location?.text),
          ),
        ],
  service_changed: describeChange,
  // Shown once delivery no longer fails. Passing the job on by phone could then duplicate it.
  delivery_failed: ({ detail }, { delivery }) =>
    createParagraph(
      `It failed earlier (${detail}). `,
      delivery === "delivered" && createElement("b", "Your system has it now."),
    ),
};

const describeDetail = ({ detail }) => detail && createParagraph(detail);

const confirmStopSending = (job) =>
  openConfirmDialog(job, {
    title: "Stop sending this job?",
    message: "Do this only if you have passed it on another way. No later change is sent either.",
    action: "Stop sending",
    request: { method: "DELETE", path: "/delivery" },
  });

/** While a condition has an open alarm with one of its `causes`, they share one notice. */
function getConditions(getJob) {
  const job = getJob();
  const createPostButton = (label, path, createBody) =>
    createActionButton(label, getJob, () => ({ method: "POST", path, body: createBody?.() }));
  const urgentAlarms = job.alarms.filter(({ cause }) => cause === "urgent");
  const seenReasons = job.urgent_reasons.filter(
    (reason) => !urgentAlarms.some(({ detail }) => detail === reason),
  );
  return [
    seenReasons.length > 0 && { tone: "bad", title: "! Urgent", text: seenReasons.join("; ") },
    job.disputed.length > 0 && {
      causes: ["disputed"],
      tone: "bad",
      title: `! The caller disputes the ${formatFieldNames(job.disputed)}`,
      text: job.live
        ? "The agent is checking it with them."
        : "Ring them, then correct or confirm it below.",
    },
    job.callback_reason && {
      causes: ["call_back", "new_card"],
      tone: "warn",
      title: "Call back",
      text: job.callback_reason,
      buttons:
        job.reference &&
        createPostButton("I have rung them", "/called-back", () => ({
          revision: getJob().revision,
        })),
    },
    job.delivery === "failed" && {
      causes: ["delivery_failed"],
      tone: "bad",
      title: "! Not delivered to your system",
      text: `Still trying: ${job.delivery_error}.`,
      buttons: [
        createPostButton("Try now", "/delivery"),
        createButton("Stop sending", () => confirmStopSending(getJob())),
      ],
    },
    job.delivery === "abandoned" &&
      !job.closed_at && {
        tone: "warn",
        title: "Sending is stopped",
        text: "Your system receives no changes to this job.",
        buttons: createPostButton("Resume sending", "/delivery/resume"),
      },
    job.erasure_pending && {
      tone: "warn",
      title: "Erasure is pending",
      text: job.erased_at
        ? "The details are off the board. The remaining copies are deleted as soon as possible."
        : "This caller's details are erased when this card is closed.",
    },
  ].filter(Boolean);
}

const createNotice = (tone, heading, body, buttons, attributes = {}) =>
  createElement(
    `div.notice.${tone}`,
    attributes,
    createElement("div", createElement("h3", heading), body),
    createElement("div.buttons", buttons),
  );

function createAlarmNotice(alarm, condition, getJob) {
  const { acknowledgement = "Seen" } = ALARM_CAUSES[alarm.cause];
  const describe = ALARM_DESCRIBERS[alarm.cause] ?? describeDetail;
  const source = [alarm.raised_by, formatTime(alarm.raised_at)].filter(Boolean).join(", ");
  // The key keeps keyboard focus from moving to the next alarm's button of the same name.
  const button = createActionButton(
    acknowledgement,
    getJob,
    () => createAcknowledgement(alarm),
    "",
    {
      "data-key": `alarm ${alarm.id}`,
    },
  );
  return createNotice(
    isRoutineAlarm(alarm) ? "routine" : "alarm",
    [formatAlarmLabel(alarm), " ", createElement("small", source)],
    condition ? createParagraph(condition.text) : describe(alarm, getJob()),
    [button, condition?.buttons],
    { "data-cause": alarm.cause },
  );
}

/** Oldest alarm first, so that a new one never displaces a button that is about to be pressed. */
export function renderNotices(getJob) {
  const { alarms } = getJob();
  const conditions = getConditions(getJob);
  const findAlarm = ({ causes = [] }) => alarms.findLast(({ cause }) => causes.includes(cause));
  const findCondition = (alarm) => conditions.find((condition) => findAlarm(condition) === alarm);
  return [
    alarms.map((alarm) => createAlarmNotice(alarm, findCondition(alarm), getJob)),
    conditions
      .filter((condition) => !findAlarm(condition))
      .map(({ tone, title, text, buttons }) =>
        createNotice(tone, title, createParagraph(text), buttons),
      ),
  ];
}
