"""Segmenters with random trees, and a browser that notes every complaint and request."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import glasstree
from evo.cascade import Cascade
from evo.signals import menu
from evo.trees import Plane, Stage, full_trees, square_taps
from glasstree.segment import dataset
from tests.evo.test_backends import random_stage, random_taps

CLASHES = """() => {
  const clashes = [];
  const overlap = (a, b) =>
    Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top) > 0.7;
  for (const svg of document.querySelectorAll("svg")) {
    const frame = svg.getBoundingClientRect();
    for (const kinds of ["text, image", "rect[rx='5']"]) {
      const parts = [...svg.querySelectorAll(kinds)];
      const boxes = parts.map((part) => part.getBoundingClientRect());
      boxes.forEach((box, at) => {
        const out = box.left < frame.left || box.right > frame.right || box.bottom > frame.bottom;
        if (out || boxes.slice(at + 1).some((other) => overlap(box, other)))
          clashes.push(parts[at].outerHTML.slice(0, 200));
      });
    }
  }
  return clashes;
}"""


class Models:
    @staticmethod
    def image(rng, shape, channels=1):
        """Blocks with noise on them, so that planes of every scale vary."""
        blocks = rng.integers(40, 200, (*(side // 6 + 1 for side in shape), channels))
        image = blocks.repeat(6, 0).repeat(6, 1)[: shape[0], : shape[1]]
        image = (image + rng.integers(-30, 30, image.shape)).astype(np.uint8)
        return image[..., 0] if channels == 1 else image

    def untrained(self, rng, channels, classes, **settings):
        model = glasstree.Segmenter(labels="classes", **settings)
        mask = (np.indices((32, 32))[0] * classes // 32).astype(np.uint8)
        pairs = dataset.array_pairs([self.image(rng, (32, 32), channels)], [mask], None)
        data = dataset.from_pairs(pairs, [], model.settings, 0)
        model.classes_, model.intake_ = data.classes, data.intake
        return model

    def cascade(self, rng, stages=2, trees=2, depth=3, channels=1, classes=2, sure=0, **settings):
        model, built = self.untrained(rng, channels, classes, **settings), []
        for number in range(stages):
            offered = menu(channels, channels == 3, [classes - 1] * (number > 0), 8, True)
            planes = [plane for plane, _ in offered]
            planes = [planes[at] for at in rng.permutation(len(planes))[:7]]
            planes += [Plane("belief", 0, 2)] * (number > 0)
            taps = random_taps(rng, 30, len(planes), 9)
            taps[::3, 0] = len(planes) - 1
            stage = random_stage(rng, taps, trees, depth, 8, classes, pruning=0.1 * (trees > 1))
            stage.inputs[:, 0], stage.weights[:, 0] = 0, 50  # Every node reads the last plane.
            shares = rng.random(stage.values.shape, np.float32) * np.float32(
                trees / stage.values.size
            )
            values, offsets = stage.values // 256, stage.offsets // 2**15
            built.append(
                replace(stage, planes=tuple(planes), values=values, offsets=offsets, shares=shares)
            )
        model.cascade_ = Cascade(channels, tuple(built), sure)
        return model

    def full_tree(self, rng, depth, **settings):
        """As the published method has it."""
        model, nodes = self.untrained(rng, 1, 2, **settings), 2**depth - 1
        shares = rng.random((nodes + 1, 2)) ** 8
        roots, children = full_trees(1, depth)
        stage = Stage(
            (Plane("level"),),
            square_taps(0, 5),
            np.tile(np.arange(25, dtype=np.int16), (nodes, 1)),
            rng.integers(-255, 256, (nodes, 25), np.int16),
            rng.integers(-255, 256, nodes, np.int32),
            children,
            roots,
            rng.integers(-200, 200, (nodes + 1, 2), np.int32),
            np.zeros(2, np.int32),
            (shares / shares.sum()).astype(np.float32),
        )
        model.cascade_ = Cascade(1, (stage,))
        return model


@pytest.fixture(scope="session")
def models():
    return Models()


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def browse(chromium, tmp_path):
    """Open a page with all its folds. Any console message or request fails the test."""
    context, complaints = chromium.new_context(viewport={"width": 1280, "height": 900}), []

    def visit(html):
        tab, path = context.new_page(), tmp_path / "visited.html"
        path.write_text(html, encoding="utf-8")
        allowed = (path.as_uri(), "data:", "blob:")
        tab.set_default_timeout(20_000)
        tab.on("console", lambda message: complaints.append(message.text))
        tab.on("pageerror", lambda error: complaints.append(error))
        tab.on("request", lambda it: it.url.startswith(allowed) or complaints.append(it.url))
        tab.goto(path.as_uri())
        tab.evaluate("document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
        tab.clashes = lambda: tab.evaluate(CLASHES)
        return tab

    yield visit
    context.close()
    assert not complaints
