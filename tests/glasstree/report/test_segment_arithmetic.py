"""What an explanation says is what the model computes."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from evo.cascade import Cascade
from evo.kernels.reference import ReferenceBackend
from evo.planes import Planes
from evo.trees import Plane, Stage
from glasstree.segment.explain.importance import importance
from glasstree.segment.explain.names import Names
from glasstree.segment.explain.outline import Outline
from glasstree.segment.explain.pages import pixel
from glasstree.segment.explain.path import trace
from glasstree.segment.explain.scene import Area, Scene, densest


def scene_of(model, image):
    with model.open(image) as stack:
        view = model.intake_.view(stack)
        return Scene.of(model.cascade_, view.read, view.shape, Area(0, 0, *view.shape))


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**16),
    shape=st.tuples(st.integers(1, 7), st.integers(1, 12)),
    stages=st.integers(1, 3),
    channels=st.sampled_from([1, 2, 3]),
    classes=st.integers(2, 4),
)
def test_every_pixels_path_and_label_are_predicts(models, seed, shape, stages, channels, classes):
    rng = np.random.default_rng(seed)
    model = models.cascade(rng, stages, channels=channels, classes=classes, sure=seed % 2 * 60)
    image = models.image(rng, shape, channels)
    scene, predicted, naive = scene_of(model, image), model.predict(image), ReferenceBackend()
    flow = list(model.cascade_.flow(Planes(scene.image), naive))
    leaves = [
        naive.scores(planes, stage.leaf_finder())
        for (planes, _), stage in zip(flow, model.cascade_.stages, strict=True)
    ]
    chances, names = model.predict_proba(image), Names.of(model)
    for row, column in np.ndindex(shape):
        facts = trace(scene, names, row, column)
        label = model.classes_.names.index(facts[-1]["label"])
        assert model.classes_.values[label] == predicted[row, column]
        assert facts[-1]["probabilities"] == pytest.approx(chances[row, column])
        leads = [np.ptp(np.sort(scores[:, row, column])[-2:]) for _, scores in flow[:-1]]
        run = 1 + sum(not 0 < model.cascade_.sure <= lead for lead in leads)
        for told, stage, reached in zip(
            facts, model.cascade_.stages[:run], leaves[:run], strict=True
        ):
            for tree, link, leaf in zip(told["trees"], stage.roots, reached, strict=True):
                for step in tree["path"]:
                    products = sum(tap["value"] * tap["weight"] for tap in step["taps"])
                    assert (step["node"], step["sum"]) == (link + 1, step["bias"] + products)
                    link = stage.children[link, int(step["sum"] > 0)]
                assert tree["leaf"] - 1 == ~link == leaf[row, column]


@pytest.mark.parametrize("resize", [None, 100, 400])
def test_one_pixel_of_a_large_image_is_explained_from_its_surroundings_alone(models, resize):
    rng = np.random.default_rng(0)
    model, image = models.cascade(rng, classes=3, resize=resize), models.image(rng, (150, 260))
    assert 2 * model.cascade_.reach < 150
    chances = model.predict_proba(image)
    for row, column in [
        (0, 0),
        (149, 259),
        (0, 130),
        (75, 259),
        *rng.integers(150, size=(12, 2)).tolist(),
    ]:
        _, facts = pixel(model, image, row, column)
        assert facts["probabilities"] == pytest.approx(chances[row, column])
        assert facts["label"] == model.classes_.names[chances[row, column].argmax()]


def stump(planes, weights):
    """One node that reads the middle of each plane."""
    taps = np.array([(at, 0, 0) for at in range(len(planes))], np.int32)
    return Stage(
        tuple(planes),
        taps,
        np.arange(len(planes), dtype=np.int16)[None],
        np.array([weights], np.int16),
        np.zeros(1, np.int32),
        np.array([[-1, -2]], np.int32),
        np.zeros(1, np.int32),
        np.array([[128, 0], [0, 128]], np.int32),
        np.zeros(2, np.int32),
        np.array([[0.4, 0.1], [0.2, 0.3]], np.float32),
    )


def test_a_plane_that_never_varies_gets_no_credit_for_its_large_weight(models):
    rng = np.random.default_rng(0)
    model, image = models.untrained(rng, 2, 2), models.image(rng, (40, 40), 2)
    first = stump([Plane("level", 0), Plane("level", 1)], [255, 3])
    model.cascade_ = Cascade(2, (first, stump([Plane("belief", 1)], [1])))
    image[..., 0] = 128
    scene = Scene.of(
        model.cascade_, lambda *_: image.transpose(2, 0, 1), (40, 40), Area(0, 0, 40, 40)
    )
    assert importance(scene) == {Plane("level", 1): 1}
    outline = Outline(first, 0, Names.of(model))
    assert outline.ranked(0)[0] == Plane("level", 0)
    assert replace(outline, scene=scene).ranked(0)[0] == Plane("level", 1)


def test_a_stage_that_scores_no_pixel_gets_no_credit(models):
    rng = np.random.default_rng(0)
    model, image = models.untrained(rng, 2, 2), models.image(rng, (40, 40), 2)
    stages = tuple(stump([Plane("level", channel)], [1]) for channel in (0, 1))
    for sure, channel in (128, 0), (129, 1):
        model.cascade_ = Cascade(2, stages, sure)
        assert importance(scene_of(model, image)) == {Plane("level", channel): 1}
        assert ("were sure already" in model.explain(image, stage=2).html) == (sure == 128)


def test_a_tree_shows_each_leafs_share_and_purity(models):
    model = models.untrained(np.random.default_rng(0), 1, 2)
    model.cascade_ = Cascade(1, (stump([Plane("level")], [1]),))
    drawn = model._repr_html_()
    assert drawn.count(">50% of px<") == 2
    assert drawn.index(">80% pure<") < drawn.index(">60% pure<")


def test_the_crop_goes_where_the_trouble_is():
    trouble = np.zeros((300, 500))
    trouble[200:240, 30:70], trouble[10:20, 400:410] = 1, 2
    assert densest(trouble, 40) == (220, 50)


def test_the_command_prints_a_pixel_as_text_and_as_json(models, cli):
    rng = np.random.default_rng(0)
    model, image = models.full_tree(rng, 3), models.image(rng, (20, 30))
    model.save("tree.glasstree")
    Image.fromarray(image).save("image.png")
    command = "explain", "tree.glasstree", "image.png", "--pixel"
    facts = json.loads(cli(*command, "0,29", "--json").out)
    root = facts["stages"][0]["trees"][0]["path"][0]
    patch = np.pad(image.astype(int) - 128, 2, "symmetric")[:5, 29:]
    stage = model.cascade_.stages[0]
    assert root["sum"] == patch.ravel() @ stage.weights[0] + stage.biases[0]
    assert f"{root['sum']:+,}" in cli(*command, "0,29").out
    refused = cli(*command, "29,0")
    assert refused.status == 2
    assert "row from 0 to 19" in refused.err
