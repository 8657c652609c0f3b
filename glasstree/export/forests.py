"""A forest's PyTorch module as an ONNX graph."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import onnx
import torch
from onnxscript import opset18, optimizer

from glasstree.export.graph import OPSET

_FREE_AXES = {
    "image": {0: "images", 2: "rows", 3: "columns"},
    "boxes": {0: torch.export.Dim.DYNAMIC},
}


def traced(
    module: torch.nn.Module, examples: Mapping[str, torch.Tensor], output: str
) -> onnx.ModelProto:
    """examples: by the inputs' names.

    PyTorch would fix an axis whose example has the size 1, or the size that it is resized to.
    """
    with _quiet():
        program = torch.onnx.export(
            module,
            tuple(examples.values()),
            input_names=list(examples),
            output_names=[output],
            dynamic_shapes=[_FREE_AXES[name] for name in examples],
            custom_translation_table={torch.ops.aten.log_sigmoid.default: _log_sigmoid},
            opset_version=OPSET,
            verbose=False,
            optimize=False,
        )
    assert program
    # The rest of the optimiser takes seconds, for what a runtime does anyway.
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    graph: onnx.ModelProto = program.model_proto
    return graph


def _log_sigmoid(logits: Any) -> Any:
    """PyTorch's own translation is log(sigmoid(x)), which gives NaN at a node that is sure."""
    return opset18.Neg(opset18.Softplus(opset18.Neg(logits)))


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of packages that the model does not use, and of its own deprecations."""
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        log.setLevel(level)
