// The tones, and the buttons that mute them.

const REPEAT_INTERVAL_MS = 20_000;
const TONE_FREQUENCIES_HZ = { alarm: [880, 660, 880], chime: [523, 784] };

const audioContext = new AudioContext();
const buttons = document.querySelectorAll("button.sound");
let muted = false;
let playedKeys = new Set();
let lastPlayedAt = -Infinity;

const isAudible = () => !muted && audioContext.state === "running";

function playTone(tone) {
  lastPlayedAt = performance.now();
  TONE_FREQUENCIES_HZ[tone].forEach((frequency, index) => {
    const start = audioContext.currentTime + index * 0.18;
    const oscillator = new OscillatorNode(audioContext, { frequency, type: "triangle" });
    const gainNode = new GainNode(audioContext);
    gainNode.gain.setValueAtTime(0.3, start);
    gainNode.gain.exponentialRampToValueAtTime(0.001, start + 0.35);
    oscillator.connect(gainNode).connect(audioContext.destination);
    oscillator.start(start);
    oscillator.stop(start + 0.35);
  });
}

/** Play a tone at once for a source whose `key` is new, and repeat one while any remains. */
export function updateSound(sources) {
  if (!isAudible()) return;
  const hasNewSource = sources.some(({ key }) => !playedKeys.has(key));
  playedKeys = new Set(sources.map(({ key }) => key));
  const isRepeatDue = performance.now() - lastPlayedAt >= REPEAT_INTERVAL_MS;
  if (sources.length === 0 || !(hasNewSource || isRepeatDue)) return;
  playTone(sources.some(({ tone }) => tone === "alarm") ? "alarm" : "chime");
}

function renderButtons() {
  for (const button of buttons) {
    button.textContent = isAudible() ? "Sound on" : "▲ Sound off";
    button.classList.toggle("off", !isAudible());
  }
}

export function unmuteSound() {
  muted = false;
  renderButtons();
}

async function toggleSound() {
  muted = isAudible();
  await audioContext.resume();
  renderButtons();
  if (isAudible()) playTone("chime");
}

// Browsers block audio until a user gesture; until then the buttons show that sound is off.
for (const gesture of ["click", "keydown"]) {
  addEventListener(
    gesture,
    ({ target }) => target.matches("button.sound") || audioContext.resume(),
  );
}
for (const button of buttons) button.addEventListener("click", toggleSound);
audioContext.onstatechange = renderButtons;
renderButtons();
