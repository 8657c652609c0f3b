"""Time and peak memory of each feature, kind of model and interface, on generated inputs.

python -m benchmarks.timings [--kinds ...] [--cases ...] [--interfaces ...] [--inputs DIR]

It runs on Linux. The Ray jobs need what `benchmarks.testbed` needs.
"""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import tables
from benchmarks.testbed import Testbed, isolate
from benchmarks.timings.cases import CASES, EXPORTED, Case
from benchmarks.timings.inputs import KINDS, prepare
from benchmarks.timings.interfaces import FEATURES, INTERFACES, SUBMIT, run
from benchmarks.timings.meter import measure
from cluster.allocation import cores


def row(case: Case, interface: str, inputs: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as out,
        INTERFACES[interface](case, inputs, Path(out)) as steps,
    ):
        cells = {
            name: "{:.1f} / {:.2f}".format(*measure(step))
            for name, step in steps.items()
            if name != "export" or case.name in EXPORTED
        }
    given = case.inputs
    size = f"{given.count:,} × {given.shape[1]}×{given.shape[0]}×{given.channels}"
    tables.row(given.kind, case.name, size, *(cells.get(name, "") for name in FEATURES))


def empty_job(folder: Path) -> None:
    """What Ray takes by itself. The first job also starts the head's agents."""
    for _ in range(2):
        cell = "{:.1f} / {:.2f}".format(*measure(partial(run, [*SUBMIT, "true"], folder)))
    tables.row("An empty job", "", "", cell, cell, *[""] * (len(FEATURES) - 2))


def main() -> None:
    names = list(dict.fromkeys(case.name for case in CASES))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--cases", nargs="+", choices=names, default=names)
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--inputs", type=Path, help="keep the generated inputs here")
    options = parser.parse_args()
    if "ray" in options.interfaces:
        isolate()
    # A checkout gets its bytecode at first use, as installed packages do from pip.
    os.environ["PYTHONDONTWRITEBYTECODE"] = ""
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    chosen = [c for c in CASES if c.inputs.kind in options.kinds and c.name in options.cases]
    with tempfile.TemporaryDirectory(prefix="", dir="/tmp", ignore_cleanup_errors=True) as scratch:
        root = (options.inputs or Path(scratch)).absolute()
        for interface in (name for name in INTERFACES if name in options.interfaces):
            if interface == "ray":
                Testbed(Path(scratch)).start_ray("head", cores())
            tables.head(f"{interface}: seconds / GB", "Case", "Images", *FEATURES)
            if interface == "ray":
                empty_job(Path(scratch))
            for case in chosen:
                if interface in case.interfaces:
                    row(case, interface, prepare(case.inputs, root))


if __name__ == "__main__":
    main()
