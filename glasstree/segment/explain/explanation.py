"""The page about images, and the text about one pixel."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from cluster.allocation import cores
from evo.cascade import Cascade
from evo.source import VOID
from glasstree.contracts import Scores
from glasstree.errors import InputError
from glasstree.images.resampling import resample
from glasstree.report import charts
from glasstree.report.charts import counted, percent
from glasstree.report.colours import MUTED
from glasstree.report.drawing import Drawing, column, flow, picture, row, text
from glasstree.report.options import checked, index_of
from glasstree.report.page import WIDTH, Block, Figure, Page, Section, Text
from glasstree.segment.explain import maps, path
from glasstree.segment.explain.inspector import inspector
from glasstree.segment.explain.names import Names
from glasstree.segment.explain.options import Options
from glasstree.segment.explain.scene import Area, Scene, densest
from glasstree.segment.explain.sections import Portrait
from glasstree.segment.explain.subjects import Subject, seen_at, slice_name, subjects
from glasstree.segment.segmenter import Segmenter

log = logging.getLogger(__name__)

_MOST_BYTES = 9_500_000
_CROP_SIDE, _FLOW_SIDE = 256, 640
_UNCROPPED = 320
"""An image up to this side can be clicked all over."""
_UNSURE = 0.25
"""A pixel is called unsure with more doubt than this."""
_HOW_TO_CLICK = (
    "Click a pixel, or move with the arrow keys. The page redoes the model's own whole-number "
    "arithmetic for it. A circle is a tap, as wide as what it reads; red ones push the pixel right "
    "and blue ones left."
)


def explain(model: Segmenter, inputs: Any, /, **changes: Any) -> Page:
    """Of several inputs, the one with the most errors or doubt is explained in full."""
    options = checked(Options(), changes)
    portrait = Portrait.of(model, options)
    worst, cards, sampled = None, [], False
    for subject, skipped in subjects(model, inputs, options):
        for note in subject.view.notes:
            log.warning("%s %s.", subject.name, note)
        cards.append((subject.trouble.mean(), _card(subject, portrait.names)))
        if worst is None or cards[-1][0] > worst.trouble.mean():
            worst = subject
        sampled |= skipped
    assert worst is not None
    scene, names, portrait = worst.scene, portrait.names, portrait.judged_by(worst.scene)
    crop, start = _focus(worst, options)
    result = _result(worst, names, crop, options)
    sections = [
        portrait.model_section(every_stage=True),
        portrait.flow_section(scene, scene.area.round(*crop.middle, _FLOW_SIDE)),
        portrait.importance_section(scene),
    ]
    summary = portrait.summary
    if len(cards) > 1:
        reason = "is least sure of" if worst.truth is None else "gets most wrong"
        chosen = ", taken at even steps from the inputs" * sampled
        summary += f" Of {counted(len(cards), 'image')}{chosen}, this is the one that it {reason}."
        drawn = [card for _, card in sorted(cards, key=lambda card: -card[0])]
        gallery = maps.keyed(flow(drawn, WIDTH, 22, 14), names, _card_layers(worst))
        caption = "The hardest image comes first. To explain another in full, give it alone."
        sections.append(Section("All the images", [Figure("images", gallery, caption)]))
    room = _MOST_BYTES - len(Page("", "", "", [result, *sections]).html)
    widget, fitted = inspector(worst, portrait.outlines, crop, start, max(room, _MOST_BYTES // 4))
    how = _HOW_TO_CLICK + " An underlined tap leads to the stage before." * (len(scene.scores) > 1)
    sections[:0] = [
        result if fitted == crop else _result(worst, names, fitted, options),
        Section("Click a pixel", [Text(how), widget]),
    ]
    return Page(f"Explanation: {worst.name}", _headline(worst, names), summary, sections)


def pixel(
    model: Segmenter, image: Path, row: int, column: int, /, **changes: Any
) -> tuple[str, Scores]:
    options, names = checked(Options(), changes), Names.of(model)
    with model.open(image) as stack:
        if len(stack) > 1 and options.slice is None:
            raise InputError(f"{stack.name} has {len(stack)} slices. Choose one with slice=N.")
        index = index_of("slice", 1 if options.slice is None else options.slice, len(stack))
        name, view = slice_name(stack.name, stack, index), model.intake_.view(stack, index)
        seen = seen_at(name, view, row, column)
        blended = 2 + max(view.shape) // min(view.native) if view.shape != view.native else 0
        area = Area(*seen, 1, 1).grown(blended, Area(0, 0, *view.shape))
        scene = Scene.of(model.cascade_, view.read, view.shape, area, cores())

    def read(rows: slice, columns: slice) -> Any:
        sides = rows.stop - rows.start, columns.stop - columns.start
        return scene.cut(scene.scores[-1], Area(rows.start, columns.start, *sides))

    scores = resample(read, view.shape, view.native, *Area(row, column, 1, 1).slices())[:, 0, 0]
    stages = path.trace(scene, names, *seen)
    notes = [f"{name} {note}." for note in (*view.notes, *_resizing(view.shape, view.native))]
    if len(stages) < len(scene.scores):
        notes.append(
            f"Stage {len(stages)} is sure of this pixel, with a lead of {model.cascade_.sure} or "
            "more, so the later stages leave it as it is."
        )
    facts = {
        "image": name,
        "row": row,
        "column": column,
        "label": names.classes[int(scores.argmax())],
        "probabilities": Cascade.probabilities(scores).tolist(),
        "classes": list(names.classes),
        "notes": notes,
        "stages": stages,
    }
    return path.in_words(facts), facts


def _resizing(shape: tuple[int, int], native: tuple[int, int]) -> list[str]:
    words = (
        f"is seen by the model at {shape[1]}×{shape[0]} pixels. Paths are those of the nearest of "
        "these pixels; a prediction blends the scores of its neighbours too"
    )
    return [words] * (shape != native)


def _focus(subject: Subject, options: Options) -> tuple[Area, tuple[int, int]]:
    """The crop, and the pixel that is chosen at first."""
    area = subject.scene.area
    side = _UNCROPPED if max(area[2:]) <= _UNCROPPED else _CROP_SIDE
    if options.at:
        start = seen_at(subject.name, subject.view, *options.at)
        return area.round(*start, side), start
    down, across = densest(subject.trouble, side)
    crop = area.round(area.top + down, area.left + across, side)
    down, across = densest(subject.trouble[crop.slices(area)], 11)
    return crop, (crop.top + down, crop.left + across)


def _headline(subject: Subject, names: Names) -> str:
    shares = np.bincount(subject.scene.labels.ravel(), minlength=len(names.classes))
    shown = sorted(range(len(names.classes) == 2, len(shares)), key=lambda at: -shares[at])[:3]
    found = ", ".join(f"{percent(shares[at] / shares.sum())} {names.classes[at]}" for at in shown)
    return f"The model finds {found}{' in the part shown' * subject.partial}; {_verdict(subject)}"


def _verdict(subject: Subject) -> str:
    if subject.truth is None:
        return f"{percent((subject.scene.doubt > _UNSURE).mean())} of pixels are in doubt"
    known = int(np.count_nonzero(subject.truth[subject.scene.area.slices()] != VOID))
    which = "pixels" if known == subject.trouble.size else "labelled pixels"
    return f"{percent(np.count_nonzero(subject.trouble >= 1) / max(known, 1))} of {which} are wrong"


def _result(subject: Subject, names: Names, crop: Area, options: Options) -> Section:
    scene, view = subject.scene, subject.view
    notes = [*view.notes, *_resizing(view.shape, view.native)]
    if subject.partial:
        top, left, rows, columns = scene.area
        notes.append(
            f"is too large to show whole. This page has rows {top} to {top + rows - 1} and columns "
            f"{left} to {left + columns - 1}; at=ROW,COL chooses another part"
        )
    caption = (
        "The image, the model's labels, and its doubt: the probability that it leaves for other "
        f"classes. A pixel is “in doubt” above {percent(_UNSURE)}."
    )
    if crop != scene.area:
        why = "is least sure" if subject.truth is None else "errs the most"
        where = "" if options.at else f", where the model {why}; at=ROW,COL moves it"
        caption += f" The frame marks the part that can be clicked{where}."
    views = maps.layers(scene, scene.area, subject.truth, names)
    blocks: list[Block] = [Text(f"{subject.name} {note}.") for note in notes]
    blocks.append(Figure("result", maps.overview(views, names, scene.area, crop), caption))
    if len(scene.scores) > 1:
        about = (
            "Labels and doubt after each stage, with the share of pixels whose label it changed."
        )
        blocks.append(Figure("stages", maps.stage_by_stage(scene, scene.area, names), about))
    return Section("The result", blocks)


def _card_layers(subject: Subject) -> list[str]:
    return ["Result", "Doubt" if subject.truth is None else "Errors"]


def _card(subject: Subject, names: Names) -> Drawing:
    views = maps.layers(subject.scene, subject.scene.area, subject.truth, names)
    pair = row([picture(views[title], 180, photo=True) for title in _card_layers(subject)], 4)
    verdict = text(_verdict(subject) + " (in part)" * subject.partial, 11, MUTED)
    return charts.titled(subject.name, column([verdict, pair]), 200)
