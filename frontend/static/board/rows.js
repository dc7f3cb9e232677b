// The list's rows. Elements are reused between renders, so that focus and scroll position survive.

import { isRoutineAlarm } from "./alarms.js";
import { getById, createElement, renderIfChanged } from "./dom.js";
import { getOpenJobs } from "./live.js";
import { createRowCells } from "./row.js";

const list = getById("rows");
const rows = new Map();

/** `getHeading(job)` names the job's group, or is empty if the list has no groups. */
export function renderRows(jobs, route, getHeading) {
  const visibleIds = new Set(jobs.map((job) => job.id));
  for (const [id, row] of rows) {
    if (visibleIds.has(id)) continue;
    row.remove();
    rows.delete(id);
  }
  const jobsByCallerId = Map.groupBy(getOpenJobs(), (job) => job.caller_id);
  const focused = list.contains(document.activeElement) ? document.activeElement : null;
  const tabStop = focused?.dataset.id ?? (visibleIds.has(route.job) ? route.job : jobs[0]?.id);
  let next = list.firstChild;
  let lastHeading;
  for (const job of jobs) {
    if (!rows.has(job.id))
      rows.set(job.id, createElement("li", createElement("a.row", { "data-id": job.id })));
    const row = rows.get(job.id);
    const link = row.firstChild;
    const sharesCallerId = Boolean(job.caller_id) && jobsByCallerId.get(job.caller_id)?.length > 1;
    renderIfChanged(link, [job.revision, sharesCallerId], () =>
      createRowCells(job, sharesCallerId),
    );
    link.href = `#${route.view}/${job.id}`;
    link.tabIndex = job.id === tabStop ? 0 : -1;
    link.ariaCurrent = job.id === route.job ? "true" : null;
    link.classList.toggle("has-alarm", !job.alarms.every(isRoutineAlarm));
    const heading = getHeading(job) === lastHeading ? "" : getHeading(job);
    if (row.dataset.heading !== heading) row.dataset.heading = heading;
    lastHeading = getHeading(job);
    if (row === next) next = next.nextSibling;
    else list.insertBefore(row, next);
  }
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
}

export const focusRow = (id) => (rows.get(id) ?? list.firstChild)?.firstChild.focus();

function moveFocus(event) {
  const row = event.target.closest("li");
  const target = {
    ArrowDown: row.nextSibling,
    ArrowUp: row.previousSibling,
    Home: list.firstChild,
    End: list.lastChild,
  }[event.key];
  if (!target) return;
  event.preventDefault();
  row.firstChild.tabIndex = -1;
  target.firstChild.tabIndex = 0;
  target.firstChild.focus();
}

list.addEventListener("keydown", moveFocus);
