"""The suite that every back end passes: equal counts and scores to the naive twin.

It needs only NumPy, Numba, CuPy and pytest, so that it runs on a bare GPU machine.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from evo.kernels.backend import index_pixels
from evo.kernels.cpu import CpuBackend
from evo.kernels.cuda import CudaBackend, why_unusable
from evo.kernels.reference import ReferenceBackend
from evo.trees import BIAS_LIMIT, TAP_LIMIT, WEIGHT_LIMIT, Population, Stage, square_taps
from tests.evo.cuda_shim import ShimCard, needs_compiler


@pytest.fixture(scope="module", params=["cpu", pytest.param("shim", marks=needs_compiler), "gpu"])
def backend(request, tmp_path_factory):
    if request.param == "cpu":
        return CpuBackend(threads=2)
    if request.param == "shim":
        return CudaBackend(ShimCard(tmp_path_factory.mktemp("shim")))
    if reason := why_unusable():
        pytest.skip(reason)
    return CudaBackend()


def random_planes(rng, *shape):
    return rng.integers(-128, 128, shape, np.int8)


def random_pixels(rng, shapes, planes=1, groups=2):
    """Some pixels are left out."""
    images = [(random_planes(rng, planes, *s), rng.integers(groups + 1, size=s)) for s in shapes]
    return index_pixels(images, groups)


def every_pixel(planes):
    return index_pixels([(planes, np.zeros(planes.shape[1:], int))], 1)


def random_taps(rng, count, planes, reach):
    offsets = rng.integers(-reach, reach + 1, (count, 2))
    return np.column_stack([rng.integers(planes, size=count), offsets]).astype(np.int32)


def random_population(rng, members, depth, taps, classes=2, limit=WEIGHT_LIMIT):
    nodes = 2**depth - 1
    return Population(
        rng.integers(-limit, limit + 1, (members, nodes, taps), np.int16),
        rng.integers(-20 * limit, 20 * limit + 1, (members, nodes), np.int32),
        rng.integers(classes, size=(members, nodes + 1), dtype=np.uint8),
    )


def random_stage(rng, taps, trees, depth, width, classes=2, pruning=0.2):
    """Any link may be a leaf, a root too, and any weight may be zero."""
    children, leaves = [], []

    def grow(levels):
        if not levels or rng.random() < pruning:
            leaves.append(None)
            return -len(leaves)
        node = len(children)
        children.append(None)
        children[node] = grow(levels - 1), grow(levels - 1)
        return node

    roots = np.array([grow(depth) for _ in range(trees)], np.int32)
    shape = len(children), width
    kept = rng.random(shape) < rng.uniform(0.2, 1.5, (len(children), 1))
    return Stage(
        planes=(),
        taps=taps,
        inputs=rng.integers(len(taps), size=shape, dtype=np.int16),
        weights=rng.integers(-WEIGHT_LIMIT, WEIGHT_LIMIT + 1, shape, np.int16) * kept,
        biases=rng.integers(-5000, 5000, len(children), np.int32),
        children=np.array(children, np.int32).reshape(-1, 2),
        roots=roots,
        values=rng.integers(-(2**15), 2**15, (len(leaves), classes), np.int32),
        offsets=rng.integers(-(2**20), 2**20, classes, np.int32),
        shares=np.zeros((len(leaves), classes), np.float32),
    )


def awkward(array):
    """The same numbers, read-only and with strides that fit no dense layout."""
    spread = np.asfortranarray(np.stack([array, ~array]))[0]
    spread.flags.writeable = False
    return spread


def check_counts(backend, pixels, taps, population, classes=2):
    expected = ReferenceBackend().counter(pixels, taps, classes)(population)
    counts = backend.counter(pixels, taps, classes)(population)
    np.testing.assert_array_equal(counts, expected, strict=True)


def check_scores(backend, planes, stage):
    expected = ReferenceBackend().scores(planes, stage)
    np.testing.assert_array_equal(backend.scores(planes, stage), expected, strict=True)


def test_counts_of_a_worked_example(backend):
    planes = np.array([[[5, 7, 7, 2]]], np.int8)
    pixels = index_pixels([(planes, np.array([[0, 1, 1, 1]]))], 2)
    taps = np.array([[0, 0, 0], [0, 0, 1]], np.int32)
    # "Is the next pixel brighter?" A tie goes left, and the last pixel's neighbour is itself.
    rising = Population(
        np.array([[[-1, 1]]], np.int16), np.array([[0]], np.int32), np.array([[0, 1]], np.uint8)
    )
    assert backend.counter(pixels, taps, 2)(rising).tolist() == [[[0, 1], [3, 0]]]


@pytest.mark.parametrize("seed", range(40))
def test_counts_of_random_cases(backend, seed):
    rng = np.random.default_rng(seed)
    planes, groups, classes = rng.integers(1, 5), rng.integers(1, 5), rng.choice([1, 2, 2, 3, 7])
    pixels = random_pixels(rng, rng.integers(1, 40, (rng.integers(1, 4), 2)), planes, int(groups))
    taps = random_taps(rng, rng.integers(1, 40), planes, rng.choice([0, 1, 3, 50]))
    members, depth = rng.integers(1, 20), rng.integers(1, 9)
    population = random_population(rng, members, depth, len(taps), classes)
    check_counts(backend, pixels, taps, population, int(classes))


@pytest.mark.parametrize("depth", [3, 5])
@pytest.mark.parametrize("size", [1, 31, 33, 64, 127, 129, 255, 256, 257, 1025])
def test_counts_of_ragged_tiles(backend, size, depth):
    rng = np.random.default_rng(size)
    pixels = every_pixel(random_planes(rng, 1, 1, size))
    check_counts(backend, pixels, square_taps(0, 5), random_population(rng, 9, depth, 25))


@pytest.mark.parametrize("depth", [1, 2, 3, 4, 13, 17])
def test_counts_at_each_depth(backend, depth):
    rng = np.random.default_rng(depth)
    population = random_population(rng, 2, depth, 25)
    check_counts(backend, random_pixels(rng, [(30, 40)]), square_taps(0, 5), population)


@pytest.mark.parametrize("depth", [1, 4])
@pytest.mark.parametrize(
    ("planes", "side"), [(1, 1), (1, 11), (160, 1), (161, 1), (45, 3), (1, 63)]
)
def test_counts_of_few_and_many_taps(backend, planes, side, depth):
    rng = np.random.default_rng(side)
    taps = np.vstack([square_taps(plane, side) for plane in range(planes)])
    pixels = random_pixels(rng, [(9, 14), (1, 30), (12, 1)][: 1 + 2 * (side % 3 > 0)], planes)
    check_counts(backend, pixels, taps, random_population(rng, 10, depth, len(taps)))


@pytest.mark.parametrize(("groups", "classes"), [(300, 16), (2, 32), (2, 33), (1, 255)])
def test_counts_of_many_groups_and_classes(backend, groups, classes):
    rng = np.random.default_rng(classes)
    pixels = random_pixels(rng, [(1, 2000)], 16, groups)
    population = random_population(rng, 3, (classes - 1).bit_length(), 16, classes)
    check_counts(backend, pixels, random_taps(rng, 16, 16, 0), population, classes)


@pytest.mark.parametrize("depth", [3, 6])
def test_counts_where_sums_are_often_zero(backend, depth):
    rng = np.random.default_rng(0)
    population = random_population(rng, 8, depth, 9, limit=1)
    pixels = every_pixel(rng.integers(-1, 2, (1, 20, 20), np.int8))
    check_counts(backend, pixels, square_taps(0, 3), population._replace(biases=population[1] % 2))


@pytest.mark.parametrize(("width", "depth"), [(25, 3), (600, 3), (600, 4), (TAP_LIMIT, 4)])
def test_extreme_sums_neither_overflow_nor_round(backend, width, depth):
    rng = np.random.default_rng(width)
    planes, taps = np.array([[[-128, 127, -127, 126]]], np.int8), np.zeros((width, 3), np.int32)
    population = random_population(rng, 8, depth, width, 4)
    weights = rng.choice([-WEIGHT_LIMIT, WEIGHT_LIMIT], population.biases.shape)
    population.weights[:] = weights[..., None]
    # Half the members get the largest biases; the others put a pixel's sum at 0 or 1.
    population.biases[:] = rng.integers(2, size=weights.shape) + 128 * width * weights
    population.biases[:4] = rng.choice([-BIAS_LIMIT, BIAS_LIMIT], weights[:4].shape)
    check_counts(backend, every_pixel(planes), taps, population, 4)

    stage = random_stage(rng, taps, 1, depth, width, pruning=0)
    for member in (0, 7):
        extreme = replace(stage, weights=population[0][member], biases=population[1][member])
        check_scores(backend, list(planes), extreme)


@pytest.mark.parametrize("images", [0, 1])
def test_counts_of_no_pixels(backend, images):
    pixels = index_pixels([(np.zeros((1, 3, 3), np.int8), np.full((3, 3), 255))] * images, 2)
    population = random_population(np.random.default_rng(0), 4, 3, 9)
    assert backend.counter(pixels, square_taps(0, 3), 2)(population).tolist() == [[[0, 0]] * 2] * 4


def test_one_counter_serves_populations_of_any_shape(backend):
    rng = np.random.default_rng(0)
    pixels, taps = random_pixels(rng, [(20, 30)]), square_taps(0, 3)
    count, expect = (each.counter(pixels, taps, 2) for each in (backend, ReferenceBackend()))
    populations = [
        random_population(rng, *shape, 9) for shape in [(80, 3), (1, 6), (33, 1), (5, 3)]
    ]
    np.testing.assert_equal(list(map(count, populations)), list(map(expect, populations)))


def test_counts_of_enough_pixels_to_share_out(backend):
    rng = np.random.default_rng(0)
    pixels = random_pixels(rng, [(300, 400)])
    check_counts(backend, pixels, square_taps(0, 3), random_population(rng, 5, 11, 9))


@pytest.mark.parametrize("depth", [3, 5])
def test_counts_of_non_contiguous_and_read_only_input(backend, depth):
    rng = np.random.default_rng(0)
    pixels = random_pixels(rng, [(20, 30), (7, 5)])
    pixels = pixels._make([*map(awkward, pixels[:4]), pixels.groups])
    population = Population(*map(awkward, random_population(rng, 5, depth, 25)))
    check_counts(backend, pixels, awkward(square_taps(0, 5)), population)


@pytest.mark.parametrize("seed", range(40))
def test_scores_of_random_cases(backend, seed):
    rng = np.random.default_rng(seed)
    planes = random_planes(rng, rng.integers(1, 7), *rng.choice([1, 2, 9, 63, 64, 65], 2))
    taps = random_taps(rng, rng.integers(1, 60), len(planes), rng.choice([0, 1, 3, 150]))
    stage = random_stage(rng, taps, *rng.integers(1, [9, 8, 33, 6]))
    check_scores(backend, list(planes), stage)


@pytest.mark.parametrize(
    ("shape", "trees", "depth", "width", "pruning"),
    [
        pytest.param((5, 7), 3, 4, 4, 1, id="no nodes"),
        pytest.param((5, 7), 12, 2, 4, 0.5, id="some roots are leaves"),
        pytest.param((5, 7), 2, 3, 0, 0, id="no taps"),
        pytest.param((1, 1), 2, 3, 9, 0, id="one pixel"),
        pytest.param((20, 70), 1, 17, 2, 0, id="depth 17"),
        pytest.param((20, 70), 2, 2, 400, 0, id="400 taps"),
        pytest.param((130, 140), 4, 4, 8, 0.1, id="shared out"),
        pytest.param((1, 20_000), 4, 4, 8, 0.1, id="a sample"),
    ],
)
def test_scores_of_odd_stages(backend, shape, trees, depth, width, pruning):
    rng = np.random.default_rng(0)
    stage = random_stage(rng, random_taps(rng, 50, 5, 4), trees, depth, width, pruning=pruning)
    check_scores(backend, list(random_planes(rng, 5, *shape)), stage)


@pytest.mark.parametrize("width", [1, 14, 15, 16, 30, 31, 35])
@pytest.mark.parametrize("weight", [255, -255, 120, -120, 8, -8])
def test_scores_of_sums_at_the_ends_of_their_range(backend, width, weight):
    """On the CPU, these lie on both sides of what 16-bit sums can hold."""
    planes = [np.array([[-128, 127]], np.int8)]
    stage = random_stage(np.random.default_rng(0), square_taps(0, 1), 8, 1, width, pruning=0)
    ties = [-tap * weight * width + step for tap in (-128, 127) for step in (0, 1)]
    biases = np.array([*ties, 2**19, -(2**19), BIAS_LIMIT, -BIAS_LIMIT], np.int32)
    weights = np.full_like(stage.weights, weight)
    check_scores(backend, planes, replace(stage, weights=weights, biases=biases))


@pytest.mark.parametrize("pixels", [1, 7, 8, 9, 1031, 20_003])
def test_scores_of_pixels_without_neighbours(backend, pixels):
    rng = np.random.default_rng(0)
    stage = random_stage(rng, random_taps(rng, 9, 5, 0), 3, 3, 6)
    check_scores(backend, list(random_planes(rng, 5, 1, pixels)), stage)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("trees", [5, 6, 23])
def test_inexact_scores_give_the_same_labels(backend, trees, classes):
    """Small values make many ties, and even squares let whole tiles settle."""
    rng = np.random.default_rng(0)
    planes = list(random_planes(rng, 3, 12, 12).repeat(8, 1).repeat(8, 2)[:, :90, :93])
    stage = random_stage(rng, random_taps(rng, 9, 3, 0), trees, 2, 3, classes)
    stage = replace(stage, values=stage.values % 3, offsets=stage.offsets % 2)
    expected = ReferenceBackend().scores(planes, stage)
    scores = backend.scores(planes, stage, exact=False)
    np.testing.assert_array_equal(scores.argmax(0), expected.argmax(0))
    if isinstance(backend, CpuBackend):
        assert (scores != expected).any() == (trees > 5)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("shape", [(90, 300), (1, 1031), (5, 3)])
def test_scores_of_the_wanted_pixels(backend, shape, exact):
    """Whole tiles and runs are left out, and single pixels of others."""
    rng = np.random.default_rng(0)
    planes = list(random_planes(rng, 3, *shape))
    stage = random_stage(rng, random_taps(rng, 9, 3, 20 * (shape[0] > 1)), 12, 2, 3, 3)
    blocks = (rng.random((4, 45)) < 0.4).repeat(23, 0).repeat(23, 1)[: shape[0], : shape[1]]
    wanted = blocks ^ (rng.random(shape) < 0.002) | (shape == (5, 3))
    expected = ReferenceBackend().scores(planes, stage)[:, wanted]
    scores = backend.scores(planes, stage, exact, wanted)[:, wanted]
    np.testing.assert_array_equal(scores.argmax(0), expected.argmax(0))
    assert not exact or np.array_equal(scores, expected)


def test_scores_of_no_pixels(backend):
    stage = random_stage(np.random.default_rng(0), square_taps(0, 1), 2, 3, 1)
    assert backend.scores([np.zeros((1, 0), np.int8)], stage).shape == (2, 1, 0)


def test_scores_of_non_contiguous_and_read_only_input(backend):
    rng = np.random.default_rng(0)
    stage = random_stage(rng, random_taps(rng, 30, 3, 2), 3, 4, 9)
    names = "taps", "inputs", "weights", "biases", "children", "roots", "values", "offsets"
    stage = replace(stage, **{name: awkward(getattr(stage, name)) for name in names})
    check_scores(backend, list(awkward(random_planes(rng, 3, 20, 30))), stage)


def test_scores_follow_planes_that_change_or_are_replaced(backend):
    rng = np.random.default_rng(0)
    stage = random_stage(rng, random_taps(rng, 30, 3, 2), 3, 4, 9)
    changing = random_planes(rng, 9, 9)
    for _ in range(4):
        final = random_planes(rng, 3, 9, 9)
        final.flags.writeable = False
        changing[:] = final[1]
        check_scores(backend, [final[2], np.broadcast_to(changing, (9, 9)), final[0]], stage)
        del final


def test_scores_from_several_threads_at_once(backend):
    rng = np.random.default_rng(0)
    stage = random_stage(rng, random_taps(rng, 30, 3, 2), 3, 4, 9)
    images = [list(random_planes(rng, 3, 30, 30)) for _ in range(16)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda planes: check_scores(backend, planes, stage), images))


def test_portable_code_passes_the_suite(pytestconfig):
    """Numba's cache is keyed by the processor, so this leaves the native code's alone."""
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    command = [sys.executable, "-m", "pytest", "-q", "--noconftest", __file__, "-k", "cpu"]
    done = subprocess.run(
        command, env=generic, cwd=pytestconfig.rootpath, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


@needs_compiler
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("(sums[slot] > 0)", "(sums[slot] >= 0)"),
        ("width, tile);\n        __syncthreads();", "width, tile);"),
    ],
    ids=["a tie goes right", "no barrier"],
)
def test_a_broken_kernel_fails_the_suite(tmp_path, right, wrong):
    broken = CudaBackend(ShimCard(tmp_path, lambda source: source.replace(right, wrong)))
    with pytest.raises(AssertionError, match="not equal"):
        test_counts_where_sums_are_often_zero(broken, 6)
