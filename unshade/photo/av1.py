"""Whether an AV1 picture is lossless, which only its frame header tells. Names are the AV1 specification's."""

from contextlib import suppress

from unshade.photo.bits import Bits

_SEQUENCE_HEADER, _FRAME_HEADERS = 1, (3, 6)
_WIDEST_TILE, _LARGEST_TILE, _MOST_TILES = 4096, 4096 * 2304, 64


def is_lossless(data: bytes) -> bool:
    """For a still picture with the short header, as photos have. Any other counts as lossy."""
    with suppress(StopIteration, IndexError, KeyError):
        units = _first_units(data)
        return _base_q_idx(Bits(units[_SEQUENCE_HEADER]), Bits(units.get(3) or units[6])) == 0
    return False


def _first_units(data: bytes) -> dict[int, bytes]:
    """The start of each open bitstream unit up to the first frame, by its type."""
    units: dict[int, bytes] = {}
    position = 0
    while units.keys().isdisjoint(_FRAME_HEADERS):
        header, length = data[position], 0
        position += 2 if header & 4 else 1
        for shift in range(0, 56 if header & 2 else 0, 7):
            length, position = length | (data[position] & 0x7F) << shift, position + 1
            if data[position - 1] < 0x80:
                break
        units[header >> 3 & 15] = data[position : position + 64]
        position += length
    return units


def _base_q_idx(sequence: Bits, frame: Bits) -> int | None:
    if not sequence.take(5) & 1:  # reduced_still_picture_header
        return None
    sequence.take(5)  # seq_level_idx
    width_bits, height_bits = sequence.take(4) + 1, sequence.take(4) + 1
    width, height = sequence.take(width_bits) + 1, sequence.take(height_bits) + 1
    superblock, enable_superres = 128 if sequence.take() else 64, sequence.take(3) & 1

    allow_screen_content_tools = frame.take(2) & 1
    frame.take(allow_screen_content_tools)  # force_integer_mv
    if frame.take(enable_superres):  # use_superres
        return None
    frame.take(32 * frame.take())  # The render size, if it differs.
    frame.take(allow_screen_content_tools)  # allow_intrabc
    if not frame.take():  # uniform_tile_spacing_flag
        return None
    columns, rows = -(-width // superblock), -(-height // superblock)
    least_across = _tile_log2(_WIDEST_TILE // superblock, columns)
    least = max(least_across, _tile_log2(_LARGEST_TILE // superblock**2, columns * rows))
    across = _incremented(frame, least_across, columns)
    tiles_log2 = across + _incremented(frame, max(least - across, 0), rows)
    frame.take(tiles_log2 + 2 if tiles_log2 else 0)  # context_update_tile_id, tile_size_bytes_minus_1
    return frame.take(8)


def _incremented(frame: Bits, log2: int, superblocks: int) -> int:
    while log2 < _tile_log2(1, min(superblocks, _MOST_TILES)) and frame.take():
        log2 += 1
    return log2


def _tile_log2(size: int, target: int) -> int:
    return (-(-target // size) - 1).bit_length()
