"""Generated pictures of one object each, described from their pixels."""

from dataclasses import asdict
from pathlib import Path

from whyrank.cli.demos.tour import Tour
from whyrank.examples.comparison import compare_describers
from whyrank.examples.scenes import write_collection


def write(folder: Path) -> None:
    write_collection(folder)


def show_pictures(tour: Tour, name: str, query: str, language: str) -> None:
    tour.tell("A picture's text is a phrase worked out from its pixels, and is ranked like any other text.")
    tour.run(f'search {name} "{query}" -k 2')
    tour.run(f"eval {name} -k 1 --images {language}")
    tour.tell("A fixed threshold takes a dark background for the object. Such a miss is not the ranking's fault.")
    tour.run(f"eval {name} -k 1 --images {language}:fixed")


def show(tour: Tour) -> None:
    show_pictures(tour, "images", "red small circle", "en")
    tour.tell("Both thresholds, and a small encoder that is trained now, on scenes that none of them has seen.")
    tour.table([asdict(row) for row in compare_describers()], align="<<>>>>>>")
