import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from glasstree.errors import InputError
from glasstree.images.listing import group_channels, list_images
from glasstree.images.reading import open_image, read_image
from glasstree.images.tiff_pixels import TiffPixels

RANDOM = np.random.default_rng(0)
RGB = RANDOM.integers(0, 256, (40, 50, 3), np.uint8)
GREY = RGB[..., 0].copy()
HYPER = RANDOM.integers(0, 65536, (2, 3, 2, 40, 50), np.uint16)


def first(array):
    return np.moveaxis(np.atleast_3d(array), -1, 0)


@pytest.mark.parametrize("pixels", [GREY, RGB])
@pytest.mark.parametrize("name", ["a.png", "é b.PNG", "a.bmp", "a.webp", "a.TIF"])
def test_pillow_files(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name, lossless=True)
    assert np.array_equal(read_image(tmp_path / name), first(pixels))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P"])
def test_grey_in_other_modes(tmp_path, mode, suffix):
    Image.fromarray(GREY).convert(mode).save(tmp_path / f"a{suffix}")
    assert np.array_equal(read_image(tmp_path / f"a{suffix}"), first(GREY))


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_cmyk(tmp_path, name):
    options = {"quality": 100} if name == "a.jpg" else {}
    Image.fromarray(RGB).convert("CMYK").save(tmp_path / name, **options)
    assert np.abs(read_image(tmp_path / name).astype(int) - first(RGB)).mean() < 1


def test_16_bit_colour_png_keeps_its_depth(tmp_path):
    deep = RGB.astype(np.uint16) + 33000
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep))
    assert np.array_equal(read_image(tmp_path / "a.png"), first(deep))


def test_exif_rotation(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(GREY).save(tmp_path / "turned.jpg", exif=exif)
    Image.fromarray(GREY).save(tmp_path / "plain.jpg")
    plain = read_image(tmp_path / "plain.jpg")[0]
    assert np.array_equal(read_image(tmp_path / "turned.jpg")[0], np.rot90(plain, -1))


LAYOUTS = [
    {},
    {"byteorder": ">"},
    {"compression": "lzw", "rowsperstrip": 7},
    {"compression": "zlib", "tile": (16, 32), "predictor": True, "bigtiff": True},
    {"tile": (16, 16), "ome": True},
]


@pytest.mark.parametrize("layout", [*LAYOUTS, {"imagej": True}, {"imagej": True, "truncate": True}])
def test_any_window_of_a_hyperstack(tmp_path, layout):
    tifffile.imwrite(tmp_path / "a.tif", HYPER, metadata={"axes": "TZCYX"}, **layout)
    with open_image(tmp_path / "a.tif") as stack:
        assert (stack.slice_axes, stack.slice_shape, stack.channels) == ("TZ", (2, 3), 2)

        @settings(max_examples=20, derandomize=True, deadline=None)
        @given(*(st.integers(0, n) for n in (5, 39, 49)), st.integers(1, 60))
        def check(index, top, left, size):
            rows, columns = slice(top, top + size), slice(left, left + size)
            expected = HYPER.reshape(6, 2, 40, 50)[index, :, rows, columns]
            assert np.array_equal(stack.read(index, rows, columns), expected)

        check()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("planar", [False, True])
def test_rgb_tiffs(tmp_path, layout, planar):
    options = {"planarconfig": "separate"} if planar else {}
    pixels = first(RGB) if planar else RGB
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", **options, **layout)
    assert np.array_equal(read_image(tmp_path / "a.tif"), first(RGB))


@pytest.mark.parametrize("channels", [2, 4, 5])
def test_channels_last_without_a_word_about_axes(tmp_path, channels):
    pixels = HYPER.reshape(40, 50, -1)[..., :channels]
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    assert np.array_equal(read_image(tmp_path / "a.tif"), first(pixels))
    assert np.array_equal(read_image(pixels), first(pixels))


def test_pages_written_one_by_one_are_a_stack(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for page in HYPER[0, :, 0]:
            tiff.write(page)
    with open_image(tmp_path / "a.tif") as stack:
        assert np.array_equal([stack.read(at)[0] for at in range(len(stack))], HYPER[0, :, 0])
    assert np.array_equal(read_image(tmp_path / "a.tif", axes="CYX"), HYPER[0, :, 0])
    with pytest.raises(InputError, match="TZCYX do not fit"):
        read_image(tmp_path / "a.tif", axes="TZCYX")


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"imagej": True, "resolution": (4, 2), "metadata": {"unit": "um"}}, (0.5, 0.25)),
        ({"resolution": (4e4, 2e4), "resolutionunit": "centimeter"}, (0.5, 0.25)),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5}}, (0.5, 0.25)),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
        ({}, None),
    ],
)
def test_pixel_size(tmp_path, options, size):
    tifffile.imwrite(tmp_path / "a.tif", GREY, **options)
    with open_image(tmp_path / "a.tif") as stack:
        assert stack.pixel_size == size


