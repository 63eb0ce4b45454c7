"""Each engine behind one face, at its best settings, with whyrank's stop list and a Snowball stemmer.

`build` goes from a JSONL file to a saved index with its text. `search` goes from query strings to ids and scores.
`variants` are the settings to try for a workload; the fastest one counts.
"""

import json
import re
from importlib import import_module

import Stemmer

from whyrank.search.index import view_of
from whyrank.text.languages import BY_LANGUAGE

STOP_WORDS = BY_LANGUAGE["english"].split()
STOP_SET = frozenset(STOP_WORDS)
K1, B = 1.2, 0.75


def records(corpus):
    with corpus.open(encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            yield record["_id"], f"{record['title']} {record['text']}" if record.get("title") else record["text"]


class Whyrank:
    package = "whyrank"
    variants = (None,)
    method = "bm25"

    def build(self, corpus, folder, threads=1):
        import whyrank

        whyrank.Index.build(corpus, threads=threads).save(folder)

    def open(self, folder):
        import whyrank

        self.index = whyrank.Index.open(folder)
        view_of(self.index).settings.analyzer.token_terms.cache_clear()  # So that no stem is remembered either.

    def search(self, queries, k, variant=None, **options):
        rankings = self.index.search_many(queries, k, **{"method": self.method} | options)
        return [(hits.doc_ids, hits.scores) for hits in rankings]

    def search_one(self, query, k, variant=None, **options):
        hits = self.index.search(query, k, **{"method": self.method} | options)
        return hits.doc_ids, hits.scores

    def search_phrases(self, phrases, k):
        return self.search(phrases, k, method="syntax | bm25")


class WhyrankAuto(Whyrank):
    method = "auto"


class Bm25s:
    package = "bm25s"
    variants = (None,)

    def __init__(self):
        self.library = import_module(self.package)
        self.stemmer = Stemmer.Stemmer("english")

    def tokenize(self, texts, **options):
        return self.library.tokenize(texts, stopwords=STOP_WORDS, stemmer=self.stemmer, show_progress=False, **options)

    def build(self, corpus, folder, threads=1):
        ids, texts = zip(*records(corpus), strict=True)
        model = self.library.BM25(k1=K1, b=B, backend="numba")
        model.index(self.tokenize(texts), show_progress=False)
        model.save(folder, corpus=({"id": i, "text": text} for i, text in zip(ids, texts, strict=True)))

    def open(self, folder):
        import numpy as np

        self.model = self.library.BM25.load(folder, load_corpus=True)
        self.ids = np.array([record["id"] for record in self.model.corpus], object)
        self.model.corpus, self.stemmer = None, Stemmer.Stemmer("english")

    def search(self, queries, k, variant=None):
        options = {"quantize": variant} if variant else {}
        tokens = [words or [""] for words in self.tokenize(queries, return_ids=False)]
        numbers, scores = self.model.retrieve(tokens, k=k, n_threads=1, show_progress=False, **options)
        return list(zip(self.ids[numbers], scores, strict=True))

    def search_one(self, query, k, variant=None):
        return self.search([query], k, variant)[0]


class Bm25q(Bm25s):
    package = "bm25q"


class Bm25qApproximate(Bm25q):
    variants = (True, "adaptive")


class Tantivy:
    package = "tantivy"
    variants = (None,)
    postings, stop_words, fields = "freq", STOP_WORDS, ("text",)

    @staticmethod
    def _documents(corpus):
        return ({"id": doc_id, "text": text} for doc_id, text in records(corpus))

    def _parsed(self, words):
        return self.index.parse_query_lenient(words, ["text"])[0]

    def _index(self, folder):
        import tantivy

        schema = tantivy.SchemaBuilder()
        schema.add_unsigned_field("number", fast=True)
        schema.add_text_field("id", stored=True, tokenizer_name="raw", index_option="basic")
        for field in self.fields:
            schema.add_text_field(field, stored=True, tokenizer_name="english", index_option=self.postings)
        self.schema = schema.build()
        builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple()).filter(tantivy.Filter.lowercase())
        builder = builder.filter(tantivy.Filter.custom_stopword(list(self.stop_words))).filter(
            tantivy.Filter.stemmer("english")
        )
        index = tantivy.Index(self.schema, str(folder))
        index.register_tokenizer("english", builder.build())
        return index

    def build(self, corpus, folder, threads=1):
        import tantivy

        folder.mkdir()
        writer = self._index(folder).writer(heap_size=256_000_000, num_threads=threads)
        for number, fields in enumerate(self._documents(corpus)):
            document = tantivy.Document(**fields)
            document.add_unsigned("number", number)
            writer.add_document(document)
        writer.commit()
        writer.wait_merging_threads()

    def open(self, folder):
        import tantivy

        self.index = self._index(folder)
        self.searcher = self.index.searcher()
        everything = self.searcher.search(tantivy.Query.all_query(), self.searcher.num_docs, order_by_field="number")
        # A fast field and a list give ids sooner than the document store does.
        self.ids = [self.searcher.doc(address)["id"][0] for _, address in reversed(everything.hits)]

    def search(self, queries, k, variant=None):
        return [self.search_one(query, k) for query in queries]

    def search_one(self, query, k, variant=None):
        return self._best(self._parsed(re.sub(r"\W+", " ", query.lower())), k)

    def _best(self, parsed, k):
        hits = self.searcher.search(parsed, k, count=False).hits
        numbers = self.searcher.fast_field_values("number", [address for _, address in hits])
        return [self.ids[number] for number in numbers], [score for score, _ in hits]


