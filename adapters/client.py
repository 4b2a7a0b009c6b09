"""A gym on the other end of HTTP."""

import http.client
import json
import logging
import os
import random
import time
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from .gym import Gym, Json

DEFAULT_PORT = 8377
_CONNECTIONS = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
_PASSING = (502, 503, 504)
_FIRST_CONTACT_SECONDS = 10

log = logging.getLogger("taskmill")


class ServiceError(Exception):
    """The service refused a request, or stayed out of reach. `status` is None for the latter."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client(Gym):
    """Each request names its episode, so one that is sent again is never carried out twice."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, patience: float = 1800
    ) -> None:
        """The defaults are TASKMILL_URL and TASKMILL_TOKEN.

        A service that is busy or has gone away is tried again for `patience` seconds.
        """
        self.url = url or os.environ.get("TASKMILL_URL") or f"http://127.0.0.1:{DEFAULT_PORT}"
        self._token = (token or os.environ.get("TASKMILL_TOKEN", "")).strip()
        self._place, self._patience, self._has_answered = urlsplit(self.url), patience, False
        if self._place.scheme not in _CONNECTIONS or not self._place.hostname:
            raise ValueError(f"{self.url!r} is no URL. Give the one that `taskmill serve` printed.")

    def call(self, route: str, request: Json) -> Json:
        body, began, pause = json.dumps(request, default=_plain).encode(), time.monotonic(), 0.05
        while True:
            try:
                status, data = self._send(route, body)
            except (OSError, http.client.HTTPException) as error:
                remedy = "Start `taskmill serve`, or set TASKMILL_URL."
                failure = ServiceError(f"{self.url} cannot be reached ({error}). {remedy}")
            else:
                self._has_answered, answer = True, _parsed(data)
                if status == 200 and answer:
                    return answer
                unknown = f"{self.url} gave status {status}, and is not `taskmill serve`."
                failure = ServiceError(str(answer.get("error", unknown)), status)
                if status not in _PASSING:
                    raise failure
            limit = self._patience if self._has_answered else _FIRST_CONTACT_SECONDS
            if time.monotonic() + pause - began > min(limit, self._patience):
                raise failure
            if 1 < pause < 2:
                log.warning("Waiting for the service. %s", failure)
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, 5)

    def _send(self, route: str, body: bytes) -> tuple[int, bytes]:
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {self._token}"} if self._token else {}
        place = self._place
        with closing(_CONNECTIONS[place.scheme](place.netloc, timeout=3600)) as connection:
            connection.request("POST", f"{place.path.rstrip('/')}/v1/{route}", body, headers)
            response = connection.getresponse()
            return response.status, response.read()


def _plain(value: Any) -> Any:
    """Trainers hold their ids and numbers in NumPy and PyTorch."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")


def _parsed(data: bytes) -> Json:
    try:
        answer = json.loads(data)
    except ValueError:
        return {}
    return answer if isinstance(answer, dict) else {}
