from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse

from dispatch.store import Store
from dispatch.store.accounts import generate_secret
from dispatch.store.counts import is_webhook_enabled
from dispatch.store.queries import Queries
from frontend.board import actions, fields, live, metrics, queries, sign_in
from frontend.board.authentication import Authenticator
from frontend.board.context import BoardContext
from frontend.board.settings import BoardSettings

PAGE_PATH = Path(__file__).parents[1] / "static" / "board" / "index.html"


def add_routes(app: FastAPI, store: Store) -> list[str]:
    setting = BoardSettings.load().board_token
    configured_token = setting.get_secret_value() if setting else ""
    token = generate_secret()
    if not configured_token:
        messages = [f"Board sign-in token: {token}"]
    elif configured_token == "off":
        messages = ["Board sign-in: named dispatchers only (roadside dispatchers add NAME)"]
    else:
        token = configured_token
        messages = ["Board sign-in: the token in ROADSIDE_BOARD_TOKEN"]

    database = store.database
    app.state.board = BoardContext(
        database,
        Queries(database),
        Authenticator(database, token=token, token_setting=configured_token),
        store.spool,
    )
    for module in (sign_in, fields, queries, actions, live, metrics):
        app.include_router(module.router)

    @app.get("/board", include_in_schema=False)
    async def get_board_page() -> FileResponse:
        return FileResponse(PAGE_PATH)

    if store.settings.endpoint:
        messages.append("Webhook: jobs are sent to ROADSIDE_WEBHOOK_URL")
    elif is_webhook_enabled(database):
        messages.append(
            "Webhook: jobs are being queued, but this process has nowhere to send them. "
            'Set ROADSIDE_WEBHOOK_URL to the address, or to "off".'
        )
    return messages
