from benchmarks.span_collections import chunking_evaluation_cases, scifact_cases


def test_scifacts_evidence_has_its_published_counts(public_data):
    cases = scifact_cases(public_data / "scifact")
    tests = [case for case in cases if case.split == "test"]
    assert (len(cases), sum(len(case.labels) for case in cases)) == (693, 1391)
    assert (len(tests), sum(len(case.labels) for case in tests)) == (188, 366)


def test_every_reference_of_chunking_evaluation_is_required_and_matches_its_text(public_data):
    folder = public_data / "chunking_evaluation"
    cases = chunking_evaluation_cases(folder)
    texts = {path.name: path.read_bytes().decode() for path in (folder / "corpora").iterdir()}
    assert (len(cases), sum(len(case.spans) for case in cases)) == (472, 790)
    assert all(texts[span.doc_id][span.start : span.end] == span.quote for case in cases for span in case.labels)
