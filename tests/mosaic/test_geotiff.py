"""What GDAL writes comes back as GDAL wrote it, without the shadow."""

import io
import tomllib
import warnings

import cv2
import numpy as np
import pytest
import rasterio
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.enums import Resampling
from rio_cogeo.cogeo import cog_validate

from tests.support import maps, photos
from unshade import PhotoError, Reason, Recipe, process_file
from unshade.files import render
from unshade.mosaic.raster import open_mosaic
from unshade.mosaic.source import Source
from unshade.output import OutputOptions

CHEAP = Recipe.from_dict(tomllib.loads(photos.CHEAP_RECIPE))
BANDS, SHADOW = maps.ground()
VALID = np.arange(240) >= np.full((160, 1), 16)
RGBA = np.concatenate([BANDS, VALID[None] * np.uint8(255)])
TILES = {"tiled": True, "blockxsize": 64, "blockysize": 32}
COG = {"driver": "COG", "blocksize": 128, "overview_count": 2}
KINDS = {
    "plain": (BANDS, {}),
    "16 bits": (BANDS * np.uint16(257), {"compress": "deflate", "predictor": 2, "endianness": "big"}),
    "12 bits": (BANDS * np.uint16(16), {"nbits": 12, "compress": "lzw"}),
    "named bands": (RGBA * np.uint16(257), {"photometric": "minisblack", "compress": "zstd"}),
    "planes": (RGBA, {"compress": "lzw", "interleave": "band", "bigtiff": True, **TILES}),
    "premultiplied": (RGBA, {"compress": "packbits", "alpha": "premultiplied"}),
    "lzma": (BANDS, {"compress": "lzma", "overviews": (2, 4)}),
    "no data": (BANDS * VALID, {"compress": "zstd", "nodata": 0, "sparse_ok": True, **TILES, "blockxsize": 16}),
    "white for no data": (BANDS | ~VALID * np.uint8(255), {"compress": "deflate", "nodata": 255}),
    "lerc": (BANDS, {"compress": "lerc", **TILES}),
    "lerc and zstd": (RGBA, {"compress": "lerc_zstd", **TILES}),
    "lerc and deflate": (BANDS, {"compress": "lerc_deflate"}),
    "lossy lerc": (BANDS, {"compress": "lerc_zstd", "max_z_error": 2}),
    "lossy webp": (RGBA, {"compress": "webp", "webp_level": 60, "tiled": True}),
    "exact webp": (BANDS, {"compress": "webp", "webp_lossless": True, **TILES}),
    "lossy jpeg with alpha": (RGBA, {"compress": "jpeg", "tiled": True, "overviews": (2,)}),
    "lossy jpeg with a mask": (BANDS, {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 90, "valid": VALID}),
    "cog": (RGBA, {"compress": "deflate", **COG}),
    "cog without overviews": (BANDS, {"driver": "COG"}),
    "lossy jpeg cog": (RGBA, {"compress": "jpeg", **COG}),
    "lossy webp cog": (RGBA, {"compress": "webp", "quality": 80, **COG}),
}


@pytest.fixture
def clean(tmp_path):
    def clean(source, name="out/clean.tif", **options):
        mask = maps.write_mask(tmp_path / "mask.png", SHADOW)
        return tmp_path / name, process_file(
            source, tmp_path / name, CHEAP, mask=mask, options=OutputOptions(**options)
        )

    return clean


def outline(path):
    with rasterio.open(path) as dataset, tifffile.TiffFile(path) as file:
        pages = [(page.shape, page.compression, page.photometric, page.extrasamples) for page in file.pages]
        stated = dataset.tags(ns="IMAGE_STRUCTURE"), dataset.colorinterp, dataset.mask_flag_enums
        return dataset.profile, *stated, pages, file.byteorder, file.is_bigtiff


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_keeps_its_layout_and_about_its_size(tmp_path, clean, kind):
    source = maps.write(tmp_path / "ortho.tif", KINDS[kind][0], **KINDS[kind][1])
    dest, result = clean(source)
    before, after = maps.read(source), maps.read(dest)
    assert (result.width, result.height, result.notes) == (240, 160, [])
    assert outline(dest) == outline(source)
    assert 0.6 < dest.stat().st_size / source.stat().st_size < 1.4
    assert abs(maps.shade_left(after)) < 0.1
    assert np.abs(after.astype(int) - before)[:, :32].mean() <= (2 if "lossy" in kind else 0)
    with rasterio.open(source) as old, rasterio.open(dest) as new:
        assert np.array_equal(old.dataset_mask() > 127, new.dataset_mask() > 127)
        if old.overviews(1):
            assert abs(maps.shade_left(maps.read(dest, overview_level=0))) < 0.1
    assert [path.name for path in dest.parent.iterdir()] == ["clean.tif"]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "cog" in kind])
