// The client side of one call: its audio, its transport, and reconnection after a disconnect.

import { CallAudio } from "./audio.js";
import { SampleCaller } from "./sample-caller.js";

const TOKEN_STORAGE_KEY = "roadside.resume";
const RECONNECT_DELAYS_S = [0.5, 1, 2, 4, 8, 15, 15];
const STABLE_CONNECTION_MS = 30000;
const HANG_UP_TIMEOUT_MS = 3000;

// `sessionStorage` survives a reload, and no other tab or later visitor can read it. It throws if
// the browser blocks it; the token is then kept in memory.
export const resumeToken = {
  inMemory: null,
  get() {
    try {
      return sessionStorage.getItem(TOKEN_STORAGE_KEY) ?? this.inMemory;
    } catch {
      return this.inMemory;
    }
  },
  set(token) {
    try {
      if (token) sessionStorage.setItem(TOKEN_STORAGE_KEY, token);
      else sessionStorage.removeItem(TOKEN_STORAGE_KEY);
    } catch {
      this.inMemory = token;
    }
  },
};

export class Call {
  #options;
  #transport = null;
  #sampleCaller = null;
  #reconnectCount = 0;
  #reconnectTimer = null;
  #hungUp = false;
  #receivedCallEnded = false;
  #finished = false;

  // `onState` receives "connecting", "live", "reconnecting", and finally "idle" with any error.
  constructor(options) {
    this.#options = options;
    this.audio = new CallAudio(options.onLevel);
  }

  async start() {
    const { sample, onState } = this.#options;
    onState("connecting");
    try {
      if (sample) {
        this.#sampleCaller = await SampleCaller.create(this.audio, {
          pressKey: this.#options.pressKey,
          onError: (error) => this.hangUp(error.message),
        });
      } else {
        await this.audio.openMicrophone(() => this.hangUp("The microphone was disconnected."));
      }
      await this.#connectTransport();
    } catch (error) {
      this.#finish(error instanceof TypeError ? "Could not reach the server." : error.message);
    }
  }

  send(message) {
    this.#transport?.send(message);
  }

  hangUp(errorMessage) {
    this.#hungUp = true;
    this.send({ type: "hang_up" });
    if (!this.#transport || errorMessage) return this.#finish(errorMessage);
    // The server replies with `call_ended`, and then closes the connection.
    setTimeout(() => this.#finish(), HANG_UP_TIMEOUT_MS);
  }

  async #connectTransport() {
    const { connect, sample, onState } = this.#options;
    if (this.#finished) return;
    this.#receivedCallEnded = false;
    const connectedAt = Date.now();
    const transport = await connect({
      audio: this.audio,
      resume: sample ? null : resumeToken.get(),
      test: sample,
      onEvent: (event) => this.#handleEvent(event),
      // Unless the transport passes `shouldReconnect`, reconnect if no `call_ended` arrived.
      onClose: (reason, shouldReconnect = !this.#receivedCallEnded) => {
        this.#transport = null;
        if (Date.now() - connectedAt > STABLE_CONNECTION_MS) this.#reconnectCount = 0;
        if (this.#hungUp || !shouldReconnect) this.#finish(reason);
        else this.#handleDisconnect(reason);
      },
    });
    if (transport.resume) resumeToken.set(transport.resume);
    if (this.#finished) return transport.close();
    this.#transport = transport;
    onState("live");
  }

  #handleEvent(event) {
    if (this.#finished) return;
    this.#receivedCallEnded ||= event.type === "call_ended";
    this.#sampleCaller?.handleEvent(event);
    this.#options.onEvent(event);
  }

  #handleDisconnect(reason) {
    if (this.#finished) return;
    const delayS = RECONNECT_DELAYS_S[this.#reconnectCount++];
    if (this.#options.sample) return this.#finish(reason ?? "The line dropped.");
    if (delayS === undefined) {
      return this.#finish("The line dropped. Call again to pick up where you left off.");
    }
    this.#options.onState("reconnecting");
    this.#reconnectTimer = setTimeout(
      () => this.#connectTransport().catch(() => this.#handleDisconnect()),
      delayS * 1000,
    );
  }

  #finish(errorMessage) {
    if (this.#finished) return;
    this.#finished = true;
    clearTimeout(this.#reconnectTimer);
    this.#transport?.close();
    this.audio.close();
    this.#options.onState("idle", errorMessage);
  }
}
