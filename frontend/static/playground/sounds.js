// The noise slider's sounds: seamless loops, synthesised here except for the passenger's speech.

const SAMPLE_RATE = 16000;
const LOOP_S = 18;
const PASSENGER_PITCH = 1.2;
// With an equal share of the power, the other sounds would mask the passenger's speech.
const PASSENGER_POWER_SHARE = 0.75;

export async function fetchSpeech(context, clipName) {
  const response = await fetch(`/playground/speech/${clipName}.wav`);
  if (!response.ok) throw new Error("The server could not supply the recorded voice.");
  return context.decodeAudioData(await response.arrayBuffer());
}

// Return `{buffer, rate, level}`, where `level` is the RMS of the buffer's active frames.
export async function createSound(context, name) {
  const isSpeech = name === "voice";
  const buffer = await (isSpeech
    ? fetchSpeech(context, "passenger")
    : renderSound(SYNTHESIZERS[name]));
  return { buffer, rate: isSpeech ? PASSENGER_PITCH : 1, level: computeActiveLevel(buffer) };
}

// Return the gain of the sound `name`, such that the powers of `sounds` sum to 1.
export function computeSoundGain(name, sounds) {
  if (!sounds.includes(name)) return 0;
  if (sounds.length === 1 || !sounds.includes("voice")) return 1 / Math.sqrt(sounds.length);
  const otherShare = (1 - PASSENGER_POWER_SHARE) / (sounds.length - 1);
  return Math.sqrt(name === "voice" ? PASSENGER_POWER_SHARE : otherShare);
}

export function computeRms(samples) {
  return Math.sqrt(samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length);
}

export function computeActiveLevel(buffer) {
  const samples = buffer.getChannelData(0);
  const size = Math.round(buffer.sampleRate / 20);
  const levels = Array.from({ length: Math.floor(samples.length / size) }, (_, index) =>
    computeRms(samples.subarray(index * size, (index + 1) * size)),
  );
  const threshold = Math.max(...levels) / 6;
  return computeRms(levels.filter((level) => level >= threshold));
}

// Return a sum of Gaussian peaks of `width`, centred on `times`, that wraps around the loop.
function createEnvelope(times, width) {
  return (t) =>
    times.reduce((sum, time) => {
      const distance = Math.min(Math.abs(t - time), LOOP_S - Math.abs(t - time));
      return sum + Math.exp(-((distance / width) ** 2));
    }, 0);
}

const SYNTHESIZERS = {
  traffic({ createWhiteNoise, addLayer }) {
    const cars = createEnvelope([1, 3.2, 6.5, 8, 11.4, 13, 16], 0.9);
    addLayer(createWhiteNoise(), "lowpass", { frequency: () => 260, gain: () => 1 });
    addLayer(createWhiteNoise(), "bandpass", {
      frequency: (t) => 850 + 350 * cars(t),
      gain: (t) => 0.7 + 0.5 * cars(t),
      Q: 0.6,
    });
  },

  wind({ createWhiteNoise, addLayer }) {
    const gusts = createEnvelope([0.8, 2.9, 3.8, 7, 9.6, 10.5, 13.7, 16.2], 0.6);
    const modulation = (t) =>
      1 + 0.4 * Math.sin(2 * Math.PI * 7 * t) * Math.sin(2 * Math.PI * 2.5 * t);
    addLayer(createWhiteNoise(), "lowpass", {
      frequency: (t) => 250 + 700 * gusts(t),
      gain: (t) => (0.5 + gusts(t)) * modulation(t),
    });
    addLayer(createWhiteNoise(), "bandpass", {
      frequency: (t) => 700 + 900 * gusts(t),
      gain: (t) => 0.2 + 0.9 * gusts(t),
      Q: 3,
    });
  },

  truck({ createWhiteNoise, createOscillator, addLayer }) {
    const passing = createEnvelope([2.5, 8, 14.5], 0.7);
    const approach = createEnvelope([1.5, 7, 13.5], 1.1);
    addLayer(
      createOscillator((t) => 68 + 14 * approach(t)),
      "lowpass",
      { frequency: (t) => 300 + 900 * passing(t), gain: (t) => 0.4 * passing(t) },
    );
    addLayer(createWhiteNoise(), "lowpass", {
      frequency: (t) => 500 + 3000 * passing(t),
      gain: passing,
    });
  },
};

function renderSound(synthesize) {
  const context = new OfflineAudioContext(1, LOOP_S * SAMPLE_RATE, SAMPLE_RATE);
  const automateParameter = (parameter, shape) => {
    const curve = Float32Array.from({ length: LOOP_S * 100 + 1 }, (_, step) => shape(step / 100));
    parameter.setValueCurveAtTime(curve, 0, LOOP_S);
  };
  synthesize({
    createWhiteNoise() {
      const buffer = context.createBuffer(1, context.length, SAMPLE_RATE);
      buffer.copyToChannel(
        new Float32Array(context.length).map(() => 2 * Math.random() - 1),
        0,
      );
      return new AudioBufferSourceNode(context, { buffer });
    },
    createOscillator(pitch) {
      const oscillator = new OscillatorNode(context, { type: "sawtooth" });
      automateParameter(oscillator.frequency, pitch);
      return oscillator;
    },
    addLayer(source, type, { frequency, gain, Q = 0.7 }) {
      const filter = new BiquadFilterNode(context, { type, Q });
      const gainNode = new GainNode(context);
      automateParameter(filter.frequency, frequency);
      automateParameter(gainNode.gain, gain);
      source.connect(filter).connect(gainNode).connect(context.destination);
      source.start();
    },
  });
  return context.startRendering();
}
