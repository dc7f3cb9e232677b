import { NOTES_FIELD, getFieldLabel } from "../fields.js";
import { ALARM_CAUSES } from "./alarms.js";
import { createElement } from "./dom.js";
import { CHANNELS, STATUSES, formatTime, formatReference } from "./format.js";

const ACTION_FORMATTERS = {
  called: ({ after }) => `called (${CHANNELS[after].toLowerCase()})`,
  resumed: () => "called again from the same browser",
  joined: () => "called again about this request",
  reconnected: () => "was on the line after all",
  urgent: ({ after }) => ["reported danger", after && `: ${after}`],
  call_back: ({ after }) => `asked for a call back: ${after}`,
  called_back: () => "rang the caller",
  dispatched: ({ after }) => `sent the request as ${formatReference(after)}`,
  changed: ({ field, name, before, after }) => {
    // Cleared notes are stored as unknown.
    const [oldText, newText] = [before, after].map((text) =>
      field === NOTES_FIELD && text === "unknown" ? null : text,
    );
    if (newText === null) return [`cleared the ${name}`, oldText && `, which read: ${oldText}`];
    return oldText
      ? [`changed the ${name} from `, oldText, " to ", createElement("b", newText)]
      : [`set the ${name} to `, createElement("b", newText)];
  },
  confirmed: ({ name }) => `confirmed the ${name}`,
  disputed: ({ name, after }) => [
    `disputed the ${name}`,
    after && [", giving ", createElement("b", after)],
  ],
  heard: ({ name, after }) => [
    `gave the ${name} as `,
    createElement("b", after ?? ""),
    "; the dispatcher's value was kept",
  ],
  noted: ({ after }) => ["added ", createElement("q", after)],
  // A wrong number ends in this way too, so the wording does not imply that a request was made.
  status: ({ actor, before, after }) =>
    actor === "Caller" && before === "in_call" && after === "cancelled"
      ? "did not need a truck"
      : ["set the status to ", createElement("b", STATUSES[after][0])],
  truck: ({ after }) => ["assigned ", createElement("b", after)],
  arrival: ({ after }) => `gave an arrival time of ${after} min`,
  arrival_dropped: () => "removed the arrival time",
  claimed: ({ before }) => (before ? `took over from ${before}` : "claimed it"),
  released: () => "released it",
  saw_move: () => "acknowledged the new location",
  saw_cancellation: () => "acknowledged the cancellation",
  acknowledged: ({ before, after }) => [
    "acknowledged ",
    createElement("b", ALARM_CAUSES[before]?.label ?? before),
    after && `: ${after}`,
  ],
  move_undone: ({ after }) => ["changed the location back to ", createElement("b", after)],
  note: ({ after }) => createElement("span.note", after),
  delivery_failed: ({ after }) => `could not deliver it: ${after}`,
  delivered: () => "delivered it after all",
  delivery_abandoned: () => "stopped its delivery",
  delivery_resumed: () => "resumed its delivery",
  delivery_skipped: ({ after }) => `replaced refused messages (${after}) with a later one`,
  erased: () => "erased the caller's details",
};

const formatUnknownAction = ({ action, after }) => [
  action.replaceAll("_", " "),
  after && `: ${after}`,
];

export function renderHistory(job) {
  return job.history.toReversed().map((entry) => {
    const formatAction = ACTION_FORMATTERS[entry.action] ?? formatUnknownAction;
    const description = formatAction({
      ...entry,
      name:
        entry.field === NOTES_FIELD ? "caller's notes" : getFieldLabel(entry.field)?.toLowerCase(),
    });
    return createElement(
      "li",
      createElement("time", { datetime: entry.at }, formatTime(entry.at)),
      createElement("p", createElement("b", entry.actor), " ", description),
    );
  });
}
