"""A model of a picture's background: a smooth surface of colour, and how the background strays from it."""

from dataclasses import dataclass

import numpy as np

from whyrank.vision.pixels import Floats, Mask

_LEAST_DEVIATION = 5.0  # In levels. Even a flawless background is allowed this much, for rounding and compression.
_OUTLIER = 3.0  # A sample this many times further out than the median sample belongs to something else.
_MOST_SAMPLES = 2000
_FIT_TERMS = (3, 3, 6, 6)  # A plane first: a quadratic would bend towards an object that touches the edge.


@dataclass(frozen=True)
class Background:
    surface: Floats  # The expected colour at each pixel.
    whitening: Floats  # Scales colour differences to deviations, so that what a texture varies counts for little.

    def deviation(self, colours: Floats) -> Floats:
        """How far a picture, or one colour, lies from the background at each pixel: a Mahalanobis vector."""
        return (colours - self.surface) @ self.whitening


def border(height: int, width: int) -> Mask:
    band = max(1, min(height, width) // 16)
    mask = np.ones((height, width), dtype=bool)
    mask[band:-band, band:-band] = False
    return mask


def fit_background(colours: Floats, where: Mask) -> Background:
    """Fit a quadratic surface, which follows gradients and vignettes, by trimmed least squares."""
    terms = _quadratic_terms(*where.shape)
    places = np.flatnonzero(where)
    places = places[np.linspace(0, len(places) - 1, min(len(places), _MOST_SAMPLES)).astype(int)]
    samples, sample_terms = colours.reshape(-1, 3)[places], terms[places]
    residuals = samples - np.median(samples, axis=0)
    for count in _FIT_TERMS:
        kept = _inliers(residuals)
        weights = np.linalg.lstsq(sample_terms[kept, :count], samples[kept], rcond=None)[0]
        residuals = samples - sample_terms[:, :count] @ weights
    residuals = residuals[_inliers(residuals)]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    return Background((terms @ weights).reshape(colours.shape), axes / np.sqrt(variances + _LEAST_DEVIATION**2))


def _inliers(residuals: Floats) -> Mask:
    distances = np.linalg.norm(residuals, axis=1)
    kept: Mask = distances <= _OUTLIER * np.median(distances) + _LEAST_DEVIATION
    return kept


def _quadratic_terms(height: int, width: int) -> Floats:
    x, y = (axis.ravel() for axis in np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height)))
    return np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])
