"""Chat endpoints on loopback: one that follows a script, and a real one with a small model."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0123456789abcdef"


def completion(text, finish_reason="stop"):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": finish_reason}]}, {}


OUTAGES = {
    "500": lambda prompt: (500, prompt, {}),
    "503": lambda prompt: (503, prompt, {}),
    "403": lambda prompt: (403, prompt, {}),
    "400": lambda prompt: (400, prompt, {}),
    "quota": lambda prompt: (429, "insufficient_quota", {}),
    "not a completion": lambda prompt: (200, "<html>", {}),
    "hang-up": lambda prompt: None,
    "time-out": lambda prompt: time.sleep(1.2),
}
"""Ways in which a server fails every request. The time-out needs `timeout = 1`."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.keys.append(self.headers["Authorization"])
        if self.server.listing:
            self.send(*self.server.listing)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = request.pop("messages")[0]["content"]
        self.server.keys.append(self.headers["Authorization"])
        self.server.prompts.append(prompt)
        self.server.settings.append(request)
        if reply := (self.server.script.pop(0) if self.server.script else self.server.answer(prompt)):
            self.send(*reply)

    def send(self, status, body, headers):
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *args):
        pass


@contextmanager
def scripted_server():
    """It gives the replies in `script` (None: hang up), and after those the prompt in capitals."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.llm = {"endpoint": server.url, "model": "small"}
        server.script, server.prompts, server.keys, server.settings = [], [], [], []
        server.answer = lambda prompt: completion(prompt.upper())
        server.listing = 200, {"data": [{"id": "small"}]}, {}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def document_in(prompt):
    """The text that a question is about."""
    return prompt.partition("<document>\n")[2].rpartition("\n</document>")[0]


@contextmanager
def real_server(model, log):
    """Serve the model in a folder with `transformers serve`, and yield the endpoint."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Many CPUs are far slower at bfloat16, the model's own type.
    serve = f"-m transformers.cli.transformers serve --dtype float32 --host 127.0.0.1 --port {port}".split()
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1", "OMP_NUM_THREADS": "1"}
    with log.open("w") as file:
        process = subprocess.Popen([sys.executable, *serve, model], env=offline, stdout=file, stderr=file)
    try:
        while "Uvicorn running" not in log.read_text():
            assert process.poll() is None, log.read_text()
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()
