"""How well `support` tells the questions that the documents answer from others, beside a threshold on the top score.

    python -m benchmarks.support DATA [--no-models]

DATA and the indexes are those of `benchmarks.models`. A long message is a question amid small talk that a model wrote.
The top score's threshold is one for all collections too, set with their labels to call a tenth of the questions weak.
"""

import argparse
import random
import statistics
import time
from pathlib import Path

import numpy as np

from benchmarks.models import CONVERSATIONS, EVERYDAY, answerable, histories, lines, print_table, saved_index
from whyrank.search.support import THRESHOLD

WITH_UNANSWERABLE = ["hint3-curekart", "hint3-sofmattress", CONVERSATIONS]
ASKED_THE_WEB = ["aws-docs", "cosqa-dev", "scifact"]
WEB_QUERIES = 200  # Of each log.
BEFORE = [
    "Hello there, I hope that you are having a good week so far.",
    "Sorry to bother you again, but my sister told me that I should write to you.",
    "I have been looking around your pages for most of the evening and could not make sense of them.",
    "Good morning! This is my first time here, so forgive me if the question is a silly one.",
    "A colleague of mine mentioned this over lunch yesterday and it has been on my mind since.",
    "I tried to phone on Tuesday, but nobody picked up, and then I was travelling.",
]
AFTER = [
    "Anyway, there is no hurry, as I am away until the weekend.",
    "Thanks a lot in advance, and best wishes to the whole team.",
    "I would be grateful for any pointer, even a short one.",
    "My neighbour says it is obvious, but honestly I am lost.",
    "Let me know if you need anything else from my side.",
    "Kind regards from a rainy and rather cold afternoon here.",
]


def long_message(question):
    draw = random.Random(question)
    return " ".join([*draw.sample(BEFORE, draw.randint(1, 3)), question, *draw.sample(AFTER, draw.randint(0, 3))])


def questions(data, name):
    """Lists of a question and its history, by kind."""
    named = {"yes": [(case.id, case.query) for case in answerable(data, name)]}
    if name in WITH_UNANSWERABLE:
        named["no"] = [(each["_id"], each["text"]) for each in lines(data / name / "unanswerable.jsonl")]
    found = {kind: [(text, None) for _, text in own] for kind, own in named.items()}
    found |= {f"long {kind}": [(long_message(text), None) for _, text in own[:150]] for kind, own in named.items()}
    if name == CONVERSATIONS:
        turns = histories(data)
        found |= {f"history {kind}": [(text, turns.get(at)) for at, text in own] for kind, own in named.items()}
    if name in ASKED_THE_WEB:
        logs = map(lines, sorted((data / "query_log").glob("*.jsonl")))
        found["web"] = [(each["text"], None) for log in logs for each in random.Random(1).sample(log, WEB_QUERIES)]
    return found


def judged(index, method, asked):
    """The values of support, and the top scores."""
    rankings = [index.search(text, method=method, history=history) for text, history in asked]
    return np.array([(hits.support.value, hits.scores[0] if hits else 0.0) for hits in rankings]).T


def cost(index, method, asked):
    """Once all is loaded, on texts that no cache has seen."""
    seconds = np.zeros(3)
    for text, _ in asked[:100]:
        times = [time.process_time()]
        hits = index.search(f"{text} ", method=method)
        times.append(time.process_time())
        _ = hits.support
        times.append(time.process_time())
        hits.to_dict()
        seconds += np.diff([*times, time.process_time()])
    search, support, reply = seconds * 1000 / len(asked[:100])
    return f"{support:.2f} ms, beside {search:.2f} for the search and {reply:.2f} for its hits' texts and terms"


def auroc(higher, lower):
    return float((np.sign(higher[:, None] - lower).mean() + 1) / 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--no-models", action="store_true")
    given = parser.parse_args()
    found = {"Top score": {}, "`support`": {}} | ({} if given.no_models else {"With `--models`": {}})
    for name in [*EVERYDAY, "scifact"]:
        index, method = saved_index(given.data, name, models=not given.no_models)
        asked = questions(given.data, name)
        for label, spec in zip(list(found)[1:], ("auto", method), strict=False):
            for kind, own in asked.items():
                found[label][name, kind], scores = judged(index, spec, own)
                found["Top score"].setdefault((name, kind), scores)
            print(f"{name}, {label}: {cost(index, spec, asked['yes'])}", flush=True)

    def separation(values, kind):
        return [auroc(values[name, f"{kind}yes"], values[name, f"{kind}no"]) for name in WITH_UNANSWERABLE]

    rows = {
        label: [
            *separation(values, ""),
            statistics.fmean(separation(values, "")),
            statistics.fmean(separation(values, "long ")),
            auroc(values[CONVERSATIONS, "history yes"], values[CONVERSATIONS, "history no"]),
        ]
        for label, values in found.items()
    }
    print_table(["AUROC", *WITH_UNANSWERABLE, "Mean", "Long messages", "With history"], rows)
    thresholds = dict.fromkeys(found, THRESHOLD)
    thresholds["Top score"] = np.quantile(np.concatenate([found["Top score"][name, "yes"] for name in EVERYDAY]), 0.1)
    for title, kind, names in [
        ("Answerable, called weak", "yes", EVERYDAY),
        ("The same, as long messages", "long yes", EVERYDAY),
        ("Unanswerable, caught", "no", WITH_UNANSWERABLE),
        ("Web queries, caught", "web", ASKED_THE_WEB),
    ]:
        shares = {label: [(own[n, kind] < thresholds[label]).mean() for n in names] for label, own in found.items()}
        print_table([title, *names, "Mean"], {label: [*row, statistics.fmean(row)] for label, row in shares.items()})


if __name__ == "__main__":
    main()
