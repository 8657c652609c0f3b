"""A TIFF's pixels as an array that decodes only the strips or tiles that are asked for."""

import itertools
import math
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffPageSeries

from glasstree.errors import InputError
from glasstree.images.stack import ALL, WHOLE_PIXELS, check_size

MAX_SLICE_PIXELS = 20_000_000_000
_KEPT_BYTES = 2**28
"""Of decoded strips or tiles. The windows of a large slice overlap, and share its strips."""


class TiffPixels:
    """One series, or several alike along a new first axis."""

    def __init__(self, name: str, series: Sequence[TiffPageSeries]) -> None:
        self.series = series
        self.key = key = series[0].keyframe
        self.file = key.parent.filehandle
        self.dtype = series[0].dtype
        self.shape = ((len(series),) if len(series) > 1 else ()) + series[0].shape
        _, _, rows, columns, samples = key.shaped
        if rows * columns > MAX_SLICE_PIXELS:
            raise InputError(
                f"{name} claims {columns}×{rows} pixels, and the limit is "
                f"{MAX_SLICE_PIXELS // 10**9} billion a slice. Cut it into parts."
            )
        self.chunk = (
            (key.tiledepth, key.tilelength, key.tilewidth)
            if key.is_tiled
            else (1, key.rowsperstrip, columns)
        )
        self.grid = [-(-n // step) for n, step in zip(key.shaped[1:4], self.chunk, strict=True)]
        if series[0].dataoffset is None:
            check_size(f"Each strip or tile of {name}", *self.chunk[1:])
        self._check_complete()
        self.y = next(
            at
            for at in reversed(range(len(self.shape)))
            if self.shape[at : at + 2] == (rows, columns)
            and math.prod(self.shape[at + 2 :]) == samples
        )
        self.lock = threading.Lock()
        room = _KEPT_BYTES // (math.prod(self.chunk) * samples * self.dtype.itemsize)
        self.segment = lru_cache(max(1, room * (rows * columns > WHOLE_PIXELS)))(self._segment)

    def _check_complete(self) -> None:
        for series in self.series:
            if series.dataoffset is not None:
                end = series.dataoffset + series.nbytes
            else:
                end = 0
                for page in series:
                    if page is None or len(page.dataoffsets) < math.prod(self.key.chunked):
                        raise EOFError("pages, strips or tiles are missing")
                    end = max(end, int(np.add(page.dataoffsets, page.databytecounts).max()))
            if end > self.file.size:
                raise EOFError(f"it has {self.file.size} of {end} bytes")

    def __getitem__(self, key: tuple[slice, ...]) -> NDArray[Any]:
        y = self.y
        spans = [range(size)[part] for size, part in zip(self.shape, key, strict=True)]
        block = np.zeros([*map(len, spans[: y + 2]), *self.shape[y + 2 :]], self.dtype)
        planes = block.reshape(-1, len(spans[y]), len(spans[y + 1]), self.key.shaped[4])
        for plane, position in zip(planes, itertools.product(*spans[:y]), strict=True):
            number = int(np.ravel_multi_index((0, *position), (1, *self.shape[:y])))
            self._fill(plane, number, spans[y], spans[y + 1])
        return block[(ALL,) * (y + 2) + key[y + 2 :]]

    def _fill(self, plane: NDArray[Any], number: int, rows: range, columns: range) -> None:
        """plane: (rows, columns, samples)."""
        separate, depth, *plane_shape = self.key.shaped
        which, number = divmod(number, self.series[0].size // math.prod(plane_shape))
        if (start := self.series[which].dataoffset) is not None:
            dtype = self.dtype.newbyteorder("<" if self.key.parent.byteorder == "<" else ">")
            start += number * math.prod(plane_shape) * dtype.itemsize
            mapped = np.memmap(self.file.path, dtype, "r", start, tuple(plane_shape))
            plane[:] = mapped[rows.start : rows.stop, columns.start : columns.stop]
            return
        page, within = divmod(number, separate * depth)
        sample, z = divmod(within, depth)
        deep, high, wide = self.chunk
        for row in range(rows.start // high, -(-rows.stop // high)):
            for column in range(columns.start // wide, -(-columns.stop // wide)):
                at = np.ravel_multi_index((sample, z // deep, row, column), (separate, *self.grid))
                if (segment := self.segment(which, page, int(at))) is not None:
                    top, left = row * high - rows.start, column * wide - columns.start
                    part = segment[z % deep, max(0, -top) :, max(0, -left) :]
                    target = plane[max(0, top) : top + high, max(0, left) : left + wide]
                    target[:] = part[: target.shape[0], : target.shape[1]]

    def _segment(self, which: int, number: int, index: int) -> NDArray[Any] | None:
        with self.lock:
            page = self.series[which][number]
            assert page is not None
            if not page.databytecounts[index]:
                return None
            self.file.seek(page.dataoffsets[index])
            data = self.file.read(page.databytecounts[index])
        header = self.key.jpegheader
        return page.decode(data, index, jpegtables=page.jpegtables, jpegheader=header)[0]
