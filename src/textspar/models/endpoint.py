"""A classifier behind HTTP, by default in the Hugging Face text-classification format."""

import email.utils
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx

from textspar.errors import ModelError, TextsparError
from textspar.specs import require
from textspar.text import Input

TOKEN_VARIABLE = "TEXTSPAR_HTTP_TOKEN"
_LONGEST_WAIT = 120.0


def _retry_after(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "0")
    try:
        return float(value) if value.isdigit() else email.utils.parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0.0


def _pick(value: Any, path: list[str]) -> Any:
    if not path:
        return value
    if path[0] == "*":
        return [_pick(item, path[1:]) for item in value]
    return _pick(value[int(path[0]) if isinstance(value, list) else path[0]], path[1:])


class Endpoint:
    """`request` and `response` are dotted paths to the texts and the scores; `*` steps into each item of a list."""

    def __init__(
        self,
        url: str,
        *,
        request: str = "inputs",
        response: str = "",
        batch: int = 32,
        concurrency: int = 4,
        rate: float = 0.0,
        timeout: float = 30.0,
        retries: int = 4,
        backoff: float = 0.5,
    ) -> None:
        require(min(batch, concurrency) >= 1 and timeout > 0, "--http: batch, concurrency and timeout must be above 0.")
        try:
            self.url = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise TextsparError(f"The model's address is not a valid URL: {error}") from error
        self.name = str(self.url.copy_with(userinfo=b"", query=None))  # without what may be secret
        self.request, self.response = request, response
        self.batch, self.concurrency, self.rate, self.retries, self.backoff = batch, concurrency, rate, retries, backoff
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        require(token.isascii() and token.isprintable(), f"{TOKEN_VARIABLE} holds characters that no token has.")
        self._client = httpx.Client(timeout=timeout, headers={"Authorization": f"Bearer {token}"} if token else {})
        self._lock, self._next_turn = threading.Lock(), 0.0

    def __call__(self, inputs: list[Input]) -> list[Any]:
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            parts = pool.map(self._post, [inputs[at : at + self.batch] for at in range(0, len(inputs), self.batch)])
            return [row for part in parts for row in part]
        finally:
            pool.shutdown(cancel_futures=True)

    def _body(self, inputs: list[Input]) -> Any:
        def nest(value: Any, path: list[str]) -> Any:
            if not path:
                return value
            return [nest(item, path[1:]) for item in value] if path[0] == "*" else {path[0]: nest(value, path[1:])}

        texts = [text if isinstance(text, str) else {"text": text[0], "text_pair": text[1]} for text in inputs]
        body = nest(texts, [step for step in self.request.split(".") if step])
        standard = self.request == "inputs" and not self.response
        return body | {"parameters": {"top_k": None}} if standard else body

    def _wait_for_turn(self) -> None:
        while True:
            with self._lock:
                wait = self._next_turn - time.monotonic()
                if wait <= 0:
                    self._next_turn = time.monotonic() + (1 / self.rate if self.rate else 0)
                    return
            time.sleep(wait)

    def _post(self, inputs: list[Input]) -> list[Any]:
        # No message quotes a body or a header: a server may echo the token.
        for attempt in range(self.retries + 1):
            self._wait_for_turn()
            pause, reachable = self.backoff * 2**attempt, True
            try:
                response = self._client.post(self.url, json=self._body(inputs))
                problem = f"status {response.status_code}"
                if response.status_code in (401, 403):
                    raise TextsparError(
                        f"{self.name} refused the request ({problem}). Set {TOKEN_VARIABLE} to a valid token."
                    )
                if response.is_success:
                    if (rows := self._rows(response, len(inputs))) is not None:
                        return rows
                    problem = (
                        f"an answer that is not JSON with {len(inputs)} results at '{self.response or '.'}' (see "
                        "--http)"
                    )
                elif response.status_code < 500 and response.status_code not in (408, 429):
                    break
                pause = max(pause, _retry_after(response))
            except httpx.HTTPError as error:
                problem, reachable = type(error).__name__, not isinstance(error, httpx.ConnectError)
            if pause > _LONGEST_WAIT and problem == "status 429":
                raise TextsparError(
                    f"{self.name} asks for a pause of {pause:.0f} seconds. Run the command again later."
                )
            if attempt < self.retries:
                with self._lock:
                    self._next_turn = max(self._next_turn, time.monotonic() + min(pause, _LONGEST_WAIT))
        # A server that is down is no fault of one row: the run stops, and can be resumed.
        raise (ModelError if reachable else TextsparError)(f"{self.name} failed after {attempt + 1} tries: {problem}.")

    def _rows(self, response: httpx.Response, count: int) -> list[Any] | None:
        try:
            rows = _pick(response.json(), [step for step in self.response.split(".") if step])
        except (ValueError, LookupError, TypeError, RecursionError):
            return None
        if not isinstance(rows, list):
            return None
        if count == 1 and len(rows) > 1 and isinstance(rows[0], dict):  # one text's classes, not wrapped in a list
            return [rows]
        return rows if len(rows) == count else None
