"""A studio handbook: one search, one explanation, one evaluation."""

from whyrank.cli.demos.tour import Tour


def show(tour: Tour) -> None:
    tour.run('search pottery "when can I open the kiln" -k 2')
    tour.run('explain pottery "when can I open the kiln"')
    tour.run("eval pottery -k 3")
