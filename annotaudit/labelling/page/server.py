"""The page's routes, closed to everyone who lacks the printed address. They are all private."""

import logging
import os
import re
import secrets
import socket
import threading
import webbrowser
from contextlib import suppress
from typing import Any

import uvicorn
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from pydantic import TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from annotaudit.errors import AnnotauditError
from annotaudit.labelling.page.screens import Screens
from annotaudit.labelling.page.worklist import NoSuchAnswerError
from annotaudit.resources import bundled

_LOOPBACK = "127.0.0.1"
# Any port, since a tunnel's end may have another. A name is what DNS rebinding would bring.
_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_LARGEST_BODY = 500_000
# By route, the method of `Screens` that answers.
_METHODS = {"answers": "answers", "class": "new_class", "ending": "ending", "round": "add_round"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_POLICY = (
    "default-src 'none'; script-src {own}; style-src {own}; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

_log = logging.getLogger("annotaudit")


def listen(port: int | None) -> socket.socket:
    if port is not None and not (isinstance(port, int) and 0 <= port < 1 << 16):
        raise AnnotauditError(f"--port cannot be {port!r}. Give a number such as 8000.")
    try:
        listener = socket.create_server((_LOOPBACK, port or 0))
    except OSError as error:
        raise AnnotauditError(
            f"Cannot serve the page on port {port or 0}: {os.strerror(error.errno or 0)}. Choose "
            "another --port, or leave it out."
        ) from None
    # Without it, each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(listener: socket.socket, screens: Screens, *, browser: bool) -> None:
    """Until Ctrl+C."""
    token, routes = secrets.token_hex(16), _routes(screens)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        await (_refusal(Request(scope), token) or routes)(scope, receive, send)

    config = uvicorn.Config(
        guarded,
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        proxy_headers=False,
        server_header=False,
        headers=list(_HEADERS.items()),
        timeout_graceful_shutdown=2,
    )
    server, has_ended = uvicorn.Server(config), threading.Event()

    def run() -> None:
        try:
            server.run([listener])
        finally:
            has_ended.set()

    # A notebook's own thread has an event loop already.
    threading.Thread(target=run, daemon=True).start()
    address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?token={token}"
    try:
        with suppress(KeyboardInterrupt):
            with suppress(OSError):
                print(address, flush=True)
            if browser:
                threading.Thread(target=_open, args=[address], daemon=True).start()
            while not has_ended.wait(0.5):
                pass
    finally:
        server.should_exit = True
        has_ended.wait(5)


def _open(address: str) -> None:
    if not webbrowser.open(address):
        _log.info("No browser could be opened. Open the address above in one.")


def _refusal(request: Request, token: str) -> Response | None:
    headers = request.headers
    host = headers.get("host", "")
    if not _HOST.fullmatch(host) or headers.get("origin") not in (None, f"http://{host}"):
        return PlainTextResponse("This page answers only to its own address on loopback.", 403)
    if not secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode()):
        return PlainTextResponse(
            "Open the whole address that `annotaudit label` printed. Each start has a new one.", 403
        )
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _LARGEST_BODY:
        return PlainTextResponse("The request is too large, or does not give its size.", 413)
    return None


def _routes(screens: Screens) -> Router:
    environment = Environment(
        loader=FileSystemLoader(bundled("templates") / "label"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    nonce = secrets.token_hex(16)

    def of(request: Request) -> Screens:
        return screens.settling if "settle" in request.query_params else screens

    def page(request: Request) -> Response:
        try:
            content = of(request).content()
        except AnnotauditError as error:
            return PlainTextResponse(str(error), 409)
        html = environment.get_template("page.html").render(nonce=nonce, **content)
        return _html(html, f"'nonce-{nonce}'")

    def report(request: Request) -> Response:
        with suppress(OSError, AnnotauditError):
            if path := of(request).report():
                return _html(path.read_text(encoding="utf-8"), "'unsafe-inline'")
        return PlainTextResponse("There is no current report. Go back to the page.", 404)

    async def post(request: Request) -> Response:
        try:
            return JSONResponse(await run_in_threadpool(act, request, await request.body()))
        except (ValidationError, ClientDisconnect):
            return PlainTextResponse("The page sends no such request.", 400)
        except NoSuchAnswerError:
            return PlainTextResponse("That is none of the item's labels.", 400)
        except AnnotauditError as error:
            return PlainTextResponse(str(error), 409)

    def act(request: Request, body: bytes) -> Any:
        """The body holds a method's arguments, which pydantic checks against its signature."""
        method = getattr(of(request), _METHODS[request.url.path.strip("/")])
        return TypeAdapter(method).validate_json(body)

    posts = (Route(f"/{name}", post, methods=["POST"]) for name in _METHODS)
    return Router([Route("/", page), Route("/report", report), *posts], redirect_slashes=False)


def _html(html: str, own: str) -> Response:
    return HTMLResponse(html, headers={"Content-Security-Policy": _POLICY.format(own=own)})
