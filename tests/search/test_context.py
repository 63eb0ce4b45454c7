import copy
import json
import pickle
import random
from itertools import combinations

import numpy as np
import pytest
from click.testing import CliRunner

from whyrank import Index, InputError
from whyrank.cli.main import cli

STORY = {"id": "a", "text": "Wedge the clay. Dry the pot. Fire the kiln. Cool the kiln. Glaze it. Sell it."}


def test_neighbours_are_merged_under_one_citation():
    ranking = Index.build([STORY, {"id": "b", "title": "Safety", "text": "A kiln is hot."}], chunk="sentence").search(
        "kiln"
    )
    context = ranking.context(neighbours=1)
    assert (
        context.text == "[1] a\nDry the pot. Fire the kiln. Cool the kiln. Glaze it.\n\n[2] Safety: b\nA kiln is hot."
    )
    assert [(part.number, part.ranks, part.start) for part in context.passages] == [(1, (1, 2), 16), (2, (3,), 0)]
    assert context.size == 2 + 11 + 3 + 4


@pytest.mark.parametrize(
    ("budget", "text"), [(11, "Wedge the clay. Dry the pot. Fire the kiln."), (10, "Dry the pot."), (4, "Dry the")]
)
def test_a_tight_budget_drops_the_neighbours_and_then_cuts_the_best_hit(budget, text):
    context = Index.build([STORY], chunk="sentence").search("pot").context(budget=budget, neighbours=1)
    assert context.text == f"[1] a\n{text}"


def test_a_tokenizer_may_give_tokens_or_their_number():
    ranking = Index.build([STORY], chunk="sentence").search("pot")
    assert ranking.context(budget=13, count=list).text == ranking.context(budget=13, count=len).text == "[1] a\nDry the"
    for wrong in (3, lambda text: {"input_ids": [1]}):
        with pytest.raises(InputError, match="count"):
            ranking.context(budget=13, count=wrong)


@pytest.mark.parametrize("seed", range(40))
def test_no_context_passes_its_budget_repeats_text_or_holds_an_ineligible_passage(seed):
    rng = random.Random(seed)
    lines = [
        " ".join(rng.choices(["kiln", "clay", "窑", f"w{n}", f"v{n}"], k=rng.randint(1, 6))) + "." for n in range(25)
    ]
    texts = [" ".join(rng.choices(lines, k=rng.randint(1, 8))) for _ in range(6)]
    records = {
        str(n): {"id": str(n), "text": rng.choice(texts), "open": n == 0 or rng.random() < 0.7} for n in range(10)
    }
    index = Index.build(records.values(), chunk=rng.choice(["sentence", "words:5+2", "chars:17", "document"]))
    budget, count = rng.randint(1, 120), rng.choice([len, str.split])
    context = index.search("kiln clay", 20, where="open=true").context(
        budget=budget, count=count, neighbours=rng.randrange(3)
    )
    assert len(context.text if count is len else context.text.split()) == context.size <= budget
    for number, part in enumerate(context.passages, 1):
        assert records[part.doc_id]["open"] and records[part.doc_id]["text"][part.start : part.end] == part.text
        assert f"[{number}] {part.citation}\n{part.text}" in context.text
    for one, other in combinations(context.passages, 2):
        assert one.text != other.text
        assert one.doc_id != other.doc_id or one.end <= other.start or other.end <= one.start


def test_the_command_holds_neighbours_to_the_budget(tmp_path):
    (tmp_path / "a.txt").write_text(STORY["text"])
    command = ["search", str(tmp_path), "kiln", "--chunk", "sentence", "--budget", "13", "--context", "1"]
    assert CliRunner().invoke(cli, command).stdout == "[1] a.txt, line 1\nDry the pot. Fire the kiln. Cool the kiln.\n"
    hits = json.loads(CliRunner().invoke(cli, [*command, "--json"]).stdout)["hits"]
    chunks = [chunk["text"] for hit in hits for chunk in (*hit["context"]["before"], hit, *hit["context"]["after"])]
    assert chunks == ["Dry the pot.", "Fire the kiln.", "Cool the kiln."]


def repickled(value):
    return pickle.loads(pickle.dumps(value))  # noqa: S301 (our own bytes)


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, repickled])
def test_hits_and_indexes_can_be_copied(copied, tmp_path):
    index = Index.build([STORY], chunk="sentence")
    index.save(tmp_path)
    ranking = index.search("kiln")
    assert (
        copied(ranking[0]).to_dict(context=2)
        == copied(copied(ranking[0])).to_dict(context=2)
        == ranking[0].to_dict(context=2)
    )
    assert copied(ranking) == copied(index).search("kiln") == copied(Index.open(tmp_path)).search("kiln") == ranking


def test_a_count_may_be_an_estimate_but_no_batch_which_would_count_as_one_token():
    hits = Index.build(["kiln " * 40]).search("kiln")
    assert 30 < len(hits.context(budget=10, count=lambda text: len(text) / 4).text) <= 40
    for batch in (lambda text: [text.split()], lambda text: np.zeros((1, len(text)))):
        with pytest.raises(InputError, match="batch"):
            hits.context(budget=10, count=batch)
