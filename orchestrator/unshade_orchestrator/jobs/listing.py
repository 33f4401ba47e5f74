"""The files that a job is about, in pages that can be resumed."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unicodedata import normalize

from unshade.output import OutputOptions, why_not_a_photo
from unshade_storage.objects import Entry, ListingPage, RefusedError, Store
from unshade_worker.spec import Selection

PAGE = 5000
"""Files in a page of a listing, unless the server gives fewer."""
NAMED_PAGE = 500
START = ""
"""The token that resumes at the beginning."""

NamedPages = Callable[[int], Iterable[tuple[int, list[str]]]]
"""Gives the numbered lists of paths that follow a number."""
Sieve = Callable[[list[Entry]], list[Entry]]


def pages(
    source: Store,
    selection: Selection,
    token: str | None,
    named: NamedPages,
    sieve: Sieve = list,
    options: OutputOptions | None = None,
) -> Iterator[ListingPage]:
    """`sieve` drops files from a listing, but none that the job names."""
    if selection.named:
        found = _named_pages(source, selection, named(int(token or 0)))
    else:
        listed = source.pages(token or None, leave_out=selection.leave_out, size=PAGE)
        found = (ListingPage(sieve(page.entries), page.token) for page in listed)
    if selection.include or selection.exclude:
        found = _filtered(found, selection)
    return _sampled(found, selection.sample, options) if selection.sample else found


def _named_pages(source: Store, selection: Selection, lists: Iterable[tuple[int, list[str]]]) -> Iterator[ListingPage]:
    look_up = partial(_look_up, source, tuple(f"{prefix}/" for prefix in selection.leave_out), selection.watched)
    with ThreadPoolExecutor(8) as threads:
        for number, paths in lists:
            yield ListingPage(list(filter(None, threads.map(look_up, paths))), str(number))
    yield ListingPage([], None)


def _look_up(source: Store, left_out: tuple[str, ...], may_be_gone: bool, path: str) -> Entry | None:
    if path.startswith(left_out):
        return Entry(path, 0, "", "is among the job's own outputs or masks")
    try:
        missing = Entry(path, 0, "", f"is named by --only, but is not in {source.url}")
        return source.stat(path) or (None if may_be_gone else missing)
    except RefusedError as error:
        return Entry(path, 0, "", str(error))
    except UnicodeEncodeError:
        return Entry(path, 0, "", "is named by --only, but no file has such a name in this locale: use a UTF-8 one")


def _filtered(found: Iterable[ListingPage], selection: Selection) -> Iterator[ListingPage]:
    included, excluded = _matcher(selection.include or ["*"]), _matcher(selection.exclude)
    for page in found:
        yield ListingPage(
            [entry for entry in page.entries if included(entry.key) and not excluded(entry.key)], page.token
        )


def _matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """A glob matches a file or a folder above it, in any case: from the top if it has a slash, else at any depth."""
    forms = []
    for glob in (normalize("NFC", glob).removeprefix("./").rstrip("/") for glob in globs):
        starts = {glob.lstrip("/"), glob.lstrip("/").replace("**/", "")} if "/" in glob else {glob, f"*/{glob}"}
        forms += [fnmatch.translate(start + rest) for start in starts for rest in ("", "/*")]
    pattern = re.compile("|".join(forms) or "(?!)", re.IGNORECASE)
    return lambda key: pattern.match(normalize("NFC", key)) is not None


def _sampled(found: Iterable[ListingPage], count: int, options: OutputOptions | None) -> Iterator[ListingPage]:
    """Evenly spaced photos of a listing whose length is unknown: every n-th is kept, and n doubles as they pile up."""
    kept: list[Entry] = []
    seen, stride = 0, 1
    for page in found:
        for entry in page.entries:
            if entry.problem is None and why_not_a_photo(entry.key, options) is None:
                kept += [entry] if seen % stride == 0 else []
                seen += 1
        while len(kept) > 16 * count:
            kept, stride = kept[::2], stride * 2
        yield ListingPage([], START)
    count = min(count, len(kept))
    yield ListingPage([kept[(2 * index + 1) * len(kept) // (2 * count)] for index in range(count)], None)
