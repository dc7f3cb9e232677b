// A streaming windowed-sinc resampler. An AudioContext at 16 kHz would resample natively, but
// Firefox can refuse to connect a microphone to one.

const ZERO_CROSSINGS = 16;
const TABLE_STEPS = 256;

const KERNEL = Float32Array.from({ length: ZERO_CROSSINGS * TABLE_STEPS + 2 }, (_, index) => {
  const x = (Math.PI * index) / TABLE_STEPS;
  return index ? (Math.sin(x) / x) * (0.5 + 0.5 * Math.cos(x / ZERO_CROSSINGS)) : 1;
});

export class Resampler {
  #step;
  #cutoff;
  #halfWidth;
  #position;
  #pending;

  constructor(fromRate, toRate) {
    this.#step = fromRate / toRate;
    this.#cutoff = 0.95 * Math.min(1, toRate / fromRate);
    this.#halfWidth = ZERO_CROSSINGS / this.#cutoff;
    this.#position = Math.ceil(this.#halfWidth);
    this.#pending = new Float32Array(this.#position);
  }

  process(samples) {
    const input = new Float32Array(this.#pending.length + samples.length);
    input.set(this.#pending);
    input.set(samples, this.#pending.length);
    const halfWidth = this.#halfWidth;
    const scale = this.#cutoff * TABLE_STEPS;
    const count = Math.floor((input.length - 1 - halfWidth - this.#position) / this.#step) + 1;
    const output = new Float32Array(Math.max(0, count));
    let position = this.#position;
    for (let index = 0; index < output.length; index++, position += this.#step) {
      let sum = 0;
      for (let tap = Math.ceil(position - halfWidth); tap <= position + halfWidth; tap++) {
        sum += input[tap] * KERNEL[Math.round(Math.abs(tap - position) * scale)];
      }
      output[index] = sum * this.#cutoff;
    }
    const consumedCount = Math.floor(position - halfWidth);
    this.#pending = input.subarray(consumedCount);
    this.#position = position - consumedCount;
    return output;
  }
}
