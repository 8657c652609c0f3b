"""ONNX Runtime against `predict`."""

import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

from evo.cascade import Cascade
from evo.planes import Planes
from evo.signals import LUMA, SIGNALS
from evo.trees import Plane
from glasstree import Segmenter, load
from glasstree.export.canvas import GraphCanvas
from glasstree.export.graph import Graph, Value, stack
from glasstree.export.intake import windowed
from glasstree.export.segment import to_onnx
from glasstree.images.window import Window
from tests.evo.test_backends import random_stage, random_taps

QUICK = {"preset": "paper", "population": 8, "generations": 3, "device": "cpu"}
SHAPES = [(1, 1), (7, 2), (45, 61)]


def run(build, **feeds):
    graph = Graph()
    inputs = [Value(graph, name, array.dtype) for name, array in feeds.items()]
    result = graph.output("result", build(*inputs), None)
    model = graph.model([value.described() for value in inputs], [result])
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)[0]


def as_batch(*images):
    return np.stack([np.atleast_3d(image).transpose(2, 0, 1) for image in images], dtype=np.float32)


def check(model, *images):
    session = onnxruntime.InferenceSession(to_onnx(model))
    for image in images:
        labels, probabilities, _ = session.run(None, {"image": as_batch(image)})
        np.testing.assert_array_equal(labels[0], model.predict(image), strict=True)
        expected = model.predict_proba(image)
        np.testing.assert_allclose(probabilities[0].transpose(1, 2, 0), expected, atol=1e-6)


def noise(shape, dtype=np.uint8, seed=0):
    return (255 * np.random.default_rng(seed).random(shape)).astype(dtype)


def fitted(image, legend=(0, 1), **settings):
    first = np.atleast_3d(image)[..., 0]
    bounds = np.quantile(first, np.arange(1, len(legend)) / len(legend))
    mask = np.array(legend)[np.digitize(first, bounds)]
    return Segmenter(**QUICK, **settings).fit([image], [mask])


def random_cascade(rng, classes, pruning=0.2):
    """Two stages that read every signal of a colour image, with values of a few nats."""
    stages = []
    for later in (False, True):
        planes = tuple(
            Plane(name, int(rng.integers(classes) if signal.staged else LUMA), 2 ** (number % 4))
            for number, (name, signal) in enumerate(SIGNALS.items())
            if later or not signal.staged
        )
        stage = random_stage(rng, random_taps(rng, 80, len(planes), 9), 4, 4, 8, classes, pruning)
        small = {"values": stage.values >> 9, "offsets": stage.offsets >> 14}
        stages.append(replace(stage, planes=planes, **small))
    return Cascade(3, tuple(stages))


@pytest.mark.parametrize("shape", SHAPES)
def test_every_signal_gives_the_same_planes(shape):
    image = noise((3, *shape))
    image[:, 20:, 30:] = 255 * (image[:, 20:, 30:] > 128)
    scores = np.random.default_rng(0).integers(-400, 400, (3, *shape), np.int32)
    planes = [
        Plane(name, channel, scale)
        for name, signal in SIGNALS.items()
        for channel, scale in ((1, 1), (2 if signal.staged else LUMA, 8))
    ]

    def draw(image, scores):
        canvas = GraphCanvas([image.take([channel]).cast(np.int32) for channel in range(3)])
        canvas.scores = [scores.take([label]) for label in range(3)]
        return stack([canvas.draw(plane) for plane in planes], 1)

    native = Planes(image)
    native.advance(scores)
    (drawn,) = run(draw, image=image, scores=scores)
    for plane, ours, expected in zip(planes, drawn, native.draw(planes), strict=True):
        np.testing.assert_array_equal(ours, expected, err_msg=str(plane), strict=True)


def test_the_window_gives_the_same_levels():
    window = Window((0, 97.3, -0.01, 3e3), (255, 40_111.7, 1.2, 6e4), (False, True, True, False))
    odd = [np.nan, np.inf, -np.inf, -1e30, 1e30]
    values = np.concatenate([np.arange(2**16), np.linspace(-0.1, 1.3, 10**6), odd], dtype="f4")
    image = np.broadcast_to(values, (4, 1, len(values)))
    (levels,) = run(lambda image: stack(windowed(image, window), 1), image=image[None].copy())
    np.testing.assert_array_equal(levels, window.apply(image))


@pytest.mark.parametrize(
    ("classes", "pruning", "matrix"), [(4, 0.3, False), (4, 0.3, True), (2, 1, None)]
)
def test_a_cascade_gives_the_same_scores_at_any_size_and_in_batches(
    classes, pruning, matrix, monkeypatch
):
    if matrix is not None:
        monkeypatch.setattr("glasstree.export.trees._suits_a_matrix", lambda stage: matrix)
    model = fitted(noise((30, 30, 3)), range(classes))
    cascade = random_cascade(np.random.default_rng(classes), classes, pruning)
    model.cascade_ = replace(cascade, sure=40 * (matrix is not False))
    session = onnxruntime.InferenceSession(to_onnx(model))
    for shape in SHAPES:
        batch = as_batch(*(noise((*shape, 3), seed=seed) for seed in range(3)))
        expected = [model.cascade_.scores(image) for image in batch.astype(np.uint8)]
        np.testing.assert_array_equal(session.run(["scores"], {"image": batch})[0], expected)


@pytest.mark.parametrize(
    ("make", "legend"),
    [
        (noise, (0, 1)),
        (lambda shape: noise(shape, np.uint16) ** 2 // 9 + 100, (0, 7, 300)),
        (lambda shape: (noise(shape, float) / 255) ** 9 - 0.2, (0, 1)),
        (lambda shape: noise((*shape, 3)), np.array([(0, 0, 0), (255, 0, 0), (0, 0, 255)], "u1")),
    ],
    ids=["8-bit", "16-bit", "dark float", "colour with colour masks"],
)
def test_labels_equal_predict(make, legend):
    check(fitted(make((40, 40)), legend), make((33, 57)), make((5, 6)))


def test_a_deep_tree():
    check(fitted(noise((40, 40)), depth=12), noise((33, 57)))


def test_resizing_is_included():
    model = fitted(noise((70, 50, 3)), resize=32)
    model.cascade_ = random_cascade(np.random.default_rng(0), 2)
    shapes = [(32, 20), (64, 48), (97, 211), (9, 5), (1, 300)]
    check(model, *(noise((*shape, 3)) for shape in shapes))


def test_export_after_training_with_the_default_preset(cli, tmp_path):
    image = noise((64, 64))
    small = {"stages": 2, "trees": 2, "steps": 20, "pixels": 2000, "rounds": 0, "device": "cpu"}
    Segmenter(**small).fit([image], [image > 150]).save("model.glasstree")
    assert cli("export", "model.glasstree", "-o", "model.onnx").status == 0

    onnx.checker.check_model("model.onnx", full_check=True)
    session, model = onnxruntime.InferenceSession("model.onnx"), load("model.glasstree")
    Image.fromarray(other := noise((50, 70), seed=1)).save("other.png")
    assert cli("predict", "model.glasstree", "other.png", "-o", "masks").status == 0
    ((labels,),) = session.run(["labels"], {"image": as_batch(other)})
    np.testing.assert_array_equal(labels, Image.open(tmp_path / "masks/other.png"))
    named = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    assert named == list(model.classes_.names)
