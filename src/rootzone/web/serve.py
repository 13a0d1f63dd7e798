"""`serve`: collect readings, run the study's models on them, and show the dashboard."""

import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rootzone.errors import RootzoneError
from rootzone.extras import needing
from rootzone.live.context import Context
from rootzone.live.service import Service
from rootzone.progress import stage
from rootzone.store import Store
from rootzone.study import Study, StudySource, load_study

with needing("live"):
    import uvicorn

    from rootzone.web.app import application
    from rootzone.web.guard import is_loopback

_SHORTEST_TOKEN = 16


def serve(study: StudySource, *, host: str = "127.0.0.1", port: int = 8000, token: str | None = None) -> None:
    """Until interrupted. Any `host` but this machine's own needs a `token`, by default ROOTZONE_TOKEN."""
    study = load_study(study)
    with listening(host, port, token) as (listener, token):
        run(Service(context_of(study)), listener, token)


def context_of(study: Study) -> Context:
    home = study.home("live")
    return Context(study, home, Store(home / study.live.store))


@contextmanager
def listening(host: str, port: int, token: str | None) -> Iterator[tuple[socket.socket, str | None]]:
    """The port is taken first, so that a second service stops before it reads a probe or moves a gantry."""
    token = token or os.environ.get("ROOTZONE_TOKEN") or None
    if (token is None and not is_loopback(host)) or (token is not None and len(token) < _SHORTEST_TOKEN):
        raise RootzoneError(
            f"Serving on {host or 'all addresses'} needs a token of {_SHORTEST_TOKEN} characters or more in "
            "ROOTZONE_TOKEN. "
            'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'
        )
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise RootzoneError(f"Cannot listen on {host}, port {port}: {error}. Choose another with --port.") from None
    with listener:
        # asyncio sets this only on sockets that name their protocol. Without it, answers wait 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield listener, token


def server_of(service: Service, token: str | None) -> uvicorn.Server:
    config = uvicorn.Config(
        application(service, token), lifespan="off", ws="none", log_level="warning", timeout_graceful_shutdown=3
    )
    return uvicorn.Server(config)


def run(service: Service, listener: socket.socket, token: str | None) -> None:
    host, port = listener.getsockname()[:2]
    if threading.current_thread() is threading.main_thread():  # so that a gantry is stopped on the way out
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), service:
        stage(f"The dashboard is at http://{f'[{host}]' if ':' in host else host}:{port}/ and Ctrl+C stops it")
        server_of(service, token).run([listener])
