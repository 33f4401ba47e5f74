"""Reads the list of `--only`: one path a line, or a table with a `path` column, such as `unshade results` writes."""

import csv
import io
import json
import re
import sys
from contextlib import suppress
from pathlib import Path

from unshade.output import format_by_name
from unshade_orchestrator.errors import WrongCallError
from unshade_orchestrator.tables import from_cell
from unshade_storage.objects import RefusedError, Store, open_source

_HEADINGS = {"path", "paths", "file", "files", "filename", "file name", "name", "photo", "photos", "key"}
_MOST_TITLES = 10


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
    paths = (_path(cell, source) for cell in cells)
    return list(dict.fromkeys(filter(None, paths)))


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


def _path(cell: str, source: Store) -> str:
    """Undo what Windows and spreadsheets do to a path, unless a file really has that very name."""
    path = cell.strip(",;\t").strip()
    if len(path) > 1 and path[0] == path[-1] == '"':
        path = path[1:-1].replace('""', '"').strip()
    path = from_cell(path).replace("\\", "/").removeprefix(source.url.replace("\\", "/") + "/").removeprefix("./")
    if path and path != cell:
        with suppress(RefusedError):
            return cell if source.stat(cell) else path
    return path
