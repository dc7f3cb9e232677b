// The LiveKit transport: the same `connect` as socket.js, through a room that a worker joins.

const EVENTS_TOPIC = "roadside.events";
const MESSAGES_TOPIC = "roadside.messages";
const CONNECT_TIMEOUT_MS = 30000;
const NO_AGENT_MESSAGE = "All lines are busy. Try again in a minute. In an emergency, call 911.";

async function requestRoom(resume, test) {
  const response = await fetch("/rooms", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ resume, test }),
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : "Could not reach the server.");
}

export async function connect({ audio, resume, test, onEvent, onClose }) {
  const grant = await requestRoom(resume, test);
  await import(grant.library);
  const { Room, RoomEvent, Track, setLogLevel } = globalThis.LivekitClient;
  setLogLevel("warn");

  const room = new Room();
  audio.interruptions.watchRoom(room);
  // LiveKit stops its tracks on disconnect, and a reconnect needs the original.
  const microphone = audio.stream.getAudioTracks()[0].clone();
  let resolve, reject;
  const connected = new Promise((...settle) => ([resolve, reject] = settle));
  const connectTimer = setTimeout(close, CONNECT_TIMEOUT_MS, NO_AGENT_MESSAGE);
  let agent = null;
  let closed = false;
  let sendQueue = Promise.resolve();

  // Sends are serialised, so that key presses arrive in order.
  function send(message) {
    const payload = new TextEncoder().encode(JSON.stringify(message));
    const options = { reliable: true, topic: MESSAGES_TOPIC, destinationIdentities: [agent] };
    sendQueue = sendQueue
      .then(() => room.localParticipant.publishData(payload, options))
      .catch(() => close());
  }

  function close(errorMessage = "Could not reach the server.") {
    if (closed) return;
    closed = true;
    clearTimeout(connectTimer);
    audio.interruptions.watchRoom(null);
    room.disconnect();
    microphone.stop();
    if (agent) onClose();
    else reject(new Error(errorMessage));
  }

  room.on(RoomEvent.DataReceived, (payload, sender, _kind, topic) => {
    // `sender` is undefined if the first event arrives before the participant's join.
    if (closed || topic !== EVENTS_TOPIC || (sender && !sender.isAgent)) return;
    const event = JSON.parse(new TextDecoder().decode(payload));
    onEvent(event);
    if (event.type === "call_ended") close();
  });
  room.on(RoomEvent.ParticipantDisconnected, (participant) => {
    // While reconnecting, LiveKit reports every participant as disconnected.
    setTimeout(() => {
      const hasRejoined = room.remoteParticipants.has(participant.identity);
      if (participant.identity === agent && room.state === "connected" && !hasRejoined) close();
    });
  });
  room.on(RoomEvent.Reconnected, () => agent && !room.remoteParticipants.has(agent) && close());
  room.on(RoomEvent.AudioPlaybackStatusChanged, () => audio.interruptions.update());
  room.on(RoomEvent.Disconnected, () => close());
  room.on(RoomEvent.TrackSubscribed, (track, _publication, participant) => {
    track.attach();
    if (!participant.isAgent) return;
    agent = participant.identity;
    clearTimeout(connectTimer);
    resolve({ resume: grant.resume, send, close: () => close() });
  });

  room
    .connect(grant.url, grant.token)
    .then(() =>
      room.localParticipant.publishTrack(microphone, {
        source: Track.Source.Microphone,
        // Gaps in transmission would be scored as lost packets.
        dtx: false,
      }),
    )
    .catch(() => close());
  return connected;
}
