"""A studio handbook: a search, its arithmetic, an evaluation, and a miss that is mended."""

from whyrank.cli.demos.tour import Tour


def show(tour: Tour) -> None:
    tour.run('search pottery "when can I open the kiln" -k 2')
    tour.run('explain pottery "when can I open the kiln"')
    tour.run("eval pottery -k 3")
    tour.tell("Members type their questions in a hurry. Why does this one miss the page about clay?")
    tour.run('explain pottery "stonewear price" --doc clay.md')
    tour.tell("Try remedies on all such questions, and keep what holds up.")
    tour.run("improve pottery --cases pottery/typed.cases.jsonl")
    tour.run('search pottery "stonewear price" -k 1')