def test_a_cloud_optimised_file_passes_the_validator(tmp_path, clean, kind):
    dest, _ = clean(maps.write(tmp_path / "ortho.tif", KINDS[kind][0], **KINDS[kind][1]))
    assert cog_validate(dest, strict=True, quiet=True) == (True, [], [])


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_so_does_one_that_is_not_georeferenced(tmp_path, clean):
    cv2.imwrite(str(plain := tmp_path / "plain.png"), np.moveaxis(BANDS, 0, 2))
    rasterio.shutil.copy(plain, source := tmp_path / "ortho.tif", **COG)
    dest, result = clean(source)
    assert (result.notes, outline(dest)) == ([], outline(source))
    assert cog_validate(dest, strict=True, quiet=True) == (True, [], [])


def test_metadata_and_control_points_stay(tmp_path, clean):
    packet = '<?xpacket begin="" id="W5"?><x:xmpmeta xmlns:x="adobe:ns:meta/">Zoë</x:xmpmeta>'.encode()
    source, profile = tmp_path / "ortho.tif", b"\0" * 132
    tags = [(700, "B", len(packet), packet)]
    tifffile.imwrite(source, np.moveaxis(BANDS, 0, 2), iccprofile=profile, extratags=tags, resolution=(300, 300))
    with warnings.catch_warnings(action="ignore"), rasterio.open(source, "r+") as dataset:
        dataset.gcps = (
            [GroundControlPoint(0, 0, 15, 45), GroundControlPoint(9, 9, 16, 44)],
            rasterio.CRS.from_epsg(4326),
        )
        dataset.update_tags(FLIGHT="7 = <seven>", TIFFTAG_ARTIST="Survey")
        dataset.update_tags(ns="OWN", ns_key="1")
        dataset.update_tags(1, WAVELENGTH="660", STATISTICS_MEAN="3")
        dataset.descriptions = "red", "green", "blue"
    dest, _ = clean(source)
    with rasterio.open(source) as old, rasterio.open(dest) as new:
        assert (new.tags(), new.tags(ns="OWN"), new.descriptions) == (old.tags(), {"ns_key": "1"}, old.descriptions)
        assert new.tags(1) == {"WAVELENGTH": "660"}
        assert ([(each.col, each.x) for each in new.gcps[0]], new.gcps[1]) == ([(0, 15), (9, 16)], old.gcps[1])
    with tifffile.TiffFile(dest) as file:
        assert (file.pages[0].tags.valueof(700), file.pages[0].iccprofile) == (packet, profile)


def test_what_gdal_cannot_write_is_not_lost_unasked(tmp_path, clean):
    source, tags = tmp_path / "ortho.tif", [(33550, "d", 3, (1, 1, 0)), (33723, "B", 8, b"\x1c\2\5\0\3abc")]
    tifffile.imwrite(source, np.moveaxis(BANDS, 0, 2), extratags=tags)
    assert b"\3abc" in clean(source)[0].read_bytes()
    dest, result = clean(source, max_megapixels=0.03)
    assert (result.reason, dest.read_bytes()) == (Reason.WOULD_LOSE, source.read_bytes())
    assert clean(source, max_megapixels=0.03, allow_loss=True)[1].notes == ["IPTC was dropped"]


@pytest.mark.parametrize("layout", [{}, {"bigtiff": True, "byteorder": ">"}])
def test_tags_that_gdal_does_not_know_stay(tmp_path, clean, layout):
    own = {271: "Camera", 65000: (1.5, 2.5), 65001: 7}
    tags = [(33550, "d", 3, (1, 1, 0)), (271, "s", 0, own[271]), (65000, "d", 2, own[65000]), (65001, "H", 1, 7)]
    tifffile.imwrite(source := tmp_path / "ortho.tif", np.moveaxis(BANDS, 0, 2), extratags=tags, **layout)
    dest, result = clean(source, max_megapixels=0.039)
    with tifffile.TiffFile(dest) as file:
        assert ({code: file.pages[0].tags.valueof(code) for code in own}, result.notes) == (own, [])
    assert abs(maps.shade_left(maps.read(dest))) < 0.1


def test_the_band_tags_of_a_cloud_optimised_file_are_not_lost_unasked(tmp_path, clean):
    with rasterio.open(plain := maps.write(tmp_path / "plain.tif", BANDS), "r+") as dataset:
        dataset.update_tags(1, WAVELENGTH="660")
        dataset.update_tags(A="x" * 20)
    rasterio.shutil.copy(plain, source := tmp_path / "ortho.tif", **COG)
    with rasterio.open(clean(source)[0]) as dataset:
        assert dataset.tags(1) == {"WAVELENGTH": "660"}
    # GDAL itself cannot write both band tags and another domain into such a file.
    data = source.read_bytes()
    placeholder = b'<Item name="A">' + b"x" * 20
    source.write_bytes(data.replace(placeholder, b'<Item name="A" domain="OWN">'.ljust(len(placeholder), b"x")))
    assert clean(source)[1].reason is Reason.WOULD_LOSE
    assert clean(source, allow_loss=True)[1].notes == ["the bands' metadata was dropped"]


