"""Whether a passage can be found and read alone, beside the last release's defaults and LangChain's splitter.

    python -m benchmarks.passages [--data DATA] [--manuals FOLDER] [--code FOLDER]... [--table NAME]...

DATA holds the public collections. The manuals' FOLDER is the `usr/share/doc` of Debian's `git-doc` and
`postgresql-doc-15`. Each --code FOLDER is a package's source. The right answers are found by patterns of this file's
own, and not by the readers that are measured. Times are CPU seconds.
"""

import argparse
import html
import json
import random
import re
import statistics
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import bm25s
import ir_measures
import Stemmer
from langchain_text_splitters import Language, RecursiveCharacterTextSplitter
from selectolax.lexbor import LexborHTMLParser

from benchmarks.chunking import BUDGETS
from benchmarks.quality import labelled_cases, print_header, print_row
from benchmarks.span_collections import DATA, WORK, chunking_evaluation_references
from whyrank import Index
from whyrank.evaluation.case_files import cases_of
from whyrank.evaluation.cases import Case
from whyrank.text.words import count_words

MOST_NAMES = 400  # Of each kind, a seeded sample.
OPENING_WORDS = 6  # A hit holds a definition if it has so many of its first words.
EARLIER = {"analyzer": "english", "chunk": "classic"}
RECORDS = (
    *("cranfield", "vaswani/doc-text.trec", "scifact", "cosqa-dev", "mtrag-un-pooled"),
    *("hint3-curekart", "hint3-sofmattress"),
    *(f"xquad/xquad.{language}.json" for language in ("en", "de", "zh", "th")),
)

# How a definition's first line looks, and LangChain's name for the language.
_MODIFIERS = r"(?:(?:public|protected|private|static|final|abstract|synchronized) +)+"
_SCRIPT = r"^(?:export +)?(?:default +)?(?:abstract +|async +)?(?:function\*?|class|interface) +(\w+)"
_C = r"^(?:struct|class) +(\w+)(?: *:[^;{]*)?\s*\{|^(?:\w[\w *&:<>]*[ *&])?(\w+)\([^;{}()]*\)(?: const)?\s*\{"
LANGUAGES = {
    ".py": (r"^ *(?:async +)?(?:def|class) +(\w+)(?=[(:])", Language.PYTHON),
    ".js": (rf"{_SCRIPT}|^const (\w+) = (?:async )?\([^()]*\) =>|^  (?:async )?(\w+) ?\([^()]*\) \{{$", Language.JS),
    ".ts": (_SCRIPT, Language.TS),
    ".go": (r"^(?:func(?: \([^()]*\))?|type) (\w+)", Language.GO),
    ".rs": (r"^(?:    )?(?:pub(?:\(\w+\))? )?(?:fn|struct|enum|trait) (\w+)", Language.RUST),
    ".java": (rf"^ {{0,4}}{_MODIFIERS}(?:(?:class|interface|enum) +(\w+)|[\w<>\[\]?, ]+ (\w+)\()", Language.JAVA),
    ".c": (_C, Language.C),
    ".h": (_C, Language.CPP),
}


class Found(NamedTuple):
    doc_id: str
    start: int
    end: int
    text: str


Search = Callable[[list[str], int], list[list[Found]]]


def by_whyrank(index: Index, method: str | None, queries: list[str], k: int) -> list[list[Found]]:
    rankings = index.search_many(queries, k=k, method=method)
    return [[Found(hit.doc_id, hit.start, hit.end, hit.text) for hit in hits] for hits in rankings]


def by_langchain(index: Index) -> Search:
    """The splitter as LangChain's tutorial sets it, on the text that our readers give, and bm25s as its README does."""
    chunks = []
    for document in index.documents():
        sizes = {"chunk_size": 1000, "chunk_overlap": 200, "add_start_index": True}
        _, language = LANGUAGES.get(Path(document.id).suffix, (None, None))
        make = (
            partial(RecursiveCharacterTextSplitter.from_language, language)
            if language
            else RecursiveCharacterTextSplitter
        )
        for part in make(**sizes).create_documents([document.text]):
            start, text = part.metadata["start_index"], part.page_content
            chunks.append(Found(document.id, start, start + len(text), text))
    tokenize = partial(bm25s.tokenize, stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False)
    engine = bm25s.BM25()
    engine.index(tokenize([chunk.text for chunk in chunks]), show_progress=False)

    def search(queries: list[str], k: int) -> list[list[Found]]:
        numbers, scores = engine.retrieve(tokenize(queries), k=min(k, len(chunks)), show_progress=False)
        return [
            [chunks[n] for n, score in zip(*row, strict=True) if score > 0] for row in zip(numbers, scores, strict=True)
        ]

    return search


