"""A loopback server that plays scripted faults, in front of the real API server or on its own.

    with FaultProxy(cluster) as proxy:
        proxy.on("PATCH", "/nodes/a", answer(429, retry_after=1), times=2)
        proxy.on("GET", "continue=", answer(410))
        lost = proxy.on("PATCH", "/nodes/b", drop_after)
        ...  # run the product with proxy.kubeconfig
        assert lost.hits == 1

It runs in threads, so it serves async tests, plain tests and other processes alike. A fault is any function
of an `Exchange`.
"""

import http.client
import json
import re
import select
import socket
import socketserver
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

_FRAMING_HEADERS = {"connection", "content-length", "transfer-encoding", "host", "date", "server"}


def answer(code, message="injected fault", *, retry_after=None, **fields):
    """A Status from the proxy itself. The API server never sees the request."""
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return lambda exchange: exchange.reply(code, _status(code, message) | fields, headers)


def forward(exchange):
    exchange.forward()


def drop_before(exchange):
    """The request is lost."""
    exchange.hang_up()


def drop_after(exchange):
    """The request is carried out, and its answer is lost."""
    with closing(exchange.send_upstream()) as upstream:
        upstream.getresponse()
    exchange.hang_up()


def cut_short(exchange):
    """Half of the real answer arrives."""
    with closing(exchange.send_upstream()) as upstream:
        reply = upstream.getresponse()
        body = reply.read()
    exchange.start_stream(reply.status, reply.getheaders())
    exchange.write_chunk(body[: len(body) // 2])
    exchange.hang_up()


def expire_watch(exchange):
    """410 as a watch gets it: an ERROR event in a good reply."""
    event = {"type": "ERROR", "object": _status(410, "too old resource version")}
    exchange.reply(200, json.dumps(event).encode() + b"\n")


def silent_watch(exchange):
    """A good start, then nothing, with the connection left open."""
    exchange.start_stream(200)
    never_answer(exchange)


def never_answer(exchange):
    exchange.server.stopping.wait()
    exchange.hang_up()


def tunnel(exchange):
    """Answer CONNECT as an HTTP proxy does, to a port on loopback."""
    exchange.close_connection = True
    with socket.create_connection(("127.0.0.1", int(exchange.path.rpartition(":")[2]))) as far:
        exchange.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        other_end = {far: exchange.connection, exchange.connection: far}
        while True:
            ready = select.select(list(other_end), [], [])[0][0]
            if not (chunk := ready.recv(65536)):
                return
            other_end[ready].sendall(chunk)


def before_forwarding(callback):
    """For a change that slips in between the product's read and its write."""

    def fault(exchange):
        callback()
        exchange.forward()

    return fault


class Hold:
    """Keeps requests back until `release()`, then plays `then`. `waiting` counts those that have come."""

    def __init__(self, then=forward):
        self._then = then
        self._held = []
        self._released = threading.Event()

    @property
    def waiting(self):
        return len(self._held)

    def release(self):
        self._released.set()

    def __call__(self, exchange):
        self._held.append(exchange)
        while not self._released.wait(0.05):
            if exchange.server.stopping.is_set():
                return exchange.hang_up()
        return self._then(exchange)


@dataclass
class Rule:
    method: str
    pattern: str
    fault: Callable
    times: int | None
    skip: int
    hits: int = 0

    def cancel(self):
        self.times = 0


@dataclass
class Seen:
    method: str
    path: str
    """With its query."""
    headers: http.client.HTTPMessage
    body: bytes
    at: float
    client_name: str
    """The common name of the client's certificate, if the server asked for one."""

    def matches(self, method, pattern):
        return method in ("*", self.method) and re.search(pattern, self.path) is not None


class Exchange(BaseHTTPRequestHandler):
    """One connection, and the request that it is serving."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        peer = self.connection.getpeercert() if isinstance(self.connection, ssl.SSLSocket) else None
        name = peer["subject"][-1][0][1] if peer else ""
        self.seen = Seen(self.command, self.path, self.headers, body, time.monotonic(), name)
        self.server.fault_for(self.seen)(self)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = _serve

    def log_message(self, *_):
        pass

    def reply(self, code, body=b"{}", headers=None):
        """`body` is bytes, or anything to send as JSON."""
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._start(code, {"Content-Length": len(content), **(headers or {})}.items())
        self.wfile.write(content)

    def start_stream(self, code, headers=()):
        kept = [(name, value) for name, value in headers if name.lower() not in _FRAMING_HEADERS]
        self._start(code, [*kept, ("Transfer-Encoding", "chunked")])

    def write_chunk(self, chunk):
        """An empty one ends the stream in good order."""
        self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def hang_up(self):
        self.close_connection = True
        _shut(self.connection)

    def send_upstream(self):
        upstream = self.server.connect_upstream()
        upstream.putrequest(self.command, self.path, skip_accept_encoding=True)
        for name, value in self.headers.items():
            if name.lower() not in _FRAMING_HEADERS:
                upstream.putheader(name, value)
        upstream.putheader("Content-Length", len(self.seen.body))
        upstream.endheaders(self.seen.body)
        return upstream

    def forward(self):
        with closing(self.send_upstream()) as upstream:
            reply = upstream.getresponse()
            self.start_stream(reply.status, reply.getheaders())
            while chunk := reply.read1():
                if not self.seen.matches("GET", "watch=") or self.seen.at > self.server.silenced_at:
                    self.write_chunk(chunk)
        if self.seen.matches("GET", "watch=") and self.seen.at <= self.server.silenced_at:
            never_answer(self)
        else:
            self.write_chunk(b"")

    def _start(self, code, headers):
        self.send_response(code)
        for name, value in headers:
            self.send_header(name, value)
        if not any(name.lower() == "content-type" for name, _ in headers):
            self.send_header("Content-Type", "application/json")
        self.end_headers()


class StubServer(socketserver.ThreadingTCPServer):
    """A context manager. `tls` is a server's SSLContext, or None for plain HTTP."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, tls=None, otherwise=lambda exchange: exchange.reply(200)):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.port = self.server_address[1]
        self.server = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.stopping = threading.Event()
        self._tls = tls
        self._otherwise = otherwise
        self._lock = threading.Lock()
        self._rules = []
        self._seen = []
        self._sockets = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.drop_connections()
        self.server_close()

    def on(self, method, pattern, fault, *, times=1, skip=0):
        """Play a fault `times` times (None: always), after letting `skip` matching requests go by.

        `method` may be `*`. `pattern` is a regular expression, searched for in the path and query. The first
        rule that applies wins.
        """
        self._rules.append(rule := Rule(method, pattern, fault, times, skip))
        return rule

    def requests(self, method="*", pattern=""):
        return [seen for seen in self._seen if seen.matches(method, pattern)]

    def drop_connections(self):
        """Break every open connection, watches included."""
        while self._sockets:
            _shut(self._sockets.pop())

    def fault_for(self, seen):
        with self._lock:
            self._seen.append(seen)
            for rule in self._rules:
                if not seen.matches(rule.method, rule.pattern):
                    continue
                if rule.skip:
                    rule.skip -= 1
                elif rule.times is None or rule.hits < rule.times:
                    rule.hits += 1
                    return rule.fault
        return self._otherwise

    def finish_request(self, connection, address):
        # Either side going away is an everyday event here, and ends the connection for the other.
        with suppress(OSError, http.client.HTTPException):
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            with connection:
                self._sockets.append(connection)
                super().finish_request(connection, address)


class FaultProxy(StubServer):
    """Forwards whatever no rule takes. It wears the API server's certificate, so the same CA serves."""

    def __init__(self, cluster, user="product"):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.ca_file, cluster.ca_file.with_suffix(".key"))
        super().__init__(tls, forward)
        self.kubeconfig = cluster.kubeconfig_for(user, self.server)
        self.silenced_at = 0.0
        self._upstream_port = cluster.port
        self._upstream_tls = ssl.create_default_context(cafile=cluster.ca_file)

    def silence_watches(self):
        """The watches that are open now pass nothing more on, and stay open."""
        self.silenced_at = time.monotonic()

    def connect_upstream(self):
        upstream = http.client.HTTPSConnection("127.0.0.1", self._upstream_port, context=self._upstream_tls)
        upstream.connect()
        self._sockets.append(upstream.sock)
        return upstream


def _status(code, message):
    return {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": message}


def _shut(connection):
    # Below TLS: an SSLSocket's own shutdown would make another thread's next write go out in the clear.
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)
