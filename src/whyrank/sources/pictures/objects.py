"""A picture's one object: separated from the background, and named by its colour, size and shape."""

import colorsys
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from whyrank.errors import InputError
from whyrank.sources.pictures.pixels import Floats, Mask, Pixels

# A model of a picture's background: a smooth surface of colour, and how the background strays from it.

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


FIXED_LEVEL = 160  # Under the fixed threshold, a pixel with any channel below this is object.
LEAST_CONTRAST = 3.5  # In deviations of the background. Noise and texture alone stay below it.
LEAST_AREA = 12  # In pixels. Less has no shape.


@dataclass(frozen=True)
class Figure:
    coverage: Floats  # The share of each pixel that the object covers.
    colour: tuple[float, ...]

    @property
    def mask(self) -> Mask:
        return self.coverage > 0.5


def separate(pixels: Pixels, *, adaptive: bool) -> Figure | None:
    """The picture's main object, or None."""
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (3, 4) or not pixels.size:
        raise InputError("pixels must be a uint8 array of height × width × RGB or RGBA. Use vision.pixels.load.")
    colours = pixels[..., :3].astype(np.float64)
    edge = border(*pixels.shape[:2])
    if pixels.shape[2] == 4 and pixels[..., 3].min() < 255:
        opacity = pixels[..., 3] / max(1, int(pixels[..., 3].max()))
        if np.median(opacity[edge]) < 0.5:
            return _figure(colours, opacity)
        # An opaque background with clear parts, such as rounded corners: they become more of it.
        ground = np.median(colours[edge & (opacity >= 0.5)], axis=0)
        colours = ground + opacity[..., None] * (colours - ground)
    if adaptive:
        return _adaptive(colours, edge)
    return _figure(colours, (colours.min(axis=2) < FIXED_LEVEL).astype(np.float64))


def _adaptive(colours: Floats, edge: Mask) -> Figure | None:
    """Find the object against the border's model, refit on all that is not object, then settle its outline."""
    blur = max(0.7, min(edge.shape) / 128)
    smooth = ndimage.gaussian_filter(colours, (blur, blur, 0))
    background = fit_background(smooth, edge)
    seed = _most_salient(background.deviation(smooth))
    if not seed.any():
        return None
    around = ~ndimage.maximum_filter(seed, size=2 * round(3 * blur) + 1)
    background = fit_background(smooth, around if around.any() else edge)
    colour = _median_colour(colours, seed)
    contrast = np.linalg.norm(background.deviation(smooth)[seed], axis=1)
    if np.median(contrast) < LEAST_CONTRAST:
        return None
    coverage = _coverage(colours, background, colour)
    # Blur rounds corners, so the outline gets only as much as the noise calls for.
    noise = float(np.median(np.abs(np.diff(coverage, axis=1)))) if coverage.shape[1] > 1 else 0.0
    coverage = ndimage.gaussian_filter(coverage, min(2.0, 5 * noise))
    near = ndimage.maximum_filter(seed, size=2 * round(4 * blur) + 1)
    return _figure(colours, np.clip(coverage, 0, 1) * near)


