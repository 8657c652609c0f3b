import json
import logging
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage.data import chelsea
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV

import glasstree
from glasstree.errors import InputError

QUICK = {"preset": "paper", "kernel": 1, "depth": 1, "population": 30, "generations": 30}


def test_arrays_and_files_give_one_model(tmp_path, scenes, cli, caplog):
    images, labels = scenes.make()
    with caplog.at_level(logging.INFO, "glasstree"):
        model = glasstree.Segmenter(**QUICK).fit(images, labels)
    assert not list(tmp_path.iterdir())
    folders = scenes.write(tmp_path, images, labels)
    changes = [f"{key}={value}" for key, value in QUICK.items()]
    result = cli("train", "segment", *folders, "-o", "m.glasstree", *changes)
    assert result.status == 0, result.err
    for words in ("4 for training", "axes YX", "foreground 12.8%", "0 to 255"):
        assert words in result.err
        assert words in caplog.text
    loaded = glasstree.load("m.glasstree")
    assert (loaded.intake_, loaded.classes_) == (model.intake_, model.classes_)
    assert np.array_equal(loaded.predict_proba(images), model.predict_proba(np.array(images)))
    assert model.score(images, labels) > 0.99


def test_scores_agree_with_scikit_learn(tmp_path, scenes, thresholder, cli):
    images, labels = scenes.make(classes=3)
    folders = scenes.write(tmp_path, images, labels)
    model = thresholder(*folders)
    model.save("m.glasstree")
    predicted = model.predict(images)
    expected = f1_score(np.ravel(labels), np.ravel(predicted), labels=[1, 2], average="macro")
    scores = json.loads(cli("evaluate", "m.glasstree", *folders, "--json").out)
    assert scores["f1"] == model.score(images, labels) == pytest.approx(expected)
    assert scores["accuracy"] == np.mean(np.equal(labels, predicted))
    assert np.array_equal(model.predict_proba(images[0]).argmax(axis=-1), predicted[0])


def test_grid_search(scenes):
    search = GridSearchCV(glasstree.Segmenter(**QUICK), {"depth": [1, 2]}, cv=2)
    assert search.fit(*scenes.make()).best_score_ > 0.99


def test_parts_and_fingerprints(tmp_path, scenes):
    images, labels = scenes.make(10)
    for root, suffix in ((tmp_path / "a", ".png"), (tmp_path / "b", ".tif")):
        scenes.write(root / "train", images[:7], labels[:7], (suffix, suffix))
        scenes.write(root / "test", images[7:], labels[7:], (suffix, suffix))
    data = glasstree.Segmenter().survey(tmp_path / "a")
    assert (len(data.train), len(data.test), len(data.files)) == (7, 3, 20)
    assert glasstree.Segmenter().survey(tmp_path / "b").fingerprint == data.fingerprint
    labels[0][0, 0] = 1
    scenes.save(tmp_path / "b/train/masks/0.tif", labels[0])
    assert glasstree.Segmenter().survey(tmp_path / "b").fingerprint != data.fingerprint
    draws = [
        glasstree.Segmenter(train_fraction=0.2, seed=seed).survey(tmp_path / "a")
        for seed in (0, 0, 1)
    ]
    assert draws[0].train.names == draws[1].train.names != draws[2].train.names
    assert len(draws[0].train) == 2
    assert sorted(draws[0].train.names + draws[0].test.names) == sorted(
        data.train.names + data.test.names
    )


def test_the_built_in_set():
    data = glasstree.Segmenter().survey("textures")
    assert data.classes.names == ("brick", "grass", "gravel")
    assert np.unique(data.test.read(0)[1]).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("images", "masks"),
    [([], []), ([np.eye(9)], []), ([np.eye(9)], None), ([np.ones(9)], [np.ones(9)]), ("no", "no")],
)
def test_bad_arguments(images, masks):
    with pytest.raises(InputError):
        glasstree.Segmenter().fit(images, masks)


@pytest.mark.parametrize("name", ["format1", "format2"])
def test_a_stored_model_predicts_as_it_did(name):
    """A release that fails here has changed what users' saved models predict."""
    here = Path(__file__).parent
    model = glasstree.load(here / f"{name}.glasstree")
    assert np.array_equal(model.predict(chelsea()[::3, ::3]), Image.open(here / f"{name}.png"))


def test_without_a_test_part_the_report_shows_the_validation_images(tmp_path, scenes, cli):
    images, labels = scenes.make(files=8)
    changes = [f"{key}={value}" for key, value in (QUICK | {"validation": 0.25}).items()]
    folders = scenes.write(tmp_path, images, labels)
    assert cli("train", "segment", *folders, "-o", "m.glasstree", *changes).status == 0
    page, files = Path("m.report.html").read_text("utf-8"), sorted(Path(folders[0]).iterdir())
    shown = [mask for mask, file in zip(labels, files, strict=True) if f">{file.name}<" in page]
    counted = np.sum(glasstree.load("m.glasstree").validation_["confusion"], 1)
    assert "Validation images" in page and len(shown) == 2
    assert np.unique(shown, return_counts=True)[1].tolist() == counted.tolist()