class TantivyPositions(Tantivy):
    """Stores what whyrank does: the place of every word, stop words too, so that any phrase can be found."""

    package = "tantivy-positions"
    postings, stop_words = "position", ()

    def search_phrases(self, phrases, k):
        return [self._best(self.index.parse_query(phrase, ["text"]), k) for phrase in phrases]


class TantivyFields(Tantivy):
    """The first line of a title and the rest are fields of their own, which count twice."""

    package = "tantivy-fields"
    fields = ("title", "headings", "text")

    @staticmethod
    def _documents(corpus):
        with corpus.open(encoding="utf-8") as lines:
            for record in map(json.loads, lines):
                title, _, headings = record.get("title", "").partition("\n")
                yield {"id": record["_id"], "title": title, "headings": headings, "text": record["text"]}

    def _parsed(self, words):
        return self.index.parse_query_lenient(words, self.fields, field_boosts={"title": 2.0, "headings": 2.0})[0]


class Pisa:
    """Stores no text, so its build time and size are not like the others'."""

    package = "pyterrier_pisa"
    variants = ("maxscore", "block_max_maxscore", "block_max_wand")

    def _index(self, folder):
        from pyterrier_pisa import PisaIndex

        # One batch holds the corpus: on a single core, indexing hangs when batches queue up.
        return PisaIndex(str(folder), text_field="text", stemmer="porter2", stops="lucene", threads=1, batch_size=10**8)

    def build(self, corpus, folder, threads=1):
        index = self._index(folder)
        index.index({"docno": doc_id, "text": text} for doc_id, text in records(corpus))
        index.bm25(k1=K1, b=B)  # Compresses the index.

    def open(self, folder):
        self.index, self.retrievers = self._index(folder), {}

    def _frame(self, queries, k, variant):
        import pandas as pd

        if (k, variant) not in self.retrievers:
            self.retrievers[k, variant] = self.index.bm25(k1=K1, b=B, num_results=k, query_algorithm=variant)
        # PISA takes no stop list of ours, so the words are taken out of the queries.
        queries = [" ".join(word for word in query.lower().split() if word not in STOP_SET) for query in queries]
        frame = pd.DataFrame({"qid": [str(number) for number in range(len(queries))], "query": queries})
        return self.retrievers[k, variant].transform(frame)

    def search(self, queries, k, variant):
        return self._frame(queries, k, variant)

    def search_one(self, query, k, variant):
        return self._frame([query], k, variant)

    @staticmethod
    def ranked_ids(frame, count):
        by_query = frame.groupby("qid")["docno"].agg(list)
        return [by_query.get(str(number), []) for number in range(count)]


ENGINES = {
    "whyrank": Whyrank,
    "whyrank auto": WhyrankAuto,
    "bm25s": Bm25s,
    "bm25q": Bm25q,
    "bm25q approximate": Bm25qApproximate,
    "tantivy": Tantivy,
    "tantivy with positions": TantivyPositions,
    "tantivy with fields": TantivyFields,
    "PISA": Pisa,
}
