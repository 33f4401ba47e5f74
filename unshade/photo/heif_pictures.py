"""The pictures in a HEIC or AVIF container: what each is for, how it is shown, and exchanging its coded data."""

import struct
from dataclasses import replace

import numpy as np

from unshade.ops.arrays import Array
from unshade.photo.heif_container import AUXILIARY_TO, SOURCES, THUMBNAIL_OF, Container, Item, Property

TURNS = (b"irot", b"imir")
DERIVED = (b"grid", b"iovl", b"iden")
CODECS = {
    b"hvc1": "HEVC",
    b"av01": "AV1",
    b"avc1": "H.264",
    b"vvc1": "VVC",
    b"jpeg": "JPEG",
    b"j2k1": "JPEG 2000",
    b"unci": "uncompressed",
    b"lhv1": "layered HEVC",
}

_CROP, _TONE_MAP = b"clap", b"tmap"
_OF_THE_CODING = (b"hvcC", b"av1C", b"ispe", b"pixi", b"a1op", b"a1lx", b"lsel")
_ALPHA = (b"urn:mpeg:hevc:2015:auxid:1\0", b"urn:mpeg:mpegb:cicp:systems:auxiliary:alpha\0")
_RGB = bytes(2)


def pages(file: Container) -> list[int]:
    """The pictures that stand for themselves, the primary one first."""
    primary = file.primary
    if file.items[primary].kind == _TONE_MAP:
        primary = file.items[primary].links[SOURCES][0]
    parts = {
        each
        for item in file.items.values()
        if item.kind != b"iden"
        for each in item.links.get(SOURCES, [])[item.kind == _TONE_MAP :]
    }
    return [primary] + [
        number
        for number, item in file.items.items()
        if (item.kind in CODECS or item.kind in DERIVED)
        and not (
            number == primary or number in parts or item.hidden or {AUXILIARY_TO, THUMBNAIL_OF} & item.links.keys()
        )
    ]


def auxiliaries(file: Container, picture: int) -> dict[int, bytes]:
    """The pictures that say more about this one, each with its kind's name in lower case."""
    named = {number: file.items[number].get(b"auxC") or b"" for number in file.linked_to(picture, AUXILIARY_TO)}
    return {number: name[4:].lower() for number, name in named.items()}


def alpha(file: Container, picture: int) -> int | None:
    return next((number for number, name in auxiliaries(file, picture).items() if name.startswith(_ALPHA)), None)


def gain_maps(file: Container, picture: int) -> list[int]:
    """Apple and Samsung name theirs as auxiliary. ISO 21496-1 has it as the second source of a tone-mapped picture."""
    named = [number for number, name in auxiliaries(file, picture).items() if b"gainmap" in name]
    pairs = (item.links.get(SOURCES, []) for item in file.items.values() if item.kind == _TONE_MAP)
    return list(dict.fromkeys(named + [pair[1] for pair in pairs if len(pair) == 2 and pair[0] == picture]))


def gather_tile_alphas(file: Container, picture: int) -> None:
    """libheif gives each tile of a grid an alpha of its own. Make those one for the grid, which outlives its tiles."""
    grid = file.items[picture]
    alphas = [number for tile in grid.links.get(SOURCES, ()) if (number := alpha(file, tile)) is not None]
    if grid.kind == b"grid" and alphas and alpha(file, picture) is None:
        name = [each for each in file.items[alphas[0]].properties if each.kind == b"auxC"]
        shape = [each for each in grid.properties if each.kind in (b"ispe", _CROP, *TURNS)]
        file.add(replace(grid, hidden=True, properties=name + shape, links={SOURCES: alphas, AUXILIARY_TO: [picture]}))
        for number in alphas:
            file.items[number].hidden, file.items[number].links = True, {}


def first_coded(file: Container, picture: int) -> Item:
    """The picture, or its first tile."""
    return next(file.items[number] for number in file.with_sources(picture) if file.items[number].kind not in DERIVED)


def colours(file: Container, picture: int) -> Item:
    """An item with only the picture's `colr` properties, which may be its tiles'."""
    stated = [
        each
        for item in (first_coded(file, picture), file.items[picture])
        for each in item.properties
        if each.kind == b"colr"
    ]
    return Item(b"", properties=list({each.content.startswith(b"nclx"): each for each in stated}.values()))


