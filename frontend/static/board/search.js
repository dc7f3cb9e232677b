// The jobs that the server finds: a page of History, or the open jobs that match a search.
// Every change on the live stream invalidates them.

import { requestApi } from "./api.js";
import { watchJobs } from "./live.js";

const MIN_REFRESH_INTERVAL_MS = 1000;

const createEmptyResults = () => ({ jobs: [], error: null, isLoading: false });

/** `isLoading` means that `jobs` still belongs to the previous query. */
export const results = createEmptyResults();

/** Dispatches `change` when `results` has changed. */
export const searchEvents = new EventTarget();

let query = null;
let isWatched = false;
let isStale = false;
let pendingRequest = null;
let requestedAt = 0;

function setResults(values) {
  Object.assign(results, createEmptyResults(), values);
  watchJobs("search", isWatched ? results.jobs.map(({ id }) => id) : []);
}

async function loadResults() {
  isStale = false;
  requestedAt = performance.now();
  const request = (pendingRequest = requestApi("GET", `/jobs?${query}`));
  const [{ value, reason }] = await Promise.allSettled([request]);
  if (request !== pendingRequest) return;
  pendingRequest = null;
  // After a failure the earlier results are dropped: they may since have been erased.
  setResults(reason ? { error: reason } : { jobs: value });
  isStale ||= Boolean(reason);
  searchEvents.dispatchEvent(new Event("change"));
}

/** `parameters` are those of `GET /api/jobs`, or null for no search. */
export function setSearch(parameters) {
  const nextQuery = parameters && String(new URLSearchParams(parameters));
  if (nextQuery === query) return;
  const wasWatched = isWatched;
  query = nextQuery;
  isWatched = Boolean(parameters) && parameters.scope !== "open";
  pendingRequest = null;
  setResults({
    jobs: query && isWatched === wasWatched ? results.jobs : [],
    isLoading: Boolean(query),
  });
  if (query) loadResults();
}

/** Called after each message of the stream, which is what retries a failed search. */
export function refreshSearch(hasBoardChanged) {
  isStale ||= hasBoardChanged;
  const isDue = performance.now() - requestedAt >= MIN_REFRESH_INTERVAL_MS;
  if (query && isStale && isDue && !pendingRequest) loadResults();
}
