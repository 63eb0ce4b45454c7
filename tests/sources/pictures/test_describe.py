"""Pictures here are drawn with Pillow in CSS colours, and share no code with the scene generator."""

import io
import itertools
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw

from whyrank.errors import InputError
from whyrank.sources.pictures.describe import parse_describer

SHADES = {
    "red": ["red", "crimson", "firebrick"],
    "orange": ["darkorange", "#e67e22"],
    "yellow": ["gold", "yellow"],
    "green": ["green", "limegreen", "seagreen"],
    "blue": ["blue", "royalblue", "dodgerblue"],
    "purple": ["purple", "darkviolet", "rebeccapurple"],
}
GROUNDS = ["white", "black", "gray", "beige", "lightblue", "#202838", "silver"]


def drawn(rng, colour, size, shape, side):
    scale = int(rng.choice([1, 3]))  # Without and with antialiasing.
    height, width = side * scale, int(side * rng.choice([1, 1.5])) * scale
    image = Image.new("RGB", (width, height), str(rng.choice(GROUNDS)))
    across = height * (rng.uniform(0.26, 0.32) if size == "small" else rng.uniform(0.5, 0.62))
    radius = across * {"circle": 0.5, "square": 0.707, "triangle": 0.577}[shape]
    centre = rng.uniform(radius, width - radius), rng.uniform(radius, height - radius)
    pen, fill = ImageDraw.Draw(image), str(rng.choice(SHADES[colour]))
    if shape == "circle":
        pen.circle(centre, radius, fill=fill)
    else:
        pen.regular_polygon((*centre, radius), 4 if shape == "square" else 3, rng.uniform(0, 360), fill=fill)
    levels = np.array(image.reduce(scale))
    noisy = np.clip(levels + rng.normal(0, rng.choice([0, 10]), levels.shape), 0, 255).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(noisy).save(file, str(rng.choice(["PNG", "JPEG"])), quality=80)
    return np.array(Image.open(file))


def polygon(points, fill="red", ground="white"):
    image = Image.new("RGB", (100, 100), ground)
    ImageDraw.Draw(image).polygon(points, fill=fill)
    return np.array(image)


def square(width, **colours):
    return polygon([(20, 20), (19 + width, 20), (19 + width, 19 + width), (20, 19 + width)], **colours)


def say(pixels, spec="en"):
    return parse_describer(spec).describe(pixels).phrase


@pytest.mark.parametrize("side", [32, 64, 150])
def test_pictures_from_another_generator_are_described(side):
    rng = np.random.default_rng(side)
    truths = list(itertools.product(SHADES, ["small", "large"], ["circle", "square", "triangle"])) * 2
    assert np.mean([say(drawn(rng, *truth, side)) == " ".join(truth) for truth in truths]) >= 0.95


def test_large_starts_at_two_fifths_of_the_side():
    assert (say(square(39)), say(square(40))) == ("red small square", "red large square")


def test_the_mask_is_exactly_the_object():
    pixels = square(30)
    assert np.array_equal(parse_describer("en").describe(pixels).mask, pixels[..., 1] == 0)


def test_chinese_changes_the_phrase_and_not_the_attributes():
    seen = parse_describer("zh").describe(square(30))
    assert (seen.phrase, seen.colour, seen.size, seen.shape) == ("红色小正方形", "red", "small", "square")


def test_the_fixed_threshold_takes_a_dark_background_for_the_object():
    assert say(square(30), "en:fixed") == "red small square"
    assert say(square(30, ground="gray"), "en:fixed") == "grey large square"
    assert say(square(30, ground="gray"), "en:adaptive") == "red small square"


@pytest.mark.parametrize(
    ("fill", "ground", "colour"),
    [
        ("black", "white", "black"),
        ("white", "navy", "white"),
        ("gray", "white", "grey"),
        ("pink", "black", "pink"),
        ("saddlebrown", "white", "brown"),
        ("cyan", "white", "cyan"),
        ("red", "green", "red"),
    ],
)
def test_other_colours_are_named(fill, ground, colour):
    assert say(square(30, fill=fill, ground=ground)) == f"{colour} small square"


@pytest.mark.parametrize(
    ("points", "shape"),
    [
        ([(10, 10), (80, 10), (10, 60)], "triangle"),
        ([(0, 0), (50, 0), (50, 50), (0, 50)], "square"),
        ([(10, 30), (90, 30), (90, 60), (10, 60)], "rectangle"),
        ([(50 + 40 * np.cos(t / 10), 50 + 20 * np.sin(t / 10)) for t in range(63)], "ellipse"),
        ([(10, 10), (25, 10), (25, 70), (70, 70), (70, 10), (85, 10), (85, 85), (10, 85)], "blob"),
    ],
)
def test_uneven_and_cornered_shapes_are_named(points, shape):
    assert parse_describer("en").describe(polygon(points)).shape == shape


@pytest.mark.parametrize("noise", [0, 25])
@pytest.mark.parametrize("shape", [(1, 1), (2, 90), (32, 32), (120, 90)])
def test_an_empty_picture_has_no_object(shape, noise):
    ramp = np.linspace(90, 160, shape[1])[:, None]
    pixels = np.clip(ramp + np.random.default_rng(0).normal(0, noise, (*shape, 3)), 0, 255).astype(np.uint8)
    with pytest.raises(InputError, match="no object found"):
        say(pixels)


@pytest.mark.parametrize("spec", ["", "fr", "en:", "en:otsu", "fixed", "en:fixed:fixed"])
def test_a_bad_spec_names_the_choices(spec):
    with pytest.raises(InputError, match="Use en or zh"):
        parse_describer(spec)


def test_parsing_a_spec_loads_neither_scipy_nor_pillow():
    code = "import sys, whyrank.sources.pictures.describe; sys.exit('scipy' in sys.modules or 'PIL' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
