"""Generated pictures of one object each, described from their pixels."""

from dataclasses import asdict
from pathlib import Path

from whyrank.cli.demos.tour import Tour
from whyrank.vision.comparison import compare_describers
from whyrank.vision.scenes import write_collection


def write(folder: Path) -> None:
    write_collection(folder)


def show(tour: Tour) -> None:
    tour.tell("A picture's text is a phrase worked out from its pixels, and is ranked like any other text.")
    tour.run('search images "red small circle" -k 2')
    tour.run("eval images -k 1 --images en")
    tour.tell("A fixed threshold takes a dark background for the object. Such a miss is not the ranking's fault.")
    tour.run("eval images -k 1 --images en:fixed")
    tour.tell("Both thresholds, and a small encoder that is trained now, on scenes that none of them has seen.")
    tour.table([asdict(row) for row in compare_describers()], align="<<>>>>>>")
