"""Run as a script: passes HTTP on to a local port, with each request late. Prints its own port.

It parses nothing, so that it takes little of the cores that the reader is measured on.
"""

import contextlib
import fcntl
import os
import socket
import sys
import threading
import time

_PIPE_BYTES = 1 << 20


def _requests(client: socket.socket, server: socket.socket, delay: float) -> None:
    """A reader's requests have no body, so each is one piece."""
    with contextlib.suppress(OSError):
        while request := client.recv(1 << 16):
            time.sleep(delay)
            server.sendall(request)
        server.shutdown(socket.SHUT_WR)


def _replies(client: socket.socket, server: socket.socket) -> None:
    out, into = os.pipe()
    fcntl.fcntl(into, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    with client, server, contextlib.suppress(OSError):
        while size := os.splice(server.fileno(), into, _PIPE_BYTES):
            while size:
                size -= os.splice(out, client.fileno(), size)
    os.close(out)
    os.close(into)


def main(port: int, delay: float) -> None:
    listener = socket.create_server(("127.0.0.1", 0), backlog=256)
    print(listener.getsockname()[1], flush=True)
    while True:
        pair = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
        for end in pair:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=_requests, args=(*pair, delay), daemon=True).start()
        threading.Thread(target=_replies, args=pair, daemon=True).start()


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
