"""What workers have found wrong with the buckets that they use."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.workers import Worker

_MOST_NAMED = 3


def buckets_of(job: Job) -> list[str]:
    urls = job.source, job.spec.get("masks"), *job.places, job.spec.get("scratch")
    return [url for url in urls if url and url.startswith("s3://")]


def of(crew: Iterable[Worker], urls: Collection[str] | None = None) -> list[str]:
    """Each worker's first trouble with one of `urls`, or with anything. Workers with the same trouble share a line."""
    sufferers = defaultdict(list)
    for worker in crew:
        concerning = (text for url, text in (worker.troubles or {}).items() if urls is None or url in urls)
        if trouble := next(concerning, None):
            sufferers[trouble].append(worker.id)
    return [f"{_named(sorted(ids))}: {trouble}" for trouble, ids in sorted(sufferers.items())]


def _named(ids: list[str]) -> str:
    more = f" and {len(ids) - _MOST_NAMED:,} more" if len(ids) > _MOST_NAMED else ""
    return f"worker{'s' * (len(ids) > 1)} {', '.join(ids[:_MOST_NAMED])}{more}"
