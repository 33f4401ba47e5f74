"""Stands before the real S3 server, and makes it behave as other stores do."""

import http.client
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from deploy.service import HOST

_CONDITIONS = "If-Match", "If-None-Match"


def ignores_conditions(request):
    """As Google's does."""
    if request.command in ("PUT", "POST"):
        for name in _CONDITIONS:
            del request.headers[name]


def refuses_conditions(request):
    """As Backblaze's does."""
    if request.command in ("PUT", "POST") and any(name in request.headers for name in _CONDITIONS):
        return 501, "NotImplemented"
    return None


def ignores_if_match(request):
    if request.command in ("PUT", "POST"):
        del request.headers["If-Match"]


def answers(query, status, code):
    """Refuses the requests whose query starts so."""
    return lambda request: (status, code) if f"?{query}" in request.path else None


@contextmanager
def odd_server(real, quirks):
    """Yields its address. Each of the `quirks` may change a request, or return a status and a code to refuse it."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def serve(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            for status, code in filter(None, (quirk(self) for quirk in quirks)):
                error = f"<Error><Code>{code}</Code></Error>".encode()
                return self.reply(status, [("Content-Length", len(error))], error)
            for name in ("Authorization", "Expect", "Host"):
                del self.headers[name]
            request = AWSRequest(self.command, real.url + self.path, dict(self.headers), body)
            S3SigV4Auth(Credentials("unshade", real.password), "s3", "us-east-1").add_auth(request)
            with closing(http.client.HTTPConnection(HOST, real.port)) as connection:
                connection.request(self.command, self.path, body, dict(request.headers))
                answer = connection.getresponse()
                data = answer.read()
            headers = [(name, value) for name, value in answer.getheaders() if name != "Transfer-Encoding"]
            length = [] if answer.getheader("Content-Length") else [("Content-Length", len(data))]
            return self.reply(answer.status, headers + length, data)

        def reply(self, status, headers, data):
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else data)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()
