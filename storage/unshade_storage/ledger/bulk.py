"""Many rows as one JSON parameter, so that one short statement writes them all."""

import json
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import JSON, Column, Subquery, Text, bindparam, cast, column, func, literal_column, select

from unshade_storage.ledger.columns import AnyText, escape, needs_escapes

Columns = tuple[Column[Any], ...]


def table(dialect: str, columns: Columns) -> Subquery:
    """The rows in the parameter that `parameter` makes, under their columns' names."""
    rows = bindparam("rows", type_=Text)
    if dialect == "sqlite":
        row = func.json_each(rows).table_valued("value").c.value
        paths = {each.name: literal_column(f"'$.{each.name}'", Text) for each in columns}
        return select(*(func.json_extract(row, path).label(name) for name, path in paths.items())).subquery()
    # A JSON value travels as text, since PostgreSQL refuses to parse some that it stores, such as "\u0000".
    sent = (column(each.name, Text if isinstance(each.type, JSON) else each.type) for each in columns)
    given = func.json_to_recordset(cast(rows, JSON)).table_valued(*sent).render_derived(with_types=True)
    return select(*(cast(given.c[each.name], each.type).label(each.name) for each in columns)).subquery()


def parameter(columns: Columns, rows: Iterable[Sequence[Any]]) -> dict[str, str]:
    values = [_stored(each, cells) for each, cells in zip(columns, zip(*rows, strict=True), strict=False)]
    row_type = _row_type(columns)
    return {"rows": msgspec.json.encode(list(map(row_type, *values)) if values else []).decode()}


def _stored(column: Column[Any], cells: Sequence[Any]) -> Sequence[Any]:
    if isinstance(column.type, JSON):
        return [None if cell is None else _json_text(cell) for cell in cells]
    if isinstance(column.type, AnyText) and needs_escapes(list(filter(None, cells))):
        return [cell and escape(cell) for cell in cells]
    return cells


def _json_text(value: object) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:  # a name's undecodable bytes, which only the slower encoder escapes
        return json.dumps(value)


@cache
def _row_type(columns: Columns) -> type[msgspec.Struct]:
    return msgspec.defstruct("Row", [str(each.name) for each in columns])