COLUMNS = ("Default", "With `bm25`", "Last release", "LangChain and bm25s")


def engines(source: Path) -> list[Search]:
    index, earlier = Index.build(source), Index.build(source, **EARLIER)
    ours = [partial(by_whyrank, index, None), partial(by_whyrank, index, "bm25"), partial(by_whyrank, earlier, "bm25")]
    return [*ours, by_langchain(earlier)]


def sample(names: dict) -> list[str]:
    return random.Random(0).sample(sorted(names), min(len(names), MOST_NAMES))


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"linkgit:", "", text).lower()))


def _untagged(markup: str) -> str:
    return html.unescape(re.sub(r"<[^>]*>", "", markup.replace("<br />", " ")))


def defined_terms(folder: Path) -> dict[str, dict[str, set[str]]]:
    """Settings and long options, each with the opening words of every definition that it has."""
    kinds: dict[str, dict[str, set[str]]] = {"settings": defaultdict(set), "options": defaultdict(set)}
    for page in sorted(folder.rglob("*.html")):
        lists_settings = page.name == "git-config.html" or page.name.startswith("runtime-config")
        entries = r"((?:<dt[ >](?:(?!</dt>).)*</dt>\s*)+)<dd>(?=(.{0,1500}))"
        for terms, definition in re.findall(entries, page.read_text(encoding="utf-8"), re.DOTALL):
            opening = " ".join(_words(_untagged(definition.partition("</dd>")[0])).split()[:OPENING_WORDS])
            names = _untagged(terms.replace("</dt>", " "))
            for option in re.findall(r"(?<!\S)--[a-z][a-z-]*[a-z]", names) if opening else ():
                kinds["options"][option].add(opening)
            for setting in (
                re.findall(r"(?<!\S)[A-Za-z]+(?:[._]\w+)+(?!\S)", names) if lists_settings and opening else ()
            ):
                kinds["settings"][setting].add(opening)
    return kinds


def defines(hit: Found, openings: set[str]) -> bool:
    words = _words(hit.text)
    return any(opening in words for opening in openings)


def manuals_table(arguments: argparse.Namespace) -> None:
    print_header("Definition in the first three", *COLUMNS)
    for folder in manuals(arguments):
        searches = engines(folder)
        for kind, terms in defined_terms(folder).items():
            names = sample(terms)
            shares = (
                statistics.fmean(
                    any(defines(hit, terms[name]) for hit in hits) for name, hits in zip(names, found, strict=True)
                )
                for found in (search(names, 3) for search in searches)
            )
            print_row(
                f"`{folder.relative_to(arguments.manuals).parts[0]}`, {len(names)} {kind}",
                *(f"{share:.1%}" for share in shares),
            )


def manuals(arguments: argparse.Namespace) -> list[Path]:
    return (
        [arguments.manuals / "git-doc", arguments.manuals / "postgresql-doc-15" / "html"] if arguments.manuals else []
    )


def unique_names(folder: Path) -> dict[str, tuple[str, int]]:
    """The file and offset of each class and function that no other is named like, whatever the case."""
    places = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        if path.suffix in LANGUAGES:
            for found in re.finditer(LANGUAGES[path.suffix][0], path.read_bytes().decode(), re.MULTILINE):
                name, group = found[found.lastindex], found.lastindex
                places[name.lower()].append((name, (path.relative_to(folder).as_posix(), found.start(group))))
    keywords = ("if", "for", "while", "switch", "catch", "constructor")
    return dict(found[0] for name, found in places.items() if len(found) == 1 and name not in keywords)


def is_at(hits: list[Found], doc_id: str, offset: int) -> bool:
    return any(hit.doc_id == doc_id and hit.start <= offset < hit.end for hit in hits)


def code_table(arguments: argparse.Namespace) -> None:
    print_header("Definition first", *COLUMNS)
    for folder in arguments.code:
        places = unique_names(folder)
        names = sample(places)
        shares = (
            statistics.fmean(is_at(hits, *places[name]) for name, hits in zip(names, search(names, 1), strict=True))
            for search in engines(folder)
        )
        language = statistics.mode(Path(doc_id).suffix for doc_id, _ in places.values())
        print_row(f"`{folder.name}` ({language}), {len(names)} names", *(f"{share:.1%}" for share in shares))


def answerable_cases(source: Path) -> list[Case]:
    cases = cases_of(source) if source.suffix == ".json" else labelled_cases(source)
    return [case for case in cases if any(grade > 0 for grade in case.relevant.values())]


