"""The pages in a real browser. The `browse` fixture also fails on any error or request."""

import math
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from PIL import Image

from glasstree.contracts import Record
from glasstree.segment.explain.pages import pixel, report
from ndf.progress import Progress

HOSTILE = ["<b>x", "$a$", "</script><img src=x onerror=alert(1)>", "WWW" * 20, "細胞の核 & \"膜'"]


def number(words):
    return int(words.replace("−", "-").replace(",", ""))


def click(tab, row, column):
    top, left, rows, columns = tab.evaluate("JSON.parse(arithmetic.textContent).crop")
    tab.wait_for_selector("#path > *")
    tab.locator("#view").scroll_into_view_if_needed()
    box = tab.locator("#view").bounding_box()
    x = box["x"] + (column - left + 0.5) * box["width"] / columns
    tab.mouse.click(x, box["y"] + (row - top + 0.5) * box["height"] / rows)


def assert_shown(tab, step):
    cells = tab.evaluate("[...taps.rows].map((row) => [...row.cells].map((it) => it.textContent))")
    assert [[name, *map(number, rest)] for name, _, _, *rest in cells] == [
        [tap["plane"], tap["value"], tap["weight"], tap["contribution"]] for tap in step["taps"]
    ]
    assert tab.inner_text("#node") == f"The taps of node {step['node']}"
    assert [number(tab.inner_text(f"#{key}")) for key in ("bias", "sum")] == [
        step["bias"],
        step["sum"],
    ]


@pytest.mark.parametrize(
    ("shape", "at", "places"),
    [
        ((5, 7), None, [(0, 6)]),
        ((400, 500), (200, 499), [(72, 244), (327, 499)]),
    ],
)
def test_a_clicked_pixel_shows_pythons_numbers(browse, models, shape, at, places):
    rng = np.random.default_rng(1)
    model, image = models.cascade(rng, channels=3, classes=3), models.image(rng, shape, 3)
    tab = browse(model.explain(image, at=at).html)
    for row, column in places:
        click(tab, row, column)
        _, facts = pixel(model, image, row, column)
        assert tab.inner_text("#verdict") == f"Row {row}, column {column} is {facts['label']}"
        assert f"{max(facts['probabilities']):.1%}" in tab.inner_text("#classes")
        for stage in facts["stages"]:
            tab.locator("#stages button").nth(stage["stage"] - 1).dispatch_event("click")
            for tree in stage["trees"]:
                tab.locator("#votes button").nth(tree["tree"] - 1).dispatch_event("click")
                assert f"Leaf {tree['leaf']}\n" in tab.inner_text("#path")
                for depth, step in enumerate(tree["path"]):
                    tab.locator("#path button").nth(depth).dispatch_event("click")
                    assert_shown(tab, step)


def test_a_sure_pixel_ends_at_its_stage(browse, models):
    rng = np.random.default_rng(1)
    model, image = models.cascade(rng, stages=3, sure=120), models.image(rng, (30, 30))
    tab, ends = browse(model.explain(image).html), set()
    for place in range(0, 30, 3):
        click(tab, place, place)
        _, facts = pixel(model, image, place, place)
        ends.add(end := len(facts["stages"]))
        assert tab.inner_text("#verdict").endswith(facts["label"])
        assert tab.inner_text("#stages [aria-pressed=true]") == f"Stage {end}"
        assert tab.is_visible("#notice") == bool(
            facts["notes"][-1:] and "sure" in facts["notes"][-1]
        )
    assert len(ends) > 1


def test_a_tap_on_the_stage_before_leads_there(browse, models):
    rng = np.random.default_rng(1)
    model, image = models.cascade(rng, trees=1), models.image(rng, (60, 60))
    tab = browse(model.explain(image).html)
    click(tab, 30, 29)
    tab.keyboard.press("ArrowRight")
    root = pixel(model, image, 30, 30)[1]["stages"][1]["trees"][0]["path"][0]
    tap = next(tap for tap in root["taps"] if tap["from_stage"])
    tab.locator("#taps button").first.click()
    there = pixel(model, image, 30 + tap["offset"][0], 30 + tap["offset"][1])[1]
    assert tab.inner_text("#stages [aria-pressed=true]") == "Stage 1"
    assert_shown(tab, there["stages"][0]["trees"][0]["path"][0])


