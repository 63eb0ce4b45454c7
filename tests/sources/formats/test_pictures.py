import pytest
from PIL import Image

from whyrank.errors import InputError
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_content


@pytest.mark.parametrize(("spec", "text"), [("en", "blue large square"), ("zh:fixed", "蓝色大正方形")])
def test_the_text_comes_from_the_pixels_and_not_the_name(tmp_path, spec, text):
    image, name = Image.new("RGB", (64, 64), "white"), "red small circle.png"
    image.paste("blue", (10, 10, 50, 50))
    image.save(tmp_path / name)
    metadata = {"kind": "picture", "colour": "blue", "size": "large", "shape": "square"}
    expected = Document(id=name, text=text, metadata=metadata, origin=Origin(file=name))
    assert list(read_content((tmp_path / name).read_bytes(), name, ReadOptions(images=spec))) == [expected]


def test_a_picture_with_no_object_is_named(tmp_path):
    Image.new("RGB", (64, 64), "white").save(tmp_path / "blank.png")
    with pytest.raises(InputError, match=r"blank\.png: no object found"):
        list(read_content((tmp_path / "blank.png").read_bytes(), "blank.png", ReadOptions(images="en")))