def ndcg(search: Search, cases: list[Case], depth: int) -> float:
    """Of documents, each at the place of its best chunk."""
    qrels = {case.id: {doc_id: int(grade) for doc_id, grade in case.relevant.items()} for case in cases}
    run = {
        case.id: {doc_id: -float(rank) for rank, doc_id in enumerate(dict.fromkeys(hit.doc_id for hit in hits))}
        for case, hits in zip(cases, search([case.query for case in cases], depth), strict=True)
    }
    values = [result.value for result in ir_measures.iter_calc([ir_measures.nDCG @ 10], qrels, run)]
    return sum(values) / len(cases)


def as_files(collection: Path) -> Path:
    """A record's id is its page's path."""
    folder = WORK / "passages" / collection.name
    for record in map(json.loads, (collection / "corpus.jsonl").read_bytes().splitlines()):
        (folder / record["_id"]).parent.mkdir(parents=True, exist_ok=True)
        (folder / record["_id"]).write_bytes(record["text"].encode())
    return folder


def pages_table(arguments: argparse.Namespace) -> None:
    print_header("nDCG@10", *COLUMNS)
    records = arguments.data / "aws-docs"
    cases = answerable_cases(records)
    for name, source in (("records", records), ("files", as_files(records))):
        print_row(f"`aws-docs` as {name}", *(f"{ndcg(search, cases, 200):.3f}" for search in engines(source)))


def records_table(arguments: argparse.Namespace) -> None:
    print_header("nDCG@10", *COLUMNS)
    for name in RECORDS:
        cases = answerable_cases(arguments.data / name)
        print_row(
            f"`{name.removesuffix('/doc-text.trec').removeprefix('xquad/')}`",
            *(f"{ndcg(search, cases, 30):.3f}" for search in engines(arguments.data / name)),
        )


def within(hits: list[Found], budget: int) -> Iterator[Found]:
    for hit in hits:
        if (budget := budget - count_words(hit.text)) < 0:
            return
        yield hit


def covers(hits: list[Found], span: dict) -> bool:
    """Whether the hits hold all of a labelled span, but for its whitespace."""
    held = {
        at
        for hit in hits
        if hit.doc_id == span["doc_id"] and hit.start < span["end"] and span["start"] < hit.end
        for at in range(hit.start, hit.end)
    }
    return all(at in held or sign.isspace() for at, sign in enumerate(span["quote"], span["start"]))


def spans_table(arguments: argparse.Namespace) -> None:
    print_header("Span recall, `chunking_evaluation`", *COLUMNS)
    folder = arguments.data / "chunking_evaluation"
    questions, references = zip(*chunking_evaluation_references(folder), strict=True)
    rankings = [search(list(questions), 80) for search in engines(folder / "corpora")]
    for budget in BUDGETS:
        recalls = (
            statistics.fmean(
                statistics.fmean(map(partial(covers, list(within(hits, budget))), spans))
                for hits, spans in zip(found, references, strict=True)
            )
            for found in rankings
        )
        print_row(f"Within {budget:,} words", *(f"{recall:.3f}" for recall in recalls))


def seconds(work: Callable[[], object]) -> float:
    """The better of two."""
    times = []
    for _ in range(2):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def parse_pages(folder: Path) -> None:
    for page in folder.rglob("*.html"):
        LexborHTMLParser(page.read_bytes()).text()


def time_table(arguments: argparse.Namespace) -> None:
    """The earlier settings run on today's readers, which are faster than that release's were on HTML."""
    print_header("Indexing on one thread, s", "Default", "Earlier settings", "Parsing the HTML with selectolax")
    for folder in [*manuals(arguments), *arguments.code]:
        built = (seconds(partial(Index.build, folder, threads=1, **settings)) for settings in ({}, EARLIER))
        parsed = f"{seconds(partial(parse_pages, folder)):.2f}" if any(folder.rglob("*.html")) else ""
        print_row(f"`{'/'.join(folder.parts[-2:])}`", *(f"{each:.2f}" for each in built), parsed)


TABLES = {
    "manuals": manuals_table,
    "code": code_table,
    "pages": pages_table,
    "records": records_table,
    "spans": spans_table,
    "time": time_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--manuals", type=Path)
    parser.add_argument("--code", type=Path, action="append", default=[])
    parser.add_argument("--table", choices=TABLES, action="append")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # Of the files in a package that are no documents.
    for name in arguments.table or TABLES:
        TABLES[name](arguments)
        print()


if __name__ == "__main__":
    main()
