// The built-in transport: a call's audio, events and controls over one WebSocket.
// room.js exports the same `connect` over LiveKit; docs/playground.md describes both.

const CONNECT_TIMEOUT_MS = 15000;
const MAX_BUFFERED_BYTES = 10 * 32000;
// After any other error, a reconnect would be rejected again or take the call from another tab.
const RETRYABLE_CODES = new Set(["too_slow", "failed"]);

export async function connect({ audio, resume, test, onEvent, onClose }) {
  await audio.context.audioWorklet.addModule(new URL("pcm-worklet.js", import.meta.url));
  const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/call`);
  socket.binaryType = "arraybuffer";
  let resolve, reject;
  const connected = new Promise((...settle) => ([resolve, reject] = settle));
  const connectTimer = setTimeout(close, CONNECT_TIMEOUT_MS);
  let worklet = null;
  let error = null;

  function send(message) {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
  }

  // Does not wait for the closing handshake, which never completes if the network is down.
  function close() {
    if (!socket.onclose) return;
    socket.onclose = socket.onmessage = null;
    socket.close();
    clearTimeout(connectTimer);
    if (!worklet) {
      reject(new Error(error?.message ?? "Could not reach the server."));
      return;
    }
    audio.mix.disconnect(worklet);
    worklet.port.postMessage(null);
    onClose(error?.message, error ? RETRYABLE_CODES.has(error.code) : undefined);
  }

  function startAudio(token) {
    clearTimeout(connectTimer);
    worklet = new AudioWorkletNode(audio.context, "pcm-transport", {
      channelCount: 1,
      channelCountMode: "explicit",
      outputChannelCount: [1],
    });
    worklet.port.onmessage = ({ data }) => {
      if (socket.bufferedAmount > MAX_BUFFERED_BYTES) close();
      else if (socket.readyState === WebSocket.OPEN) socket.send(data);
    };
    audio.mix.connect(worklet).connect(audio.speaker);
    resolve({ resume: token, send, close });
  }

  socket.onopen = () => send({ type: "start", resume, test });
  socket.onclose = close;
  socket.onmessage = ({ data }) => {
    if (typeof data !== "string") return worklet.port.postMessage(data, [data]);
    const message = JSON.parse(data);
    if (message.type === "accepted") startAudio(message.resume);
    else if (message.type !== "error") onEvent(message);
    else if (worklet && message.code === "bad_message") console.warn(message.message);
    else error = message;
  };
  return connected;
}
