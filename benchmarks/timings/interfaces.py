"""Each interface's way to train a model on a case's inputs, and then to use it on them."""

import json
import logging
import multiprocessing
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.testbed import ADDRESS
from benchmarks.timings.cases import Case
from glasstree import kinds

FEATURES = ("train", "predict", "evaluate", "explain", "export")
GLASSTREE = [sys.executable, "-m", "glasstree"]
SUBMIT = ["ray", "job", "submit", f"--address={ADDRESS}", "--"]

Steps = dict[str, Callable[[], object]]


@contextmanager
def cli(case: Case, inputs: Path, out: Path) -> Iterator[Steps]:
    """Whole commands. Each training makes a new MLflow store, as a user's first one does."""
    data, model = inputs / "data", out / "model.glasstree"
    settings = [f"{key}={value}" for key, value in case.settings.items()]
    commands = {
        "train": [case.inputs.kind, data, "-o", model, *settings],
        "predict": [model, _images(data), "-o", "predicted"],
        "evaluate": [model, data],
        "explain": [model, _images(data), "-o", "explained"],
        "export": [model, "-o", "model.onnx"],
    }
    yield {name: partial(run, [*GLASSTREE, name, *rest], out) for name, rest in commands.items()}


@contextmanager
def ray(case: Case, inputs: Path, out: Path) -> Iterator[Steps]:
    """Jobs on a head that is up already. Only these two commands use the cluster."""
    data, config, model = inputs / "data", out / "job.yaml", out / "job" / "model.glasstree"
    config.write_text(json.dumps({"kind": case.inputs.kind, "data": str(data)} | case.settings))
    predict = ["predict", model, _images(data), "-o", out / "predicted", "cluster.address=auto"]
    yield {
        "train": partial(run, [*SUBMIT, *GLASSTREE, "run", config, f"--out={out}"], out),
        "predict": partial(run, [*SUBMIT, *GLASSTREE, *predict], out),
    }


@contextmanager
def python(case: Case, inputs: Path, out: Path) -> Iterator[Steps]:
    """Calls in one new process, on arrays. An import counts for the first call that needs it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        process.submit(_open, case, inputs, out).result()
        yield {name: lambda name=name: process.submit(_call, name).result() for name in FEATURES}


INTERFACES = {"cli": cli, "python": python, "ray": ray}

_calls: Steps = {}


def _open(case: Case, inputs: Path, out: Path) -> None:
    logging.disable(logging.WARNING)
    images, labels = (list(np.load(inputs / f"{name}.npy")) for name in ("images", "labels"))
    model = kinds.find(case.inputs.kind).estimator(**case.settings)
    _calls.update(
        train=lambda: model.fit(images, labels),
        predict=lambda: model.predict(images),
        evaluate=lambda: model.score(images, labels),
        explain=lambda: model.explain(images).save(out / "report.html"),
        export=lambda: model.export(out / "model.onnx"),
    )


def _call(name: str) -> None:
    _calls[name]()


def _images(data: Path) -> Path:
    return data / "images" if (data / "images").is_dir() else data


def run(command: list[str | Path], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
