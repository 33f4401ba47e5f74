"""Column types and expressions that mean the same in SQLite and PostgreSQL."""

import json
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote

from sqlalchemy import BigInteger, ColumnElement, Connection, Double, Integer, Text, TypeDecorator, func, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

Id = BigInteger().with_variant(Integer(), "sqlite")

_ESCAPED = "\ufffd"
_UNSTORABLE = re.compile("[\0\ud800-\udfff\ufffd]")


def escape(text: str) -> str:
    """Text that a database takes: as it is, or marked and percent-encoded if it holds NUL or undecodable bytes."""
    return _ESCAPED + quote(text, errors="surrogatepass") if _UNSTORABLE.search(text) else text


def needs_escapes(texts: Sequence[str]) -> bool:
    joined = "".join(texts)
    return "\0" in joined if joined.isascii() else bool(_UNSTORABLE.search(joined))


def unescape(text: str) -> str:
    return unquote(text[1:], errors="surrogatepass") if text.startswith(_ESCAPED) else text


class AnyText(TypeDecorator[str]):
    """Text that may hold any file name."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: object) -> str | None:
        return value and escape(value)

    def process_result_value(self, value: str | None, dialect: object) -> str | None:
        return value and unescape(value)


class Now(FunctionElement[float]):
    """Seconds since 1970 on the database's clock, which is the only clock that leases trust."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _now_in_sqlite(element: Now, compiler: object, **options: object) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _now_in_postgresql(element: Now, compiler: object, **options: object) -> str:
    return "date_part('epoch', clock_timestamp())"


def now(db: Connection) -> float:
    return db.execute(select(Now())).scalar_one()


def among(db: Connection, column: ColumnElement[Any], texts: Sequence[str]) -> ColumnElement[bool]:
    """`column IN texts` with one parameter, which costs far less than a thousand."""
    if needs_escapes(texts):
        texts = [escape(text) for text in texts]
    if db.dialect.name == "sqlite":
        return column.in_(select(func.json_each(json.dumps(texts)).table_valued("value")))
    return column == func.any(
        func.array(select(func.jsonb_array_elements_text(func.jsonb(json.dumps(texts)))).scalar_subquery())
    )
