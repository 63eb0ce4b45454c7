"""The pictures of the `images` demo, described in Chinese."""

from pathlib import Path

from whyrank.cli.demos.images import show_pictures
from whyrank.cli.demos.tour import Tour
from whyrank.examples.scenes import write_collection


def write(folder: Path) -> None:
    write_collection(folder, language="zh")


def show(tour: Tour) -> None:
    show_pictures(tour, "images-zh", "红色小圆形", "zh")
