"""A webhook's receiver on loopback, which a test can stop, stall and make refuse."""

import json
import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.waiting import eventually


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def subject(self):
        return self.json["data"].get("subject")


class Receiver:
    """It holds its port from the start, and refuses connections until `start`."""

    def __init__(self):
        self.posts = []
        self.answer = lambda post: (204, {})
        self.may_answer = threading.Event()
        self.may_answer.set()
        self._serving = False
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                post = Received(self.path, dict(self.headers), body)
                status, headers = receiver.answer(post)
                receiver.posts.append(post)
                receiver.may_answer.wait()
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *words):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._server.handle_error = lambda *about: None
        self._server.socket.bind(("127.0.0.1", 0))
        self.port = self._server.socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/hook"

    def start(self, tls=None):
        self._server.socket.listen(socket.SOMAXCONN)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        self._serving = True
        return self

    def close(self):
        self.may_answer.set()
        if self._serving:
            self._server.shutdown()
        self._server.server_close()

    def got(self, number):
        eventually(lambda: len(self.posts) >= number)
        return self.posts

    def subjects(self):
        return [post.subject for post in self.posts]
