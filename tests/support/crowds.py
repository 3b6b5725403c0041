"""Callers that connect, say their piece and fall silent, and come back when they are dropped."""

import contextlib
import select
import socket
import threading

from support.wire import HEALTH, REFLECTION, calls, channel, preface
from turboroom.runtime.addresses import UnixAddress, parse_address

GRPC_IDLERS = {
    "nothing": b"",
    "the preface": preface(),
    "no call": channel(),
    "no request": channel() + calls(f"{HEALTH}/Check"),
    "a health watch": channel() + calls(f"{HEALTH}/Watch", has_request=True),
    "reflection": channel() + calls(REFLECTION),
    "an unread reply": channel(is_deaf=True) + calls(f"{HEALTH}/Check", has_request=True),
}
HALF_A_TLS_HELLO = b"\x16\x03\x01\x02\x00\x01"
_HOST = b" HTTP/1.1\r\nHost: localhost\r\n"
HTTP_IDLERS = {
    "nothing": b"",
    "half the headers": b"GET /" + _HOST,
    "keep-alive": b"GET /api/v1/nodes" + _HOST + b"\r\n",
    "no body": b"POST /api/v1/simulate" + _HOST + b"Content-Length: 9\r\n\r\n",
    "an unread reply": (b"GET /plotly/plotly.min.js" + _HOST + b"\r\n") * 3,
}


def connect(address, greeting=b""):
    address = parse_address(str(address), "address")
    if isinstance(address, UnixAddress):
        caller = socket.socket(socket.AF_UNIX)
        caller.connect(str(address.path))
    else:
        caller = socket.create_connection((address.host, address.port))
    with contextlib.suppress(ConnectionError):
        caller.sendall(greeting)
    return caller


def is_dropped(caller):
    hang_ups = select.poll()
    hang_ups.register(caller, select.POLLRDHUP)
    return bool(hang_ups.poll(0))


class Crowd(contextlib.AbstractContextManager):
    def __init__(self, address, greetings):
        self.drop_count = 0
        self._address, self._callers, self._hang_ups = address, {}, select.epoll()
        self._is_over = False
        for greeting in greetings:
            self._join(greeting)
        self._thread = threading.Thread(target=self._come_back)
        self._thread.start()

    def _join(self, greeting):
        caller = connect(self._address, greeting)
        self._callers[caller.fileno()] = caller, greeting
        self._hang_ups.register(caller, select.EPOLLRDHUP)

    def _come_back(self):
        while not self._is_over:
            for number, _ in self._hang_ups.poll(0.02):
                caller, greeting = self._callers.pop(number)
                caller.close()
                self.drop_count += 1
                self._join(greeting)

    def __exit__(self, *_):
        self._is_over = True
        self._thread.join()
        self._hang_ups.close()
        for caller, _ in self._callers.values():
            caller.close()
