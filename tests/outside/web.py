"""A service's HTTP side, as its clients see it."""

import http.client
import re
import socket
from dataclasses import dataclass

from harness import PATIENCE_S

ANY_PORT = "http.listen=127.0.0.1:0"


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()


def port_in(text):
    """Of the live page whose address is in a log or in the demo's output."""
    return int(re.search(r"http://127\.0\.0\.1:(\d+)/", text)[1])


def get(port, target, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)
    try:
        connection.request(method, target, headers=headers)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())
    finally:
        connection.close()


def metrics(port):
    lines = [line.rpartition(" ") for line in get(port, "/metrics").text.splitlines() if not line.startswith("#")]
    return {name: float(value) for name, _, value in lines}


def open_stream(port):
    """A page's connection with a small window, of which nothing is read but the status line."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(PATIENCE_S)
    with client:
        client.connect(("127.0.0.1", port))
        client.sendall(b"GET /stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
        stream = client.makefile()
    assert stream.readline() == "HTTP/1.1 200 OK\n"
    return stream
