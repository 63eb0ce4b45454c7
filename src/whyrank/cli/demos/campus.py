"""Six campus notices of two sentences each, under keyword matching."""

from whyrank.cli.demos.tour import Tour


def show(tour: Tour) -> None:
    tour.tell("A score counts the distinct query words. This hit is relevant, and it is still not the menu.")
    tour.run('search campus "weekly menu" -k 1')
    tour.tell("Each question needs one sentence. Six whole documents against twelve sentences: mind the words read.")
    tour.run("compare campus -k 1 --chunk document --chunk sentence --measure SpanRecall@1 --measure Words@1")
