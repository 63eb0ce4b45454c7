"""Seeded scenes of one object, with their true attributes."""

import colorsys
import itertools
import json
import math
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.random import Generator

from whyrank.errors import InputError
from whyrank.sources.pictures.describe import ATTRIBUTES, parse_describer, phrase
from whyrank.sources.pictures.pixels import Floats, Pixels, png_bytes

_HUES = {"red": 0, "orange": 30, "yellow": 54, "green": 125, "blue": 220, "purple": 282}
_WIDTHS = {"small": (0.2, 0.33), "large": (0.46, 0.6)}  # Shares of the side.
_RADIUS_AT_UNIT_WIDTH = {"circle": 0.5, "square": math.sqrt(1 / 2), "triangle": math.sqrt(1 / 3)}

VOCABULARY = (tuple(_HUES), tuple(_WIDTHS), tuple(_RADIUS_AT_UNIT_WIDTH))
Truth = tuple[str, str, str]  # Colour, size, shape.
TRUTHS: tuple[Truth, ...] = tuple(itertools.product(_HUES, _WIDTHS, _RADIUS_AT_UNIT_WIDTH))


@dataclass(frozen=True)
class Scene:
    truth: Truth
    pixels: Pixels = field(repr=False, compare=False)


def generate(count: int, *, seed: int, hard: bool, side: int = 64) -> list[Scene]:
    """Each successive run of len(TRUTHS) scenes shows every truth once, in random order.

    A plain scene is an upright object near the middle of a pale ground. A hard one has a ground of any brightness
    with a tint, a gradient, a texture and noise, and its object lies anywhere, at any angle.
    """
    rng = np.random.default_rng([seed, hard])
    scenes: list[Scene] = []
    while len(scenes) < count:
        order = rng.permutation(len(TRUTHS))[: count - len(scenes)]
        scenes += [draw(TRUTHS[number], rng, hard=hard, side=side) for number in order]
    return scenes


def draw(truth: Truth, rng: Generator, *, hard: bool, side: int = 64) -> Scene:
    colour, size, shape = truth
    axis = (np.arange(side) + 0.5) / side
    x, y = np.meshgrid(axis, axis)
    radius = rng.uniform(*_WIDTHS[size]) * _RADIUS_AT_UNIT_WIDTH[shape]
    centre = rng.uniform(radius, 1 - radius, 2) if hard else rng.uniform(0.45, 0.55, 2)
    angle = rng.uniform(0, 2 * math.pi) if hard else math.pi / 2
    depth = _depth(shape, x - centre[0], y - centre[1], radius, angle)
    coverage = np.clip(0.5 + depth * side, 0, 1)[..., None]
    paint = _rgb(_HUES[colour] + rng.uniform(-6, 6), rng.uniform(0.7, 0.95), rng.uniform(0.78, 0.97))
    ground = _hard_ground(x, y, rng) if hard else rng.uniform(235, 255)
    picture = coverage * paint + (1 - coverage) * ground
    if hard:
        picture += rng.normal(0, rng.uniform(3, 20), picture.shape)
    return Scene(truth, np.clip(picture, 0, 255).round().astype(np.uint8))


def write_collection(folder: str | PathLike[str], *, language: str = "en", seed: int = 0, side: int = 96) -> None:
    """Write a picture of each truth, every third one hard, with a case for each and the settings to read them."""
    language = parse_describer(language).language
    rng = np.random.default_rng(seed)
    files: dict[str, bytes] = {}
    cases = []
    for number, choice in enumerate(rng.permutation(len(TRUTHS)), start=1):
        name, truth = f"scene-{number:02}.png", TRUTHS[choice]
        files[name] = png_bytes(draw(truth, rng, hard=number % 3 == 0, side=side).pixels)
        cases.append(json.dumps(_case(name, truth, language), ensure_ascii=False) + "\n")
    files["cases.jsonl"] = "".join(cases).encode()
    analyzer = "han-bigram" if language == "zh" else "english"
    files["whyrank.toml"] = f'images = "{language}"\nanalyzer = "{analyzer}"\n'.encode()
    _write_new(Path(folder), files)


def _case(name: str, truth: Truth, language: str) -> dict[str, object]:
    return {
        "id": "-".join(truth),
        "query": phrase(*truth, language),
        "relevant": {name: 1},
        "attributes": {name: dict(zip(ATTRIBUTES, truth, strict=True))},
    }


def _write_new(folder: Path, files: dict[str, bytes]) -> None:
    for name in files:
        if (folder / name).exists():
            raise InputError("this file would be overwritten. Choose an empty folder.", file=folder / name)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def _depth(shape: str, x: Floats, y: Floats, radius: float, angle: float) -> Floats:
    """How far inside the outline each point lies; negative outside."""
    if shape == "circle":
        distance: Floats = np.hypot(x, y)
        return radius - distance
    corners = 4 if shape == "square" else 3
    normals = angle + 2 * math.pi * np.arange(corners) / corners
    reach: Floats = np.max([x * math.cos(normal) + y * math.sin(normal) for normal in normals], axis=0)
    depth: Floats = radius * math.cos(math.pi / corners) - reach
    return depth


def _hard_ground(x: Floats, y: Floats, rng: Generator) -> Floats:
    tint = _rgb(rng.uniform(0, 360), rng.uniform(0, 0.35), rng.uniform(0.1, 0.95))
    gradient = (x - 0.5) * rng.uniform(-60, 60) + (y - 0.5) * rng.uniform(-60, 60)
    vignette = -rng.uniform(0, 70) * ((x - 0.5) ** 2 + (y - 0.5) ** 2)
    across, down = rng.uniform(-45, 45, 2)
    textures = (np.sin(across * x + down * y), np.sign(np.sin(across * x) * np.sin(down * y)))
    texture = rng.uniform(0, 16) * textures[rng.integers(2)]
    ground: Floats = tint + (gradient + vignette + texture)[..., None]
    return ground


def _rgb(hue: float, saturation: float, value: float) -> Floats:
    return np.array([255 * level for level in colorsys.hsv_to_rgb(hue / 360 % 1, saturation, value)])
