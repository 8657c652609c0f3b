"""A classifier's side of `glasstree.contracts.Pages`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from glasstree.classify.classifier import Classifier
from glasstree.classify.dataset import Dataset
from glasstree.classify.explain.sections import Portrait
from glasstree.contracts import Record, Scores
from glasstree.errors import InputError
from glasstree.forests.images import expanded, short_name
from glasstree.report import run
from glasstree.report.charts import counted, percent
from glasstree.report.options import checked, evenly
from glasstree.report.page import Page, Section, Table, in_notebook

_MOST_RANKED = 2000
_MOST_MISTAKES, _EXAMPLES = 6, 4
_CURVES = {"Loss": "loss", "Validation accuracy": "accuracy", "Path probability": "probability"}


@dataclass(frozen=True)
class Options:
    tree: int = 1
    """Which tree of the forest, counted from 1."""
    node: int | None = None
    """Draw the tree from this node down, to unfold a branch."""
    most: int = 24
    """Of more images than this, those that the model is least sure of are shown."""


def explain(model: Classifier, inputs: Any, /, **changes: Any) -> Page:
    options = checked(Options(), changes)
    portrait = Portrait.of(model, options.tree, options.node)
    images = model.open(expanded(inputs))
    shown, which = evenly(range(len(images)), options.most), ""
    if len(shown) < len(images):
        ranked = evenly(range(len(images)), max(options.most, _MOST_RANKED))
        sureness = model.predict_proba([images.item(at) for at in ranked]).max(1)
        shown = [ranked[at] for at in np.argsort(sureness, kind="stable")[: options.most]]
        sample = f"{len(ranked):,} of the " * (len(ranked) < len(images))
        which = f" Of {sample}{len(images):,} inputs, these are the ones that it is least sure of."
    decisions = model.decisions([images.item(at) for at in shown], portrait.index)
    names = [short_name(images.name(at)) for at in shown]
    rows = []
    for name, each in zip(names, decisions, strict=True):
        best = np.argsort(-each.probabilities, kind="stable")[:2]
        ranks = [f"{portrait.looks.classes[at]} ({percent(each.probabilities[at])})" for at in best]
        rows.append([name, *ranks, " → ".join(map(str, each.nodes[:-1])), f"{each.reach[-1]:.2f}"])
    table = Table(["Image", "Class", "Second", "Path", "Path's probability"], rows)
    sections = [
        Section("The decisions", [portrait.saliency("saliency", names, decisions)]),
        portrait.tree_section(),
        portrait.routing_section(),
        Section("In numbers", [table]),
    ]
    if len(images) == 1:
        return Page(
            f"Explanation: {names[0]}", f"The model says {rows[0][1]}", portrait.summary, sections
        )
    headline = f"How the model classifies {counted(len(shown), 'image')}"
    return Page("Explanation", headline, portrait.summary + which, sections)


def report(model: Classifier, data: Dataset, record: Record, /) -> Page:
    portrait, (called, scores) = Portrait.of(model), run.scored(record)
    part = data.test if data.test and record.test else data.train
    sections = [Section("Scores", run.class_scores(portrait.looks.classes, scores, "images"))]
    if mistakes := scores.get("mistakes", [])[:_MOST_MISTAKES]:
        notes = [f"truly {each['label']}: {each['name']}" for each in mistakes]
        decisions = model.decisions([part.item(each["index"]) for each in mistakes])
        about = "The mistakes that the model was surest of. "
        figure = portrait.saliency("mistakes", notes, decisions, about)
        sections.append(Section(f"The worst {called} images", [figure]))
    typical = evenly(range(len(part.labels)), _EXAMPLES)
    decisions = model.decisions([part.item(at) for at in typical])
    figure = portrait.saliency("saliency", [short_name(part.name(at)) for at in typical], decisions)
    sections += [
        run.training(record, _CURVES, "epoch"),
        portrait.tree_section(),
        Section("Some decisions", [figure]),
        portrait.routing_section(),
    ]
    summary = portrait.summary
    if scores:
        summary = (
            f"Following only the most probable path, it is {scores['path_accuracy']:.2%}; that "
            f"path's median probability is {scores['path_probability']:.2f}. {summary}"
        )
    return run.report_page(record, data, "Accuracy {accuracy:.2%}", summary, sections)


def display(model: Classifier, /) -> str:
    return in_notebook(Portrait.of(model).drawing())


def pixel(
    model: Classifier, image: Path, row: int, column: int, /, **changes: Any
) -> tuple[str, Scores]:
    raise InputError("--pixel is for segmenters; this model classifies whole images. Use -o DIR.")