@pytest.mark.parametrize("share", [0, 0.01, 0.3, 0.6, 0.9])
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.gif", "raw.tif", "zlib.tif", "imagej.tif"])
def test_truncated_files_are_named(tmp_path, name, share):
    path = tmp_path / name
    if name.endswith("tif"):
        options = {"compression": "zlib", "metadata": None} if "z" in name else {}
        tifffile.imwrite(path, HYPER[0], imagej="j" in name, photometric="minisblack", **options)
    else:
        Image.fromarray(RGB).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match=f"{name} is (empty|truncated|damaged)"), open_image(path):
        pass


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 200_000])
def test_a_png_header_beyond_the_limit(tmp_path, side):
    Image.fromarray(GREY).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match=r"limit.* 150 million"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize(("side", "words"), [(90_000, "truncated"), (900_000, "limit")])
def test_a_tiff_header_beyond_its_file(tmp_path, side, words):
    tifffile.imwrite(tmp_path / "a.tif", GREY, metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages[0].tags[tag].overwrite(side)
    with pytest.raises(InputError, match=words):
        read_image(tmp_path / "a.tif")


def test_listing_skips_litter_but_not_foreign_formats(tmp_path):
    names = ["2.png", "10.JPG", "a.czi", ".DS_Store", "._2.png", "Thumbs.db", "README.md"]
    for name in names:
        (tmp_path / name).write_bytes(b"x")
    assert [path.name for path in list_images([tmp_path, tmp_path / "2.png"])] == names[:3]
    with pytest.raises(InputError, match=r"a\.czi.*bfconvert"):
        read_image(tmp_path / "a.czi")


def test_channel_files(tmp_path):
    for at, channel in enumerate(["dapi", "gfp"]):
        tifffile.imwrite(tmp_path / f"well_1_{channel}.tif", HYPER[0, 0, at])
    (image,) = group_channels(list_images([tmp_path]), "{image}_{channel}")
    assert (image.path.name, image.channels) == ("well_1.tif", ("dapi", "gfp"))
    assert np.array_equal(read_image(image), HYPER[0, 0])
    tifffile.imwrite(tmp_path / "well_2_gfp.tif", GREY)
    with pytest.raises(InputError, match="well_2 has the channel files gfp"):
        group_channels(list_images([tmp_path]), "{image}_{channel}")


def test_windows_side_by_side_decode_a_large_slices_strips_once(tmp_path, monkeypatch):
    decoded, decode = [], TiffPixels._segment
    monkeypatch.setattr(TiffPixels, "_segment", lambda *at: decoded.append(at[1:]) or decode(*at))
    monkeypatch.setattr("glasstree.images.tiff_pixels.WHOLE_PIXELS", 100)
    tifffile.imwrite(tmp_path / "a.tif", GREY, rowsperstrip=4, compression="zlib")
    with open_image(tmp_path / "a.tif") as stack:
        windows = [stack.read(0, slice(40), slice(left, left + 10)) for left in range(0, 50, 10)]
    assert np.array_equal(np.dstack(windows)[0], GREY)
    assert len(decoded) == 10
