"""What is measured. Within a round the engines take turns, so that a slow moment of the machine hits them alike."""

import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import ir_measures

from benchmarks.speed import inputs, worker
from benchmarks.speed.engines import ENGINES
from benchmarks.speed.inputs import WORK

ONE_OFF_QUERY = "who wrote the first compiler"
BM25S_SCRIPT = """
import sys, bm25s, Stemmer
model = bm25s.BM25.load(sys.argv[1], load_corpus=True, mmap=True, backend="numpy")
tokens = bm25s.tokenize(sys.argv[2], stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False)
print(model.retrieve(tokens, k=10, show_progress=False))
"""


class Bench:
    def __init__(self, engines, rounds):
        self.engines, self.rounds = engines, rounds
        self.samples = defaultdict(lambda: defaultdict(list))
        self.short = inputs.query_log("nq-open", 4000)
        self.warm_up = inputs.warm_up_corpus()

    def medians(self):
        return {row: {name: median(values) for name, values in cells.items()} for row, cells in self.samples.items()}

    def record(self, row, name, value):
        self.samples[row][name].append(value)
        print(f"{row:<44} {name:<18} {value:,.4f}", file=sys.stderr)

    def start(self, name):
        return worker.Worker(name, WORK / "engines.log")

    @staticmethod
    def folder(name, label=""):
        return WORK / f"{ENGINES[name].package}{label.replace(' ', '').replace(',', '-')}.index"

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
        return list(dict.fromkeys(name.removesuffix(" approximate") for name in self.engines))

    def build(self):
        chinese = inputs.chinese_corpus()
        for name in self.builders():  # Thrown away, so that no warm-up below includes compiling.
            with self.start(name) as run:
                run(worker.build, self.warm_up, self.folder(name, "-warm"))
        for _ in range(min(self.rounds, 3)):
            for name in self.builders():
                self.build_once(name, inputs.speed_corpus())
            if "whyrank" in self.engines:
                self.build_once("whyrank", inputs.speed_corpus(), ", two threads", threads=2)
                self.build_once("whyrank", chinese, ", Chinese")

    def compiling(self):
        """whyrank's warm-up the first time after it is installed, when no kernel is on disk yet."""
        folder = self.folder("whyrank", "-warm")
        with tempfile.TemporaryDirectory() as empty, self.start("whyrank") as run:
            run(worker.keep_kernels_in, empty)
            self.record("Compiling for building, s", "whyrank", run(worker.build, self.warm_up, folder))
            run(worker.load, folder)
            self.record("Compiling for searching, s", "whyrank", run(worker.search, self.short, 10))

    def quality(self):
        data = inputs.SHARED / "data" / "scifact"
        qrels = defaultdict(dict)
        for line in (data / "qrels" / "test.tsv").read_text().splitlines()[1:]:
            query, document, grade = line.split()
            qrels[query][document] = int(grade)
        texts = {row["_id"]: row["text"] for row in inputs.read_jsonl(data / "queries.jsonl")}
        for name in self.engines:
            with self.start(name) as run:
                run(worker.build, data / "corpus.jsonl", self.folder(name, "-scifact"))
                run(worker.load, self.folder(name, "-scifact"))
                rankings = run(worker.ranked_ids, [texts[query] for query in qrels], 10)
            ranked = {q: {doc: -float(n) for n, doc in enumerate(ids)} for q, ids in zip(qrels, rankings, strict=True)}
            (value,) = ir_measures.calc_aggregate([ir_measures.nDCG @ 10], qrels, ranked).values()
            self.record("SciFact nDCG@10", name, value)

    def workloads(self):
        return {
            "Short, k=10": (self.short, 10, {}),
            "Short, k=10, MS MARCO log": (inputs.query_log("msmarco-dev", 4000), 10, {}),
            "Short, k=10, one call each": (self.short[:1500], 10, {"singly": True}),
            "Short, k=1000": (self.short[:1500], 1000, {}),
            "Long, k=10": ([row["text"] for row in inputs.sampled_passages(600, seed=0)], 10, {}),
        }

    def race(self, folders, workloads):
        with ExitStack() as stack:
            runs = {name: stack.enter_context(self.start(name)) for name in folders}
            for name, run in runs.items():
                run(worker.load, folders[name])
                # Other queries than those timed, so that the first pass below starts with its terms unseen.
                warming = run(worker.search, inputs.query_log("nq-open", 4300)[4000:], 10, ENGINES[name].variants[0])
                if folders[name] == self.folder(name):
                    self.record("Warm-up for searching, s", name, warming)
            for row, (queries, k, options) in workloads.items():
                variants = {name: self.fastest(run, name, queries, k, options) for name, run in runs.items()}
                for turn in range(self.rounds + 1):
                    for name, run in runs.items():
                        rate = len(queries) / run(worker.search, queries, k, variants[name], **options)
                        if turn or row == "Short, k=10":
                            self.record(f"{row}{'' if turn else ', first pass'}, q/s", name, rate)

    @staticmethod
    def fastest(run, name, queries, k, options):
        variants = ENGINES[name].variants
        if len(variants) == 1:
            return variants[0]
        return min(variants, key=lambda v: min(run(worker.search, queries[:100], k, v, **options) for _ in range(2)))

    def fill_kernel_caches(self):
        """In processes that are thrown away, so that a fresh installation gives the figures of a used one."""
        for name in self.engines:
            with self.start(name) as run:
                run(worker.load, self.folder(name))
                for variant in ENGINES[name].variants:
                    run(worker.search, self.short, 10, variant)

    def queries(self):
        self.fill_kernel_caches()
        self.race({name: self.folder(name) for name in self.engines}, self.workloads())

    def features(self):
        """whyrank against itself. The corpus's `source` field gives policies of about a half and a hundredth."""
        queries = inputs.query_log("nq-open", 12_000)
        settings = {
            "Plain": {},
            "Two threads": {"threads": 2},
            "tfidf": {"method": "tfidf"},
            "keyword": {"method": "keyword"},
            "Policy, half": {"where": "source!=dict-gcide|dict-foldoc"},
            "Policy, hundredth": {"where": "share=0"},
        }
        updated = WORK / "updated.index"
        rows = (row | {"share": number % 100} for number, row in enumerate(inputs.read_jsonl(inputs.speed_corpus())))
        with self.start("whyrank") as run, self.start("whyrank") as changing:
            run(worker.build, inputs.write_jsonl(WORK / "shares.jsonl", rows), self.folder("whyrank", "-shares"))
            shutil.rmtree(updated, ignore_errors=True)
            shutil.copytree(self.folder("whyrank", "-shares"), updated)
            run(worker.load, self.folder("whyrank", "-shares"))
            changing(worker.load, updated)
            changes = [row | {"text": row["text"] + " revised"} for row in inputs.sampled_passages(1000, seed=1)]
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
            for _ in range(self.rounds):
                for row, (process, options) in trials.items():
                    self.record(f"{row}, q/s", "whyrank", len(queries) / process(worker.search, queries, 10, **options))

    def one_off(self):
        commands = {
            "whyrank": [Path(sys.executable).with_name("whyrank"), "search", self.folder("whyrank"), ONE_OFF_QUERY],
            "bm25s": [sys.executable, "-c", BM25S_SCRIPT, self.folder("bm25s"), ONE_OFF_QUERY],
        }
        commands = {name: command for name, command in commands.items() if name in self.engines}
        commands["import numpy"] = [sys.executable, "-c", "import numpy"]
        for _ in range(3 * self.rounds):
            for name, command in commands.items():
                seconds = worker.timed(subprocess.run, command, check=True, capture_output=True)
                self.record("One-off search, s", name, seconds)

    def growth(self, times):
        """One build for each engine."""
        label = f", {times} times"
        for name in self.builders():
            self.build_once(name, inputs.speed_corpus(times), label)
        folders = {name: self.folder(name, label) for name in self.engines}
        workloads = self.workloads()
        short, long = workloads["Short, k=10"], workloads["Long, k=10"]
        self.race(
            folders, {f"Short, k=10{label}": (short[0][:1000], 10, {}), f"Long, k=10{label}": (long[0][:150], 10, {})}
        )
