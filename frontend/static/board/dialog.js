// A form that changes one job. Each has its own element, so a late result cannot affect another.

import { reportFailure, sendChange } from "./changes.js";
import { getById, createButton, createElement } from "./dom.js";
import { formatJobName } from "./format.js";
import { showSuccess } from "./messages.js";

const BOOLEAN_CHOICES = { true: "Yes", false: "No" };

/** Create a labelled select or input for a field's or a part's description. */
export function createControl({ name, label, type, choices }, value, attributes = {}) {
  const options = choices ?? (type === "boolean" ? BOOLEAN_CHOICES : null);
  const createOption = ([key, text]) =>
    createElement("option", { value: key, selected: key === String(value) }, text);
  const constraints = type === "number" ? { type, step: "any" } : { maxlength: 200 };
  const input = options
    ? createElement(
        "select",
        { name, ...attributes },
        [["", ""], ...Object.entries(options)].map(createOption),
      )
    : createElement("input", { name, value, autocomplete: "off", ...constraints, ...attributes });
  return createElement("label", createElement("span", label), input);
}

export const getOpenDialog = () => document.querySelector("dialog[open]");

class ChangeDialog {
  #options;
  #baseJob;
  #lastButton;
  #isSending = false;
  #feedback = createElement("div.feedback", { role: "alert", tabindex: -1 });
  #buttons;
  #form;
  #element;

  constructor(job, options) {
    const { title, body, action, danger, extraButton } = options;
    this.#options = options;
    this.#baseJob = job;
    this.#buttons = createElement(
      "div.buttons",
      createElement(`button.${danger ? "danger" : "primary"}`, action),
      createButton("Back", () => this.#element.close(), "", { autofocus: danger }),
      extraButton,
    );
    this.#form = createElement(
      "form",
      { onsubmit: (event) => this.#onSubmit(event) },
      createElement("h2", title),
      body,
      this.#feedback,
      this.#buttons,
    );
    this.#element = createElement(
      "dialog",
      { "aria-label": title, "data-job": job.id, onclose: () => this.#onClose() },
      this.#form,
    );
  }

  show() {
    document.body.append(this.#element);
    this.#element.showModal();
  }

  #onClose() {
    if (this.#element.open) return;
    this.#element.remove();
    if (document.activeElement === document.body) getById("job").focus({ preventScroll: true });
  }

  #onSubmit(event) {
    event.preventDefault();
    // While a conflict is shown, only its own button sends. Enter must not replace a value.
    if (this.#buttons.hidden) return this.#feedback.focus();
    this.#lastButton = event.submitter;
    this.#send();
  }

  async #send() {
    if (this.#isSending) return;
    const { title, createRequest } = this.#options;
    const job = this.#baseJob;
    const entries = Object.fromEntries(new FormData(this.#form));
    this.#setSending(true);
    const error = await sendChange(job, createRequest(entries, job, this.#lastButton));
    this.#setSending(false);
    if (!error) {
      if (!this.#element.open) showSuccess(`${formatJobName(job)}: “${title}” was saved.`);
      return this.#element.close();
    }
    this.#showError(error);
    if (error.isSignedOut) this.#element.close();
    if (this.#element.open) this.#feedback.scrollIntoView({ block: "nearest" });
    else reportFailure(job, title, error, () => this.show());
  }

  #setSending(isSending) {
    this.#isSending = isSending;
    this.#form.classList.toggle("sending", isSending);
    this.#buttons.hidden = false;
    this.#feedback.replaceChildren(isSending ? createElement("p.muted", "Saving…") : "");
  }

  #showError({ message, body }) {
    const latestJob = body?.code === "stale" && body.job;
    const conflict = latestJob && this.#options.onConflict?.(latestJob, this.#baseJob);
    if (!conflict) return this.#feedback.replaceChildren(createElement("p.error", message));
    if (conflict.mergeMessage) {
      this.#baseJob = latestJob;
      return this.#feedback.replaceChildren(createElement("p.error", conflict.mergeMessage));
    }
    const overwrite = () => {
      this.#baseJob = latestJob;
      if (this.#lastButton?.formNoValidate || this.#form.reportValidity()) this.#send();
    };
    this.#buttons.hidden = true;
    this.#feedback.replaceChildren(
      createElement(
        "div.conflict",
        createElement("h3", `${body.actor ?? "Somebody"} changed this while you had it open`),
        createElement("p", "It is now ", createElement("b", conflict.currentText)),
        createElement(
          "div.buttons",
          createButton("Keep theirs", () => this.#element.close(), "primary"),
          createButton(this.#options.overwriteLabel ?? "Replace with mine", overwrite),
        ),
      ),
    );
    this.#feedback.focus();
  }
}

/**
 * `createRequest(entries, baseJob, button)` returns the request for `sendChange`. `baseJob` is
 * `job` until the dispatcher has seen a conflict and chosen to overwrite it.
 *
 * `onConflict(latestJob, baseJob)` returns `{ currentText }` to offer that choice, or
 * `{ mergeMessage }` if it has merged the other change into the form.
 */
export const openDialog = (job, options) => new ChangeDialog(job, options).show();

/** Close every dialog, or only those of `jobId`. */
export function closeDialogs(jobId) {
  for (const dialog of document.querySelectorAll("dialog")) {
    if (jobId && dialog.dataset.job !== jobId) continue;
    dialog.close();
    // The `close` event waits for an animation frame, which a background tab does not get.
    dialog.remove();
  }
}
