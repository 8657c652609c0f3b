"""Correct a model for scribbles, whose classes' shares are the painter's and not the images'."""

from dataclasses import replace

import numpy as np

from evo.cascade import Cascade
from evo.search import Search
from evo.shard import Shard
from evo.split import Split
from evo.trees import NAT
from evo.views import Viewing

STRENGTH = 1.5
"""Bayes' rule asks for 1, but the predicted shares still lean towards the painted ones."""
LARGEST_SHIFT = 2.5
"""In nats. A class that is hardly predicted must not vanish."""


def correct_priors(search: Search, cascade: Cascade) -> Cascade:
    """Shift each class's score by the log of its predicted share over its labelled share."""
    labelled = search.census + search.held_census
    predicted = (
        search.total(Shard.confusion, cascade, Viewing(Split(), "training", blind=True))[0] + 1
    )
    ratios = predicted / predicted.sum() * labelled.sum() / np.maximum(labelled, 1)
    shifts = np.clip(STRENGTH * np.log(ratios), -LARGEST_SHIFT, LARGEST_SHIFT) * (labelled > 0)
    *before, last = cascade.stages
    offsets = last.offsets + np.rint(NAT * shifts).astype(np.int32)
    return Cascade(cascade.channels, (*before, replace(last, offsets=offsets)))
