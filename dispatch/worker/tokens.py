"""LiveKit access tokens for browser callers."""

from datetime import timedelta

from livekit import api

from dispatch.call.messages import CallMetadata
from dispatch.worker.settings import LiveKitSettings

TOKEN_TTL_S = 60


def create_caller_token(livekit: LiveKitSettings, room: str, metadata: CallMetadata) -> str:
    """Return a JWT that allows one microphone in `room`, and dispatches a worker to it."""
    grants = api.VideoGrants(room_join=True, room=room, can_publish_sources=["microphone"])
    agent_dispatch = api.RoomAgentDispatch(
        agent_name=livekit.agent_name, metadata=metadata.model_dump_json()
    )
    return (
        api.AccessToken(livekit.api_key, livekit.api_secret.get_secret_value())
        .with_identity(metadata.identity)
        .with_ttl(timedelta(seconds=TOKEN_TTL_S))
        .with_grants(grants)
        .with_room_config(api.RoomConfiguration(agents=[agent_dispatch]))
        .to_jwt()
    )
