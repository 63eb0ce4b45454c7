"""Six campus notices of two sentences each, under keyword matching and a trained model."""

from whyrank.cli.demos.tour import Tour

_LEARNED = '--method "learned(model=campus.model)"'
_MISSED = '"When does the library open?"'


def show(tour: Tour) -> None:
    tour.tell("A score counts the distinct query words. This hit is relevant, and it is still not the menu.")
    tour.run('search campus "weekly menu" -k 1')
    tour.tell("Each question needs one sentence. Six whole documents against twelve sentences: mind the words read.")
    tour.run("compare campus -k 1 --chunk document --chunk sentence --measure SpanRecall@1 --measure Words@1")
    tour.tell("Twelve pairs of a query and a notice train a vector for each token. Guessing a notice costs ln 6.")
    tour.run("train campus --out campus.model --dim 4 --rate 1 --updates 300")
    tour.tell("A lower loss need not be a better search. SpanRecall counts right sentences, and R right notices.")
    tour.run(f"compare campus -k 1 --method keyword {_LEARNED} --measure SpanRecall@1 --measure R@1")
    tour.tell("One miss: the right notice, and its other sentence.")
    tour.run(f"search campus {_MISSED} -k 2 {_LEARNED}")
    tour.tell(
        "Training rewards only the right notice, so `library`, `books` and `borrow` have nearly one vector. "
        "The word that could decide is left out: the model knows `opens`, and not `open`."
    )
    tour.run(f"explain campus {_MISSED} {_LEARNED}")
