import { closeDialogs, getOpenDialog } from "./dialog.js";
import { clearRendered, getById } from "./dom.js";
import { refreshRelativeTimes } from "./format.js";
import { refreshJob, showJob } from "./job.js";
import { renderList, resetList, showList } from "./list.js";
import { board } from "./live.js";
import { clearMessages, redactMessages } from "./messages.js";
import { discardDrafts } from "./note-form.js";
import { focusRow } from "./rows.js";
import { refreshSearch } from "./search.js";
import { initialiseSession } from "./session.js";
import { unmuteSound } from "./sound.js";
import { renderStatus } from "./status.js";
import { refreshTimings } from "./timings.js";

let route = {};
let lastUserName;

function applyRoute() {
  if (!board.userName) return;
  const [view, job] = location.hash.slice(1).split("/");
  const closedJobId = !job && route.job;
  route = { view: ["history", "timings"].includes(view) ? view : "board", job: job || null };
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${route.view}` ? "page" : null;
  }
  getById("jobs").hidden = route.view === "timings";
  getById("timings").hidden = route.view !== "timings";
  showList(route);
  showJob(route);
  refreshTimings();
  if (closedJobId) focusRow(closedJobId);
}

function onKeyDown(event) {
  if (!board.userName || getOpenDialog() || event.target.matches("input, select")) return;
  if (event.key === "Escape") location.hash = route.view;
  if (event.key === "/") {
    event.preventDefault();
    getById("search").focus();
  }
}

function onStart() {
  // Drafts and the mute outlast an expired sign-in, but never pass to another dispatcher.
  if (board.userName !== lastUserName) {
    discardDrafts();
    unmuteSound();
  }
  lastUserName = getById("user-name").textContent = board.userName;
  applyRoute();
  renderStatus();
}

function onUpdate(changed) {
  if (changed) renderList();
  renderStatus();
  refreshSearch(changed);
  refreshJob();
}

function onEnd() {
  if (board.connection.state === "signed_out" && lastUserName) {
    lastUserName = null;
    discardDrafts();
    history.replaceState(null, "", location.pathname);
  }
  route = { view: "board", job: null };
  closeDialogs();
  if (board.connection.state === "expired") redactMessages();
  else clearMessages();
  resetList();
  showJob(route);
  clearRendered(getById("timings"));
  renderStatus();
}

addEventListener("hashchange", applyRoute);
addEventListener("keydown", onKeyDown);
// Also on a timer, so that alarms keep sounding when the stream has stopped.
setInterval(renderStatus, 1000);
setInterval(refreshTimings, 1000);
setInterval(refreshRelativeTimes, 5000);
initialiseSession({ onStart, onUpdate, onEnd });
