"""A studio handbook: a good hit, a question with no answer, and a miss that is explained and mended."""

from whyrank.cli.demos.tour import Tour


def show(tour: Tour) -> None:
    tour.tell("No flag is needed, and a typo does no harm.")
    tour.run('search pottery "which glaazes are food safe" -k 1')
    tour.tell("Something always ranks first. The first line says that it is no answer.")
    tour.run('search pottery "is there a car park by the door" -k 1')
    tour.tell("Measure it on labelled questions, and ask why one was missed.")
    tour.run("eval pottery -k 3")
    tour.run('explain pottery "are kids allowed" --doc membership.md')
    tour.tell("The page has another word. Say so once, and every later search knows it.")
    tour.file("pottery/synonyms.txt", "kids, children\n")
    tour.file("pottery/whyrank.toml", 'method = "synonyms(file=synonyms.txt) | auto"\n')
    tour.run('search pottery "are kids allowed" -k 1')
