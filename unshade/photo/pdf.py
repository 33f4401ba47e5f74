"""PDF files. Only the images of scanned or photographed pages are replaced: every other object stays."""

import io
import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import pikepdf
from pikepdf import Name, Object

from unshade.errors import NotAPhotoError, UnsupportedError
from unshade.output import OutputOptions
from unshade.photo import c2pa, pdf_images
from unshade.photo.base import Photo
from unshade.photo.page import Page
from unshade.photo.pdf_layout import Placed, layout_of
from unshade.workspace import Workspace

_ENCRYPTED = "the PDF is encrypted: remove its password or restrictions first, such as with `qpdf --decrypt`"
_LONGEST_TAIL, _MOST_PADDING = 4096, 1 << 22
_METADATA = (Name.Metadata, Name.PieceInfo)


class Pdf(Photo):
    """Each scanned image is a page here. A sheet may have none, or several."""

    format = "pdf"

    def __init__(self, data: bytes | Path, options: OutputOptions) -> None:
        """Given a path, it holds no more than one page's image in memory."""
        super().__init__(b"", options)
        if b"%%EOF" not in _tail(data):  # qpdf would make do with the pages that are there.
            raise EOFError("it has no end marker")
        try:
            self._file = pikepdf.open(data if isinstance(data, Path) else io.BytesIO(data))
        except pikepdf.PasswordError as error:
            raise UnsupportedError(_ENCRYPTED) from error
        if self._file.is_encrypted:
            raise UnsupportedError(_ENCRYPTED)
        self._scans = list(self._found_scans())
        self.pages = len(self._scans)
        if not self._scans and not self.remarks:
            self.remarks.append("left alone: the PDF has no scanned page in grey or colour")
        self._is_written = False

    @property
    def converting(self) -> bool:
        """No other format would hold its text."""
        return False

    def label(self, index: int) -> str:
        return self._scans[index][0]

    def decoded_size(self, index: int) -> int:
        image = self._scans[index][2].image
        return int(image[Name.Width]) * int(image[Name.Height]) * (6 if image.get(Name.BitsPerComponent) == 16 else 3)

    def _decode(self, index: int) -> Page:
        if not self._scans:
            raise NotAPhotoError("the PDF has no scanned page")
        scan = self._scans[index][2]
        return pdf_images.read(scan.image, scan.orientation, self.options)

    def _encode(self, index: int, page: Page) -> None:
        if page.changed:
            _, sheet, scan = self._scans[index]
            pdf_images.write(scan.image, self.change(index, page), self.options.quality)
            _remove(sheet, Name.Thumb)  # Viewers draw their own.
            _remove(scan.image, Name.Alternates)
            self._put_aside(scan.image)
            self._is_written = True

    def _assemble(self) -> bytes | None:
        if not self._is_written and not self.options.strip_metadata:
            return None
        self._remove_signatures()
        self._remove_credentials()
        if self.options.strip_metadata:
            self._strip()
        stream = io.BytesIO()
        self._file.save(
            self.large_output or stream,
            fix_metadata_version=False,
            deterministic_id=True,
            linearize=self._file.is_linearized,
        )
        return stream.getvalue()

    @cached_property
    def _workspace(self) -> Workspace:
        return Workspace()

    def _put_aside(self, image: Object) -> None:
        """Move an image's new bytes to the disk. Only qpdf's JSON can name a file that is not read until saving."""
        name = "obj:{} {} R".format(*image.objgen)
        path = self._workspace.folder / "{}-{}".format(*image.objgen)
        path.write_bytes(image.read_raw_bytes())
        stream = {"dict": json.loads(image.stream_dict.to_json()), "datafile": str(path)}
        update = json.dumps({"qpdf": [{"jsonversion": 2}, {name: {"stream": stream}}]})
        self._file.update_from_qpdf_json(io.BytesIO(update.encode()))

    def _found_scans(self) -> Iterator[tuple[str, Object, Placed]]:
        """Each one's label and sheet. An image comes once however often it is drawn, and not if it also illustrates."""
        layouts = [layout_of(sheet) for sheet in self._file.pages]
        taken = {each.image.objgen for layout in layouts if layout.is_born_digital for each in layout.images}
        for number, (sheet, layout) in enumerate(zip(self._file.pages, layouts, strict=True), 1):
            if layout.is_in_pieces:
                self.remarks.append("a page that is scanned in several pieces was left alone")
                continue
            for place, scan in enumerate(layout.scans, 1):
                if not pdf_images.is_readable(scan.image):
                    self.remarks.append("a page in a rare colour space, depth or compression was left alone")
                elif scan.image.objgen not in taken:
                    taken.add(scan.image.objgen)
                    yield f"{number}-{place}" if place > 1 else str(number), sheet.obj, scan

    def _remove_signatures(self) -> None:
        """A signature holds for the old bytes alone. Its field stays, empty."""
        root = self._file.Root
        signed = [each for each in self._dictionaries() if _is_signature(each.get(Name.V))]
        if signed or Name.Perms in root:
            self.lose("the PDF's digital signature")
            _remove(root, Name.Perms, Name.DSS)
            _remove(root.get(Name.AcroForm, pikepdf.Dictionary()), Name.SigFlags)
        for field in signed:
            for each in (field, *field.get(Name.Kids, pikepdf.Array()).as_list()):
                _remove(each, Name.V, Name.AP)

    def _remove_credentials(self) -> None:
        root, attachments = self._file.Root, self._file.attachments
        if manifests := [name for name, each in attachments.items() if _is_manifest(each.obj)]:
            self.signed = True
        for name in manifests:
            del attachments[name]
        if isinstance(files := root.get(Name.AF), pikepdf.Array):
            root.AF = [each for each in files.as_list() if each is not None and not _is_manifest(each)]
            self.signed |= len(root.AF) < len(files)
        if isinstance(xmp := root.get(Name.Metadata), pikepdf.Stream) and c2pa.is_linked(xmp.read_bytes()):
            xmp.write(c2pa.unlinked(xmp.read_bytes()))
            self.signed = True

    def _strip(self) -> None:
        _remove(self._file.trailer, Name.Info)
        for each in self._dictionaries():
            _remove(each, *_METADATA)
            if each.get(Name.Subtype) == Name.Image and pdf_images.is_jpeg(each):
                pdf_images.strip(each)
                self._put_aside(each)

    def _dictionaries(self) -> list[Object]:
        return [each for each in self._file.objects if isinstance(each, pikepdf.Dictionary | pikepdf.Stream)]


def _tail(data: bytes | Path) -> bytes:
    """The file's end, before any padding."""
    with data.open("rb") if isinstance(data, Path) else io.BytesIO(data) as file:
        file.seek(max(file.seek(0, io.SEEK_END) - _MOST_PADDING, 0))
        return file.read().rstrip(b"\0")[-_LONGEST_TAIL:]


def _is_signature(value: Object | None) -> bool:
    return isinstance(value, pikepdf.Dictionary) and Name.ByteRange in value


def _is_manifest(attachment: Object) -> bool:
    return bool(attachment.get(Name.AFRelationship) == Name.C2PA_Manifest)


def _remove(dictionary: Object, *keys: Name) -> None:
    for key in keys:
        if key in dictionary:
            del dictionary[key]