def test_lerc_with_several_pages_stays_readable(tmp_path, clean):
    source = maps.write(tmp_path / "ortho.tif", BANDS, compress="lerc_zstd")
    tifffile.imwrite(source, np.moveaxis(BANDS, 0, 2), append="force")
    assert abs(maps.shade_left(maps.read(clean(source)[0]))) < 0.1


def test_sidecars_follow_under_the_new_name(tmp_path, clean):
    source = maps.write(tmp_path / "ortho.tif", BANDS, profile="baseline", tfw=True)
    (tmp_path / "ortho.prj").write_text(rasterio.CRS.from_epsg(32633).to_wkt())
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False, TIFF_USE_OVR=True), rasterio.open(source, "r+") as dataset:
        dataset.write_mask(np.arange(240) >= np.full((160, 1), 75))
        dataset.build_overviews([2, 4], Resampling.average)
    dest, _ = clean(source)
    for ending in (".tfw", ".prj", ".tif.aux.xml", ".tif.msk"):
        assert (dest.parent / f"clean{ending}").read_bytes() == (tmp_path / f"ortho{ending}").read_bytes()
    with rasterio.open(dest) as dataset, tifffile.TiffFile(dest) as file:
        assert (dataset.transform, dataset.overviews(1), len(file.pages)) == (maps.PLACE["transform"], [2, 4], 1)
    assert np.array_equal(maps.read(dest)[..., :75], BANDS[..., :75])
    assert all(abs(maps.shade_left(maps.read(dest, overview_level=level))) < 0.1 for level in (0, 1))


def test_a_map_without_shadows_is_copied(tmp_path):
    source, mask = maps.write(tmp_path / "ortho.tif", BANDS, compress="jpeg"), tmp_path / "mask.png"
    assert process_file(source, tmp_path / "out.tif", CHEAP, mask=maps.write_mask(mask, SHADOW & False)).data is None
    assert (tmp_path / "out.tif").read_bytes() == source.read_bytes()


def test_bytes_give_what_a_file_gives(tmp_path, clean):
    source = maps.write(tmp_path / "ortho.tif", RGBA, compress="jpeg")
    dest, _ = clean(source)
    rendered = render(source.read_bytes(), CHEAP, OutputOptions(), mask=(tmp_path / "mask.png").read_bytes())
    assert rendered.data == dest.read_bytes()


def _cut(path):
    path.write_bytes(path.read_bytes()[:-3000])


def _scribble(path):
    data = path.read_bytes()
    path.write_bytes(data[:-3000] + bytes(range(250)) * 4 + data[-2000:])


def _point_elsewhere(path):
    item = '<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">:::BASE:::other.tif</MDI></Metadata>'
    path.with_suffix(".tif.aux.xml").write_text(f"<PAMDataset>{item}</PAMDataset>")


def _enlarge(path):
    size = {"width": 400_000, "height": 400_000, "blockxsize": 4096, "blockysize": 4096}
    rasterio.open(path, "w", count=3, dtype="uint8", tiled=True, sparse_ok=True, **size, **maps.PLACE).close()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (_cut, "damaged or cut off"),
        (_scribble, "damaged or cut off"),
        (_point_elsewhere, "names another file"),
        (_enlarge, "limit of 100 gigapixels"),
        (lambda path: path.with_suffix(".tif.msk").write_text("<VRTDataset/>"), "msk file is no TIFF"),
        (lambda path: maps.write(path, BANDS[:, :100]), "the mask is 240×160, but the photo is 240×100"),
    ],
)
def test_a_bad_mosaic_fails_with_its_cause(tmp_path, clean, spoil, cause):
    spoil(source := maps.write(tmp_path / "ortho.tif", BANDS, compress="deflate"))
    with pytest.raises(PhotoError, match=cause):
        clean(source)
    assert not (tmp_path / "out").exists()


def test_a_store_that_fails_is_not_taken_for_a_damaged_file(tmp_path):
    class Flaky(io.BytesIO):
        down = False

        def read(self, size=-1):
            if self.down:
                raise ConnectionError
            return super().read(size)

    file = Flaky(maps.write(tmp_path / "ortho.tif", BANDS).read_bytes())
    with pytest.raises(ConnectionError), open_mosaic(Source(lambda: file), OutputOptions()) as mosaic:
        file.down = True
        mosaic.samples(mosaic.grid.window(0))
