from dataclasses import astuple, replace

import numpy as np
import pytest
from scipy import ndimage

from evo import shard
from evo.cascade import Cascade
from evo.metrics import confusion, f1
from evo.paper import decode
from evo.settings import PRESETS, SegmentSettings
from evo.shard import Shard
from evo.shards import LocalShards, divide
from evo.source import VOID, ArraySource
from evo.split import Split
from evo.train import check, train
from evo.views import View
from ndf.progress import Refusal, Run

QUICK = {"stages": 2, "trees": 3, "steps": 60, "pixels": 8000, "generations": 4, "repeats": 2}
PAPER = {"preset": "paper", "population": 12, "generations": 12}


def blobs(count=3, size=72, width=6, share=0.3, classes=2, channels=1, noise=25, seed=0):
    """Blobs about `width` pixels wide, brighter with each class, under noise."""
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(
        rng.normal(size=(count, size, size)), (0, width / 3, width / 3)
    )
    cuts = np.quantile(fields, np.linspace(1 - share, 1, classes)[:-1])
    labels = np.digitize(fields, cuts).astype(np.uint8)
    images = rng.normal(70 + 60 * labels[:, None], noise, (count, channels, size, size))
    return ArraySource(list(images.clip(0, 255).astype(np.uint8)), list(labels), classes)


def fit(source, shards=1, run=None, preset="accurate", **settings):
    chosen = replace(PRESETS[preset], **(QUICK if preset == "accurate" else {}) | settings)
    own = LocalShards([Shard(source, pieces) for pieces in divide(source.shapes, shards)])
    return train(source, own, chosen, run or Run())


def counted(cascade, source):
    pairs = zip(source.images, source.labels, strict=True)
    return sum(confusion(m, cascade.labels(cascade.scores(i)), source.classes) for i, m in pairs)


def assert_same(one, other):
    np.testing.assert_equal(one.cascade.to_state(), other.cascade.to_state())
    np.testing.assert_array_equal(one.validation, other.validation)


def test_the_papers_genome_is_a_perceptron_on_grey_levels():
    rng = np.random.default_rng(0)
    genomes, greys = rng.uniform(-255, 255, (2, 3 * 10)).astype("f4"), rng.integers(256, size=9)
    weights, biases, leaves = decode(genomes, 3, 2)
    expected = np.rint(genomes).reshape(2, 3, 10) @ np.append(greys, 1)
    np.testing.assert_array_equal(weights @ (greys - 128) + biases, expected)
    assert leaves.tolist() == [[0, 1, 0, 1]] * 2


@pytest.mark.parametrize("depth", [1, 3, 5])
def test_the_papers_best_fitness_is_its_models_f1(depth):
    source, steps = blobs(), []
    trained = fit(source, run=Run(report=steps.append), **PAPER, depth=depth, validation=0)
    assert [step.step for step in steps] == list(range(13))
    assert steps[-1].metrics["best_f1"] == f1(counted(trained.cascade, source))
    assert trained.validation is None


@pytest.mark.parametrize("settings", [PAPER, {}], ids=["paper", "accurate"])
def test_the_model_does_not_depend_on_the_shards(settings):
    source = blobs()
    for shards in (2, 5):
        assert_same(fit(source, shards, **settings), fit(source, **settings))


def test_the_model_does_not_depend_on_the_bands(monkeypatch):
    whole = fit(blobs(), **PAPER)
    monkeypatch.setattr(shard, "BAND_PIXELS", 500)
    assert_same(fit(blobs(), **PAPER), whole)


@pytest.mark.parametrize("orientation", range(8))
def test_a_band_is_those_rows_of_the_whole_view(orientation):
    image = np.random.default_rng(0).integers(200, size=(2, 13, 22), dtype=np.uint8)
    split, flips = Split(share=0.4, block=4), [at for at in (-1, -2) if orientation & -at]
    labels = split.keep(3, image[0], "training", np.s_[:, :])
    whole = np.flip(np.vstack([image, [labels]]), flips)
    whole = whole.swapaxes(1, 2) if orientation & 4 else whole
    view = View(whole.shape[1:], orientation, None, 0)
    for top, bottom in (0, 5), (3, 12), (9, 40):
        crop = view.crop(top, bottom)
        shown, kept = view.show(image[:, *crop], split.keep(3, image[0], "training", crop))
        np.testing.assert_array_equal([*shown, kept], whole[:, top:bottom])


def test_sure_pixels_are_left_out_only_where_validation_allows(monkeypatch):
    source = blobs(count=8, width=12, noise=100)
    plain = {"repeats": 1, "rounds": 0, "scale": 4, "flips": "all"}
    hasty, whole = (fit(source, prune=prune, **plain) for prune in (True, False))
    assert hasty.cascade.sure and not whole.cascade.sure
    held = ArraySource(*([part[at] for at in hasty.held_out] for part in astuple(source)[:2]))
    np.testing.assert_array_equal(hasty.validation, counted(hasty.cascade, held))
    monkeypatch.setattr("evo.grow.SURE_NATS", (1 / 64,))
    assert not fit(source, **plain).cascade.sure


def test_no_cascade_is_validated_twice(monkeypatch):
    asked, answer = [], Shard.confusion

    def confusion(self, cascade, viewing):
        asked.append((cascade.stages, cascade.sure))
        return answer(self, cascade, viewing)

    monkeypatch.setattr(Shard, "confusion", confusion)
    cascade = fit(blobs()).cascade
    assert (cascade.stages, cascade.sure) in asked
    assert len(asked) == len(set(asked))


