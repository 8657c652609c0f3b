"""What a TIFF says about itself: axes, colours, pixel size and channel names."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, RESUNIT, TiffFile, TiffPageSeries

from glasstree.errors import InputError
from glasstree.images.stack import Axes, Pixels, Stack, arrange, guess_axes
from glasstree.images.tiff_pixels import TiffPixels

_MICRONS = {"nm": 1e-3, "um": 1.0, "µm": 1.0, "μm": 1.0, "\\u00b5m": 1.0, "mm": 1e3, "cm": 1e4}
_MICRONS |= {"micron": 1.0, "microns": 1.0, "micrometer": 1.0, "m": 1e6, "å": 1e-4}
_UNITS: dict[int, float] = {
    RESUNIT.INCH: 25400.0,
    RESUNIT.CENTIMETER: 1e4,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1.0,
}
_IMAGEJ_SIZES = ("unit", "yunit", "zunit", "tunit", "spacing", "finterval")
_OME_SIZES = ("PhysicalSize", "TimeIncrement")
_PRINT_DPI = (1, 3, 72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 400, 600, 1200)

_complaints: ContextVar[list[str]] = ContextVar("complaints")


def _overhear(record: logging.LogRecord) -> bool:
    """tifffile only logs that a stack is cut short, and goes on with the pages that it found."""
    complaints = _complaints.get(None)
    if complaints is not None:
        complaints.append(record.getMessage())
    return complaints is None


logging.getLogger("tifffile").addFilter(_overhear)


@contextmanager
def _strictly() -> Iterator[None]:
    complaints: list[str] = []
    token = _complaints.set(complaints)
    try:
        yield
    finally:
        _complaints.reset(token)
    if any(re.search("invalid (page )?offset|corrupted|no pages", text) for text in complaints):
        raise EOFError("pages are missing")


def open_tiff(path: Path, axes: Axes, stored: bool, closing: ExitStack) -> Stack:
    with _strictly():
        tiff = closing.enter_context(TiffFile(path))
        if any(series.is_multifile for series in tiff.series):
            tiff = closing.enter_context(TiffFile(path, is_ome=False))
        len(tiff.pages)
    with _strictly():
        series = _main_series(path, tiff)
        pixels = TiffPixels(str(path), series)
    closing.callback(pixels.segment.cache_clear)
    declared = "I" * (len(series) > 1) + series[0].axes
    if declared.endswith("QYX") and guess_axes(pixels.shape)[-1] != "X":
        declared = guess_axes(pixels.shape).replace("S", "C")
    page = series[0].keyframe
    rgb = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) or any(page.extrasamples)
    jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    stack = arrange(str(path), pixels, declared, axes, rgb)
    stack = replace(stack, lossy=jpeg, **_described(tiff, stack.channels))
    if page.photometric == PHOTOMETRIC.YCBCR and not jpeg:
        raise InputError(f"{path} holds YCbCr colours. Save it as RGB.")
    # ImageJ's look-up tables are a way to display measurements; other palettes are the picture.
    if tiff.is_imagej or tiff.is_ome:
        return stack
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = (page.colormap >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        if stored:
            return replace(stack, palette=palette.T)
        return _as_rgb(stack, lambda pixels: palette.take(pixels[0], axis=1, mode="clip"))
    if page.photometric == PHOTOMETRIC.SEPARATED and stack.channels == 4 and stack.dtype == "u1":
        return _as_rgb(stack, _remove_ink)
    if page.photometric == PHOTOMETRIC.MINISWHITE and stack.dtype.kind == "u" and not stored:
        return replace(stack, fetch=lambda *window: ~stack.fetch(*window))
    return stack


def _as_rgb(stack: Stack, convert: Callable[[Pixels], Pixels]) -> Stack:
    return replace(
        stack,
        channels=3,
        colour=True,
        dtype=np.dtype(np.uint8),
        fetch=lambda *window: convert(stack.fetch(*window)),
    )


def _remove_ink(cmyk: Pixels) -> Pixels:
    light = (~cmyk).astype(np.uint16)
    return np.asarray((light[:3] * light[3] + 127) // 255, np.uint8)


def _main_series(path: Path, tiff: TiffFile) -> list[TiffPageSeries]:
    """The series that hold images, without a slide's label or thumbnails."""
    first, *others = tiff.series
    if first.kind not in ("generic", "shaped", "ome"):
        return [first]
    others = [
        series
        for series in others
        if not series.keyframe.is_reduced
        and not re.search("(?i)label|macro|thumbnail|overview", series.name)
    ]
    for series in others:
        if (series.shape, series.keyframe.hash) != (first.shape, first.keyframe.hash):
            raise InputError(
                f"{path} holds unlike images: {first.shape} of {first.dtype} and {series.shape} "
                f"of {series.dtype}. Save each in a file of its own."
            )
    return [first, *others]


def _described(tiff: TiffFile, channels: int) -> dict[str, Any]:
    """The pixel size, how the file states it, the orientation, and the channels' names."""
    page = tiff.pages.first
    names: list[str] = []
    across, down = page.resolution
    unit = _UNITS.get(page.resolutionunit)
    if unit and unit >= 1e4 and round(across * 25400 / unit) in _PRINT_DPI:
        unit = None
    calibration: dict[str, Any] = {}
    if across > 0 and down > 0 and page.resolutionunit in tuple(RESUNIT):
        calibration = {"resolution": (across, down), "resolutionunit": page.resolutionunit}
    if imagej := tiff.imagej_metadata:
        unit = _MICRONS.get(str(imagej.get("unit")).lower(), unit)
        names = list(imagej.get("Labels", []))
        kept = {key: imagej[key] for key in _IMAGEJ_SIZES if key in imagej}
        calibration |= {"imagej": True, "metadata": kept}
    size = (unit / down, unit / across) if unit and across > 0 and down > 0 else None
    if tiff.is_svs and (match := re.search(r"MPP = ([0-9]*\.?[0-9]+)", page.description)):
        size, calibration = (float(match[1]), float(match[1])), {}
    if (ome := _ome_pixels(tiff)) is not None:
        kept = {key: value for key, value in ome.items() if key.startswith(_OME_SIZES)}
        height, width = (
            float(kept.get(f"PhysicalSize{axis}", 0))
            * _MICRONS.get(kept.get(f"PhysicalSize{axis}Unit", "µm").lower(), 0)
            for axis in "YX"
        )
        if width > 0:
            size, calibration = (height or width, width), {"ome": True, "metadata": kept}
        names = [channel.get("Name", "") for channel in ome.findall("{*}Channel")]
    named = len(set(names)) == len(names) == channels and all(0 < len(n) < 40 for n in names)
    orientation = page.tags.valueof("Orientation")
    return {
        "pixel_size": size,
        "orientation": int(orientation) if orientation in range(1, 9) else 1,
        "calibration": calibration,
        "channel_names": tuple(names) if named else (),
    }


def _ome_pixels(tiff: TiffFile) -> ElementTree.Element | None:
    if not tiff.ome_metadata:
        return None
    return ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
