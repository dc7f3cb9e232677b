// Restores a call's audio after the device interrupts it, or asks for the tap that this requires.
// iOS interrupts an AudioContext for a phone call or the lock screen, and may not restart it.

import { getById } from "./dom.js";

// A new or resumed context takes a moment to reach "running".
const NOTICE_DELAY_MS = 500;
const PAUSED_MESSAGE = "Your device has paused the call's sound.";
const MUTED_MESSAGE =
  "Your device has muted the microphone, so the agent cannot hear you. " +
  "End any other call, or use the keypad.";

export class InterruptionMonitor {
  #context;
  #microphoneTrack = null;
  #room = null;
  #wakeLock = null;
  #noticeTimer = null;
  #abortController = new AbortController();

  constructor(context) {
    this.#context = context;
    this.#listen(context, "statechange", () => {
      this.#resumeContext();
      this.update();
    });
    this.#listen(document, "visibilitychange", () => {
      if (document.hidden) return;
      this.#requestWakeLock();
      this.#resumeAudio();
    });
    this.#listen(getById("resume-audio"), "click", () => this.#resumeAudio());
    this.#requestWakeLock();
    this.update();
  }

  watchMicrophone(track) {
    this.#microphoneTrack = track;
    for (const type of ["mute", "unmute"]) this.#listen(track, type, () => this.update());
    this.update();
  }

  // A LiveKit room plays through audio elements, which autoplay rules block separately.
  watchRoom(room) {
    this.#room = room;
    this.update();
  }

  update() {
    clearTimeout(this.#noticeTimer);
    if (this.#getMessage()) this.#noticeTimer = setTimeout(() => this.#render(), NOTICE_DELAY_MS);
    else if (!this.#isClosed) this.#render();
  }

  close() {
    this.#abortController.abort();
    clearTimeout(this.#noticeTimer);
    this.#releaseWakeLock();
    this.#render();
  }

  get #isClosed() {
    return this.#abortController.signal.aborted;
  }

  #listen(target, type, listener) {
    target.addEventListener(type, listener, { signal: this.#abortController.signal });
  }

  #getMessage() {
    if (this.#isClosed) return "";
    if (this.#context.state !== "running" || this.#room?.canPlaybackAudio === false) {
      return PAUSED_MESSAGE;
    }
    return this.#microphoneTrack?.muted ? MUTED_MESSAGE : "";
  }

  #render() {
    const message = this.#getMessage();
    getById("interruption").hidden = !message;
    getById("interruption-text").textContent = message;
    getById("resume-audio").hidden = message !== PAUSED_MESSAGE;
  }

  // Must stay synchronous: Safari allows both calls only inside the click handler.
  // A rejection needs no handling, because the notice stays until the state changes.
  #resumeAudio() {
    this.#resumeContext();
    this.#room?.startAudio().catch(() => {});
  }

  #resumeContext() {
    if (this.#context.state !== "running") this.#context.resume().catch(() => {});
  }

  // A locked screen stops the audio, and the browser releases the lock when the page is hidden.
  #requestWakeLock() {
    this.#releaseWakeLock();
    this.#wakeLock = navigator.wakeLock?.request().catch(() => null);
  }

  #releaseWakeLock() {
    this.#wakeLock?.then((lock) => lock?.release());
    this.#wakeLock = null;
  }
}
