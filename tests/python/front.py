"""A reverse proxy in front of a gateway, as a deployment would have, that records batches and can misbehave."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import ormsgpack

PREFIX = "/state/gate"
LOSE_ANSWER = "lose the answer"
CUT_STREAM = "cut the stream"


class Front(ThreadingHTTPServer):
    """`script` lists what happens to the next requests: LOSE_ANSWER, CUT_STREAM, the `(status, body)` to answer with,
    or the number of bytes after which the answer ends in good order.
    """

    request_queue_size = 256

    def __init__(self, gateway, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.gateway = gateway
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}{PREFIX}"
        self.batches = []
        self.script = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not self.path.startswith(f"{PREFIX}/v1/"):
            return self.answer(404, "text/html", [b"<h1>Not Found</h1>"])
        if self.path.endswith("/batch"):
            self.server.batches.append(ormsgpack.unpackb(body))
        step = self.server.script.pop(0) if self.server.script else None
        if isinstance(step, tuple):
            return self.answer(step[0], "text/html", [step[1]])
        if step == CUT_STREAM:
            self.close_connection = True
            return self.begin(200, "text/event-stream")
        headers = {name: self.headers[name] for name in ("content-type", "authorization") if name in self.headers}
        path = self.path.removeprefix(PREFIX)
        with self.server.gateway.http.stream(self.command, path, content=body, headers=headers) as response:
            if step == LOSE_ANSWER:
                response.read()
                self.close_connection = True
            elif isinstance(step, int):
                self.answer(response.status_code, response.headers["content-type"], [response.read()[:step]])
            else:
                self.answer(response.status_code, response.headers["content-type"], response.iter_bytes())

    do_GET = do_POST = relay

    def begin(self, status, content_type):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()

    def answer(self, status, content_type, chunks):
        self.begin(status, content_type)
        with contextlib.suppress(OSError, httpx.TransportError):
            for chunk in chunks:
                # A proxy need not keep frames whole.
                for piece in filter(None, (chunk[:2], chunk[2:7], chunk[7:])):
                    self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass
