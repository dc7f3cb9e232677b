// One call's audio graph. Noise is mixed in after the browser's echo cancellation and noise
// suppression, which would otherwise remove it:
//
//   microphone or sample caller -> voice -+-> mix -> transport -> speaker
//   sounds -> noise ----------------------+

import { InterruptionMonitor } from "./interruptions.js";
import { computeActiveLevel, computeRms, computeSoundGain, createSound } from "./sounds.js";

const DEFAULT_SPEECH_LEVEL = 0.06;
const MIN_SPEECH_LEVEL = 0.015;
const MONITOR_GAIN = 0.5;
const RAMP_S = 0.05;
const SECOND_VOICE_DELAY_S = 2;

const MICROPHONE_ERRORS = {
  NotAllowedError: "The microphone is blocked. Allow it in your browser's site settings",
  NotFoundError: "No microphone was found. Connect one",
  NotReadableError: "Another program is using the microphone. Close it",
};

function createMicrophoneError(advice) {
  return new Error(`${advice}, or play the sample caller. In an emergency, call 911.`);
}

export class CallAudio {
  context = new AudioContext({ latencyHint: "interactive" });
  mix = new GainNode(this.context, { channelCount: 1, channelCountMode: "explicit" });
  speaker = this.context.destination;
  interruptions = new InterruptionMonitor(this.context);
  #voice = new AnalyserNode(this.context);
  #noise = new GainNode(this.context, { gain: 0 });
  #monitor = new GainNode(this.context, { gain: 0 });
  #soundGains = new Map();
  #speechLevel = DEFAULT_SPEECH_LEVEL;
  #snrDb = Infinity;
  #microphone = null;
  #stream = null;
  #meterTimer = null;
  #firstSpeech = Promise.withResolvers();

  // `onLevel` receives the caller's input level, 0 to 1, every 100 ms.
  constructor(onLevel) {
    this.#voice.connect(this.mix);
    this.#noise.connect(this.mix);
    this.#noise.connect(this.#monitor).connect(this.speaker);
    const samples = new Float32Array(this.#voice.fftSize);
    this.#meterTimer = setInterval(() => {
      this.#voice.getFloatTimeDomainData(samples);
      const level = computeRms(samples);
      if (level > MIN_SPEECH_LEVEL) this.#firstSpeech.resolve(this.context.currentTime);
      if (this.#microphone && level > MIN_SPEECH_LEVEL) this.#updateSpeechLevel(level);
      onLevel(Math.min(1, Math.sqrt(level * 5)));
    }, 100);
  }

  get stream() {
    if (!this.#stream) {
      const destination = new MediaStreamAudioDestinationNode(this.context, { channelCount: 1 });
      this.#stream = this.mix.connect(destination).stream;
    }
    return this.#stream;
  }

  async openMicrophone(onLost) {
    if (!navigator.mediaDevices) {
      throw createMicrophoneError("The microphone needs HTTPS or localhost. Open a secure address");
    }
    try {
      this.#microphone = await navigator.mediaDevices.getUserMedia({
        audio: { echoCancellation: true, noiseSuppression: true, autoGainControl: true },
      });
    } catch (error) {
      const message = MICROPHONE_ERRORS[error.name] ?? "The microphone did not start. Try again";
      throw createMicrophoneError(message);
    }
    // `close` may have been called while the permission prompt was open.
    if (this.#meterTimer === null) return this.#releaseMicrophone();
    const [track] = this.#microphone.getTracks();
    track.onended = onLost;
    this.interruptions.watchMicrophone(track);
    this.context.createMediaStreamSource(this.#microphone).connect(this.#voice);
  }

  // Play `buffer` into the call and through the speaker. Resolve when playback ends.
  playSpeech(buffer) {
    const source = new AudioBufferSourceNode(this.context, { buffer });
    const gainNode = new GainNode(this.context, {
      gain: this.#speechLevel / computeActiveLevel(buffer),
    });
    source.connect(gainNode).connect(this.#voice);
    gainNode.connect(this.speaker);
    source.start();
    return new Promise((resolve) => (source.onended = resolve));
  }

  // The sum of `sounds` is `snrDb` decibels below the caller's speech.
  async setNoise({ snrDb, sounds, audible }) {
    this.#snrDb = snrDb;
    this.#setNoiseLevel();
    this.#rampGain(this.#monitor, audible ? MONITOR_GAIN : 0);
    const added = snrDb === Infinity ? [] : sounds.filter((name) => !this.#soundGains.has(name));
    for (const name of added) this.#soundGains.set(name, new GainNode(this.context, { gain: 0 }));
    for (const [name, gainNode] of this.#soundGains) {
      this.#rampGain(gainNode, computeSoundGain(name, sounds));
    }
    await Promise.all(added.map((name) => this.#startLoop(name)));
  }

  close() {
    clearInterval(this.#meterTimer);
    this.#meterTimer = null;
    this.interruptions.close();
    this.#releaseMicrophone();
    this.#rampGain(this.#monitor, 0);
    // Let the jitter buffer drain, or the end of the agent's speech is cut off.
    setTimeout(() => this.context.close(), 500);
  }

  async #startLoop(name) {
    const gainNode = this.#soundGains.get(name);
    const { buffer, rate, level } = await createSound(this.context, name).catch((error) => {
      this.#soundGains.delete(name);
      throw error;
    });
    const loop = new AudioBufferSourceNode(this.context, {
      buffer,
      loop: true,
      playbackRate: rate,
    });
    loop
      .connect(new GainNode(this.context, { gain: 1 / level }))
      .connect(gainNode)
      .connect(this.#noise);
    // The scorer takes the first voice of a call for the caller's.
    loop.start(name === "voice" ? (await this.#firstSpeech.promise) + SECOND_VOICE_DELAY_S : 0);
  }

  #updateSpeechLevel(level) {
    this.#speechLevel = Math.sqrt(0.97 * this.#speechLevel ** 2 + 0.03 * level ** 2);
    this.#setNoiseLevel();
  }

  #setNoiseLevel() {
    this.#rampGain(this.#noise, this.#speechLevel * 10 ** (-this.#snrDb / 20));
  }

  #rampGain(node, gain) {
    node.gain.setTargetAtTime(gain, this.context.currentTime, RAMP_S);
  }

  #releaseMicrophone() {
    for (const track of this.#microphone?.getTracks() ?? []) track.stop();
  }
}
