"""Assigns lesions to sites, so that no lesion kind's sites depend on the other kinds."""

from bisect import bisect
from collections.abc import Sequence

import numpy as np

from inference.lesions.insertion import LesionSite, SyntheticLesion
from inference.lesions.sites import SoftTissue, compute_separation_mm

COMMON_SITE_DIAMETER_MM = 22.0
"""All lesions up to this diameter share one list of sites, so that they lie in the same tissues."""
MAX_SITES = 300
DIAMETER_CLASS_EDGES_MM = (8.5, 12.5, 18.5)
CONTRAST_CLASS_EDGES = (3.0, 6.0)


def draw_shuffled_sites(tissue: SoftTissue, seed: Sequence[int]) -> list[LesionSite]:
    """Return up to `MAX_SITES` sites, shuffled so that any slice of them is a random sample."""
    rng = np.random.default_rng(seed)
    sites = tissue.draw_sites(rng)[:MAX_SITES]
    return [sites[index] for index in rng.permutation(len(sites))]


def place_lesions(
    sites: Sequence[LesionSite], diameter_mm: float, contrast: float, lesion_count: int
) -> list[SyntheticLesion]:
    """Return `lesion_count` lesions of one kind at consecutive `sites`, each site at most once.

    Each class of diameter and contrast starts at its own offset in `sites`, so that different
    kinds seldom share a site and can be denoised in one image.
    """
    row_count, column_count = len(DIAMETER_CLASS_EDGES_MM) + 1, len(CONTRAST_CLASS_EDGES) + 1
    row, column = (
        bisect(DIAMETER_CLASS_EDGES_MM, diameter_mm),
        bisect(CONTRAST_CLASS_EDGES, contrast),
    )
    offset = len(sites) * (row * column_count + column) // (row_count * column_count)
    rotated = [*sites[offset:], *sites[:offset]]
    return [SyntheticLesion(site, diameter_mm, contrast) for site in rotated[:lesion_count]]


def split_into_batches(lesions: Sequence[SyntheticLesion]) -> list[list[SyntheticLesion]]:
    """Return `lesions` in first-fit batches, each separated enough to share an image."""
    centres_mm = np.array([lesion.site.centre_mm for lesion in lesions])
    separations_mm = np.array([compute_separation_mm(lesion.diameter_mm) for lesion in lesions])
    batches: list[list[int]] = []
    for index in range(len(lesions)):
        distances_mm = np.linalg.norm(centres_mm - centres_mm[index], axis=1)
        too_close = distances_mm < (separations_mm + separations_mm[index]) / 2
        batch = next((batch for batch in batches if not too_close[batch].any()), None)
        if batch is None:
            batches.append([index])
        else:
            batch.append(index)
    return [[lesions[index] for index in batch] for batch in batches]
