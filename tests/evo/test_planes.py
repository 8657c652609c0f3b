from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from evo.cascade import Cascade, reach
from evo.kernels import filters
from evo.kernels.reference import ReferenceBackend
from evo.planes import Planes
from evo.signals import LUMA, SIGNALS
from evo.trees import Plane
from tests.evo.test_backends import random_stage, random_taps

shapes = st.tuples(st.integers(1, 40), st.integers(1, 40))


def noise(shape, dtype=np.uint8, high=256):
    return np.random.default_rng(0).integers(high, size=shape).astype(dtype)


def filtered(kernel, values, *numbers):
    kernel(values, *numbers, out := np.empty_like(values))
    return out


@given(shapes, st.sampled_from([1, 2, 16, 64]))
def test_smoothing_is_scipys_with_rounding(shape, step):
    values = expected = noise(shape, np.int16, 16383) - 8191
    kernel = np.zeros(2 * step + 1, int)
    kernel[[0, step, -1]] = 1, 2, 1
    for axis in (0, 1):
        pad = [(step, step) if side == axis else (0, 0) for side in (0, 1)]
        sums = ndimage.correlate1d(np.pad(expected.astype(int), pad, "symmetric"), kernel, axis)
        expected = (sums.take(range(step, step + shape[axis]), axis) + 2) // 4
    np.testing.assert_array_equal(filtered(filters._smooth, values, step), expected)


@given(shapes, st.integers(-50, 50), st.integers(-50, 50), st.sampled_from([1, -1]))
def test_pairs_mirror_at_the_borders(shape, down, right, sign):
    values = noise(shape, np.int16, 4096)
    padded = np.pad(values, 50, "symmetric")
    ahead, behind = (
        padded[50 + way * down :, 50 + way * right :][: shape[0], : shape[1]] for way in (1, -1)
    )
    paired = filtered(filters._pair, values, down, right, sign)
    np.testing.assert_array_equal(paired, ahead + sign * behind)


def test_a_grey_plane_is_the_level_less_128():
    grey = noise((1, 9, 9))
    for image, channel in ((grey, 0), (grey.repeat(3, 0), LUMA)):
        (plane,) = Planes(image).draw([Plane("level", channel)])
        np.testing.assert_array_equal(plane, grey[0].astype(int) - 128)


@pytest.mark.parametrize("threads", [1, 3])
def test_planes_drawn_together_equal_those_drawn_alone(threads):
    image, scores = noise((3, 150, 130)), noise((2, 150, 130), np.int32, 500)
    planes = [Plane(signal, 1, scale) for signal in SIGNALS for scale in (1, 4)]
    together, alone = Planes(image, threads=threads), Planes(image)
    together.advance(scores)
    alone.advance(scores)
    np.testing.assert_array_equal(together.draw(planes), [alone.draw([p])[0] for p in planes])


def test_lines_and_edges_answer_to_their_own_kind_alone():
    image = np.full((1, 20, 20), 255, np.uint8)
    image[0, :, 10] = 0
    names = "dark_1", "bright_1", "vertical_1", "horizontal_1"
    dark, bright, vertical, horizontal = Planes(image).draw([Plane(name) for name in names])
    assert np.flatnonzero(dark[5] > 0).tolist() == [10]
    assert np.flatnonzero(vertical[5] > 0).tolist() == [9, 11]
    assert bright[5, 10] == horizontal.max() == -127


@pytest.mark.parametrize("signal", SIGNALS)
@settings(max_examples=3)
@given(scale=st.sampled_from([1, 4]))
def test_a_halo_of_the_stated_reach_makes_a_tile_exact(signal, scale):
    image, scores = 255 * noise((3, 90, 90), high=2), noise((2, 90, 90), np.int32, 500)
    plane = Plane(signal, 1, scale)
    halo = reach((plane,), np.zeros((1, 3), np.int32), 0)
    window = np.s_[:, 40 - halo : 50 + halo, 40 - halo : 50 + halo]
    whole, tile = Planes(image), Planes(image[window], (40 - halo, 40 - halo), (90, 90))
    whole.advance(scores)
    tile.advance(scores[window].copy())
    inner = tile.draw([plane])[0][halo : halo + 10, halo : halo + 10]
    np.testing.assert_array_equal(inner, whole.draw([plane])[0][40:50, 40:50])


def random_cascade(rng, sure):
    stages = []
    for number in range(4):
        planes = (Plane("level", 0, 4), Plane("dark_2"), Plane("row"), Plane("column"))
        planes += (Plane("belief", 1, int(rng.choice([1, 8]))),) * 3 * (number > 0)
        stage = random_stage(rng, random_taps(rng, 12, len(planes), rng.integers(9)), 6, 3, 6)
        scores = {"values": stage.values // 300, "offsets": 0 * stage.offsets}
        stages.append(replace(stage, planes=planes, **scores))
    return Cascade(1, tuple(stages), sure)


@pytest.mark.parametrize("seed", range(4))
def test_a_sure_pixel_keeps_its_scores(seed):
    cascade, image = random_cascade(np.random.default_rng(seed), 150), noise((1, 50, 70))
    planes, kept = Planes(image), []
    for stage in cascade.stages:
        scores = ReferenceBackend().scores(planes.draw(stage.planes), stage)
        if planes.scores.size:
            kept.append(abs(planes.scores[0] - planes.scores[1]) >= 150)
            scores = np.where(kept[-1], planes.scores, scores)
        planes.advance(scores)
    assert 0 < np.mean(kept) < 1
    np.testing.assert_array_equal(cascade.scores(image), scores)
    labels = cascade.labels(cascade.scores(image, exact=False))
    np.testing.assert_array_equal(labels, scores.argmax(0))


@pytest.mark.parametrize("seed", range(12))
def test_a_window_of_a_tile_scores_as_in_the_whole_image(seed):
    rng = np.random.default_rng(seed)
    cascade, image = random_cascade(rng, seed % 2 * 150), noise((1, 170, 150))
    window = tuple(slice(start, start + 20) for start in rng.integers(130, size=2).tolist())
    tile = [slice(max(0, part.start - cascade.reach), part.stop + cascade.reach) for part in window]
    scores = cascade.scores(image[:, *tile], (tile[0].start, tile[1].start), (170, 150), 1, window)
    np.testing.assert_array_equal(scores, cascade.scores(image)[:, *window])
