// The board's state, synchronised with the server over a WebSocket.

import { getSignInId } from "./api.js";

const CLOSE_SIGNED_OUT = 4401;
const IDLE_TIMEOUT_MS = 8000;
const RECONNECT_DELAY_MS = 1000;

const createEmptyState = () => ({
  userName: "",
  /** Every open job, and the closed jobs that `watchJobs` named. */
  jobs: new Map(),
  omittedCount: 0,
  bands: [],
  loaded: false,
});

/** `connection.state` is connecting, live, offline, expired or signed_out. */
export const board = { ...createEmptyState(), connection: { state: "connecting" } };

let socket = null;
let timer;
let clockSkewMs = 0;
const watchedIdsByView = new Map();

/** Corrected for clock skew, so that ages are right on a client whose clock is wrong. */
export const getServerTime = () => Date.now() + clockSkewMs;

export const getOpenJobs = () => [...board.jobs.values()].filter((job) => !job.closed_at);

export const isCurrentUser = (name) => name?.toLowerCase() === board.userName.toLowerCase();

export function setConnection(state, message = "") {
  const since = state === board.connection.state ? board.connection.since : getServerTime();
  board.connection = { state, message, since };
}

function sendWatchedIds() {
  if (socket?.readyState !== WebSocket.OPEN) return;
  socket.send(JSON.stringify({ watch: [...new Set([...watchedIdsByView.values()].flat())] }));
}

/** Stream the changes to `ids`, even if they are closed. Replaces the ids that `view` last gave. */
export function watchJobs(view, ids) {
  if (String(ids) === String(watchedIdsByView.get(view) ?? [])) return;
  watchedIdsByView.set(view, ids);
  sendWatchedIds();
}

function closeSocket() {
  clearTimeout(timer);
  if (!socket) return;
  socket.onopen = socket.onclose = socket.onmessage = null;
  socket.close();
  socket = null;
}

/** `onUpdate(changed)` follows every message and every change of `board.connection`. */
export function subscribeToBoard(handlers) {
  let isFirstUpdate = true;

  function reconnect() {
    closeSocket();
    timer = setTimeout(() => subscribeToBoard(handlers), RECONNECT_DELAY_MS);
    setConnection("offline", "The server cannot be reached.");
    handlers.onUpdate(false);
  }

  function resetIdleTimer() {
    clearTimeout(timer);
    timer = setTimeout(reconnect, IDLE_TIMEOUT_MS);
  }

  function applyUpdate(update) {
    setConnection(update.error ? "offline" : "live", update.error);
    if (update.error) return handlers.onUpdate(false);
    clockSkewMs = Date.parse(update.now) - Date.now();
    if (isFirstUpdate) board.jobs.clear();
    for (const id of update.gone) board.jobs.delete(id);
    for (const job of update.changed) board.jobs.set(job.id, job);
    const changed = isFirstUpdate || update.changed.length > 0 || update.gone.length > 0;
    Object.assign(board, { omittedCount: update.left_off, bands: update.bands, loaded: true });
    isFirstUpdate = false;
    handlers.onUpdate(changed);
  }

  const query = new URLSearchParams({ sign_in: getSignInId() });
  socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/live?${query}`);
  socket.onopen = sendWatchedIds;
  socket.onclose = ({ code, reason }) =>
    code === CLOSE_SIGNED_OUT ? handlers.onExpiry(reason) : reconnect();
  socket.onmessage = ({ data }) => {
    resetIdleTimer();
    applyUpdate(JSON.parse(data));
  };
  resetIdleTimer();
}

export function unsubscribeFromBoard() {
  closeSocket();
  watchedIdsByView.clear();
  Object.assign(board, createEmptyState());
}
