import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from cluster.session import connect
from cluster.settings import ClusterSettings
from glasstree.contracts import Batch
from glasstree.images import writing
from glasstree.images.resampling import resample
from glasstree.segment import tiles
from glasstree.segment.objects import find_objects

PREDICT = ("predict", "m.glasstree", "images", "-o", "out")


@pytest.fixture
def model(tmp_path, scenes, thresholder):
    folders = scenes.write(tmp_path, *scenes.make(12))
    thresholder(*folders, far=True).save(tmp_path / "other.glasstree")
    model = thresholder(*folders, class_names=["gel", "=1+1"])
    model.save(tmp_path / "m.glasstree")
    return model


def table(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def stamps(pattern="out/*.png"):
    return {
        path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path().glob(pattern)
    }


@pytest.mark.parametrize("resize", [None, 500, 900])
def test_tiles_leave_no_seam(tmp_path, scenes, thresholder, cli, monkeypatch, resize):
    model = thresholder(*scenes.write(tmp_path, *scenes.make()), far=True, resize=resize)
    model.save("m.glasstree")
    image = scenes.image(np.sign(scenes.ids(0, 250, 700, 12)))[:600]
    scenes.save(tmp_path / "slide.tif", image, tile=(128, 128), compression="zlib")
    whole, shares = model.predict(image), model.predict_proba(image)
    assert 0.05 < (whole > 0).mean() < 0.95
    monkeypatch.setattr(tiles, "TILE_BYTES", 1)
    monkeypatch.setattr(writing, "_UNTILED", 1)
    monkeypatch.setattr("glasstree.segment.intake.WHOLE_PIXELS", 1)
    assert cli("predict", "m.glasstree", "slide.tif", "-o", "out", "--probabilities").status == 0
    assert tifffile.TiffFile("out/slide.tif").pages[0].is_tiled
    assert np.array_equal(tifffile.imread("out/slide.tif"), whole)
    assert np.array_equal(tifffile.imread("out/slide_probabilities.tif"), shares.transpose(2, 0, 1))
    assert np.array_equal(model.predict(image), whole)


@settings(max_examples=30)
@given(*[st.tuples(st.integers(1, 40), st.integers(1, 40))] * 2)
def test_resampling_is_like_pillows_inside_the_border(old, new):
    image = np.random.default_rng(0).integers(0, 256, (1, *old), np.uint8)
    ours = resample(lambda *window: image[:, *window], old, new, slice(None), slice(None))[0]
    theirs = np.asarray(Image.fromarray(image[0]).resize(new[::-1], Image.Resampling.BILINEAR))
    assert ours.shape == new
    assert (abs(ours.astype(int) - theirs)[1:-1, 1:-1] <= 1).all()


def test_a_stopped_batch_continues(model, cli):
    def stop(progress):
        if progress.step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.predict_files(
            Batch([Path("images")], Path("out"), report=stop), model.predict_options
        )
    assert 0 < len(stamps()) < 12
    with Path("out/.glasstree-batch.jsonl").open("a") as journal:
        journal.write('\n{"input": "torn')
    assert "another model" in cli("predict", "other.glasstree", *PREDICT[2:]).err
    assert "results are there already" in cli(*PREDICT).err
    assert model.score("images", "out") == 1
    assert [row["file"] for row in table("out/areas.csv")[::2]] == [
        f"images/{n}.png" for n in range(12)
    ]
    before = stamps()
    Path("out/3.png").unlink()
    assert cli(*PREDICT).status == 0
    assert [name for name, stamp in stamps().items() if stamp != before[name]] == ["3.png"]


def test_a_batch_that_was_killed_before_it_could_note_a_result(model, cli):
    assert cli(*PREDICT).status == 0
    journal = Path("out/.glasstree-batch.jsonl")
    journal.write_bytes(journal.read_bytes()[:-20])
    Path("out/.partial-0123.png").touch()
    assert "11 of 12 results are there already" in cli(*PREDICT).err
    assert len(stamps()) == len(table("out/areas.csv")) / 2 == 12


def test_two_models_never_share_a_folder(model, cli):
    assert cli(*PREDICT, "--probabilities").status == 0
    before = stamps()
    for inputs, flags in (("images", []), ("images/0.png", ["--overwrite"]), ("masks/0.png", [])):
        result = cli("predict", "other.glasstree", inputs, "-o", "out", *flags)
        assert (result.status, "another model" in result.err, stamps()) == (2, True, before)
    assert cli("predict", "other.glasstree", *PREDICT[2:], "--overwrite").status == 0
    assert model.score("images", "out") < 0.9
    assert not stamps("out/*.tif")


def test_a_changed_input_or_option_is_not_taken_as_done(model, cli, scenes):
    assert cli(*PREDICT).status == 0
    assert "--overwrite" in cli(*PREDICT, "--objects").err
    scenes.save(Path("images/0.png"), np.zeros((9, 9), np.uint8))
    assert "0.png exists already" in cli(*PREDICT).err


def test_masks_and_inputs_are_safe(model, cli):
    before = stamps("masks/*"), stamps("images/*")
    assert "--overwrite" in cli(*PREDICT[:-1], "masks").err
    assert "one of the inputs" in cli(*PREDICT[:-1], "images", "--overwrite").err
    assert "cannot write" in cli(*PREDICT[:-1], "m.glasstree/out").err
    assert (stamps("masks/*"), stamps("images/*")) == before


def test_results_below_the_inputs_are_no_inputs(model, cli):
    for _ in range(2):
        assert cli(*PREDICT[:-1], "images/out").status == 0
    assert len(stamps("images/out/**/*.png")) == len(table("images/out/areas.csv")) / 2 == 12


def test_inputs_with_one_stem(model, cli, scenes):
    names = ["a/x.png", "a/x.bmp", "b/x.png", "c/a/X.png", "a/deep/x.png"]
    images, labels = scenes.make(len(names))
    for name, image in zip(names, images, strict=True):
        scenes.save(Path(name), image)
    assert cli("predict", "m.glasstree", "a", "b", "c/a/X.png", "-o", "out").status == 0
    results = ["x_a_png", "x_a_bmp", "x_b", "X_a_png_2", "deep/x"]
    for result, mask in zip(results, labels, strict=True):
        assert np.array_equal(Image.open(f"out/{result}.png"), mask * 255)


def test_measurements(model, cli, scenes):
    rows, columns = np.indices((96, 96))
    centres = [(20, 20), (60, 40), (60, 58)]
    mask = np.any([np.hypot(rows - y, columns - x) <= 10 for y, x in centres], axis=0)
    mask[5:7, 80:82] = True
    image = scenes.image(mask.astype(int))
    options = {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um"}}
    scenes.save(Path("=a.tif"), image, **options)
    assert cli("predict", "m.glasstree", "=a.tif", "-o", "out", "--objects").status == 0
    area = table("out/areas.csv")[1]
    assert (area["file"], area["class"]) == ("'=a.tif", "'=1+1")
    assert (int(area["pixels"]), float(area["area_um2"])) == (mask.sum(), mask.sum() / 4)
    objects, found = tifffile.imread("out/=a_objects.tif"), table("out/objects.csv")
    assert np.allclose([(float(o["row"]), float(o["column"])) for o in found], centres, atol=0.5)
    for row in found:
        inside = objects == int(row["object"])
        assert float(row["area_um2"]) == inside.sum() / 4
        assert float(row["mean_grey"]) == pytest.approx(image[inside].mean())
    assert find_objects(mask.astype(np.uint8), min_size=0, split=False).max() == 3


def test_a_cluster_gives_the_same_files(model, cli):
    assert cli(*PREDICT, "--objects").status == 0
    Path("images/bad.png").touch()
    batch = Batch([Path("images")], Path("far"), on_cluster=True)
    with connect(ClusterSettings()):
        (failure,) = model.predict_files(batch, replace(model.predict_options, objects=True))
    assert "bad.png is empty" in failure
    for path in Path("out").glob("[!.]*"):
        assert Path("far", path.name).read_bytes() == path.read_bytes()
