"""A worker's log: one line of JSON for each event."""

import json
import logging
import os
import re
from datetime import UTC, datetime

_logger = logging.getLogger("unshade")
_PASSWORD_IN_URL = re.compile(r"(://[^/:@\s\"]*):[^/\s\"]+@")


def event(name: str, **facts: object) -> None:
    _logger.info(name, extra={"facts": facts})


def log_to_stderr() -> None:
    """Send these events, and the libraries' warnings and errors, to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.lastResort = handler  # for the logger of Celery's pool, which passes nothing up
    logging.captureWarnings(True)
    _logger.setLevel(logging.INFO)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "pid": os.getpid(), "event": record.getMessage()}
        line |= getattr(record, "facts", {})
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return _PASSWORD_IN_URL.sub(r"\1:***@", json.dumps(line, default=str))
