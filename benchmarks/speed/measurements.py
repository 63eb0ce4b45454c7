"""What is measured. Within a round the engines take turns, so that a slow moment of the machine hits them alike."""

import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import median

import ir_measures

import whyrank
from benchmarks.speed import corpus as corpora
from benchmarks.speed import inputs, report, worker
from benchmarks.speed.engines import ENGINES

ONE_OFF_QUERY = "who wrote the first compiler"
BM25S_SCRIPT = """
import sys, bm25s, Stemmer
model = bm25s.BM25.load(sys.argv[1], load_corpus=True, mmap=True, backend="numpy")
tokens = bm25s.tokenize(sys.argv[2], stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False)
print(model.retrieve(tokens, k=10, show_progress=False))
"""

ONLY_TITLED = AUTO, FIELDS = "whyrank auto", "tantivy with fields"
YOUNG_SECONDS = 2
LINEAR_WEIGHTS = {"first_stage": 1, "coverage": 0.2, "title": 0.1, "closeness": 0.2}


def compile_kernels(**environment):
    subprocess.run([sys.executable, "-m", "whyrank.index.warming"], check=True, env=os.environ | environment)


def half(queries, turn):
    """A method remembers how it rewrote its last 1,024 queries, so the rounds take turns with two larger sets."""
    return queries[len(queries) // 2 :] if turn % 2 else queries[: max(1, len(queries) // 2)]


class Bench:
    def __init__(self, engines, rounds, corpus, queries=None):
        self.engines, self.rounds, self.corpus, self.work = engines, rounds, corpus, corpus.parent
        self.own_queries, self.own_corpus = bool(queries), self.work != inputs.WORK
        self.searchers = [name for name in engines if name not in (*ONLY_TITLED, "tantivy with positions")]
        self.samples = defaultdict(lambda: defaultdict(list))
        self.many = queries or inputs.query_log("nq-open", 12_000)
        others = min(300, len(self.many) // 10)  # For warming up, so that the timed ones are new.
        self.short, self.others = self.many[: min(4000, len(self.many) - others)], self.many[::-1][:others]
        self.warm_up = inputs.warm_up_corpus(corpus)
        if "whyrank" in engines:
            # pip did this for the peers. An editable install lacks it where Python may not write bytecode.
            compileall.compile_dir(Path(whyrank.__file__).parent, quiet=2)
            compile_kernels()

    def medians(self):
        return {row: {name: median(values) for name, values in cells.items()} for row, cells in self.samples.items()}

    def record(self, row, name, value):
        self.samples[row][name].append(value)
        print(f"{row:<44} {name:<18} {value:,.4f}", file=sys.stderr)

    def start(self, name):
        return worker.Worker(name, self.work / "engines.log")

    def folder(self, name, label=""):
        return self.work / f"{ENGINES[name].package}{label.replace(' ', '').replace(',', '-')}.index"

    def build_once(self, name, corpus, label="", threads=1):
        folder = self.folder(name, label)
        with self.start(name) as run:
            warming = run(worker.build, self.warm_up, self.folder(name, "-warm"))
            self.record(f"Build{label}, s", name, run(worker.build, corpus, folder, threads))
            self.record(f"Peak memory{label}, MB", name, run(worker.peak_megabytes))
        if not label:
            self.record("Warm-up for building, s", name, warming)
            self.record("Size on disk, MB", name, sum(file.stat().st_size for file in folder.rglob("*")) / 1e6)

    def builders(self):
        """Both bm25q rows share one index."""
        return list(
            dict.fromkeys(name.removesuffix(" approximate") for name in self.engines if name not in ONLY_TITLED)
        )

    def built(self, name, label="", corpus=None):
        """The index's folder. If it is missing, it is built now, untimed."""
        folder = self.folder(name, label)
        if not folder.exists():
            with self.start(name) as run:
                run(worker.build, corpus() if corpus else self.corpus, folder.with_suffix(".tmp"))
            folder.with_suffix(".tmp").rename(folder)
        return folder

    def with_shares(self):
        """The corpus with a field that gives policies of any size."""
        rows = (row | {"share": number % 100} for number, row in enumerate(inputs.read_jsonl(self.corpus)))
        return inputs.write_jsonl(self.work / "shares.jsonl", rows)

    def prepare(self):
        for name in self.builders():
            self.built(name)
        if "whyrank" in self.engines:
            self.built("whyrank", "-shares", self.with_shares)

    def default(self):
        """`auto`, on passages with titles and headings. Each round opens the indexes anew, so no query was seen."""
        corpus = (lambda: self.corpus) if self.own_corpus else inputs.titled_corpus
        names = [name for name in (AUTO, "whyrank", "bm25s", FIELDS) if name in self.engines]
        folders = {name: self.built(name, "-titled", corpus) for name in names}
        trials = {
            report.AUTO_BATCH: (self.short, {}, (AUTO, "bm25s")),
            report.AUTO_ONE_CALL: (self.short[:1500], {"singly": True}, (AUTO, FIELDS)),
        }
        with ExitStack() as stack:
            runs = {name: stack.enter_context(self.start(name)) for name in names}
            for turn in range(min(self.rounds, 3)):
                for row, (queries, options, rivals) in trials.items():
                    for name in (name for name in rivals if name in runs):
                        if name == AUTO or not turn:  # The peers remember nothing of a query.
                            runs[name](worker.load, folders[name])
                        runs[name](worker.search, self.others, 10)
                        self.record(row, name, len(queries) / runs[name](worker.search, queries, 10, **options))
            ours = [name for name in (AUTO, "whyrank") if name in runs]
            for name in ours:
                runs[name](worker.load, folders[name])
                runs[name](worker.search, self.others, 10)
            for turn, name in product(range(self.rounds), ours):
                queries = self.short[turn :: self.rounds][:20]
                seconds = runs[name](worker.search_under_new_policies, queries, 10)
                self.record(report.NEW_POLICIES, name, len(queries) / seconds)
        for query, name in product(self.short[: 2 * self.rounds], ours):
            method = [] if name == AUTO else ["--method=bm25"]
            command = [Path(sys.executable).with_name("whyrank"), "search", *method, "--", folders[name], query]
            self.record(
                report.WHOLE_SEARCH, name, worker.timed(subprocess.run, command, check=False, capture_output=True)
            )

    def small(self):
        """20,000 passages: building them, and the first queries of a new process."""
        corpus, queries = inputs.small_corpus(self.corpus), self.short[:1500]
        for _, name in product(range(min(self.rounds, 5)), (n for n in ("whyrank", "tantivy") if n in self.engines)):
            folder = self.folder(name, "-small")
            with self.start(name) as run:
                self.record(report.SMALL_BUILD, name, run(worker.build, corpus, folder))
            with self.start(name) as run:
                seconds = run(worker.search_when_young, folder, queries, 10, YOUNG_SECONDS)
                self.record(report.YOUNG, name, len(queries) / seconds)

    def folders(self):
        """A real folder of HTML, beside the time of parsing it, and on two cores."""
        for _ in range(min(self.rounds, 3) if "whyrank" in self.engines and not self.own_corpus else 0):
            pages, folder = inputs.html_manual(), self.folder("whyrank", "-html")
            for row, threads in {report.HTML: 1, report.HTML_TWO_CORES: 2}.items():
                with self.start("whyrank") as run:
                    self.record(row, "whyrank", run(worker.build, pages, folder, threads))
            with self.start("whyrank") as run:
                self.record(report.HTML_PARSED, "whyrank", run(worker.parse_pages, pages))

    def build(self):
        for _ in range(min(self.rounds, 3)):
            for name in self.builders():
                self.build_once(name, self.corpus)
            if "whyrank" in self.engines:
                self.build_once("whyrank", self.corpus, ", two threads", threads=2)
        for _ in range(min(self.rounds, 3) if "whyrank" in self.engines and not self.own_corpus else 0):
            self.build_once("whyrank", inputs.chinese_corpus(), ", Chinese")

    def compiling(self):
        """How long the process takes that compiles whyrank's kernels in the background, once after installing."""
        with tempfile.TemporaryDirectory() as empty:
            self.record(
                "Compiling, in the background, s", "whyrank", worker.timed(compile_kernels, NUMBA_CACHE_DIR=empty)
            )

    def quality(self):
        data = inputs.SHARED / "data" / "scifact"
        if not data.exists():
            raise inputs.UnavailableError(f"it needs SciFact, in BEIR's layout, at {data}")
        qrels = defaultdict(dict)
        for line in (data / "qrels" / "test.tsv").read_text().splitlines()[1:]:
            query, document, grade = line.split()
            qrels[query][document] = int(grade)
        texts = {row["_id"]: row["text"] for row in inputs.read_jsonl(data / "queries.jsonl")}
        for name in self.searchers:
            with self.start(name) as run:
                run(worker.build, data / "corpus.jsonl", self.folder(name, "-scifact"))
                run(worker.load, self.folder(name, "-scifact"))
                rankings = run(worker.ranked_ids, [texts[query] for query in qrels], 10)
            ranked = {q: {doc: -float(n) for n, doc in enumerate(ids)} for q, ids in zip(qrels, rankings, strict=True)}
            (value,) = ir_measures.calc_aggregate([ir_measures.nDCG @ 10], qrels, ranked).values()
            self.record("SciFact nDCG@10", name, value)

    def workloads(self):
        log = {} if self.own_queries else {"Short, k=10, MS MARCO log": (inputs.query_log("msmarco-dev", 4000), 10, {})}
        return {
            "Short, k=10": (self.short, 10, {}),
            **log,
            "Short, k=10, one call each": (self.short[:1500], 10, {"singly": True}),
            "Short, k=1000": (self.short[:1500], min(1000, len(inputs.sampled_passages(self.warm_up, 1000, 0))), {}),
            "Long, k=10": ([row["text"] for row in inputs.sampled_passages(self.corpus, 600, seed=0)], 10, {}),
        }

    def race(self, folders, workloads):
        with ExitStack() as stack:
            runs = {name: stack.enter_context(self.start(name)) for name in folders}
            for name, run in runs.items():
                run(worker.load, folders[name])
                warming = run(worker.search, self.others, 10, ENGINES[name].variants[0])
                if folders[name] == self.folder(name):
                    self.record("Warm-up for searching, s", name, warming)
            for row, (queries, k, options) in workloads.items():
                variants = {name: self.fastest(run, name, queries, k, options) for name, run in runs.items()}
                for turn in range(self.rounds + 1):
                    for name, run in runs.items():
                        rate = len(queries) / run(worker.search, queries, k, variants[name], **options)
                        if turn:
                            self.record(f"{row}, q/s", name, rate)

    @staticmethod
    def fastest(run, name, queries, k, options):
        variants = ENGINES[name].variants
        if len(variants) == 1:
            return variants[0]
        return min(variants, key=lambda v: min(run(worker.search, queries[:100], k, v, **options) for _ in range(2)))

    def first(self):
        """Queries that an index has never seen. It is opened anew for each round, and warmed up on other queries."""
        folders = {name: self.built(name) for name in self.searchers}
        with ExitStack() as stack:
            runs, variants = {name: stack.enter_context(self.start(name)) for name in folders}, {}
            for name, run in runs.items():
                run(worker.load, folders[name])
                variants[name] = self.fastest(run, name, self.others, 10, {})
            for _ in range(self.rounds):
                for name, run in runs.items():
                    run(worker.load, folders[name])
                    run(worker.search, self.others, 10, variants[name])
                    self.record(
                        report.FIRST, name, len(self.short) / run(worker.search, self.short, 10, variants[name])
                    )

    def queries(self):
        self.race({name: self.built(name) for name in self.searchers}, self.workloads())

    def phrases(self):
        phrases = inputs.sampled_phrases(self.corpus, 2200)
        names = [name for name in self.builders() if hasattr(ENGINES[name], "search_phrases")]
        with ExitStack() as stack:
            runs = {name: stack.enter_context(self.start(name)) for name in names}
            for name, run in runs.items():
                run(worker.load, self.built(name))
                run(worker.search_phrases, phrases, 10)
            for turn in range(self.rounds):
                asked = half(phrases, turn)
                for name, run in runs.items():
                    self.record(report.PHRASES, name, len(asked) / run(worker.search_phrases, asked, 10))

    def methods(self):
        """Each method beside `bm25`."""
        queries, ranker = self.short[:2400], self.work / "ranker.json"
        ranker.write_text(json.dumps({"format": 1, "weights": LINEAR_WEIGHTS}))
        trials = {
            "Beside the methods: bm25": ("bm25", queries),
            "rm3": ("rm3", queries),
            "spell": ("spell | bm25", queries),
            "spell, a typo in each query": ("spell | bm25", inputs.with_a_typo(queries)),
            "proximity": ("bm25 | proximity", queries),
            "linear": (f'bm25 | linear(file="{ranker}")', queries),
        }
        with self.start("whyrank") as run:
            run(worker.load, self.built("whyrank"))
            for turn in range(self.rounds + 1):
                for row, (method, whole) in trials.items():
                    asked = half(whole, turn - 1) if turn else whole
                    rate = len(asked) / run(worker.search, asked, 10, method=method)
                    self.record(f"{row}, q/s" if turn else f"{row}, first pass, q/s", "whyrank", rate)

    def features(self):
        """whyrank against itself. The corpus's `source` field gives policies of about a half and a hundredth."""
        queries = self.many
        settings = {
            "Plain": {},
            "Two threads": {"threads": 2},
            "tfidf": {"method": "tfidf"},
            "keyword": {"method": "keyword"},
            "Policy, half": {"where": "share<50" if self.own_corpus else "source!=dict-gcide|dict-foldoc"},
            "Policy, hundredth": {"where": "share=0"},
        }
        updated = self.work / "updated.index"
        self.built("whyrank", "-shares", self.with_shares)
        with self.start("whyrank") as run, self.start("whyrank") as changing:
            shutil.rmtree(updated, ignore_errors=True)
            shutil.copytree(self.folder("whyrank", "-shares"), updated)
            run(worker.load, self.folder("whyrank", "-shares"))
            changing(worker.load, updated)
            changes = [
                row | {"text": row["text"] + " revised"} for row in inputs.sampled_passages(self.corpus, 1000, seed=1)
            ]
            for row, query in zip(changes[:21], queries, strict=False):
                seconds = changing(worker.replace_and_search, row["_id"], row["text"], query)
                self.record("Replace one document and search, s", "whyrank", seconds)
            changing(worker.replace_each, changes[21:])
            trials = {row: (run, options) for row, options in settings.items()} | {
                "After 1,000 updates": (changing, {})
            }
            for row, (process, options) in trials.items():
                self.record(f"{row}, first query, s", "whyrank", process(worker.search, queries[:1], 10, **options))
                process(worker.search, queries, 10, **options)
            for share, query in enumerate(queries[:21], 1):
                seconds = run(worker.search, [query], 10, where=f"share>={share}")
                self.record("A new policy, first query, s", "whyrank", seconds)
            for process, options in trials.values():
                process(worker.search, queries, 10, **options)
            for _ in range(self.rounds):
                for row, (process, options) in trials.items():
                    self.record(f"{row}, q/s", "whyrank", len(queries) / process(worker.search, queries, 10, **options))

    def one_off(self):
        commands = {
            "whyrank": [
                Path(sys.executable).with_name("whyrank"),
                "search",
                self.folder("whyrank"),
                ONE_OFF_QUERY,
                "--method=bm25",
            ],
            "bm25s": [sys.executable, "-c", BM25S_SCRIPT, self.folder("bm25s"), ONE_OFF_QUERY],
        }
        commands = {name: command for name, command in commands.items() if name in self.engines and self.built(name)}
        commands["import numpy"] = [sys.executable, "-c", "import numpy"]
        for _ in range(3 * self.rounds):
            for name, command in commands.items():
                seconds = worker.timed(subprocess.run, command, check=True, capture_output=True)
                self.record("One-off search, s", name, seconds)

    def growth(self, times):
        """One build for each engine."""
        label = f", {times} times"
        grown = inputs.made(self.work / f"corpus-{times}.jsonl", corpora.grown_records(self.corpus, times))
        for name in self.builders():
            self.build_once(name, grown, label)
        folders = {name: self.folder(name, label) for name in self.searchers}
        workloads = self.workloads()
        short, long = workloads["Short, k=10"], workloads["Long, k=10"]
        self.race(
            folders, {f"Short, k=10{label}": (short[0][:1000], 10, {}), f"Long, k=10{label}": (long[0][:150], 10, {})}
        )
