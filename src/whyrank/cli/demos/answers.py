"""Datasheets of a pottery's equipment, and questions about their fields."""

from whyrank.cli.demos.tour import Tour

_QUESTIONS = (
    "What is the max temperature of the Cedar kiln?",
    "What is the price of the Birch wheel?",
    "What is the cost of the mangle?",
    "Which kiln should I buy?",
)


def show(tour: Tour) -> None:
    show_answers(tour, "answers", *_QUESTIONS)


def show_answers(tour: Tour, folder: str, outranked: str, disputed: str, paraphrase: str, open_ended: str) -> None:
    synonyms = f'--method "bm25(synonyms={folder}/synonyms.txt)"'
    tour.tell("An outdated record and a note that gives orders outrank the current record. Neither is cited.")
    tour.run(f'answer {folder} "{outranked}"')
    tour.tell("Where current records disagree, or a question is outside the grammar, there is no answer.")
    tour.run(f'answer {folder} "{disputed}"')
    tour.run(f'answer {folder} "{open_ended}"')
    tour.tell("A paraphrase shares no term with its record. Only the synonym dictionary recovers it.")
    tour.run(f'answer {folder} "{paraphrase}"')
    tour.file(f"{folder}/synonyms.txt")
    tour.run(f'answer {folder} "{paraphrase}" {synonyms}')
    tour.tell("Retrieval and answers are measured apart.")
    tour.run(f"eval {folder} --measure Success@1")
