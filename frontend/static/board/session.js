// Signing in and out. All tabs share one session cookie, so they start and end together.

import { getSignInId, requestApi, setSignInId } from "./api.js";
import { getById } from "./dom.js";
import { board, setConnection, subscribeToBoard, unsubscribeFromBoard } from "./live.js";

// The session cookie is HttpOnly, so only the server can delete it. The server rejects it while
// this cookie is present, which makes signing out effective during an outage too.
const SIGNED_OUT_COOKIE = "roadside_signed_out";
const SIGNED_OUT_COOKIE_LIFETIME_S = 7 * 24 * 60 * 60;
const RETRY_DELAY_MS = 2000;

const channel = new BroadcastChannel("session");
const view = getById("sign-in-view");
const form = getById("sign-in");
let handlers;
let retryTimer;
let revocation;

const hasSignedOutCookie = () => document.cookie.split("; ").includes(`${SIGNED_OUT_COOKIE}=1`);
const setFormError = (message) => (form.querySelector(".error").textContent = message);

function setSignedOutCookie(lifetimeS) {
  document.cookie = `${SIGNED_OUT_COOKIE}=1; path=/; samesite=strict; max-age=${lifetimeS}`;
}

function scheduleRetry(operation) {
  clearTimeout(retryTimer);
  retryTimer = setTimeout(operation, RETRY_DELAY_MS);
}

/** `state` is signed_out if the user asked for it, and expired otherwise. */
function endSession(state, reason) {
  const { userName } = board;
  unsubscribeFromBoard();
  setSignInId("");
  setConnection(state, reason);
  handlers.onEnd();
  getById("app").hidden = true;
  view.hidden = false;
  form.reset();
  setFormError("");
  if (state === "expired") form.elements.name.value = userName;
  form.elements[state === "expired" ? "token" : "name"].focus();
}

function startSession({ name, sign_in_id }) {
  clearTimeout(retryTimer);
  if (getSignInId()) endSession("signed_out");
  board.userName = name;
  setSignInId(sign_in_id);
  setConnection("connecting");
  view.hidden = true;
  form.reset();
  getById("app").hidden = false;
  subscribeToBoard({
    // The cookie is checked here too, because a frozen tab misses the broadcast.
    onUpdate: (changed) =>
      hasSignedOutCookie() ? endSession("signed_out") : handlers.onUpdate(changed),
    onExpiry: (reason) => endSession(hasSignedOutCookie() ? "signed_out" : "expired", reason),
  });
  handlers.onStart();
}

function revokeSession() {
  if (!hasSignedOutCookie()) return;
  revocation = requestApi("DELETE", "/session").then(
    () => setSignedOutCookie(0),
    () => scheduleRetry(revokeSession),
  );
}

function signOut() {
  setSignedOutCookie(SIGNED_OUT_COOKIE_LIFETIME_S);
  channel.postMessage("signed_out");
  endSession("signed_out");
  revokeSession();
}

async function signIn(event) {
  event.preventDefault();
  const credentials = Object.fromEntries(new FormData(form));
  setFormError("");
  // A revocation that finished after the sign-in would delete the new session cookie.
  await revocation;
  clearTimeout(retryTimer);
  try {
    const session = await requestApi("POST", "/session", credentials);
    setSignedOutCookie(0);
    startSession(session);
    channel.postMessage("signed_in");
  } catch (error) {
    setFormError(error.message);
    scheduleRetry(revokeSession);
  }
}

async function resumeSession() {
  if (hasSignedOutCookie()) {
    endSession("signed_out");
    return revokeSession();
  }
  try {
    const session = await requestApi("GET", "/session");
    if (!getSignInId()) startSession(session);
  } catch (error) {
    if (getSignInId()) return;
    if (view.hidden) endSession("signed_out");
    setFormError(error.status === 401 ? "" : error.message);
    if (error.status !== 401) scheduleRetry(resumeSession);
  }
}

/** `onEnd` must remove every caller's details from the page. */
export function initialiseSession({ onStart, onUpdate, onEnd }) {
  handlers = { onStart, onUpdate, onEnd };
  channel.onmessage = ({ data }) => {
    // A sign-in in another tab also ends this tab's session, by replacing the cookie.
    endSession("signed_out");
    if (data === "signed_in") resumeSession();
  };
  form.addEventListener("submit", signIn);
  getById("sign-out").addEventListener("click", signOut);
  resumeSession();
}
