"""Whether `audit` finds the subjects that a manual lacks: `python -m benchmarks.gaps MANUAL [--log N]`.

MANUAL is a folder of pages, such as Debian's postgresql-doc, or its index. Five subjects are drawn: each is a rare word
of a page's title, and a policy removes every page that has it in a title or heading. Mentions elsewhere stay, as they
would. The log is made by script from the titles and text of all pages, removed or not, and has no thumbs.
"""

import random
import re
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import click

from whyrank import Index, audit
from whyrank.index.format.folder import is_index
from whyrank.search.index import view_of

SUBJECTS, FIRST = 5, 10
FORMS = ["how do I use {0}", "{0} {1}", "what is {0}", "{0} {1} {2}", "can I {1} with {0}", "{0} not working, {1}?"]
FORMS += ["please help, I need an example of {0}", "difference between {0} and {1}", "why does {0} {1} {2}"]


def words_of(text):
    return re.findall(r"\b[a-z]{4,}\b", text.lower())


class Page(NamedTuple):
    id: str
    subject: str  # Its title's rarest word.
    words: list[str]


def pages_of(index):
    documents = [document for document in index.documents() if words_of(document.title)]
    counts = Counter(word for document in documents for word in set(words_of(f"{document.title} {document.text}")))
    for document in documents:
        if len(words := words_of(document.text)) > 200:
            yield Page(document.id, min(words_of(document.title), key=lambda word: (counts[word], word)), words)


def headed_by(index):
    """For each term, the documents that have it in a title or heading."""
    view, documents = view_of(index), defaultdict(set)
    for doc_id, lead in {(chunk.document.id, chunk.lead) for chunk in map(view.chunk, range(view.size))}:
        for term in index.analyze(lead):
            documents[term].add(doc_id)
    return documents


def subjects_of(index, pages, headed):
    """By term, a page. A word is a subject if a few pages are headed by it, and have half of its passages."""
    view, subjects = view_of(index), {}
    for page in pages:
        if (terms := index.analyze(page.subject)) and len(own := headed[terms[0]]) <= 10:
            holders = view.doc_ids(view.postings(terms[:1])[1])
            if 2 * sum(doc_id in own for doc_id in holders) >= len(holders):
                subjects[terms[0]] = page
    return subjects


def log_of(pages, popular, size, rng):
    """A fifth of the pages are asked about. Each removed subject is as popular as an average one of those."""
    asked = [*rng.sample(pages, len(pages) // 5), *popular]
    weights = [rng.expovariate(1) for _ in asked[: -len(popular)]] + [1.0] * len(popular)
    for _, subject, words in rng.choices(asked, weights, k=size):
        start = rng.randrange(len(words) - 10)
        yield rng.choice(FORMS).format(subject, *rng.sample(words[start : start + 10], 2))


@click.command()
@click.argument("manual", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--log", "size", default=5000, help="Questions in the log.")
@click.option("--seeds", default=5)
def main(manual, size, seeds):
    index = Index.open(manual) if is_index(manual) else Index.build(manual)
    pages, headed = list(pages_of(index)), headed_by(index)
    own = subjects_of(index, pages, headed)
    for seed in range(seeds):
        rng = random.Random(seed)
        terms = rng.sample(sorted(own), SUBJECTS)
        chosen, removed = [own[term] for term in terms], set().union(*map(headed.get, terms))
        log = list(log_of([page for page in pages if page.id not in removed], chosen, size, rng))
        started = time.process_time()
        gaps = audit(index, log, where=[f"doc_id!={doc_id}" for doc_id in sorted(removed)])["gaps"][:FIRST]
        seconds = time.process_time() - started
        found = [next((gap for gap in gaps if term in index.analyze(gap["subject"])), None) for term in terms]
        click.echo(
            f"seed {seed}: {sum(map(bool, found))} of {SUBJECTS} among the first {FIRST} gaps, "
            f"{sum(gap['verdict'] == 'lacking' for gap in found if gap)} called lacking; {len(removed)} pages removed; "
            f"{size:,} questions, {len(set(log)):,} distinct, {seconds:.0f} s with the rest of the audit\n"
            f"   removed: {', '.join(page.subject for page in chosen)}\n"
            f"   gaps: {', '.join('{subject} ({count}, {verdict})'.format(**gap) for gap in gaps)}"
        )


if __name__ == "__main__":
    main()
