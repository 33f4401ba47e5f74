"""Celery's main process, as `unshade worker` starts it. The arguments are those of `celery worker`."""

import sys

from unshade_worker.app import app, exit_with_parent
from unshade_worker.log import log_to_stderr

log_to_stderr()
exit_with_parent()
app.start(["--quiet", "worker", "--without-gossip", "--without-mingle", *sys.argv[1:]])
