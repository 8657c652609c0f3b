"""Choose a recipe on the validation data, with small soft trees that are quick to fit."""

from functools import cache

import numpy as np

from evo.cascade import Cascade
from evo.recipe import Recipe, draw_sample, tap_noise
from evo.sample import Sample
from evo.search import Search
from evo.seed import SoftTrees
from evo.settings import Flips
from evo.sparse import Moments, Reals, measure
from evo.views import Viewing

NARROW, WIDE = 32, 64
IMAGES_FOR_POSITION = 10
"""With fewer, a model could learn where the objects happen to lie in those images."""
GAIN = 0.05
"""A wider view, or position, must lower the validation loss by this share."""
HARM = 0.03
"""Flips may raise it by this share: they help a full cascade more than they help a probe."""
HURRIED = 0.1
"""With less effort than this, only position is tried out."""


def choose_recipe(search: Search, census: Reals, effort: float, device: str) -> Recipe:
    """Fill in what the settings leave open. effort: from 0 to 1."""
    given, thorough = search.settings, effort >= HURRIED and search.validates
    many = bool(search.split.images) and len(set(search.source.groups)) >= IMAGES_FOR_POSITION
    try_position = many and given.position is None
    # Planes as wide as the images would tell no pixel from another.
    largest = 1 << max(0, int(np.max(search.source.shapes) - 1).bit_length() - 1)
    try_scale = thorough and not given.scale and largest >= WIDE
    try_flips = thorough and not given.flips
    flips: Flips = given.flips or ("none" if try_flips else "mirror" if many else "all")
    recipe = Recipe(given.scale or min(NARROW, largest), flips, bool(given.position))
    if not (try_position or try_scale or try_flips):
        return recipe

    widest = Recipe(WIDE if try_scale else recipe.scale, flips, try_position or recipe.position)
    offer, cascade = widest.offer(search, staged=False), Cascade(search.source.channels)
    size, noise = effort**0.4, tap_noise(search, offer)
    held = Viewing(search.split, "validation", min(1, 1.5e6 * size / search.held_census.sum()))
    validation = draw_sample(search, cascade, offer, held, census, 50_000 * size)

    @cache
    def training(flips: Flips) -> tuple[Sample, Moments]:
        viewing = widest._replace(flips=flips).viewing(search, 5e6 * size, (4,))
        sample = draw_sample(search, cascade, offer, viewing, census, 60_000 * size)
        return sample, measure(sample.patches)

    @cache
    def loss(recipe: Recipe) -> float:
        planes = set(recipe.offer(search, staged=False).planes)
        taps = np.flatnonzero([offer.planes[plane] in planes for plane in offer.taps[:, 0]])
        sample, moments = training(recipe.flips)
        rng, shape = np.random.default_rng(0), (8, 2, search.source.classes)
        soft = SoftTrees(sample.of(taps), moments.of(taps), noise[taps], shape, rng, device)
        soft.descend(np.linspace(0, 1, max(30, round(150 * size)), endpoint=False), 1024)
        return soft.loss(validation.of(taps))

    if try_position and loss(recipe._replace(position=True)) < (1 - GAIN) * loss(recipe):
        recipe = recipe._replace(position=True)
    if try_scale and loss(recipe._replace(scale=WIDE)) < (1 - GAIN) * loss(recipe):
        recipe = recipe._replace(scale=WIDE)
    upright = recipe
    for flipped in (upright._replace(flips="mirror"), upright._replace(flips="all")):
        if not try_flips or loss(flipped) > (1 + HARM) * loss(upright):
            break
        recipe = flipped
    return recipe
