"""The labelled spans that BM25 returns under each chunking, at equal reading: `python -m benchmarks.chunking`."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path

from benchmarks.span_collections import COLLECTIONS, WORK, converted, data_folder
from whyrank import Index
from whyrank.evaluation.cases import Case
from whyrank.evaluation.significance import confidence_interval
from whyrank.search.index import bind
from whyrank.search.selection import SearchOptions
from whyrank.text.chunkers.spec import PASSAGE_WORDS
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.retrievers.builtin import Builtin
from whyrank.workbench.retrievers.retriever import Cutoffs

CHUNKINGS = (
    "sentence",
    *(f"passage:{words}" for words in (50, 75, 100, 125, 150, 200, 300)),
    *("words:100", "words:100+20", "words:200+40", "chars:500", "chars:1000", "document"),
)
BUDGETS = (250, 500, 1000, 2000)
DEFAULT = f"passage:{PASSAGE_WORDS}"

Recalls = list[list[float]]  # For each budget, for each case.


class _SearchedOnce(Builtin):
    """The hits that fill the largest budget serve the smaller ones too."""

    found = None

    def retrieve(self, cases, cutoffs, measures):
        self.found = self.found or super().retrieve(cases, Cutoffs(None, SearchOptions(budget=max(BUDGETS))), measures)
        return self.found


def measure(source: Path, cases: Sequence[Case], chunking: str) -> Recalls:
    method = _SearchedOnce(bind(Index.build(source, chunk=chunking, analyzer="english"), "bm25"))
    runs = [
        MeasuredRun(method, Cutoffs(None, SearchOptions(budget=budget)), cases, ["SpanRecall"], 1, chunking)
        for budget in BUDGETS
    ]
    return [list(run.values["SpanRecall"].values()) for run in runs]


def table(recalls: dict[str, Recalls]) -> str:
    """The last column pairs each case's mean over the budgets with the same under the default."""
    means = {name: list(map(statistics.fmean, zip(*rows, strict=True))) for name, rows in recalls.items()}
    lines = [["`--chunk`", *(f"{budget:,} words" for budget in BUDGETS), "Mean", f"Against `{DEFAULT}`"]]
    lines.append(["---"] * len(lines[0]))
    for name, rows in recalls.items():
        low, high = confidence_interval([own - other for own, other in zip(means[name], means[DEFAULT], strict=True)])
        figures = [f"{statistics.fmean(values):.3f}" for values in [*rows, means[name]]]
        lines.append([f"`{name}`", *figures, "" if name == DEFAULT else f"{low:+.3f} to {high:+.3f}"])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    data, results, sections = data_folder(__doc__), {}, []
    for name, (documents, _) in COLLECTIONS.items():
        # The default size is chosen from these figures, so no test case takes part.
        cases = [case for case in converted(data, name) if case.split != "test"]
        results[name] = {chunking: measure(data / name / documents, cases, chunking) for chunking in CHUNKINGS}
        sections.append(f"{name}, {len(cases)} cases\n\n{table(results[name])}\n")
        print(sections[-1], flush=True)
    (WORK / "chunking.md").write_text("\n".join(sections), encoding="utf-8")
    (WORK / "chunking.json").write_text(json.dumps({"budgets": BUDGETS, "span_recall": results}), encoding="utf-8")


if __name__ == "__main__":
    main()
