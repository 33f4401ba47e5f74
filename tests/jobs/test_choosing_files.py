"""--only, --include, --exclude and --sample, and what the planner makes of a disk that ignores case."""

from contextlib import closing

import msgspec
import pytest

from unshade_orchestrator.errors import WrongCallError
from unshade_orchestrator.jobs import listing, only_list, preflight
from unshade_orchestrator.jobs.planner import Planner
from unshade_orchestrator.jobs.request import Request
from unshade_storage.ledger import Ledger
from unshade_storage.objects import open_store
from unshade_worker import settings
from unshade_worker.spec import Place, Selection
from unshade_worker.stores import Stores


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "list").write_bytes(data)
        return only_list.read(str(tmp_path / "list"), open_store(str(tmp_path)))

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "a, b.jpg\nsub/é.jpg\n",
        "a, b.jpg\r\n\r\nsub\\é.jpg \r\nsub/é.jpg",
        '"a, b.jpg",,\r./sub/é.jpg,,\r,,\r',
        'Path\n"a, b.jpg"\nsub/é.jpg\n',
        "path\na, b.jpg\nsub/é.jpg\n",
        "state;path\r\nfailed;a, b.jpg\r\n;\r\nfailed;sub/é.jpg\r\n",
        'path,error\n"a, b.jpg","two\nlines"\nsub/é.jpg,\n',
        "file\tnote\na, b.jpg\tdark\nsub/é.jpg\t\n",
        "sep=;\nTo redo\n\npath;state\na, b.jpg;done\nsub/é.jpg;done\n",
    ],
)
def test_a_list_from_windows_or_a_spreadsheet_reads_as_a_clean_one(read, text, encoding):
    assert read(text.encode(encoding)) == ["a, b.jpg", "sub/é.jpg"]


def test_a_file_that_really_has_an_odd_name_is_meant_by_it(read, tmp_path):
    (tmp_path / " back\\slash.jpg").touch()
    assert read(f" back\\slash.jpg\n{tmp_path}/absolute.jpg".encode()) == [" back\\slash.jpg", "absolute.jpg"]


def test_a_line_finds_its_file_however_the_accents_are_composed(read, tmp_path):
    names = ["\xe9t\xe9/cafe\u0301.jpg", "\xf1.jpg", "\xfc.jpg", "u\u0308.jpg"]
    listed(tmp_path, names)
    lines = ["\xe9t\xe9/caf\xe9.jpg", "e\u0301te\u0301/cafe\u0301.jpg", "n\u0303.jpg", *names[2:]]
    assert read("\n".join(lines).encode()) == names
    assert listed(tmp_path, [], include=("caf\xe9.*", "n\u0303.*")) == names[:2]


def test_a_name_that_starts_like_a_heading_is_a_name(read):
    assert read(b"photo,1.jpg\nname;2.jpg") == ["photo,1.jpg", "name;2.jpg"]


def test_a_workbook_is_refused(read):
    with pytest.raises(WrongCallError, match="save it as UTF-8"):
        read(b"PK\x03\x04\x14\x00\x06\x00")


def listed(folder, names, **selection):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    pages = listing.pages(open_store(str(folder)), Selection(**selection), None, None)
    return [entry.key for page in pages for entry in page.entries]


@pytest.mark.parametrize(
    ("include", "exclude", "expected"),
    [
        (["*.jpg"], [], "a.jpg day/b.JPG day/thumbs/c.jpg"),
        (["**/*.png"], [], "d.png"),
        (["day/*"], ["thumbs"], "day/b.JPG"),
        ([], ["b.*", "thumbs/*", "/d.png"], "a.jpg day/thumbs/c.jpg"),
        ([], ["day/"], "a.jpg d.png"),
    ],
)
def test_globs_match_files_and_folders(tmp_path, include, exclude, expected):
    names = ["a.jpg", "d.png", "day/b.JPG", "day/thumbs/c.jpg"]
    assert listed(tmp_path, names, include=tuple(include), exclude=tuple(exclude)) == expected.split()


def test_a_sample_is_spread_over_the_photos(tmp_path):
    names = [f"{folder}/{number}.{kind}" for folder in "abcde" for number in range(100) for kind in ("jpg", "xmp")]
    sample = listed(tmp_path, names, sample=5)
    assert [name[0] + name[-4:] for name in sample] == [f"{folder}.jpg" for folder in "abcde"]
    assert len(listed(tmp_path, [], sample=900)) == 500


def test_names_that_differ_in_case_clash_only_on_a_disk_that_ignores_it(album):
    album.add("É.jpg", "e\u0301.JPG")
    with closing(Ledger(settings.database_url())) as ledger:
        spec = preflight.prepare(Request(sources=(str(album.source),), dest=str(album.dest)), ledger).spec
        for ignores_case, states in ((False, ["pending", "pending"]), (True, ["failed", "pending"])):
            stores = Stores(msgspec.structs.replace(spec, dest=Place(spec.dest.url, ignores_case)))
            plan = Planner(ledger, stores).sort(next(stores.source.pages()).entries)
            assert [file.state for file in plan.files] == states
