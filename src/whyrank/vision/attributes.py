"""The words for a picture's attributes in each language, and the check of what was seen against the truth."""

from collections.abc import Mapping

from whyrank.errors import InputError

LANGUAGES = ("en", "zh")

# For each attribute: the canonical English word, then its Chinese word, then other accepted spellings.
_WORDS: dict[str, dict[str, tuple[str, ...]]] = {
    "colour": {
        "red": ("红色", "红"),
        "orange": ("橙色", "橙", "橘色"),
        "yellow": ("黄色", "黄"),
        "green": ("绿色", "绿"),
        "cyan": ("青色", "青"),
        "blue": ("蓝色", "蓝"),
        "purple": ("紫色", "紫", "violet"),
        "pink": ("粉色", "粉", "粉红色"),
        "brown": ("棕色", "棕", "褐色"),
        "black": ("黑色", "黑"),
        "grey": ("灰色", "灰", "gray"),
        "white": ("白色", "白"),
    },
    "size": {"small": ("小", "小的", "小号"), "large": ("大", "大的", "大号", "big")},
    "shape": {
        "circle": ("圆形", "圆"),
        "square": ("正方形", "方形", "方块"),
        "triangle": ("三角形", "三角"),
        "ellipse": ("椭圆形", "椭圆", "oval"),
        "rectangle": ("长方形", "矩形"),
        "blob": ("不规则形",),
    },
}
ATTRIBUTES = tuple(_WORDS)
_OTHER_NAMES = {"color": "colour", "颜色": "colour", "大小": "size", "尺寸": "size", "形状": "shape"}


def phrase(colour: str, size: str, shape: str, language: str) -> str:
    """
    >>> phrase("red", "small", "circle", "en"), phrase("red", "small", "circle", "zh")
    ('red small circle', '红色小圆形')
    """
    words = (colour, size, shape)
    if language == "zh":
        return "".join(_WORDS[attribute][word][0] for attribute, word in zip(ATTRIBUTES, words, strict=True))
    return " ".join(words)


def misperceived(metadata: Mapping[str, object], truth: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """The attributes that a picture's metadata has wrong, each as (seen, true) in canonical words.

    A true word that no describer can say is kept: the picture was certainly not described by it.

    >>> misperceived({"colour": "grey", "size": "large"}, {"color": "红色", "size": "Big"})
    {'colour': ('grey', 'red')}
    """
    true = {_attribute(name): word for name, word in truth.items()}
    pairs = {
        name: (str(metadata[name]), _canonical(name, true[name]))
        for name in ATTRIBUTES
        if name in true and name in metadata
    }
    return {name: (seen, word) for name, (seen, word) in pairs.items() if seen != word}


def _attribute(name: str) -> str:
    folded = name.strip().casefold()
    attribute = _OTHER_NAMES.get(folded, folded)
    if attribute not in _WORDS:
        raise InputError(f'"{name}" is not an attribute of a picture. Use colour, size or shape.')
    return attribute


def _canonical(attribute: str, word: str) -> str:
    folded = str(word).strip().casefold()
    return next((english for english, others in _WORDS[attribute].items() if folded in others), folded)
