"""The container of HEIC and AVIF files (ISO/IEC 23008-12): items with properties, links between them, and groups.

The codec libraries write few kinds of item, so the container is read and written here, and all others pass through.
"""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from unshade.photo.boxes import Fields, box, children, full_box, walk

SOURCES, DESCRIBES, AUXILIARY_TO, THUMBNAIL_OF, PREMULTIPLIED_BY = b"dimg", b"cdsc", b"auxl", b"thmb", b"prem"

_REBUILT = (b"pitm", b"iinf", b"iloc", b"iref", b"iprp", b"idat", b"grpl", b"free")
_ONLY_ROOM = (b"mdat", b"free", b"skip")
_IN_FILE, _IN_META = 0, 1


class Property(NamedTuple):
    kind: bytes
    content: bytes
    essential: bool = False


@dataclass(eq=False)
class Item:
    """A picture, a tile, a block of metadata, or a group of those."""

    kind: bytes
    data: bytes | None = b""
    """None where the file is cut off before it."""
    hidden: bool = False
    description: bytes = b"\0"
    """An item's name, and its media type if it has one. What follows a group's members."""
    properties: list[Property] = field(default_factory=list)
    links: dict[bytes, list[int]] = field(default_factory=dict)
    in_meta: bool = False
    protection: int = 0
    members: list[int] = field(default_factory=list)

    def get(self, kind: bytes, start: bytes = b"") -> bytes | None:
        """The first such property whose content has that start, without the start."""
        found = (each.content for each in self.properties if each.kind == kind and each.content.startswith(start))
        return next((content.removeprefix(start) for content in found), None)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height as coded."""
        return struct.unpack_from(">4xLL", self.get(b"ispe") or b"")


@dataclass
class Container:
    brands: bytes
    primary: int = 0
    items: dict[int, Item] = field(default_factory=dict)
    groups: dict[int, Item] = field(default_factory=dict)
    meta_boxes: list[tuple[bytes, bytes]] = field(default_factory=list)
    """The handler, and whatever else the `meta` box holds that says nothing of items."""
    other_boxes: list[tuple[bytes, int, bytes]] = field(default_factory=list)
    """Each further top-level box's kind, place and bytes. The last has no kind if the file ends in something else."""

    @classmethod
    def read(cls, data: bytes) -> Self:
        [ftyp, *rest] = walk(data)
        rest = rest[: next((place for place, each in enumerate(rest) if each.kind == b"ftyp"), None)]  # A video's.
        [meta, *_] = (each for each in rest if each.kind == b"meta")
        listed = children(data[meta.body : meta.end], 4)
        parts = dict(listed)
        new = cls(data[ftyp.body : ftyp.end], int.from_bytes(parts[b"pitm"][4:]))
        new.meta_boxes = [each for each in listed if each[0] not in _REBUILT]
        new._read_items(parts[b"iinf"])
        new._read_groups(parts.get(b"grpl", b""))
        new._read_links(parts.get(b"iref", b""))
        new._read_properties(parts[b"iprp"])
        end = max(rest[-1].end, new._read_data(parts[b"iloc"], data, parts.get(b"idat", b"")))
        others = (each for each in rest if each is not meta and each.kind not in _ONLY_ROOM)
        new.other_boxes = [(each.kind, each.start, data[each.start : each.end]) for each in others]
        new.other_boxes += [(b"", end, data[end:])] * (end < len(data))
        return new

    def linked_to(self, target: int, kind: bytes) -> list[int]:
        return [number for number, item in self.items.items() if target in item.links.get(kind, ())]

    def with_sources(self, number: int) -> list[int]:
        """The item, its tiles or other sources, and theirs."""
        found = {number: None}
        while more := [
            each for known in found for each in self.items[known].links.get(SOURCES, ()) if each not in found
        ]:
            found |= dict.fromkeys(more)
        return list(found)

    def add(self, item: Item) -> int:
        number = max(self.items | self.groups) + 1
        self.items[number] = item
        return number

    def remove(self, numbers: set[int]) -> None:
        """Remove these items, and those that only belong to them."""
        while numbers:
            self.items = {number: item for number, item in self.items.items() if number not in numbers}
            orphans = set()
            for number, item in (self.items | self.groups).items():
                item.members = [each for each in item.members if each not in numbers]
                left = {kind: [each for each in old if each not in numbers] for kind, old in item.links.items()}
                if number in self.items and any(
                    not left.get(kind, True) for kind in (DESCRIBES, AUXILIARY_TO, THUMBNAIL_OF)
                ):
                    orphans.add(number)
                item.links = {kind: targets for kind, targets in left.items() if targets}
            numbers = orphans
        self.groups = {number: group for number, group in self.groups.items() if group.members}

    def to_bytes(self) -> bytes:
        """Without `other_boxes`."""
        # Metadata comes first, for readers that fetch only a file's start.
        stored = sorted(self.items, key=lambda number: DESCRIBES not in self.items[number].links)
        ftyp = box(b"ftyp", self.brands)
        start = len(ftyp) + len(self._meta(stored, 0)) + 8
        data = (self.items[number].data or b"" for number in stored if not self.items[number].in_meta)
        return ftyp + self._meta(stored, start) + box(b"mdat", *data)

    def _read_items(self, iinf: bytes) -> None:
        for _, body in children(iinf, 8 if iinf[0] else 6):
            fields = Fields(body)
            version, flags = fields.version_and_flags()
            number, protection = fields.number(4 if version > 2 else 2), fields.number(2)
            self.items[number] = Item(fields.read(4), b"", bool(flags & 1), fields.read(), protection=protection)

    def _read_groups(self, grpl: bytes) -> None:
        for kind, body in children(grpl):
            fields = Fields(body[4:])
            number, members = fields.number(4), [fields.number(4) for _ in range(fields.number(4))]
            self.groups[number] = Item(kind, body[:4], description=fields.read(), members=members)

    def _read_links(self, iref: bytes) -> None:
        owners = self.items | self.groups
        for kind, body in children(iref, 4):
            fields, width = Fields(body), 4 if iref[0] else 2
            owner, targets = fields.number(width), [fields.number(width) for _ in range(fields.number(2))]
            if owner in owners:
                owners[owner].links.setdefault(kind, []).extend(targets)

    def _read_properties(self, iprp: bytes) -> None:
        [(_, ipco), *associations] = children(iprp)
        properties, owners = children(ipco), self.items | self.groups
        for fields in (Fields(body) for kind, body in associations if kind == b"ipma"):
            version, flags = fields.version_and_flags()
            width = 2 if flags & 1 else 1
            for _ in range(fields.number(4)):
                owner = fields.number(4 if version else 2)
                for _ in range(fields.number(1)):
                    essential, place = divmod(fields.number(width), 1 << 8 * width - 1)
                    if owner in owners and 0 < place <= len(properties):
                        owners[owner].properties.append(Property(*properties[place - 1], bool(essential)))

    def _read_data(self, iloc: bytes, file: bytes, idat: bytes) -> int:
        """Returns where in the file the last item ends."""
        fields, last = Fields(iloc), 0
        version, _ = fields.version_and_flags()
        (offset_width, length_width), (base_width, index_width) = (divmod(fields.number(1), 16) for _ in range(2))
        for _ in range(fields.number(4 if version > 1 else 2)):
            number, method = fields.number(4 if version > 1 else 2), fields.number(2) & 15 if version else _IN_FILE
            elsewhere, base = fields.number(2), fields.number(base_width)
            holder, parts = idat if method == _IN_META else file, list[bytes]()
            whole = not elsewhere and method <= _IN_META
            for _ in range(fields.number(2)):
                fields.number(index_width if version else 0)
                start = base + fields.number(offset_width)
                end = start + (fields.number(length_width) or len(holder) - start)
                whole = whole and end <= len(holder) and sum(map(len, parts)) < len(file)
                parts.append(holder[start:end] if whole else b"")
                last = max(last, end if holder is file and start < len(file) else 0)
            if number in self.items:
                self.items[number].data = b"".join(parts) if whole else None
                self.items[number].in_meta = method == _IN_META
        return last

    def _meta(self, stored: list[int], start: int) -> bytes:
        owners = dict(sorted((self.items | self.groups).items()))
        wide = int(max(owners) > 0xFFFF)

        def numbers(*values: int) -> bytes:
            return b"".join(value.to_bytes(2 + 2 * wide) for value in values)

        entries = (
            full_box(
                b"infe",
                2 + wide,
                numbers(number),
                item.protection.to_bytes(2),
                item.kind,
                item.description,
                flags=item.hidden,
            )
            for number, item in self.items.items()
        )
        links = [
            box(kind, numbers(number), len(targets).to_bytes(2), numbers(*targets))
            for number, owner in owners.items()
            for kind, targets in owner.links.items()
        ]
        groups = [
            box(
                group.kind,
                group.data or b"",
                *(each.to_bytes(4) for each in (number, len(group.members), *group.members)),
                group.description,
            )
            for number, group in self.groups.items()
        ]
        idat = b"".join(self.items[number].data or b"" for number in stored if self.items[number].in_meta)
        places, ends = {}, {False: start, True: 0}
        for number in stored:
            in_meta, length = self.items[number].in_meta, len(self.items[number].data or b"")
            extent = struct.pack(">HLL", 1, ends[in_meta], length) if length else bytes(2)
            places[number] = numbers(number) + struct.pack(">HH", in_meta, 0) + extent
            ends[in_meta] += length
        return full_box(
            b"meta",
            0,
            *(box(*each) for each in self.meta_boxes),
            full_box(b"pitm", wide, numbers(self.primary)),
            full_box(b"iinf", wide, numbers(len(self.items)), *entries),
            full_box(b"iref", wide, *links) if links else b"",
            _properties_box(
                {numbers(number): owner.properties for number, owner in owners.items() if owner.properties}, wide
            ),
            box(b"grpl", *groups) if groups else b"",
            box(b"idat", idat) if idat else b"",
            full_box(b"iloc", 1 + wide, b"\x44\0", numbers(len(places)), *(places[number] for number in self.items)),
        )


def _properties_box(owned: dict[bytes, list[Property]], version: int) -> bytes:
    distinct = dict.fromkeys(each[:2] for properties in owned.values() for each in properties)
    places = {each: place for place, each in enumerate(distinct, 1)}
    width = 1 if len(places) < 128 else 2
    associations = (
        owner
        + bytes([len(properties)])
        + b"".join((each.essential << 8 * width - 1 | places[each[:2]]).to_bytes(width) for each in properties)
        for owner, properties in owned.items()
    )
    ipma = full_box(b"ipma", version, len(owned).to_bytes(4), *associations, flags=width - 1)
    return box(b"iprp", box(b"ipco", *(box(*each) for each in places)), ipma)