@pytest.mark.parametrize("depth", [1, 4, 17])
def test_nothing_overlaps(browse, models, depth):
    rng = np.random.default_rng(depth)
    model, image = models.full_tree(rng, depth), models.image(rng, (30, 40))
    tab = browse(model.explain(image).html)
    click(tab, 29, 0)
    assert tab.locator("#path button").count() == depth
    assert tab.clashes() == []


def test_hostile_names_stay_text(browse, models, tmp_path):
    rng = np.random.default_rng(2)
    names = {"class_names": HOSTILE, "channel_names": HOSTILE[:2]}
    model = models.cascade(rng, depth=5, channels=2, classes=5, **names)
    files = [tmp_path / "<b>x $a$.tif", tmp_path / "\x01{0}<i>.tif"]
    for file in files:
        tifffile.imwrite(file, models.image(rng, (30, 40), 2).transpose(2, 0, 1), imagej=True)
    page = model.explain(files)
    tab = browse(page.html)
    click(tab, 3, 3)
    assert sorted(tab.locator("#classes > :nth-child(3n + 1)").all_inner_texts()) == sorted(HOSTILE)
    assert {"<b>x", "$a$", "<b>x $a$.tif"} <= set(tab.locator("svg text").all_text_contents())
    assert tab.locator("img").count() == 1
    assert tab.clashes() == []
    for figure in page.figures.values():
        ElementTree.fromstring(figure.drawing.svg())


def test_a_figure_is_saved_as_png_for_print(browse, models):
    rng = np.random.default_rng(0)
    page = models.full_tree(rng, 2).explain(models.image(rng, (20, 20)))
    tab = browse(page.html)
    with tab.expect_download() as download:
        tab.click("#figure-flow [data-save=png]")
    assert download.value.suggested_filename == "flow.png"
    assert Image.open(download.value.path()).width >= 3 * page.figures["flow"].drawing.width


def test_a_page_works_inside_a_notebook(browse, models):
    rng = np.random.default_rng(0)
    model = models.cascade(rng)
    tab = browse(model._repr_html_() + model.explain(models.image(rng, (20, 20)))._repr_html_())
    tab.frame_locator("iframe").locator("#path > *").first.wait_for()
    assert "Stage 2" in tab.locator("svg text").all_text_contents()


def test_a_report_has_the_result_then_the_worst_images_first(browse, models):
    model = models.cascade(np.random.default_rng(0), classes=3, class_names=HOSTILE[:3])
    data = model.survey("textures")
    model.intake_, test = data.intake, model.test(data)
    history = [
        Progress("evolving", step, 0, {"best_f1": step / 3000, "diversity": 1e9, "odd": math.nan})
        for step in range(2000)
    ]
    record = Record("<i>", "glasstree run '<b>x'", 4.2, history, {"seed": 0}, None, test)
    tab = browse(report(model, data, record).html)
    assert tab.inner_text("h1") == f"F1 {test['f1']:.3f} on the test set, after 4.2 s of training"
    assert tab.locator("h2").all_inner_texts()[:3] == [
        "Scores",
        "The worst test images",
        "Training",
    ]
    scores = test["classes"]["$a$"]
    assert f"$a$\t{scores['f1']:.3f}\t{scores['precision']:.3f}" in tab.inner_text("table")
    titles = tab.locator("#figure-images text[font-weight]").all_text_contents()
    assert [title[:8] for title in titles] == sorted(f"F1 {it['f1']:.3f}" for it in test["images"])
    assert tab.locator("#figure-curves polyline").count() == 2
    assert tab.inner_text("pre") == record.command
    assert tab.clashes() == []
