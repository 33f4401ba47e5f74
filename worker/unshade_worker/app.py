"""The Celery app. A message is only a hint that a batch waits: the ledger does every retry."""

import os
import signal
import time
from functools import cache
from typing import TYPE_CHECKING

from celery import Celery, signals

from unshade_worker import broker, settings
from unshade_worker.child import exit_after, new_processor
from unshade_worker.log import event, log_to_stderr

if TYPE_CHECKING:
    from unshade_worker.batch import Processor

WORKER_ID = "UNSHADE_WORKER_ID"
"""The variable in which a launcher tells Celery's processes whose they are."""

for _name in ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL"):
    os.environ.pop(_name, None)  # another program's setting would overrule ours

_address = broker.parse(settings.broker_url())
app = Celery("unshade", broker=_address.url)
app.conf.update(
    broker_use_ssl=_address.tls,
    accept_content=["json"],
    task_serializer="json",
    task_ignore_result=True,
    # Late acknowledgement loses a killed child's task, or else loops on a poisonous one.
    task_acks_late=False,
    task_publish_retry=False,
    task_default_queue=settings.FUSED,
    broker_transport_options=broker.TIMEOUTS | {"socket_keepalive": True, "max_retries": 0},
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    worker_prefetch_multiplier=1,
    worker_proc_alive_timeout=60,
    worker_send_task_events=True,
    worker_redirect_stdouts=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_enable_prefetch_count_reduction=False,
)


def send(job: int, batch: int, queue: str) -> None:
    app.send_task(f"unshade.{queue}", kwargs={"job": job, "batch": batch}, queue=queue)


def process_batch(job: int, batch: int) -> str:
    """`job` is there for the dashboard to show."""
    processor = _processor()
    # A SIGTERM to the whole process group, as systemd sends, must not end this process in mid-photo.
    before = signal.signal(signal.SIGTERM, lambda number, frame: processor.stop.set())
    try:
        return f"job {job}: {processor.process(batch)} photos"
    finally:
        signal.signal(signal.SIGTERM, before)


def exit_with_parent() -> None:
    parent = os.getppid()

    def wait() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)

    exit_after(wait)


@cache
def _processor() -> "Processor":
    """Made in the child, on its first task: connections and image libraries do not survive a fork."""
    return new_processor(os.environ[WORKER_ID], stretches=True)


for _queue in settings.QUEUES:
    app.task(name=f"unshade.{_queue}")(process_batch)

signals.setup_logging.connect(lambda **_: log_to_stderr(), weak=False)
signals.worker_process_init.connect(lambda **_: exit_with_parent(), weak=False)
signals.worker_ready.connect(lambda **_: event("ready", worker=os.environ[WORKER_ID]), weak=False)
