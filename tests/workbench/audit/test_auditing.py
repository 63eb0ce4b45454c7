import json

import pytest
from click.testing import CliRunner

from whyrank import Index, audit
from whyrank.cli.main import cli
from whyrank.search import copies

CLEAN = [
    {"id": f"note{n}", "text": f"The shelf{n} is where we keep all of the glaze{n} and the clay{n}."} for n in range(8)
]


def found(notes, *log, **options):
    findings = audit(Index.build([*CLEAN, *notes]), log, **options)["findings"]
    return {
        each["finding"]: (each["count"], [example["doc_id"] or example["text"] for example in each["examples"]])
        for each in findings
    }


@pytest.mark.parametrize(
    ("notes", "expected"),
    [
        ([], {}),
        ([CLEAN[0] | {"id": "other"}], {"copies": (1, ["note0"])}),
        (
            [{"id": f"f{n}", "text": f"w{n} x{n} y{n} z{n} v{n}\nAll rights are reserved."} for n in range(4)],
            {"boilerplate": (1, ["f3"])},
        ),
        ([{"id": "empty", "text": " "}], {"no_text": (1, ["empty"])}),
        ([{"id": "latin", "text": "crème brûlée".encode().decode("latin-1")}], {"garbled": (1, ["latin"])}),
        (
            [{"id": "de", "text": "Der Ofen ist heiß, und wir warten bis zum Morgen auf die Töpfe."}],
            {"language": (1, ["de"])},
        ),
        ([{"id": "long", "text": " ".join(f"w{n}" for n in range(257))}], {"too_long": (1, ["long"])}),
        ([{"id": "hamlet", "text": "To be or not to be"}], {"unfindable": (1, ["hamlet"])}),
    ],
)
def test_each_planted_fault_is_found_and_no_other(notes, expected):
    assert found(notes) == expected


def test_a_query_log_shows_what_finds_nothing():
    assert found([], "zebra", "zebra", "glaze1 pony", "clay2") == {
        "no_hits": (2, ["zebra"]),
        "unknown_words": (2, ["zebra", "pony"]),
    }


def test_what_the_policy_excludes_is_not_audited():
    notes = [
        {"id": "a", "text": "Clay.", "open": True},
        {"id": "b", "text": "Clay.", "open": False},
        {"id": "c", "text": "", "open": False},
    ]
    assert found(notes, where="open=true") == {}


def test_the_command_prints_the_flag_that_mends_it_and_writes_a_page(tmp_path):
    notes, page = tmp_path / "notes.jsonl", tmp_path / "audit.html"
    notes.write_text("".join(json.dumps({"id": name, "text": "<b>Fire</b> the kiln."}) + "\n" for name in "ab"))
    printed = CliRunner().invoke(cli, ["audit", str(notes), "--report", str(page)], catch_exceptions=False).stdout
    assert "1 of 2 passages repeat another" in printed and "--collapse" in printed
    assert "&lt;b&gt;Fire" in page.read_text()


def remedies(source, **options):
    return {each["finding"]: each["remedy"] for each in audit(Index.build(source, **options))["findings"]}


def test_the_offered_chunking_mends_long_passages():
    notes = [{"id": "signs", "text": " ".join(f"a{n}-b{n}.c/d" for n in range(90))}]
    chunk = remedies(notes, chunk="passage:100")["too_long"].split()[1].rstrip(",")
    assert "too_long" not in remedies(notes, chunk=chunk)


def test_an_analyzer_is_offered_only_if_it_suits_more_documents():
    german = [f"Der Ofen {n} ist heiß, und wir warten bis zum Morgen auf die Töpfe." for n in range(9)]
    assert remedies([*CLEAN, german[0]])["language"].startswith("Index the german ones apart")
    assert remedies([*CLEAN, *german], analyzer="auto:english")["language"] == "--analyzer auto:german."


def test_an_encoding_is_offered_only_where_the_file_was_misread():
    garbled = "crème brûlée".encode().decode("latin-1")
    assert "--encoding" not in remedies([garbled])["garbled"]
    assert "--encoding utf-8" in remedies([garbled], encoding="latin-1")["garbled"]


def test_a_file_that_could_not_be_read_is_a_finding_with_its_reason(tmp_path):
    (tmp_path / "kiln.md").write_text("Fire the kiln.")
    (tmp_path / "prices.docx").write_bytes(b"PK, but no more")
    with pytest.warns(UserWarning, match="prices.docx"):
        (finding,) = audit(Index.build(tmp_path))["findings"]
    (example,) = finding["examples"]
    assert (finding["finding"], example["citation"]) == ("skipped", "prices.docx") and "damaged" in example["note"]


def test_templated_records_are_compared_a_bounded_number_of_times(monkeypatch):
    calls, alike = [], copies._alike
    monkeypatch.setattr(copies, "_alike", lambda *sizes: calls.append(1) or alike(*sizes))
    notice = "Dear n{0}, the water in your building will be off on day d{0} for repairs to the main pipe in the yard, "
    notice += "and we are sorry for the trouble that this causes you and all of your family"
    assert found([notice.format(n) for n in range(400)])["copies"][0] == 399 == len(calls)
