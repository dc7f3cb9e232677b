"""The web application: the playground, its calls, and the board."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from dispatch.call.factory import CallFactory
from frontend import board, rooms
from frontend.body_limit import BodyLimitMiddleware
from frontend.calls.manager import CallManager
from frontend.health import HealthMonitor
from frontend.middleware import SecurityMiddleware
from frontend.sample import create_sample_router
from frontend.settings import WebSettings
from health.scores import BAD_ABOVE, GOOD_BELOW, WINDOW_S, Samples

STATIC_DIRECTORY = Path(__file__).parent / "static"
MAX_BODY_BYTES = 1 << 20


def create_app(
    factory: CallFactory, *, settings: WebSettings, synthesize_sample: Callable[[str], Samples]
) -> FastAPI:
    """If `factory` has no models, calls are routed to LiveKit workers.

    `app.state.notices` holds the board's start-up messages.
    """
    call_manager = CallManager(factory, settings) if factory.models else None

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        if call_manager:
            await call_manager.aclose()

    app = FastAPI(
        title="Roadside dispatch",
        lifespan=lifespan,
        openapi_url="/api/openapi.json",
        docs_url=None,  # both viewers load their scripts from an outside host
        redoc_url=None,
    )
    app.state.notices = board.mount(app, factory.store)
    room_origins = () if call_manager else rooms.mount(app)

    @app.get("/", include_in_schema=False)
    async def get_playground() -> FileResponse:
        return FileResponse(STATIC_DIRECTORY / "playground" / "index.html")

    @app.get("/playground/config", include_in_schema=False)
    async def get_config() -> dict[str, object]:
        return {
            "transport": "socket" if call_manager else "room",
            "good_below": GOOD_BELOW,
            "bad_above": BAD_ABOVE,
            "window_s": WINDOW_S,
            "gps_accuracy_m": factory.intake.gps_accuracy_m,
        }

    health_monitor = HealthMonitor(factory.store)

    @app.get("/healthz", responses={503: {"description": "Storage cannot be written."}})
    async def health(response: Response) -> dict[str, str | int]:
        storage = await health_monitor.check_health()
        is_healthy = storage.is_store_writable and storage.is_spool_writable
        response.status_code = 200 if is_healthy else 503
        return {
            "status": "ok" if is_healthy else "unavailable",
            "calls": call_manager.call_count if call_manager else 0,
            "store": "ok" if storage.is_store_writable else "unavailable",
            "spool": "ok" if storage.is_spool_writable else "unavailable",
            "spool_backlog": storage.spool_backlog,
        }

    if call_manager:
        app.add_api_websocket_route("/call", call_manager.handle_connection)
    app.include_router(create_sample_router(synthesize_sample))
    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))
    app.add_middleware(BodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(SecurityMiddleware, settings=settings, connect_to=room_origins)
    return app
