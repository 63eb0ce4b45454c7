import pytest

from whyrank.errors import InputError
from whyrank.sources.pictures.describe import misperceived

SEEN = {"kind": "picture", "colour": "grey", "size": "large", "shape": "square"}


@pytest.mark.parametrize("truth", [{"Color": " Gray", "size": "big"}, {"颜色": "灰色", "size": "大", "shape": "方形"}])
def test_another_spelling_or_language_is_no_fault(truth):
    assert misperceived(SEEN, truth) == {}


def test_each_wrong_attribute_is_given_as_seen_and_true():
    truth = {"colour": "红色", "size": "large", "shape": "star"}
    assert misperceived(SEEN, truth) == {"colour": ("grey", "red"), "shape": ("square", "star")}


def test_an_unknown_attribute_is_refused():
    with pytest.raises(InputError, match="Use colour, size or shape"):
        misperceived(SEEN, {"shap": "circle"})
