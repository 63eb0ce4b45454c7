"""A lending library's policies, some superseded or private, under TF-IDF."""

from whyrank.cli.demos.tour import Tour

_RED_AND_BLUE = '{"id": "A", "text": "red blue"}\n{"id": "B", "text": "red"}\n'


def show(tour: Tour) -> None:
    tour.tell("TF-IDF on two documents, small enough to redo on paper.")
    tour.file("colours.jsonl", _RED_AND_BLUE)
    tour.run("explain colours.jsonl blue --method tfidf --analyzer ascii")
    tour.tell("Only the library's current, public policies are searched. One question needs two of them.")
    tour.run("eval library -k 1")
    tour.tell(
        "A second hit completes that answer. No cutoff helps the paraphrase, which shares no term with its policy."
    )
    tour.run("eval library -k 2")
    tour.tell("No policy speaks of laptops, and still something ranks first: a hit is not an answer.")
    tour.run('search library "Can I borrow a laptop?" -k 1')
