"""Writes results as CSV or JSON lines."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r", "\n")


def to_cell(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if text.lstrip("' ").startswith(_FORMULA_SIGNS) else text


def from_cell(cell: str) -> str:
    """Undo `to_cell`, and the escapes that stand for a name's undecodable bytes."""
    cell = re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda match: chr(int(match[1], 16)), cell)
    return cell[1:] if cell.startswith("'") and to_cell(cell[1:]) == cell else cell


def write_csv(rows: Iterable[dict[str, Any]], columns: Sequence[str], file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(columns)
    writer.writerows([_cell(row[column]) for column in columns] for row in rows)


def write_json_lines(rows: Iterable[dict[str, Any]], file: TextIO) -> None:
    file.writelines(json.dumps(row) + "\n" for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, list | dict):
        return json.dumps(value)
    return to_cell(value) if isinstance(value, str) else value
