"""An OpenAI-compatible server on loopback that misbehaves on demand."""

import json
import math
import threading
import time
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def prompt_of(body):
    if "prompt" in body:
        return body["prompt"]
    return next(turn["content"] for turn in body["messages"] if turn["role"] == "user")


def p_yes(prompt):
    return 0.05 + zlib.crc32(prompt.encode()) % 850 / 1000


def listing(probabilities):
    top = [{"token": token, "logprob": math.log(p)} for token, p in probabilities.items()]
    return {"choices": [{"logprobs": {"content": [top[0] | {"top_logprobs": top}]}}]}


def yes_or_no(body):
    share = p_yes(prompt_of(body))
    return listing({"Yes": share, "No": 0.95 - share})


class Status:
    def __init__(self, code, message="no", headers=(), fields=(), body=None):
        self.code, self.headers = code, dict(headers)
        self.error = {"message": message, **dict(fields)}
        self.body = {"error": self.error} if body is None else body


class Server(ThreadingHTTPServer):
    """`answer` maps a request to a reply or a fault. `faults` replace the next answers."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer, self.faults, self.delay = yes_or_no, [], 0
        self.bodies, self.times, self.keys, self.paths = [], [], [], []
        self.n_open = self.most_open = 0
        self.lock = threading.Lock()

    def handle_error(self, request, address):
        """A client that timed out or was killed has hung up."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.bodies.append(body)
            server.times.append(time.monotonic())
            server.keys.append(self.headers["Authorization"])
            server.paths.append(self.path)
            server.n_open += 1
            server.most_open = max(server.most_open, server.n_open)
            fault = server.faults.pop(0) if server.faults else None
        time.sleep(server.delay)
        with server.lock:
            server.n_open -= 1
        with suppress(ConnectionError):
            self._send(fault or server.answer(body), body)

    def _send(self, reply, body):
        if reply == "stall":
            time.sleep(3)
        if reply in ("stall", "hang up"):
            return
        code, headers = 200, {}
        if isinstance(reply, Status):
            code, headers, reply = reply.code, reply.headers, reply.body
        content = json.dumps(yes_or_no(body) if isinstance(reply, str) else reply).encode()
        sent = content[:40] if reply in ("cut off", "half a document") else content
        self.send_response(code)
        self.send_header("Content-Length", str(len(content if reply == "cut off" else sent)))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if reply == "trickle":
            for at in range(8):
                self.wfile.write(sent[at : at + 1])
                time.sleep(0.5)
            sent = sent[8:]
        self.wfile.write(sent)

    def log_message(self, *_):
        pass
