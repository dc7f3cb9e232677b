// What a dispatcher must notice from any view or tab: the connection state and the open alarms.

import { getOpenAlarms, isRoutineAlarm, renderAlarmBanner } from "./alarms.js";
import { getById } from "./dom.js";
import { formatTime } from "./format.js";
import { board, getServerTime } from "./live.js";
import { updateSound } from "./sound.js";

// Long enough for a server restart to pass without a tone.
const OFFLINE_TONE_DELAY_MS = 15_000;
const CONNECTION_TAGS = {
  connecting: ["", "Connecting"],
  live: ["good", "● Live"],
  offline: ["bad", "✕ Offline"],
};
const CONNECTION_TITLES = { offline: "✕ Offline", expired: "▲ Signed out" };

/** Assigning the same text again would make a screen reader repeat it. */
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function renderConnection({ state, message, since }) {
  const [tone, label] = CONNECTION_TAGS[state] ?? CONNECTION_TAGS.connecting;
  getById("connection").className = `tag ${tone}`;
  setText(getById("connection"), label);
  const offlineText =
    state === "offline" &&
    `Offline since ${formatTime(since)}. ${message} New calls and alarms are not shown. ` +
      "Reconnecting…";
  setText(getById("offline"), offlineText || "");
  getById("expired").hidden = state !== "expired";
  setText(getById("expiry-reason"), state === "expired" ? message : "");
}

function formatTitle({ state }, alarms) {
  const routineCount = alarms.filter(isRoutineAlarm).length;
  return [
    CONNECTION_TITLES[state],
    alarms.length > routineCount && `▲ ${alarms.length - routineCount}`,
    routineCount > 0 && `● ${routineCount} new`,
    "Dispatch board",
  ]
    .filter(Boolean)
    .join(" · ");
}

/** A board that cannot receive alarms sounds too, because silence would imply that there are none. */
function getSoundSources({ state, since }, alarms) {
  const isOffline = state === "offline" && getServerTime() - since >= OFFLINE_TONE_DELAY_MS;
  return [
    ...alarms.map((alarm) => ({ key: alarm.id, tone: isRoutineAlarm(alarm) ? "chime" : "alarm" })),
    ...(isOffline || state === "expired" ? [{ key: state, tone: "alarm" }] : []),
  ];
}

export function renderStatus() {
  const alarms = getOpenAlarms();
  renderConnection(board.connection);
  renderAlarmBanner(alarms);
  document.title = formatTitle(board.connection, alarms);
  updateSound(getSoundSources(board.connection, alarms));
}
