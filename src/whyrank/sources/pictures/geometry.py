"""The shape, size and colour of a separated object."""

import colorsys
import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from whyrank.sources.pictures.pixels import Floats, Mask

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
