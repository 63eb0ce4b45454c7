"""Evaluation at size: 2,000 quotes in one 2 MB file against the same text as records, and the HTML report of it.

Run it with `python -m benchmarks.evaluation_size`. It exits with 1 if a target is missed.
"""

import random
import shutil
import sys
import time
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import whyrank

CASES, PARAGRAPHS, VOCABULARY = 2000, 3600, 20_000
MOST_RATIO, MOST_BYTES, MOST_OPENING = 2, 5_000_000, 2


def paragraphs(draw):
    """Made-up words, as frequent as Zipf's law says."""
    words = ["".join(draw.choices("bcdfglmnprstaeiou", k=draw.randint(3, 9))) for _ in range(VOCABULARY)]
    weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    return [
        [" ".join(draw.choices(words, cum_weights=weights, k=14)).capitalize() + "." for _ in range(6)]
        for _ in range(PARAGRAPHS)
    ]


def evaluated(index, cases):
    """The report, and the processor's time for all of it, with every miss diagnosed."""
    start = time.process_time()
    report = whyrank.evaluate(index, cases)
    report.to_dict()
    return report, time.process_time() - start


def opening_time(file):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, start = browser.new_page(), time.perf_counter()
        page.goto(file.as_uri())
        page.locator(".row").first.wait_for()
        return time.perf_counter() - start


def main(folder):
    draw = random.Random(0)
    sentences = paragraphs(draw)
    texts = [" ".join(each) for each in sentences]
    (folder / "book.txt").write_text("\n\n".join(texts))
    asked = [(at, draw.choice(sentences[at])) for at in draw.sample(range(PARAGRAPHS), CASES)]
    asked = [(at, quote, " ".join(draw.sample(quote.split(), 3))) for at, quote in asked]

    def cases(doc_id):
        return [
            {"id": str(at), "query": query, "spans": [{"doc_id": doc_id or str(at), "quote": quote}]}
            for at, quote, query in asked
        ]

    records = whyrank.Index.build([{"id": str(at), "text": text} for at, text in enumerate(texts)])
    evaluated(records, cases(None)[:300])  # Whatever is imported or compiled first counts for neither.
    _, as_records = evaluated(records, cases(None))
    report, as_file = evaluated(whyrank.Index.build(folder / "book.txt"), cases("book.txt"))
    report.save(page := folder / "report.html")
    size, opening = page.stat().st_size, opening_time(page)
    missed = sum(report.runs[0].causes.values())
    print(f"{CASES:,} cases, {missed:,} of them missed, in {(folder / 'book.txt').stat().st_size / 1e6:.1f} MB")
    print(
        f"One file {as_file:.1f} s, records {as_records:.1f} s: {as_file / as_records:.2f} times (at most {MOST_RATIO})"
    )
    print(f"The report has {size / 1e6:.1f} MB (under 5), and opens in {opening:.2f} s (at most {MOST_OPENING})")
    return as_file <= MOST_RATIO * as_records and size < MOST_BYTES and opening <= MOST_OPENING


if __name__ == "__main__":
    with TemporaryDirectory() as work:
        sys.exit(not main(Path(work)))
