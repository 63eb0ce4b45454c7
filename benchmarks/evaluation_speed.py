"""Reading and evaluating a large run from its files, beside ir-measures: `python -m benchmarks.evaluation_speed`."""

import argparse
import gc
import statistics
import time
from pathlib import Path

import ir_measures
import numpy as np

import whyrank
from whyrank.evaluation.qrels import cases_from_qrels, read_qrels
from whyrank.saving import replacing

WORK = Path(__file__).parent / "work"
# ir-measures gives all of these to pytrec_eval, its fastest back end, which breaks ties as we do.
MEASURES = ["nDCG@10", "RR", "R@100", "P@5", "AP"]


def make_files(queries: int, hits: int) -> tuple[Path, Path]:
    """Scores have three decimals, so that some tie. Half of the judged documents are never returned."""
    run, qrels = (WORK / f"evaluation-{queries}x{hits}.{kind}" for kind in ("run", "qrels"))
    if run.exists() and qrels.exists():
        return run, qrels
    WORK.mkdir(exist_ok=True)
    random = np.random.default_rng(0)
    with (
        replacing(run) as run_draft,
        replacing(qrels) as qrels_draft,
        run_draft.open("w") as run_file,
        qrels_draft.open("w") as qrels_file,
    ):
        for query in range(queries):
            documents = random.choice(8_000_000, hits + 5, replace=False).tolist()
            scores = np.sort(random.gamma(4, 3, hits))[::-1].tolist()
            run_file.writelines(f"{query} Q0 {documents[at]} {at + 1} {scores[at]:.3f} bench\n" for at in range(hits))
            judged = {*(random.geometric(0.03, 5) % hits).tolist(), *range(hits, hits + 5)}
            qrels_file.writelines(f"{query} 0 {documents[at]} {random.integers(4)}\n" for at in sorted(judged))
    return run, qrels


def with_whyrank(run: Path, qrels: Path) -> list[float]:
    report = whyrank.evaluate(None, cases_from_qrels(read_qrels(qrels)), methods=[run], measures=MEASURES)
    return [report.runs[0].measures[name] for name in MEASURES]


def with_ir_measures(run: Path, qrels: Path) -> list[float]:
    measures = [ir_measures.parse_measure(name) for name in MEASURES]
    labels, hits = ir_measures.read_trec_qrels(str(qrels)), ir_measures.read_trec_run(str(run))
    means = ir_measures.calc_aggregate(measures, labels, hits)
    return [means[measure] for measure in measures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=7000)
    parser.add_argument("--hits", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    files = make_files(options.queries, options.hits)
    evaluators = {"whyrank": with_whyrank, "ir-measures": with_ir_measures}
    wall, cpu, means = {name: [] for name in evaluators}, {name: [] for name in evaluators}, {}
    for _ in range(options.rounds):
        for name, evaluate in evaluators.items():
            gc.collect()
            wall_start, cpu_start = time.perf_counter(), time.process_time()
            means[name] = evaluate(*files)
            wall[name].append(time.perf_counter() - wall_start)
            cpu[name].append(time.process_time() - cpu_start)
    print(f"{options.queries:,} queries by {options.hits:,} hits; median of {options.rounds}")
    for clock, seconds in (("wall", wall), ("CPU", cpu)):
        ours, theirs = (statistics.median(seconds[name]) for name in evaluators)
        print(f"{clock:4}  whyrank {ours:.2f} s  ir-measures {theirs:.2f} s  speed ratio {theirs / ours:.2f}")
    if not np.allclose(*means.values(), rtol=0, atol=1e-9):
        raise SystemExit(f"The means of {MEASURES} disagree: {means}")
    print(f"The means of {', '.join(MEASURES)} agree within 1e-9.")


if __name__ == "__main__":
    main()
