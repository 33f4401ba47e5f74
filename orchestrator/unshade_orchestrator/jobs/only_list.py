"""Reads the list of `--only`: one path a line, or a table with a `path` column, such as `unshade results` writes."""

import csv
import io
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from unicodedata import normalize

from unshade.output import format_by_name
from unshade_orchestrator.errors import WrongCallError
from unshade_orchestrator.tables import from_cell
from unshade_storage.objects import RefusedError, Store, open_source

_HEADINGS = {"path", "paths", "file", "files", "filename", "file name", "name", "photo", "photos", "key"}
_MOST_TITLES = 10
_MOST_SPELLINGS = 64


def read(where: str, source: Store) -> list[str]:
    """The paths, relative to `source`, each once. `where` is a file, an S3 object, or - for standard input."""
    data = _bytes(where)
    try:
        text = data.decode(json.detect_encoding(data), "surrogateescape")
        cells = _cells(text)
    except (UnicodeDecodeError, csv.Error) as error:
        raise WrongCallError(f"--only {where} cannot be read ({error}): save it as UTF-8 text") from error
    if "\0" in text:
        raise WrongCallError(f"--only {where} is not text: save it as UTF-8 text or CSV, with one path a line")
    paths = {cell: path for cell in cells if (path := _cleaned(cell, source))}
    # Only a line that could mean more than one name costs a look at the source.
    doubtful = [cell for cell, path in paths.items() if cell != path or not cell.isascii()]
    with ThreadPoolExecutor(8) as threads:
        meant = list(threads.map(lambda cell: _meant(cell, paths[cell], source), doubtful))
    return list(dict.fromkeys((paths | dict(zip(doubtful, meant, strict=True))).values()))


def _bytes(where: str) -> bytes:
    if where == "-":
        return sys.stdin.buffer.read()
    if "://" in where:
        store, key = open_source(where)
        if key is None:
            raise WrongCallError(f"--only {where}: there is no such object, or it is empty")
        return store.read(key)[0]
    try:
        return Path(where).read_bytes()
    except OSError as error:
        raise WrongCallError(f"--only {where}: {error.strerror}") from error


def _cells(text: str) -> list[str]:
    """Without a heading each line is one cell, since a comma may be part of a name. Titles may precede a heading."""
    lines = re.split(r"\r\n|\r|\n", text := text.lstrip("\r\n"))
    for titles, line in enumerate(lines[:_MOST_TITLES]):
        if format_by_name(line.rstrip(' ",;\t')):
            break
        for delimiter in ",;\t":
            headings = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=delimiter), [])]
            if named := [index for index, heading in enumerate(headings) if heading in _HEADINGS]:
                column = headings.index("path") if "path" in headings else named[0]
                rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))[titles + 1 :]
                if len(headings) > 1:
                    return [row[column] for row in rows if len(row) > column]
                return [delimiter.join(row) for row in rows]
    return lines


def _cleaned(cell: str, source: Store) -> str:
    """Undo what Windows and spreadsheets do to a path."""
    path = cell.strip(",;\t").strip()
    if len(path) > 1 and path[0] == path[-1] == '"':
        path = path[1:-1].replace('""', '"').strip()
    path, root = from_cell(path).replace("\\", "/"), source.url.replace("\\", "/") + "/"
    if normalize("NFC", path).startswith(normalize("NFC", root)):
        path = path.split("/", root.count("/"))[-1]
    return path.removeprefix("./")


def _meant(cell: str, path: str, source: Store) -> str:
    """The name that a file really has: the very cell, or else the path with its accents composed or not."""
    parts = [dict.fromkeys((part, normalize("NFC", part), normalize("NFD", part))) for part in path.split("/")]
    for name in dict.fromkeys([cell, *map("/".join, islice(product(*parts), _MOST_SPELLINGS))]):
        with suppress(RefusedError, UnicodeEncodeError):
            if source.stat(name):
                return name
    return path
