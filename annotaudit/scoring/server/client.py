"""HTTP with time-outs and retries. No secret that goes to the server comes back in a message."""

import logging
import os
import re
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from itertools import takewhile
from typing import Any

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from annotaudit.errors import AnnotauditError
from annotaudit.scoring.server.complaint import Complaint, complaint_in, without_secrets

_KEY_VARIABLES = ("ANNOTAUDIT_API_KEY", "OPENAI_API_KEY")
_ATTEMPTS = 6
_ATTEMPTS_TO_OUTLAST_A_MINUTE = 8
_ATTEMPTS_WHEN_TOLD_TO_WAIT = 20
_FIRST_PAUSE = 0.5
_LONGEST_WAIT = 600
_UNREACHABLE = "cannot be reached"
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low")
_MODERATED = re.compile(
    r"content[_ ](filter|policy|management policy)|invalid_prompt|requires moderation|moderation: "
    r"|data_inspection_failed|prohibited_content",
    re.IGNORECASE,
)


class ItemError(AnnotauditError):
    """A request got no answer, and the cause may lie in its item alone."""

    def __init__(self, cause: str, advice: str, n_requests: int = 1) -> None:
        super().__init__(f"{cause} {advice}")
        self.cause, self.advice, self.n_requests = cause, advice, n_requests


class ModeratedError(ItemError):
    """The server's moderation will not take this item, now or later."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "That is its moderation. Check the prompt, or use another model.")


class RejectedError(AnnotauditError):
    """The server understood the request, and would not take it."""

    def __init__(self, message: str, said: str = "", field: str | None = None) -> None:
        super().__init__(message)
        self.said = said
        """The server's own words, which may quote a secret and are never shown."""
        self.field = field
        """The field of the request that it blames."""


class _PassingError(Exception):
    """A fault that another attempt may not meet."""

    def __init__(
        self, what: str, detail: str = "", wait: float | None = None, status: int = 0
    ) -> None:
        super().__init__(f"{what} ({detail})" if detail else what)
        self.what, self.wait, self.status = what, wait, status


