"""Which of a PDF page's images are scans or photographs of it, found by following what the page draws."""

from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import pikepdf
from pikepdf import Matrix, Name, Object, Rectangle

from unshade.canvas import orientation_of

_SHOWS_TEXT = ("Tj", "TJ", "'", '"')
_NEXT_LINE = ("T*", "'", '"')
_PAINTS = ("f", "f*", "B", "B*", "b", "b*", "S", "s", "sh")
_OPERATORS = " ".join(("q", "Q", "cm", "Do", "BT", "Tr", "Tm", "Td", "TD", "TL", "T*", *_SHOWS_TEXT, *_PAINTS))
_INVISIBLE = (3, 7)
"""Rendering modes. OCR writes its text layer in the first."""
_MARGIN = 0.07
"""Of the height. Text so near the top or bottom of a scan is a stamp, a page number or an app's name."""
_LEAST_SHARE = 0.04
"""Of the page. A photographed identity card takes 7% of A4, and a logo less."""
_MOST_SHAPES = 20
"""A few frames and redactions may lie on a scan. More are a drawing, or text as outlines."""
_DEEPEST_FORM = 8
_GAP = 0.5
"""In points: images that are nearer touch."""


class Placed(NamedTuple):
    image: Object
    area: Rectangle
    orientation: int
    """As EXIF would state the turn from the image's samples to the page on a screen."""


@dataclass
class Layout:
    """What a page shows, in points on the page as it is turned."""

    sheet: Rectangle
    images: list[Placed] = field(default_factory=list)
    """All but those of one bit a pixel."""
    texts: list[tuple[float, float]] = field(default_factory=list)
    """Where each run of visible text starts that no later image covers."""
    shapes: int = 0

    @property
    def is_born_digital(self) -> bool:
        body = _grown(self.sheet, 0, -_MARGIN * self.sheet.height)
        if self.texts and sum(_size(each.area & self.sheet) for each in self.images) < _size(self.sheet) / 2:
            return True
        return self.shapes > _MOST_SHAPES or any(_holds(body, point) for point in self.texts)

    @property
    def scans(self) -> list[Placed]:
        least = _LEAST_SHARE * self.sheet.width * self.sheet.height
        return [] if self.is_born_digital else [each for each in self.images if _size(each.area & self.sheet) >= least]

    @property
    def is_in_pieces(self) -> bool:
        """Some scanners cut a page into bands. Relit one by one, they would show their seams."""
        pairs = product(self.scans, self.images)
        return any(one is not other and _continues(one.area, other.area) for one, other in pairs)


def layout_of(page: pikepdf.Page) -> Layout:
    turn = Matrix().rotated(-int(page.obj.get(Name.Rotate, 0)))
    layout, resources = Layout(turn.transform(Rectangle(page.cropbox))), page.obj.get(Name.Resources)
    if resources is not None and Name.XObject in resources:
        _follow(page, resources, turn, 0, layout, 0)
    return layout


def _follow(
    content: pikepdf.Page | Object, resources: Object, matrix: Matrix, mode: int, layout: Layout, depth: int
) -> None:
    saved, line, leading = [], Matrix(), 0.0
    named = resources.get(Name.XObject, pikepdf.Dictionary())
    for instruction in pikepdf.parse_content_stream(content, _OPERATORS):
        operator = str(instruction.operator)
        if operator in _NEXT_LINE:
            line = line.translated(0, -leading)
        match operator, list(instruction.operands):
            case "q", _:
                saved.append((matrix, mode))
            case "Q", _ if saved:
                matrix, mode = saved.pop()
            case "cm", [_, _, _, _, _, _] as numbers:
                matrix = Matrix(*map(float, numbers)) @ matrix
            case "BT", _:
                line = Matrix()
            case "Tm", [_, _, _, _, _, _] as numbers:
                line = Matrix(*map(float, numbers))
            case "Td" | "TD", [right, up]:
                line = line.translated(float(right), float(up))
                leading = -float(up) if operator == "TD" else leading
            case "TL", [number]:
                leading = float(number)
            case "Tr", [number]:
                mode = int(number)
            case "Do", [name] if (drawn := named.get(str(name))) is not None:
                if drawn.get(Name.Subtype) == Name.Image:
                    _place(drawn, matrix, layout)
                elif drawn.get(Name.Subtype) == Name.Form and depth < _DEEPEST_FORM:
                    inner = Matrix(drawn[Name.Matrix]) @ matrix if Name.Matrix in drawn else matrix
                    _follow(drawn, drawn.get(Name.Resources, resources), inner, mode, layout, depth + 1)
            case _ if operator in _SHOWS_TEXT and mode not in _INVISIBLE:
                layout.texts.append((line @ matrix).transform((0, 0)))
            case _ if operator in _PAINTS:
                layout.shapes += 1


def _place(image: Object, matrix: Matrix, layout: Layout) -> None:
    """An image fills the unit square, with its first row at the top."""
    if _is_bilevel(image) or _is_bilevel(image.get(Name.Mask)) or _is_bilevel(image.get(Name.SMask)):
        return  # What such a mask lets through is the ink of a scan that was split into layers.
    area = matrix.transform(Rectangle(0, 0, 1, 1))
    if abs(matrix.a) >= abs(matrix.b):
        orientation = orientation_of(False, matrix.d < 0, matrix.a < 0)
    else:
        orientation = orientation_of(True, matrix.b > 0, matrix.c > 0)
    layout.images.append(Placed(image, area, orientation))
    if Name.SMask not in image:
        layout.texts = [point for point in layout.texts if not _holds(area, point)]


def _is_bilevel(image: Object | None) -> bool:
    return isinstance(image, pikepdf.Stream) and bool(
        image.get(Name.ImageMask) or image.get(Name.BitsPerComponent) == 1
    )


def _holds(area: Rectangle, point: tuple[float, float]) -> bool:
    return area.llx <= point[0] <= area.urx and area.lly <= point[1] <= area.ury


def _grown(area: Rectangle, across: float, up: float) -> Rectangle:
    return Rectangle(area.llx - across, area.lly - up, area.urx + across, area.ury + up)


def _size(area: Rectangle) -> float:
    return max(area.width, 0) * max(area.height, 0)


def _continues(one: Rectangle, other: Rectangle) -> bool:
    """Bands and tiles touch, and have a side's length in common. A logo on a scan has not."""
    alike = abs(one.width - other.width) < _GAP or abs(one.height - other.height) < _GAP
    return alike and _size(_grown(one, _GAP, _GAP) & other) > 0
