"""The benchmark's medians as a Markdown table, as verdicts on the targets, and as a plot."""

from benchmarks.speed.engines import ENGINES

EXACT_PEERS = ("bm25s", "bm25q", "tantivy", "PISA")
SHORT, ONE_CALL, DEEP, LONG = (
    "Short, k=10, q/s",
    "Short, k=10, one call each, q/s",
    "Short, k=1000, q/s",
    "Long, k=10, q/s",
)
FIRST, PHRASES = "Short, k=10, never seen before, q/s", "Phrases, k=10, q/s"
AUTO_BATCH, AUTO_ONE_CALL = "With titles, never seen before, q/s", "With titles, one call each, q/s"
NEW_POLICIES, WHOLE_SEARCH = "With titles, a new policy each, q/s", "With titles, a whole command, s"
YOUNG, SMALL_BUILD = "20,000 passages, a young process, q/s", "20,000 passages, build, s"
HTML, HTML_TWO_CORES = "A folder of HTML, build, s", "A folder of HTML, two cores, s"
HTML_PARSED = "A folder of HTML, only parsed, s"
LOG = "Short, k=10, MS MARCO log, q/s"


def _figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.4g}" if value < 1 else f"{value:.3g}"


def table(medians):
    names = [name for name in ENGINES if any(name in cells for cells in medians.values())]
    lines = ["| | " + " | ".join(names) + " |", "|---|" + "--:|" * len(names)]
    for row, cells in medians.items():
        lines.append(f"| {row} | " + " | ".join(_figure(cells[n]) if n in cells else "" for n in names) + " |")
    return "\n".join(lines)


