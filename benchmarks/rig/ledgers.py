"""Large finished jobs, made without the hours of work."""

from contextlib import closing
from pathlib import Path

from sqlalchemy import insert, select

from tests.support import photos
from tests.support.commands import unshade
from unshade_storage.ledger import Ledger, schema
from unshade_storage.objects import open_store
from unshade_worker import settings


def name_of(number: int) -> str:
    return f"{number // 1000:04}/IMG_{number:07}.jpg"


def touch_files(folder: Path, count: int) -> None:
    for number in range(count):
        if number % 1000 == 0:
            (folder / name_of(number)).parent.mkdir(parents=True, exist_ok=True)
        (folder / name_of(number)).touch()


def pretend_finished(folder: Path, count: int) -> tuple[Path, Path]:
    """A source and its destination. One photo is really processed, and its record is repeated for empty files."""
    source, dest = photos.fill(folder / "photos", [photos.drawn(0)]), folder / "clean"
    unshade("run", source, dest)
    for root in (source, dest):
        touch_files(root, count - 1)
    with closing(Ledger(settings.database_url())) as ledger, ledger.write() as db:
        model = db.execute(select(schema.outputs)).one()._asdict()
        for originals, outputs in zip(open_store(str(source)).pages(), open_store(str(dest)).pages(), strict=True):
            rows = [
                model | {"path": new.key, "source_path": old.key, "source_version": old.version, "version": new.version}
                for old, new in zip(originals.entries, outputs.entries, strict=True)
                if new.key != model["path"]
            ]
            if rows:
                db.execute(insert(schema.outputs), rows)
    return source, dest


def many_names(folder: Path, count: int) -> Path:
    """A source that lists as `count` files: a thousand empty ones, and links to their folder."""
    touch_files(folder, 1000)
    for number in range(1, count // 1000):
        (folder / f"{number:04}").symlink_to("0000")
    return folder
