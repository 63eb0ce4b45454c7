"""Columns against the plain reference, which judges one document at a time."""

import random
import warnings

import pytest

from whyrank import Document, Index, InputError
from whyrank.index.policy import eligibility, parse_policy
from whyrank.search.index import local_store

SCALARS = [
    *("a", "A ", "b", "TRUE", "Straße", "true", "", "3.10", "3.1", "2021", "007", "7", "$7", "7%", "1,234.5", "12 kg"),
    *("2021-03-03", "3 March 2021 10:00", "2020-12-31T23:59:59.5", "1900-01-01", "2021-03-03T01:00+02:00"),
    *(True, False, None, 0, 1, 1.0, 7, 3.1, 0.07, 2021, 1234.5, -5, 2**53, 2**53 + 1, 10**400),
]
AMBIGUOUS = ["1,234", "01/02/2021"]
OPERANDS = [
    *(
        "3.1",
        "3.10",
        "7",
        "7.0",
        "$7",
        "0.07",
        "2021",
        "1234.5",
        "1",
        "-5",
        str(2**53),
        str(2**53 + 1),
        "1" + "0" * 400,
    ),
    *("2021-03-03", "2021-03-03T10:00", "31 Dec 2020", "2021-03-02"),
]
WORDS = ["a", "A", "STRASSE", "true", "false", "12 kg", "1,234", "*"]


def value(rng, scalars):
    kind = rng.random()
    if kind < 0.75:
        return rng.choice(scalars)
    return rng.sample(scalars, rng.randrange(3)) if kind < 0.95 else rng.choice([{"a": 1}, ["a", {"a": 1}], [["a"], 7]])


def condition(rng):
    operator = rng.choice(["=", "=", "==", "!=", "<", "<=", ">", ">="])
    operands = OPERANDS + WORDS if operator in ("=", "==", "!=") else OPERANDS
    return rng.choice(["x", "X", "y"]) + operator + "|".join(rng.sample(operands, rng.choice([1, 1, 2])))


def outcome(judge, *arguments):
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        try:
            return judge(*arguments), sorted({str(warning.message).partition(" leaves")[0] for warning in heard})
        except InputError:
            return "an error"


@pytest.mark.parametrize("seed", range(4))
def test_eligibility_errors_and_warnings_equal_those_of_the_reference(seed):
    rng = random.Random(seed)
    scalars = SCALARS + AMBIGUOUS * (seed == 1)
    sets = [{name: value(rng, scalars) for name in "xXy" if rng.random() < 0.7} for _ in range(12 if seed % 2 else 60)]
    sets.append({"x": "a", "y": "a"})
    index = Index.build([Document(f"{number:03}", "kiln", metadata=fields) for number, fields in enumerate(sets)])
    nonempty = 0
    for _ in range(120):
        rules = [
            " || ".join(condition(rng) for _ in range(rng.choice([1, 1, 2]))) for _ in range(rng.choice([1, 1, 2]))
        ]
        policy = parse_policy(rules)
        expected = outcome(admitted, index, sets, policy)
        assert outcome(eligible, index, policy) == expected, rules
        nonempty += expected != "an error" and bool(expected[0])
    assert nonempty > 20


def eligible(index, policy):
    snapshot = local_store(index, "tested").snapshot
    [part] = snapshot.parts
    flags = eligibility.eligible_documents(part, eligibility.resolved(policy, snapshot))
    return [doc_id for doc_id, passes in zip(part.segment.ids.all(), flags, strict=True) if passes]


def admitted(index, sets, policy):
    policy = eligibility.resolved(policy, local_store(index, "tested").snapshot)
    return [f"{n:03}" for n, fields in enumerate(sets) if policy.admits(Document("", "", metadata=fields))]
