"""The gym over HTTP."""

import asyncio
import hmac
import ipaddress
import json
import socket
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from ...warehouse.errors import BadInput, TaskmillError
from ...warehouse.limits import in_units
from ...warehouse.nesting import parse_json
from ..context import log
from .gym import Local, NoEpisode, Unavailable

_MIN_TOKEN = 16
_STATUSES = ((Unavailable, 503), (NoEpisode, 404), (BadInput, 400), (TaskmillError, 500))


class _Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """Whoever can reach the service can run code in its sandboxes and write to the workspace."""
    if token is not None and not (len(token) >= _MIN_TOKEN and token.isascii()):
        raise BadInput(f"TASKMILL_TOKEN must have {_MIN_TOKEN} or more ASCII characters.")
    if token is None and not _is_loopback(host):
        raise BadInput(
            f"{host!r} is not a loopback address, so the service needs a token. Set TASKMILL_TOKEN "
            "here and for the trainer, for instance to the output of `openssl rand -hex 16`."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise BadInput(
            f"Port {port} of {host} cannot be used ({error}). Name another with --port or --host."
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(gym: Local, token: str | None, max_bytes: int, max_requests: int) -> uvicorn.Server:
    """On a signal or `should_exit`, it answers the requests that it has taken and then stops."""
    front = _Front(gym, token, max_bytes, max_requests)
    routes = [
        Route("/health", lambda _: _json({"ok": True})),
        Route("/v1/{route}", front.answer, methods=["POST"]),
    ]

    def elsewhere(status: int) -> Callable[..., Response]:
        return lambda *_: _json({"error": "Requests are POSTs to /v1/ROUTE."}, status)

    app = Starlette(routes=routes, exception_handlers={s: elsewhere(s) for s in (404, 405)})
    config = uvicorn.Config(app, log_config=None, log_level="error", lifespan="off", ws="none")
    return uvicorn.Server(config)


class _Front:
    def __init__(self, gym: Local, token: str | None, max_bytes: int, max_requests: int) -> None:
        self._gym, self._token, self._max_bytes = gym, token, max_bytes
        self._reading = asyncio.Semaphore(max_requests)

    async def answer(self, request: Request) -> Response:
        try:
            self._admit(request)
            given = await self._read(request)
            work = self._gym.submit(request.path_params["route"], given)
            return _json(await asyncio.wrap_future(work))
        except _Refusal as refusal:
            return _json({"error": str(refusal)}, refusal.status)
        except ClientDisconnect:
            return Response(status_code=400)
        except TaskmillError as error:
            status = next(status for kind, status in _STATUSES if isinstance(error, kind))
            return _json({"error": str(error)}, status)
        except Exception as error:
            message = f"A fault in taskmill: {type(error).__name__}: {error}"
            log.warning("%s", message)
            return _json({"error": message}, 500)

    def _admit(self, request: Request) -> None:
        if self._token is not None:
            given = request.headers.get("authorization", "").encode("latin-1")
            if not hmac.compare_digest(given, f"Bearer {self._token}".encode()):
                raise _Refusal(401, "The token is missing or wrong. Set TASKMILL_TOKEN.")
        # Without a token, a web page in a browser on this machine must not get through.
        elif "origin" in request.headers or not _is_loopback(_host(request)):
            raise _Refusal(403, "Without a token, only programs that call a loopback address may.")

    async def _read(self, request: Request) -> Any:
        """What is too long is read to its end all the same, or the sender would see no answer."""
        body, size = bytearray(), 0
        declared = request.headers.get("content-length", "")
        room = 0 if declared.isdecimal() and int(declared) > self._max_bytes else self._max_bytes
        async with self._reading:
            async for chunk in request.stream():
                if (size := size + len(chunk)) <= room:
                    body += chunk
                elif size > 8 * self._max_bytes:
                    break
        if size > self._max_bytes:
            most = in_units(self._max_bytes)
            raise _Refusal(413, f"A request may have {most}. `serve --max-request-mb` allows more.")
        try:
            return parse_json(body or b"{}")
        except ValueError as error:
            raise BadInput(f"The request is not JSON ({error}). Send one JSON object.") from None


def _host(request: Request) -> str:
    try:
        return urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _json(value: Any, status: int = 200) -> Response:
    headers = {"Retry-After": "1"} if status == 503 else None
    return Response(json.dumps(value), status, headers, "application/json")