def _targets(medians, times):
    """Each is a name, a function for the ratio, and the least ratio wanted, or as a negative number the greatest."""

    def ours(row):
        return medians[row]["whyrank"]

    def over(row, *peers):
        return lambda: ours(row) / max(medians[row][peer] for peer in peers)

    def between(one, other):
        return lambda: ours(one) / ours(other)

    def auto_over(row, peer):
        return lambda: medians[row]["whyrank auto"] / medians[row][peer]

    yield "auto, never seen before: rate over bm25s", auto_over(AUTO_BATCH, "bm25s"), 1.5
    yield "auto, one call each: rate over tantivy with fields", auto_over(AUTO_ONE_CALL, "tantivy with fields"), 1
    yield "auto, a new policy each: time over bm25", lambda: 1 / auto_over(NEW_POLICIES, "whyrank")(), -2.5
    yield "auto, a whole command: time over bm25", auto_over(WHOLE_SEARCH, "whyrank"), -1.25
    yield "20,000 passages, a young process: rate over tantivy", over(YOUNG, "tantivy"), 1
    yield "20,000 passages: building speed over tantivy", lambda: 1 / over(SMALL_BUILD, "tantivy")(), 1
    yield "A folder of HTML: time over parsing it with selectolax", between(HTML, HTML_PARSED), -10
    yield "A folder of HTML: two cores over one", between(HTML, HTML_TWO_CORES), 1.6
    yield "Never seen before: rate over exact bm25q", over(FIRST, "bm25q"), 3
    yield "Never seen before: rate over approximate bm25q", over(FIRST, "bm25q approximate"), 2
    yield "Phrases: rate over tantivy's", over(PHRASES, "tantivy with positions"), 1
    for row, most in [("rm3", 6), ("spell", 2)]:
        yield f"{row}: time over bm25", between("Beside the methods: bm25, q/s", f"{row}, q/s"), -most
    yield "A query under a new policy, ms", lambda: 1000 * ours("A new policy, first query, s"), -20
    yield "A first tfidf query, ms", lambda: 1000 * ours("tfidf, first query, s"), -50
    for name, row in [("Short, k=10", SHORT), ("The same, MS MARCO log", LOG)]:
        yield f"{name}: rate over bm25s", over(row, "bm25s"), 4
        yield f"{name}: over the fastest exact peer", over(row, *EXACT_PEERS), 1.5
        yield f"{name}: over approximate bm25q", over(row, "bm25q approximate"), 1
    for name, row, least in [("One call each", ONE_CALL, 3), ("Short, k=1000", DEEP, 2)]:
        yield f"{name}: rate over bm25s", over(row, "bm25s"), least
        yield f"{name}: over the fastest exact peer", over(row, *EXACT_PEERS), 1
    yield "Long, k=10: rate over the fastest exact peer", over(LONG, *EXACT_PEERS), 1.25
    yield "Building: speed over bm25s", lambda: 1 / over("Build, s", "bm25s")(), 4
    yield "Building: speed over tantivy", lambda: 1 / over("Build, s", "tantivy")(), 2
    yield "Two threads over one, building", between("Build, s", "Build, two threads, s"), 1.6
    yield "Two threads over one, querying", between("Two threads, q/s", "Plain, q/s"), 1.8
    yield "Peak memory over bm25s's", over("Peak memory, MB", "bm25s"), -0.5
    yield "Peak memory over tantivy's", over("Peak memory, MB", "tantivy"), -1.5
    yield "Size over tantivy's, with positions", over("Size on disk, MB", "tantivy with positions"), -1
    for row, most in [("tfidf", 1.5), ("keyword", 1.5), ("Policy, half", 2), ("Policy, hundredth", 2)]:
        yield f"{row}: time over plain bm25", between("Plain, q/s", f"{row}, q/s"), -most
    yield "After 1,000 updates: time over a fresh index", between("Plain, q/s", "After 1,000 updates, q/s"), -2
    yield (
        "A rebuild over replacing one document and searching",
        between("Build, s", "Replace one document and search, s"),
        50,
    )
    yield "One-off search: time over bm25s", over("One-off search, s", "bm25s"), -1
    yield "One-off search: time over `import numpy`", over("One-off search, s", "import numpy"), -2
    grown = f"{times} times"
    yield f"{grown} the corpus: build time", between(f"Build, {grown}, s", "Build, s"), -1.1 * times
    yield f"{grown} the corpus: peak memory", between(f"Peak memory, {grown}, MB", "Peak memory, MB"), -2
    for name, row in [("Short", SHORT), ("Long", LONG)]:
        large = f"{name}, k=10, {grown}, q/s"
        yield f"{grown} the corpus: {name.lower()} query time", between(row, large), -1.1 * times
        yield f"{grown} the corpus: {name.lower()} rate over the fastest exact peer", over(large, *EXACT_PEERS), 1


def verdicts(medians, times):
    """The table of targets, in a list that is empty if none was measured."""
    lines = []
    for name, measure, bound in _targets(medians, times):
        try:
            ratio = measure()
        except KeyError:  # That part, or one of those peers, was not run.
            continue
        met = ratio >= bound if bound > 0 else ratio <= -bound
        lines.append(
            f"| {name} | {ratio:.2f} | {'≥' if bound > 0 else '≤'} {abs(bound):g} | {'met' if met else '**missed**'} |"
        )
    return ["\n".join(["| Ratio | Measured | Target | |", "|---|--:|--:|---|", *lines])] if lines else []


def plot(medians, path):
    import matplotlib.pyplot as plt

    rows = [row for row in (FIRST, SHORT, DEEP, LONG) if row in medians]
    figure, panels = plt.subplots(2, 2, figsize=(9, 4.6), layout="constrained")
    for panel, row in zip(panels.flat, rows, strict=False):
        names = list(reversed(medians[row]))
        colours = ["#0b6bcb" if name == "whyrank" else "#a8b0b8" for name in names]
        bars = panel.barh(names, [medians[row][name] for name in names], color=colours)
        panel.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=9)
        panel.set_title(row.removesuffix(", q/s"), loc="left", fontsize=10)
        panel.set_xticks([])
        panel.margins(x=0.18)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle("Queries a second, on one thread")
    figure.savefig(path, dpi=110)
