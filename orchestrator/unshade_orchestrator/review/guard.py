"""Keeps out other users of this machine, and other sites in the user's browser.

The token is the first part of every path. A cookie would also be sent to every other server on loopback.
"""

import re
import secrets

from flask import Flask, Response, abort, request

# Any port, since a tunnel may give the app another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def protect(app: Flask, token: str) -> None:
    @app.before_request
    def check() -> None:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if not _LOOPBACK.fullmatch(host):
            abort(403, "This app answers only at 127.0.0.1 or localhost.")
        if origin != f"http://{host}" and (origin is not None or request.method not in ("GET", "HEAD")):
            abort(403, "This request did not come from the app's own page.")
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, "Open the link that `unshade review` printed. Each start has a new one.")

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response
