// Runs on the audio thread: posts its input as 16 kHz PCM frames, and plays received frames.

import { Resampler } from "./resampler.js";

const TRANSPORT_SAMPLE_RATE = 16000;
const FRAME_SAMPLES = 320;
// The server paces the agent's audio, so the buffer only has to absorb network jitter. The delay
// starts at the minimum, and grows after an underrun during speech.
const MIN_DELAY_S = 0.02;
const MAX_DELAY_S = 0.2;
const UNDERRUN_WINDOW_S = 0.15;
const MAX_BACKLOG_S = 2;

class PcmTransportProcessor extends AudioWorkletProcessor {
  #downsampler = new Resampler(sampleRate, TRANSPORT_SAMPLE_RATE);
  #upsampler = new Resampler(TRANSPORT_SAMPLE_RATE, sampleRate);
  #frame = new Int16Array(FRAME_SAMPLES);
  #frameOffset = 0;
  #queue = [];
  #queuedSamples = 0;
  #delayS = MIN_DELAY_S;
  #playbackStartS = 0;
  #lastUnderrunS = -Infinity;
  #isOpen = true;

  constructor() {
    super();
    this.port.onmessage = ({ data }) => {
      if (data) this.#enqueueFrame(new Int16Array(data));
      else this.#isOpen = false;
    };
  }

  process([[input]], [[output]]) {
    // An inactive input has no channels. Send silence, so that the call's audio clock advances.
    this.#captureInput(input ?? new Float32Array(output.length));
    if (this.#queuedSamples && currentTime >= this.#playbackStartS) this.#fillOutput(output);
    return this.#isOpen || this.#queuedSamples > 0;
  }

  #captureInput(input) {
    for (const sample of this.#downsampler.process(input)) {
      this.#frame[this.#frameOffset++] = Math.round(Math.max(-1, Math.min(1, sample)) * 32767);
      if (this.#frameOffset === FRAME_SAMPLES) {
        this.port.postMessage(this.#frame.buffer);
        this.#frameOffset = 0;
      }
    }
  }

  #enqueueFrame(frame) {
    if (!this.#queuedSamples) {
      const wasUnderrun = currentTime - this.#lastUnderrunS < UNDERRUN_WINDOW_S;
      const delay = wasUnderrun ? this.#delayS * 1.5 : this.#delayS * 0.9;
      this.#delayS = Math.max(MIN_DELAY_S, Math.min(MAX_DELAY_S, delay));
      this.#playbackStartS = currentTime + this.#delayS;
    }
    const samples = this.#upsampler.process(Float32Array.from(frame, (sample) => sample / 32768));
    if (!samples.length) return;
    this.#queue.push(samples);
    this.#queuedSamples += samples.length;
    while (this.#queuedSamples > MAX_BACKLOG_S * sampleRate)
      this.#queuedSamples -= this.#queue.shift().length;
  }

  #fillOutput(output) {
    for (let written = 0; written < output.length && this.#queuedSamples;) {
      const chunk = this.#queue[0].subarray(0, output.length - written);
      output.set(chunk, written);
      written += chunk.length;
      this.#queuedSamples -= chunk.length;
      if (chunk.length === this.#queue[0].length) this.#queue.shift();
      else this.#queue[0] = this.#queue[0].subarray(chunk.length);
    }
    if (!this.#queuedSamples) this.#lastUnderrunS = currentTime;
  }
}

registerProcessor("pcm-transport", PcmTransportProcessor);