def shown(coded: Array, item: Item, owner: Item) -> Array:
    """A view of the item's pixels, cropped and turned. Some writers leave it to `owner` to say how they turn."""
    steps = item.properties
    if not is_turned(item) and (coded.shape[1] > coded.shape[0]) == (owner.size[0] > owner.size[1]):
        steps = steps + [each for each in owner.properties if each.kind in TURNS]
    return transformed(coded, steps)


def transformed(coded: Array, steps: list[Property]) -> Array:
    for kind, content, _ in steps:
        if kind == b"irot":
            coded = np.rot90(coded, content[0] & 3)
        elif kind == b"imir":
            coded = np.flip(coded, content[0] & 1)
        elif kind == _CROP:
            coded = _cropped(coded, content)
    return coded


def is_turned(item: Item) -> bool:
    return any(each.kind in TURNS for each in item.properties)


def alone(file: Container, picture: int, brand: bytes) -> bytes:
    """A file of just this picture as it is coded, so that no other item's fault can stop its decoder."""
    new = Container(brand + bytes(4) + b"mif1miaf" + brand, picture, meta_boxes=file.meta_boxes[:1])
    for number in file.with_sources(picture):
        item = file.items[number]
        if item.data is None:
            raise EOFError("its pixels end early")
        needed = _OF_THE_CODING if number == picture else (*_OF_THE_CODING, _CROP, *TURNS)
        properties = [each for each in item.properties if each.kind in needed or each.content.startswith(b"nclx")]
        links = {kind: targets for kind, targets in item.links.items() if kind == SOURCES}
        new.items[number] = replace(item, hidden=number != picture, properties=properties, links=links)
    return new.to_bytes()


def exchange(file: Container, picture: int, encoded: Container) -> None:
    """Give the picture the coded data of `encoded`. Its number, its other properties and all links to it stay."""
    item, new = file.items[picture], encoded.items[encoded.primary]
    colour = _colours_after(colours(file, picture), colours(encoded, encoded.primary).get(b"colr", b"nclx"))
    old_sources, tiles = file.with_sources(picture)[1:], [encoded.items[each] for each in new.links.get(SOURCES, ())]
    if new.get(_CROP):  # The encoder padded it. A grid crops too, and leaves the item's own crop as it was.
        width, height = struct.unpack_from(">L4xL", new.get(_CROP) or b"")
        shape = [Property(b"ispe", struct.pack(">4xLL", width, height))]
        shape += [each for each in new.properties if each.kind == b"pixi"]
        tiles, new = [new], Item(b"grid", struct.pack(">BB2xLL", 0, 1, width, height), properties=shape, in_meta=True)
    item.kind, item.data, item.in_meta = new.kind, new.data, new.in_meta
    item.properties = (
        _coding(new) + colour + [each for each in item.properties if each.kind not in (*_OF_THE_CODING, b"colr")]
    )
    item.links.pop(SOURCES, None)
    if tiles:
        item.links[SOURCES] = [
            file.add(Item(tile.kind, tile.data, True, properties=_coding(tile) + colour)) for tile in tiles
        ]
    remove_unused(file, old_sources)


def remove_unused(file: Container, sources: list[int]) -> None:
    """Remove those of these former sources that nothing is derived from any more, and that were no pictures."""
    for number in sources:
        item = file.items.get(number)
        if item and item.hidden and not file.linked_to(number, SOURCES):
            file.remove({number})


def _coding(item: Item) -> list[Property]:
    return [each for each in item.properties if each.kind in _OF_THE_CODING]


def _colours_after(old: Item, coded_as: bytes | None) -> list[Property]:
    """The old primaries, curve and profile, with the new data's matrix and range. The data states those too."""
    codes = old.get(b"colr", b"nclx")
    if coded_as is None or (codes is None and coded_as[4:6] != _RGB):
        return old.properties
    others = [each for each in old.properties if not each.content.startswith(b"nclx")]
    unspecified = struct.pack(">HH", 2, 2) if others else coded_as
    return [*others, Property(b"colr", b"nclx" + (codes or unspecified)[:4] + coded_as[4:])]


def _cropped(pixels: Array, crop: bytes) -> Array:
    """It is given by four fractions: the width, the height, and how far its centre is from the picture's."""
    width, height, right, down = (above / (below or 1) for above, below in struct.iter_unpack(">lL", crop))
    left, top = max(0, int((pixels.shape[1] - width) / 2 + right)), max(0, int((pixels.shape[0] - height) / 2 + down))
    part = pixels[top : top + round(height), left : left + round(width)]
    return part if part.size else pixels