def _most_salient(deviation: Floats) -> Mask:
    """The region that stands out most, specks and thin lines aside."""
    distance = np.linalg.norm(deviation, axis=2)
    solid = ndimage.grey_opening(distance, size=max(3, min(distance.shape) // 48 | 1))
    return _heaviest_region(solid > max(_otsu_threshold(solid), LEAST_CONTRAST / 2), solid**2)


def _otsu_threshold(values: Floats) -> float:
    """The cut that leaves the greatest variance between the two classes."""
    counts, edges = np.histogram(values, bins=64, range=(0, float(values.max()) + 1))
    below, moment = np.cumsum(counts) / values.size, np.cumsum(counts * edges[1:]) / values.size
    between = (moment[-1] * below - moment) ** 2 / np.maximum(below * (1 - below), 1e-9)
    return float(edges[1:][np.argmax(between)])


def _coverage(colours: Floats, background: Background, colour: Floats) -> Floats:
    """Where each pixel lies on the line from the background (0) to the object's colour (1)."""
    direction = background.deviation(colour)
    along = np.sum(background.deviation(colours) * direction, axis=2)
    coverage: Floats = along / np.maximum(np.sum(direction**2, axis=2), 1.0)
    return coverage


def _figure(colours: Floats, coverage: Floats) -> Figure | None:
    """The largest covered region, with its holes filled and its soft rim kept."""
    region = _heaviest_region(coverage > 0.5, coverage)
    if region.sum() < LEAST_AREA:
        return None
    filled = ndimage.binary_fill_holes(region)
    rim = ndimage.maximum_filter(filled, size=3) * np.minimum(coverage, 0.5)
    kept = np.where(region, coverage, np.where(filled, 1.0, rim))
    return Figure(kept, tuple(_median_colour(colours, region).tolist()))


def _heaviest_region(mask: Mask, weights: Floats) -> Mask:
    labels, count = ndimage.label(mask)
    if not count:
        return mask
    region: Mask = labels == 1 + np.argmax(np.bincount(labels.ravel(), weights.ravel())[1:])
    return region


def _median_colour(colours: Floats, region: Mask) -> Floats:
    """Taken inside the rim, where the background does not bleed in."""
    core = ndimage.binary_erosion(region)
    colour: Floats = np.median(colours[core if core.any() else region], axis=0)
    return colour


# The shape, size and colour of a separated object.

Points = NDArray[np.complex128]

LARGE_WIDTH = 0.4  # Of the picture's shorter side.
ELONGATED = 1.5  # The ratio of its axes from which a circle is an ellipse, and a square a rectangle.
LEAST_OVERLAP = 0.86  # A cross or a star shares less than this with any known shape.
_TRACED_SIDE = 48  # A smaller object is interpolated up to this, so that its soft edge counts.

_CORNERS = {"circle": 0, "square": 4, "triangle": 3}
_AREA_AT_UNIT_WIDTH = {"circle": math.pi / 4, "ellipse": math.pi / 4, "triangle": math.sqrt(3) / 4}


def name_size(mask: Mask, shape: str) -> str:
    """Width is a diameter or a side, worked out from the area, so that rotation does not change it."""
    width = math.sqrt(mask.sum() / _AREA_AT_UNIT_WIDTH.get(shape, 1.0))
    return "large" if width >= LARGE_WIDTH * min(mask.shape) else "small"


def name_shape(coverage: Floats) -> str:
    """The regular shape that covers most of the object, once any stretch is undone."""
    points, elongation = _unstretched(_trace(coverage))
    overlaps = {shape: _overlap(points, corners) for shape, corners in _CORNERS.items()}
    shape = max(overlaps, key=overlaps.__getitem__)
    if overlaps[shape] < LEAST_OVERLAP:
        return "blob"
    if elongation >= ELONGATED:
        return {"circle": "ellipse", "square": "rectangle"}.get(shape, shape)
    return shape


def _trace(coverage: Floats) -> Mask:
    (box,) = ndimage.find_objects((coverage > 0).astype(np.int8))
    cropped = np.pad(coverage[box], 1)
    zoom = math.ceil(_TRACED_SIDE / max(cropped.shape))
    traced: Mask = ndimage.zoom(cropped, zoom, order=1, grid_mode=True, mode="nearest") > 0.5
    return traced if traced.any() else cropped > 0


def _unstretched(mask: Mask) -> tuple[Points, float]:
    """The object's points, centred, with area 1 and equal spread in all directions; and the ratio of its axes.

    This map makes every triangle equilateral, every rectangle a square and every ellipse a circle.
    """
    points = np.argwhere(mask).astype(np.float64)
    points -= points.mean(axis=0)
    variances, axes = np.linalg.eigh(points.T @ points / len(points) + np.eye(2) / 12)  # A pixel's own is 1/12.
    spread = np.sqrt(variances)
    points = points @ axes / spread * math.sqrt(spread.prod() / len(points))
    return points[:, 0] + 1j * points[:, 1], float(spread[1] / spread[0])


def _overlap(points: Points, corners: int) -> float:
    """The share of the points inside a regular polygon of area 1; with no corners, a circle."""
    if not corners:
        return float(np.mean(np.abs(points) <= math.sqrt(1 / math.pi)))
    towards_corner = np.angle(np.sum(points**corners)) / corners
    normals = np.exp(1j * (towards_corner + (2 * np.arange(corners) + 1) * math.pi / corners))
    apothem = math.sqrt(1 / (corners * math.tan(math.pi / corners)))
    return float(np.mean((points[:, None] * normals.conj()).real.max(axis=1) <= apothem))


# The everyday name of a colour.

# Each name holds up to this hue, in degrees.
_HUES = (
    (17, "red"),
    (42, "orange"),
    (70, "yellow"),
    (170, "green"),
    (192, "cyan"),
    (255, "blue"),
    (320, "purple"),
    (340, "pink"),
    (361, "red"),
)


def name_colour(red: float, green: float, blue: float) -> str:
    """Levels run from 0 to 255.

    >>> name_colour(220, 20, 60), name_colour(139, 69, 19), name_colour(128, 128, 128)
    ('red', 'brown', 'grey')
    """
    hue, saturation, value = colorsys.rgb_to_hsv(red / 255, green / 255, blue / 255)
    if saturation < 0.15 or saturation * value < 0.12:
        return "black" if value < 0.25 else "grey" if value < 0.86 else "white"
    name = next(name for end, name in _HUES if hue * 360 < end)
    if name == "orange" and value < 0.68:
        return "brown"
    if name == "red" and saturation < 0.38 and value > 0.75:
        return "pink"
    if name == "pink" and value < 0.65:
        return "purple"
    return name
