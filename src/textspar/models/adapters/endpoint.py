"""A classifier behind HTTP, by default in the Hugging Face text-classification format."""

import email.utils
import itertools
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import httpx
import tenacity

from textspar.core import specs
from textspar.core.errors import ModelError, TextsparError
from textspar.core.specs import require
from textspar.core.text import Input, fields_of
from textspar.models.adapters import json_shapes

TOKEN_VARIABLE = "TEXTSPAR_HTTP_TOKEN"
_LONGEST_WAIT = 120.0


class _Failure(Exception):
    """One request failed. It never quotes a body or a header: a server may echo the token."""

    def __init__(self, problem: str, *, retry: bool = True, by_text: bool = True, pause: float = 0.0) -> None:
        super().__init__(problem)
        self.retry, self.pause = retry, pause
        self.by_text = by_text  # whether a text could be the cause


def _retry_after(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "0")
    try:
        return float(value) if value.isdigit() else email.utils.parsedate_to_datetime(value).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0.0


def shared_among(http: str | None, processes: int) -> str:
    """The `--http` settings for each of several processes, so that together they keep the user's limits."""
    given = specs.parse_pairs(http or "", "--http")
    limits = specs.parameters(Endpoint) | given
    share = {"rate": float(limits["rate"]) / processes, "concurrency": max(1, int(limits["concurrency"]) // processes)}
    return ",".join(f"{key}={value}" for key, value in (given | share).items())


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
        self.request, self.response = json_shapes.steps(request, "request"), json_shapes.steps(response, "response")
        require(self.request.count("*") < 2, "--http: request can hold only one *, which stands for the list of texts.")
        self.batch, self.concurrency, self.rate, self.retries, self.backoff = batch, concurrency, rate, retries, backoff
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        require(token.isascii() and token.isprintable(), f"{TOKEN_VARIABLE} holds characters that no token has.")
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._client = httpx.Client(timeout=timeout, headers=headers)
        self._lock, self._next_turn = threading.Lock(), 0.0
        self._form: str | None = None  # of the first answer
        self._answered: Input | None = None  # the shortest text that the server has answered
        self._probes = itertools.count(1)

    def __call__(self, inputs: list[Input]) -> list[Any]:
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            parts = pool.map(self._post, [inputs[at : at + self.batch] for at in range(0, len(inputs), self.batch)])
            return [row for part in parts for row in part]
        finally:
            pool.shutdown(cancel_futures=True)

    def _post(self, inputs: list[Input]) -> list[Any]:
        """A failure is the texts' fault only if the server answers another text, and then fails on these again."""
        try:
            return self._with_retries(inputs)
        except _Failure as failure:
            if not failure.by_text:
                raise self._outage(failure) from None
        try:
            self._with_retries([self._probe(inputs[0])])
        except _Failure as failure:
            raise self._outage(failure) from None
        try:
            return self._once(inputs)
        except _Failure as failure:
            if not failure.by_text:
                raise self._outage(failure) from None
            raise ModelError(f"{self.name} keeps failing on this text: {failure}.") from None

    def _outage(self, failure: _Failure) -> TextsparError:
        return TextsparError(
            f"{self.name} is not working: {failure}. Once it is, run the same command; with --out, it resumes."
        )

    def _probe(self, like: Input) -> Input:
        """A text that a working server should answer. It is numbered, so that no cache can answer in its place."""
        *first, last = fields_of(self._answered or tuple("This is a test." for _ in fields_of(like)))
        last = f"{last} {next(self._probes)}"
        return (*first, last) if first else last

    def _with_retries(self, inputs: list[Input]) -> list[Any]:
        doubling = tenacity.wait_exponential(self.backoff)

        def pause(state: tenacity.RetryCallState) -> float:
            failure = state.outcome and state.outcome.exception()
            return min(max(doubling(state), failure.pause if isinstance(failure, _Failure) else 0), _LONGEST_WAIT)

        retrying = tenacity.Retrying(
            sleep=self._hold_back,
            stop=tenacity.stop_after_attempt(self.retries + 1),
            wait=pause,
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, _Failure) and error.retry),
            reraise=True,
        )
        return retrying(self._once, inputs)

    def _hold_back(self, seconds: float) -> None:
        """A pause holds for every thread."""
        with self._lock:
            self._next_turn = max(self._next_turn, time.monotonic() + seconds)

    def _wait_for_turn(self) -> None:
        while True:
            with self._lock:
                wait = self._next_turn - time.monotonic()
                if wait <= 0:
                    self._next_turn = time.monotonic() + (1 / self.rate if self.rate else 0)
                    return
            time.sleep(wait)

    def _once(self, inputs: list[Input]) -> list[Any]:
        self._wait_for_turn()
        try:
            response = self._client.post(self.url, content=json.dumps(self._body(inputs)))
        except httpx.HTTPError as error:
            reached = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise _Failure(type(error).__name__, by_text=reached) from None
        if response.is_success:
            return self._rows(response, inputs)
        status, pause = response.status_code, _retry_after(response)
        require(
            status not in (401, 403),
            f"{self.name} refused the request (status {status}). Set {TOKEN_VARIABLE} to a valid token.",
        )
        require(
            status != 429 or pause <= _LONGEST_WAIT,
            f"{self.name} asks for a pause of {pause:.0f} seconds. Run the command again later.",
        )
        if status == 429:
            raise _Failure("status 429, too many requests (see rate in --http)", by_text=False, pause=pause)
        raise _Failure(f"status {status}", retry=status >= 500 or status == 408, pause=pause)

    def _body(self, inputs: list[Input]) -> Any:
        texts = [text if isinstance(text, str) else {"text": text[0], "text_pair": text[1]} for text in inputs]
        body = json_shapes.nest(texts, self.request)
        standard = self.request == ["inputs"] and not self.response
        return body | {"parameters": {"top_k": None}} if standard else body

    def _rows(self, response: httpx.Response, inputs: list[Input]) -> list[Any]:
        with suppress(ValueError, LookupError, RecursionError):
            rows = json_shapes.rows(json_shapes.pick(response.json(), self.response), len(inputs))
            forms = set(map(json_shapes.form, rows))
            with self._lock:
                if len(forms) == 1 and self._form in (None, *forms):
                    self._form = forms.pop()
                    self._answered = min(filter(None, [self._answered, *inputs]), key=_length, default=None)
                    return rows
        place = ".".join(self.response) or "."
        raise _Failure(f"an answer that is not JSON with a result for each text at '{place}' (see --http)")


def _length(value: Input) -> int:
    return sum(map(len, fields_of(value)))
