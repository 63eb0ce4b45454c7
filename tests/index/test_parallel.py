"""Reading in several processes against reading in one: the same documents, places, warnings and errors."""

import json
import subprocess
import sys

import pytest

from whyrank import InputError
from whyrank.index.store import LocalStore
from whyrank.index.sync import parallel
from whyrank.index.write import builder


@pytest.fixture(autouse=True)
def small_jobs(monkeypatch):
    monkeypatch.setattr(parallel, "_JOB_WORK", 2000)


def lines(count, name):
    return [json.dumps({"text": f"kiln {name} {number}", "shelf": number % 3}) for number in range(count)]


def built(source, threads):
    store, changes = LocalStore.synchronised([source], None, settings={}, reading={}, threads=threads)
    documents = [part.segment.document(n) for part in store.snapshot.parts for n in range(part.segment.documents)]
    counts = {key: state.documents for key, state in store.source_record.files.items()}
    return store.snapshot.version, documents, counts, changes.files_read, changes.skipped, changes.omitted


def test_a_folder_gives_what_one_process_reads(tmp_path):
    untidy = lines(900, "untidy")
    untidy[100:100], untidy[500] = ["", "  "], untidy[500] + "\r" + untidy[0]
    (tmp_path / "untidy.jsonl").write_text("\ufeff" + "\r\n".join(untidy), newline="")
    (tmp_path / "broken.jsonl").write_text("\n".join([*lines(400, "broken"), "{"]))
    (tmp_path / "broken.pdf").write_text("no PDF")
    (tmp_path / "empty.html").write_text("<img src=a.png>")
    for number in range(20):
        (tmp_path / f"note{number}.md").write_text(f"# Note {number}\n\nThe kiln is hot.\n")
    alone = built(tmp_path, 1)
    assert (len(alone[1]), sorted(alone[4]), list(alone[5])) == (922, ["broken.jsonl", "broken.pdf"], ["empty.html"])
    assert built(tmp_path, 2) == built(tmp_path, None) == alone


def test_inverting_early_and_changing_paths_writes_the_same_segments(tmp_path, monkeypatch):
    for number in range(40):
        (tmp_path / f"{number}.md").write_text(f"# Note {number}\n\nThe kiln is hot.\n\n# Clay\n\nIt is wet{number}.")
    monkeypatch.setattr(builder, "SEGMENT_BYTES", 1500)
    monkeypatch.setattr(builder, "_EARLY_BYTES", 200)
    checksums = []
    for threads, compiled_from in ((1, 10**9), (2, 600)):
        monkeypatch.setattr(builder, "compiled_build", compiled_from.__le__)
        store, _ = LocalStore.synchronised([tmp_path], None, settings={}, reading={}, threads=threads)
        checksums.append([part.segment.checksum for part in store.snapshot.parts])
    assert len(checksums[0]) > 1
    assert checksums[0] == checksums[1]


def test_much_work_uses_the_cores_unasked_unless_this_is_no_python(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    assert [parallel._processes_for(jobs, None) for jobs in (31, 32)] == [1, 2]
    assert parallel._processes_for(1000, 1) == 1
    monkeypatch.setattr(sys, "executable", "/usr/bin/uwsgi")
    assert parallel._processes_for(1000, None) == 1


def test_a_fault_late_in_a_named_file_is_reported_with_its_line(tmp_path):
    (tmp_path / "a.jsonl").write_text("\n".join([*lines(700, "a"), "{", *lines(5, "b")]))
    with pytest.raises(InputError, match=r"a\.jsonl, line 701: is not JSON"):
        built(tmp_path / "a.jsonl", 2)


def test_a_script_without_a_main_guard_runs_once_and_another_process_does_some_reading(tmp_path):
    (tmp_path / "a.jsonl").write_text("\n".join(lines(700, "a")))
    (tmp_path / "script.py").write_text(
        "import whyrank\n"
        "from whyrank.index.sync import parallel\n"
        "from whyrank.sources.records import jsonl\n"
        "parallel._JOB_WORK, starts, read_part = 2000, [], jsonl.read_part\n"
        "jsonl.read_part = lambda *given: starts.append(given[2]) or read_part(*given)\n"
        "print(whyrank.Index.build('a.jsonl', threads=2).info()['documents'], 0 in starts)\n"
    )
    ran = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert (ran.stdout, ran.stderr) == ("700 False\n", "")
