import pytest

from whyrank import Index


@pytest.mark.parametrize(("name", "hinted"), [("kiln.JPG", True), ("kiln.mp3", False)])
def test_pictures_that_are_not_read_bring_the_flag_that_reads_them(tmp_path, name, hinted):
    (tmp_path / name).write_bytes(b"\0")
    with pytest.warns(UserWarning, match="other kinds") as caught:
        Index.build(tmp_path)
    assert ("--images" in str(caught[0].message)) == hinted