class Client:
    def __init__(
        self, base_url: str, timeout: float, concurrency: int, secrets: object = None
    ) -> None:
        """No text within `secrets`, a JSON value, is ever shown."""
        self._url = httpx.URL(base_url)
        self.name = f"The server at {self._url.copy_with(query=None)}"
        self._key = next(filter(None, (os.environ.get(n, "").strip() for n in _KEY_VARIABLES)), "")
        if not (self._key.isascii() and self._key.isprintable()):
            raise AnnotauditError(
                f"The key in {' or '.join(_KEY_VARIABLES)} holds characters that no key has. "
                "Copy it again."
            )
        self._secrets, self._timeout = [self._key, secrets], timeout
        try:
            self._http = httpx.Client(
                headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
                timeout=timeout,
                limits=httpx.Limits(max_connections=None, max_keepalive_connections=concurrency),
                # A proxy cannot reach this machine's own servers.
                trust_env=self._url.host not in ("localhost", "127.0.0.1", "::1"),
            )
        except (ValueError, ImportError, httpx.InvalidURL):  # its text may hold a password
            raise AnnotauditError(
                "The proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used. Its address "
                "must start with http://, https:// or socks5://, and the last needs httpx[socks]."
            ) from None
        self._closed = threading.Event()
        self._has_answered = False
        self._paused_until = 0.0
        self._told: set[str] = set()

    def post(self, endpoint: str, body: dict[str, Any]) -> dict[str, Any]:
        """A reply with at least one choice."""
        root = self._url.path.rstrip("/").removesuffix("/completions").removesuffix("/chat")
        url = self._url.copy_with(path=f"{root}/{endpoint}")
        retrying = Retrying(
            retry=retry_if_exception_type(_PassingError),
            wait=self._pause_after,
            sleep=self._sleep,
        )
        return retrying(self._reply, url, body)

    def close(self) -> None:
        self._closed.set()
        self._http.close()

    def _sleep(self, seconds: float) -> None:
        if self._closed.wait(max(seconds, 0)):
            raise AnnotauditError("The run was stopped.")

    def _pause_after(self, state: RetryCallState) -> float:
        """Seconds until the next attempt. Raises when there is to be none."""
        fault: Any = state.outcome and state.outcome.exception()
        attempt = state.attempt_number
        is_a_limit = fault.wait is not None or fault.status == httpx.codes.TOO_MANY_REQUESTS
        most = _ATTEMPTS_TO_OUTLAST_A_MINUTE if is_a_limit else _ATTEMPTS
        if attempt >= (most if fault.wait is None else _ATTEMPTS_WHEN_TOLD_TO_WAIT):
            error = ItemError(
                f"{self.name} {fault}, {attempt} times in a row.",
                "Check the server, lower --concurrency or raise --timeout, then run the same "
                "command again.",
                attempt,
            )
            is_every_items = is_a_limit or fault.what == _UNREACHABLE
            raise (AnnotauditError(str(error)) if is_every_items else error) from None
        if fault.wait is not None:
            if fault.wait > _LONGEST_WAIT:
                raise AnnotauditError(
                    f"{self.name} {fault}, and asks us to wait {fault.wait / 60:,.0f} minutes. "
                    "Run the same command again then."
                ) from None
            # A limit is on the account, so every request waits.
            self._paused_until = max(self._paused_until, time.monotonic() + fault.wait)
        if fault.what not in self._told:
            self._told.add(fault.what)
            logging.getLogger("annotaudit").info(f"{self.name} {fault}. Retrying.")
        return wait_exponential(_FIRST_PAUSE, 30)(state) if fault.wait is None else fault.wait

    def _reply(self, url: httpx.URL, body: dict[str, Any]) -> dict[str, Any]:
        self._sleep(self._paused_until - time.monotonic())
        try:
            response = self._post_in_time(url, body)
        except (httpx.TimeoutException, TimeoutError):
            raise _PassingError(f"timed out after {self._timeout:g} s") from None
        except Exception as error:  # a SOCKS proxy's faults come as another library's
            is_connected = not isinstance(error, httpx.ConnectError | httpx.ProxyError)
            if is_connected and isinstance(error, httpx.HTTPError):
                raise _PassingError("cut its reply off") from None
            if self._has_answered:
                raise _PassingError(_UNREACHABLE) from None
            raise AnnotauditError(
                f"{self.name} {_UNREACHABLE} ({without_secrets(str(error), self._secrets)}). "
                "Check --base-url and any proxy, and that the server is running."
            ) from None
        self._has_answered = True
        if complaint := complaint_in(response):
            raise self._fault(complaint, response)
        with suppress(ValueError, LookupError, TypeError):
            reply = response.json()
            if isinstance(reply["choices"][0], dict):
                return reply
        raise _PassingError("sent a reply that is cut off, or is no completion")

    def _post_in_time(self, url: httpx.URL, body: dict[str, Any]) -> httpx.Response:
        """httpx limits each read, so a reply that trickles in would outlast any time-out."""
        deadline = time.monotonic() + self._timeout
        outcome: Future[httpx.Response] = Future()

        def post() -> None:
            try:
                with self._http.stream("POST", url, json=body) as coming:
                    parts = takewhile(lambda _: time.monotonic() < deadline, coming.iter_raw())
                    content = b"".join(parts)
                outcome.set_result(
                    httpx.Response(coming.status_code, headers=coming.headers, content=content)
                )
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=post, daemon=True).start()
        return outcome.result(self._timeout)

    def _fault(self, complaint: Complaint, response: httpx.Response) -> Exception:
        status, said, field, wait = complaint
        is_hidden = response.status_code == httpx.codes.OK
        what = "reported a failure" if is_hidden else f"answered {status}"
        detail = without_secrets(said, self._secrets)
        cause, key = f"{self.name} {what} ({detail}).", " or ".join(_KEY_VARIABLES)
        if status == 401:
            return AnnotauditError(f"{cause} Put a valid key in {key}.")
        if status == 402 or _NO_CREDIT.search(response.text):
            return AnnotauditError(f"{cause} Add credit, and run the command again.")
        if status in (408, 409, 425, 429) or (status >= 500 and status != 501):
            return _PassingError(what, detail, wait, status)
        if _MODERATED.search(said):
            return ModeratedError(cause)
        if status == 403 and not re.search("log.?prob", said, re.IGNORECASE):
            return ItemError(cause, f"Check that the key in {key} may use this --model.")
        if status in (400, 403, 413, 422):
            return RejectedError(cause, f"{'too long: ' * (status == 413)}{said}", field)
        advice = (
            "Check --model and --base-url, which usually ends in /v1; a model with no chat "
            "template needs --plain."
        )
        is_no_such_place = status < 400 or status in (404, 405, 501)
        return (
            AnnotauditError(f"{cause} {advice}") if is_no_such_place else ItemError(cause, advice)
        )
