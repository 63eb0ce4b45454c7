import json

from benchmarks.serving import Exchange, check, expected
from whyrank import Index


def test_the_benchmarks_check_notices_errors_wrong_scores_and_old_versions():
    first = {"a": {"id": "a", "text": "w1 w2", "seen": "all"}}
    history = [first, first | {"b": {"id": "b", "text": "w1", "seen": "all"}}]
    sent = Exchange("search", {"q": "w1", "method": "bm25", "where": []}, 0, 200, b"", 0)
    right = expected(Index.build(first.values()), sent)
    bodies = [right, right | {"hits": [right["hits"][0] | {"score": 1.0}]}, right | {"index_version": "never"}]
    exchanges = [sent._replace(body=json.dumps(body).encode()) for body in bodies]
    exchanges += [exchanges[0]._replace(commits_before=1), sent._replace(status=503)]
    assert check(exchanges[:1], history) == {"errors": 0, "wrong": 0, "stale": 0, "versions": 1}
    assert check(exchanges, history) == {"errors": 1, "wrong": 2, "stale": 1, "versions": 2}