@pytest.mark.parametrize("settings", [PAPER, {}], ids=["paper", "accurate"])
def test_every_checkpoint_resumes_to_the_same_model(settings, new_shelf):
    source, place = blobs(), new_shelf()
    whole = fit(source, run=Run(checkpoints=place), **settings)
    assert len(place.saved) >= 3
    for state in place.saved[:3]:
        assert_same(fit(source, run=Run(checkpoints=new_shelf(state)), **settings), whole)


@pytest.mark.parametrize(
    ("data", "least"),
    [
        ({"count": 1, "size": 128}, 0.9),
        ({"share": 0.01, "size": 128, "noise": 12}, 0.85),
        ({"width": 3, "noise": 12}, 0.95),
        ({"classes": 3, "channels": 5, "share": 0.5}, 0.9),
        ({"count": 1, "size": 900, "width": 300, "noise": 120}, 0.85),
    ],
    ids=["one image", "rare", "thin", "three classes in five channels", "wide and faint"],
)
def test_the_default_learns_and_holds_on_new_images(data, least):
    cascade, *_ = fit(blobs(**data), steps=150, pixels=30_000, repeats=1, flips="mirror")
    assert f1(counted(cascade, blobs(**data, seed=1))) > least
    assert not {"row", "column"} & {plane.signal for plane in cascade.planes}


def test_scribbles_are_enough():
    source = blobs(width=20)
    for labels in source.labels:
        labels[np.arange(72) % 24 != 5] = VOID
    assert f1(counted(fit(source).cascade, blobs(width=20, seed=1))) > 0.85


def test_scribbles_that_favour_a_rare_class_do_not_make_it_spread():
    data = {"size": 128, "share": 0.05, "noise": 50}
    source = blobs(**data)
    for labels in source.labels:
        labels[np.random.default_rng(0).random(labels.shape) > np.where(labels, 0.2, 0.01)] = VOID
    counts = counted(fit(source, steps=150).cascade, blobs(**data, seed=1))
    assert counts[:, 1].sum() == pytest.approx(counts[1].sum(), rel=0.25)


def test_position_and_orientation_are_kept_where_validation_needs_them():
    """The noise says nothing, and the object always lies at the top left."""
    source = blobs(count=16, size=160, noise=200, share=1e-9)
    for labels in source.labels:
        labels[:] = 0
        labels[:60, :80] = 1
    cascade, validation, _ = fit(source, stages=1, steps=300, repeats=1, rounds=0)
    assert {"row", "column"} <= {plane.signal for plane in cascade.planes}
    assert f1(validation) > 0.9


def test_de_improves_on_its_seed_within_the_limits_of_a_readable_tree():
    source, short = blobs(size=128, noise=50), {"steps": 20, "pixels": 20_000, "taps": 4}
    seeded = fit(source, preset="readable", **short, rounds=0)
    evolved = fit(source, preset="readable", **short, rounds=1, generations=10)
    fresh = blobs(size=128, noise=50, seed=1)
    assert f1(counted(evolved.cascade, fresh)) > f1(counted(seeded.cascade, fresh)) + 0.01
    (stage,) = evolved.cascade.stages
    assert len(stage.roots) == 1
    assert len(stage.biases) <= 15
    assert stage.weights.shape[1] <= 4


def test_validation_holds_out_whole_images_whatever_the_seed():
    source = blobs(count=8, size=32)
    totals = [fit(source, run=Run(seed), **PAPER).validation.sum(1) for seed in (0, 1)]
    np.testing.assert_array_equal(totals[0], totals[1])
    assert any((np.bincount(labels.ravel()) == totals[0]).all() for labels in source.labels)


@pytest.mark.parametrize("settings", [PAPER, {}], ids=["paper", "accurate"])
@pytest.mark.parametrize("run", [Run(), Run(budget=1e-3)], ids=["unhurried", "no time"])
def test_the_least_that_can_train_gives_a_sound_model(settings, run):
    source = ArraySource([np.uint8([[[0, 255]]])], [np.uint8([[0, 1]])])
    cascade = Cascade.from_state(*fit(source, 2, run, **settings).cascade.to_state())
    assert cascade.scores(source.images[0]).shape == (2, 1, 2)


def test_blank_images_give_a_sound_model():
    source = replace(blobs(), images=[np.zeros((1, 72, 72), np.uint8)] * 3)
    cascade = Cascade.from_state(*fit(source).cascade.to_state())
    assert np.ptp(cascade.labels(cascade.scores(source.images[0]))) == 0


def test_what_cannot_work_is_refused():
    with pytest.raises(Refusal, match="one class"):
        fit(ArraySource([np.zeros((1, 4, 4), np.uint8)], [np.zeros((4, 4), np.uint8)]))
    with pytest.raises(Refusal, match=r"depth=20 needs 26\.2 GB"):
        check(blobs(), replace(PRESETS["paper"], depth=20), 10**9)
    with pytest.raises(Refusal, match="cannot name 3 classes"):
        check(blobs(classes=3), replace(PRESETS["paper"], depth=1), 10**9)
    with pytest.raises(Refusal, match="odd"):
        SegmentSettings(kernel=4)
