import pytest

from whyrank import Index, InputError
from whyrank.index.settings import default_settings


def test_lists_are_read_as_people_write_them_and_stay_with_the_index(tmp_path):
    (tmp_path / "stop").write_bytes("\ufeff# Solr's comment\r\nKiln, clay | Snowball's\r\n\r\n".encode())
    (tmp_path / "protect").write_text("# Names\nC#\n#include\n  Running  # a club\n")
    Index.build(["x"], stop_words=tmp_path / "stop", protect=str(tmp_path / "protect")).save(tmp_path / "index")
    index = Index.open(tmp_path / "index")
    assert index.analyze("the kiln running C# #include") == ["the", "running", "c#", "#include"]
    assert (index.info()["stop_words"], index.info()["protect"]) == (["clay", "kiln"], ["#include", "c#", "running"])
    listed = Index.build(["x"], stop_words=["clay", "kiln"], protect=["running", "#include", "C#"])
    assert listed.info()["index_version"] == index.info()["index_version"] != Index.build(["x"]).info()["index_version"]


def test_lists_outlast_another_analyzer_and_can_be_undone():
    own = default_settings().changed(stop_words=[], protect=["häuser"])
    assert own.changed(analyzer="german").analyzer.terms("die Häuser") == ["die", "häuser"]
    assert own.changed(stop_words="", protect="") == default_settings()


@pytest.mark.parametrize(
    ("given", "message"), [("english", "no such file"), ([3], "strings"), (True, "list"), (["x" * 300], "limit")]
)
def test_a_bad_list_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        Index.build(["x"], stop_words=given)
