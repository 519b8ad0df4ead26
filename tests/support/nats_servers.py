"""Real NATS servers on loopback, and a relay that can cut the way to one."""

import asyncio
import json
import os
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import suppress

import nats

from support.parts import require
from support.ports import free_port
from support.waiting import eventually


class Server:
    """`settings` are more lines for its configuration."""

    def __init__(self, root, settings="", *, jetstream=True):
        self.root, self.port, self.process = root, free_port(), None
        self.url, self.store = f"nats://127.0.0.1:{self.port}", root / "store"
        root.mkdir(parents=True)
        if jetstream:
            settings += f"\njetstream {{ store_dir: {json.dumps(str(self.store))} }}"
        (root / "conf").write_text(f"listen: 127.0.0.1:{self.port}\n{settings}\n")

    def start(self):
        # Debian puts it where a user's PATH does not lead.
        program = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")
        log = self.root / "log"
        with log.open("w") as output:
            command = [program or require("nats-server"), "-c", self.root / "conf"]
            self.process = subprocess.Popen(command, stderr=output)
        eventually(lambda: "Server is ready" in log.read_text() or self.process.poll())
        assert self.process.poll() is None, log.read_text()
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def ask(self, question):
        """As an administrator would. `question` is given JetStream, and is awaited."""

        async def session():
            async with await nats.connect(self.url, allow_reconnect=False) as client:
                return await question(client.jetstream(timeout=20))

        return asyncio.run(session())

    def stored(self, stream, matching):
        return self.ask(lambda js: js.stream_info(stream, matching)).state.subjects or {}


def cluster(root, size=3):
    """Not started yet."""
    ports = [free_port() for _ in range(size)]
    routes = json.dumps([f"nats://127.0.0.1:{port}" for port in ports])
    return [
        Server(
            root / f"server{number}",
            f"server_name: n{number}\n"
            f"cluster {{ name: fleet, listen: 127.0.0.1:{port}, routes: {routes} }}",
        )
        for number, port in enumerate(ports)
    ]


class Relay:
    """While it is cut it passes nothing and says nothing, like a cable that was pulled."""

    def __init__(self, server):
        self._to, self.is_cut = server.port, False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"nats://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                threading.Thread(target=self._join, args=(near,), daemon=True).start()

    def _join(self, near):
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self._to)) as far:
            threading.Thread(target=self._pass_on, args=(far, near), daemon=True).start()
            self._pass_on(near, far)

    def _pass_on(self, source, sink):
        is_broken = False
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                is_broken |= self.is_cut
                if not is_broken:
                    sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class TlsRelay:
    """It speaks TLS from the first byte, and passes the rest on to a plain server."""

    def __init__(self, server, certificate, key):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(certificate, key)
        self._to, self._loop = server.port, asyncio.new_event_loop()
        listening = asyncio.start_server(self._join, "127.0.0.1", 0, ssl=context)
        self._listener = self._loop.run_until_complete(listening)
        self.url = f"nats://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def close(self):
        asyncio.run_coroutine_threadsafe(self._end(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _end(self):
        self._listener.close()
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=20)

    async def _join(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._to)
        await asyncio.gather(self._pass_on(reader, far_writer), self._pass_on(far_reader, writer))

    async def _pass_on(self, source, sink):
        with suppress(OSError):
            while data := await source.read(1 << 16):
                sink.write(data)
        sink.close()
        with suppress(OSError):
            await sink.wait_closed()
