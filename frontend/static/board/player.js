// Plays the audio in which the caller gave a field, one clip at a time.

import { getFieldLabel } from "../fields.js";
import { createElement } from "./dom.js";
import { showFailure } from "./messages.js";

const player = new Audio();
let playingField = null;

function updateButton(button) {
  const { clip } = button.dataset;
  const isPlaying = clip === playingField;
  const subject = `the caller's words for ${getFieldLabel(clip).toLowerCase()}`;
  button.ariaLabel = `${isPlaying ? "Stop" : "Play"} ${subject}`;
  button.classList.toggle("playing", isPlaying);
  return button;
}

function setPlayingField(name) {
  playingField = name;
  document.querySelectorAll("button.play").forEach(updateButton);
}

export function stopClip() {
  player.pause();
  setPlayingField(null);
}

function toggleClip(job, name) {
  if (name === playingField) return stopClip();
  setPlayingField(name);
  player.src = `/api/jobs/${job.id}/fields/${name}/audio?revision=${job.revision}`;
  player.play().catch((error) => {
    if (error.name === "AbortError") return;
    stopClip();
    showFailure("That audio cannot be played.");
  });
}

export function createPlayButton(job, { name }) {
  if (!job.clips.includes(name)) return null;
  const onclick = () => toggleClip(job, name);
  return updateButton(
    createElement("button.play", { "data-clip": name, "data-key": `play ${name}`, onclick }),
  );
}

player.addEventListener("ended", stopClip);
