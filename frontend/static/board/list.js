// Which jobs are listed, and in which order: the live board, or a page of History.

import { getFlags, isRoutineAlarm } from "./alarms.js";
import { getById, createElement, renderIfChanged } from "./dom.js";
import { exportCsv } from "./export.js";
import { board, getOpenJobs, isCurrentUser } from "./live.js";
import { focusRow, renderRows } from "./rows.js";
import { results, searchEvents, setSearch } from "./search.js";

const PAGE_SIZE = 100;
const MAX_SEARCH_RESULTS = 1000;
const SEARCH_DEBOUNCE_MS = 200;

const needsAttention = (job) => Boolean(job.callback_reason) || getFlags(job).length > 0;
const isUnderway = (job) => ["assigned", "en_route", "on_scene"].includes(job.status);
/** In display order. A job belongs to the first group that it matches. */
const GROUPS = [
  ["Alarms", (job) => !job.alarms.every(isRoutineAlarm)],
  ["New", (job) => job.alarms.length > 0],
  ["Needs attention", needsAttention],
  ["Waiting for a truck", (job) => !isUnderway(job)],
  ["Underway", isUnderway],
];
const FILTERS = {
  All: () => true,
  Attention: needsAttention,
  "In call": (job) => job.live,
  "Call back": (job) => job.callback_reason,
  "No truck": (job) => job.status === "received",
  Underway: isUnderway,
  Mine: (job) => isCurrentUser(job.claimed_by),
};

let route = { view: "board", job: null };
let filter = "All";
let searchText = "";
let pageIndex = 0;
let searchDebounceTimer;

const isHistory = () => route.view === "history";
const getGroupIndex = (job) => GROUPS.findIndex(([, matches]) => matches(job));

const compareByPriority = (a, b) =>
  getGroupIndex(a) - getGroupIndex(b) ||
  b.urgent - a.urgent ||
  Date.parse(a.created_at) - Date.parse(b.created_at);

/** Convert the date inputs, which are inclusive and in local time, to instants. */
function getDateRange() {
  const timesOfDay = { from: "00:00", to: "23:59:59.999" };
  return Object.fromEntries(
    Object.entries(timesOfDay)
      .map(([name, time]) => [name, new Date(`${getById(`date-${name}`).value}T${time}`)])
      .filter(([name, date]) => getById(`date-${name}`).value && !isNaN(date))
      .map(([name, date]) => [name, date.toISOString()]),
  );
}

const getHistoryParameters = () => ({
  scope: searchText ? "all" : "closed",
  q: searchText,
  ...getDateRange(),
});

function getSearchParameters() {
  if (isHistory()) {
    // The extra job shows whether there is another page.
    return { ...getHistoryParameters(), limit: PAGE_SIZE + 1, offset: pageIndex * PAGE_SIZE };
  }
  return searchText ? { scope: "open", q: searchText, limit: MAX_SEARCH_RESULTS } : null;
}

function getMatchingOpenJobs() {
  const matchingIds = new Set(results.jobs.map(({ id }) => id));
  return getOpenJobs().filter(({ id }) => !searchText || matchingIds.has(id));
}

const getListedJobs = () =>
  isHistory()
    ? results.jobs.slice(0, PAGE_SIZE)
    : getMatchingOpenJobs().filter(FILTERS[filter]).sort(compareByPriority);

function setFilter(name) {
  filter = name;
  renderList();
}

function renderFilters() {
  const jobs = getMatchingOpenJobs();
  const counts = Object.entries(FILTERS).map(([name, matches]) => [
    name,
    jobs.filter(matches).length,
  ]);
  renderIfChanged(getById("filters"), [counts, filter], () =>
    counts.map(([name, count]) =>
      createElement(
        "button",
        {
          "aria-pressed": String(name === filter),
          "data-key": name,
          onclick: () => setFilter(name),
        },
        name,
        createElement("span.count", count),
      ),
    ),
  );
}

function getEmptyMessage() {
  if (results.error) {
    const title = searchText ? "The search failed" : "History cannot be loaded";
    return [title, `${results.error.message} Retrying…`];
  }
  if (results.isLoading || !(isHistory() || board.loaded)) return ["Loading…"];
  if (isHistory()) {
    if (searchText) return ["Nothing found", "No job has all of those words."];
    const isNarrowed = pageIndex > 0 || Object.keys(getDateRange()).length > 0;
    return [isNarrowed ? "No finished jobs in this range" : "No finished jobs yet"];
  }
  if (searchText) {
    const link = createElement("a", { href: "#history" }, "Search every job instead");
    return ["No open job matches", link];
  }
  if (getOpenJobs().length > 0) return [`Nothing under “${filter}”`];
  return ["All quiet", "A call appears here the moment it connects, and fills in as it is heard."];
}

export function renderList() {
  const jobs = getListedJobs();
  renderRows(jobs, route, (job) => (isHistory() ? "" : GROUPS[getGroupIndex(job)][0]));
  renderFilters();
  const [title, hint] = getEmptyMessage();
  renderIfChanged(getById("empty"), [title, results.error?.message], () => [
    createElement("h2", title),
    createElement("p.muted", hint),
  ]);
  getById("empty").hidden = jobs.length > 0;
  getById("rows").ariaBusy = String(results.isLoading);
  getById("filters").hidden = isHistory();
  getById("dates").hidden = !isHistory();
  getById("newer").hidden = !isHistory() || pageIndex === 0;
  getById("older").hidden = !isHistory() || results.jobs.length <= PAGE_SIZE;
  getById("omitted-notice").hidden = isHistory() || !board.omittedCount;
  getById("omitted-notice").textContent =
    `${board.omittedCount} older open requests do not fit here. Search for them under History.`;
}

function showPage(index) {
  clearTimeout(searchDebounceTimer);
  pageIndex = index;
  searchText = getById("search").value.trim();
  setSearch(getSearchParameters());
  renderList();
  getById("rows").parentNode.scrollTop = 0;
}

export function showList(nextRoute) {
  const isNewView = nextRoute.view !== route.view;
  route = nextRoute;
  if (isNewView) showPage(0);
  else renderList();
}

export function resetList() {
  for (const id of ["search", "date-from", "date-to"]) getById(id).value = "";
  route = { view: "board", job: null };
  filter = "All";
  showPage(0);
}

function exportList() {
  if (isHistory()) exportCsv("GET", `/jobs.csv?${new URLSearchParams(getHistoryParameters())}`);
  else exportCsv("POST", "/jobs.csv", { ids: getListedJobs().map(({ id }) => id) });
}

getById("search").addEventListener("input", () => {
  clearTimeout(searchDebounceTimer);
  searchDebounceTimer = setTimeout(() => showPage(0), SEARCH_DEBOUNCE_MS);
});
getById("search").addEventListener("keydown", (event) => {
  if (event.key !== "ArrowDown" && event.key !== "Enter") return;
  event.preventDefault();
  showPage(0);
  if (!results.isLoading) focusRow();
});
getById("dates").addEventListener("change", () => showPage(0));
getById("newer").addEventListener("click", () => showPage(pageIndex - 1));
getById("older").addEventListener("click", () => showPage(pageIndex + 1));
getById("export").addEventListener("click", exportList);
searchEvents.addEventListener("change", renderList);
