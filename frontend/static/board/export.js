// Downloads a CSV file. Unlike a plain link, this reports a failure instead of saving it.

import { fetchApi } from "./api.js";
import { createElement } from "./dom.js";
import { showFailure } from "./messages.js";

const URL_LIFETIME_MS = 60_000;

export async function exportCsv(method, path, body) {
  try {
    const response = await fetchApi(method, path, body, { timeoutMs: 10 * 60_000 });
    const url = URL.createObjectURL(await response.blob());
    createElement("a", { href: url, download: "jobs.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(url), URL_LIFETIME_MS);
  } catch (error) {
    showFailure("The export failed.", error.message);
  }
}
