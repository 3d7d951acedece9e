"""Stands between a client and the local S3 server, and misbehaves on request."""

import http.client
import http.server
import threading
from urllib.parse import urlsplit


class Proxy(http.server.ThreadingHTTPServer):
    """Attributes:
    before: Takes a request. It may edit its headers, or give a status to answer with instead.
    after: Likewise, once the server has carried the request out.
    log: The method, path and Range header of each request.
    """

    daemon_threads, request_queue_size = True, 256

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.url = urlsplit(upstream).netloc, f"http://127.0.0.1:{self.server_port}"
        self.before = self.after = lambda request: None
        self.log = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients and servers are killed on purpose."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.log.append((self.command, self.path, self.headers["Range"]))
        if status := self.server.before(self):
            return self.refuse(status)
        connection = http.client.HTTPConnection(self.server.upstream)
        connection.request(self.command, self.path, body, dict(self.headers))
        reply = connection.getresponse()
        data = reply.read()
        connection.close()
        if status := self.server.after(self):
            return self.refuse(status)
        headers = {k: v for k, v in reply.getheaders() if k.lower() != "transfer-encoding"}
        return self.answer(reply.status, {"Content-Length": len(data)} | headers, data)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = forward

    def refuse(self, status):
        """As Amazon does, the reply quotes the request."""
        code = http.client.responses[status].replace(" ", "")
        data = f"<Error><Code>{code}</Code>{self.headers}</Error>".encode()
        self.answer(status, {"Content-Length": len(data), "ETag": '"1"'}, data)

    def answer(self, status, headers, data):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *_):
        pass
