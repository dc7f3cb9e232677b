// Results that have no dialog to appear in. A failure stays until it is dismissed.

import { getById, createButton, createElement } from "./dom.js";

const SUCCESS_DURATION_MS = 6000;

export function showSuccess(text) {
  const message = createElement("div.message", createElement("p", text));
  getById("messages").append(message);
  setTimeout(() => message.remove(), SUCCESS_DURATION_MS);
}

/** `onReview`, if given, adds a button that returns to the form that failed. */
export function showFailure(title, text, onReview) {
  function review() {
    message.remove();
    onReview();
  }
  const message = createElement(
    "div.message.failure",
    createElement("p", createElement("b", title), " ", text),
    onReview && createButton("Review", review),
    createButton("Dismiss", () => message.remove()),
  );
  if (!onReview) {
    for (const other of [...getById("messages").children]) {
      if (other.textContent === message.textContent) other.remove();
    }
  }
  getById("messages").append(message);
}

/** Keep only which changes failed, without the server's text, which can quote a caller. */
export function redactMessages() {
  const titles = [...getById("messages").querySelectorAll(".failure b")];
  clearMessages();
  for (const title of titles) showFailure(title.textContent);
}

export const clearMessages = () => getById("messages").replaceChildren();
