"""From pixels to a phrase. Light to import: the arithmetic loads with the first picture."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from whyrank.errors import InputError

if TYPE_CHECKING:
    from whyrank.sources.pictures.pixels import Mask, Pixels


# The words for a picture's attributes in each language, and the check of what was seen against the truth.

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


THRESHOLDS = ("adaptive", "fixed")


@dataclass(frozen=True)
class Description:
    """Attributes are canonical English words, whatever the phrase's language. The mask is true on the object."""

    colour: str
    size: str
    shape: str
    phrase: str
    mask: Mask = field(repr=False, compare=False)


@dataclass(frozen=True)
class Describer:
    language: str = "en"
    threshold: str = "adaptive"

    def __str__(self) -> str:
        return f"{self.language}:{self.threshold}"

    def describe(self, pixels: Pixels) -> Description:
        """Describe the main object, or raise InputError if there is none."""
        from whyrank.sources.pictures.objects import name_colour, name_shape, name_size, separate

        figure = separate(pixels, adaptive=self.threshold == "adaptive")
        if figure is None:
            raise InputError(
                f"no object found: nothing stands out from the background under the {self.threshold} threshold. "
                "Use a picture of one filled object on a simple background."
            )
        colour = name_colour(*figure.colour)
        shape = name_shape(figure.coverage)
        size = name_size(figure.mask, shape)
        return Description(colour, size, shape, phrase(colour, size, shape, self.language), figure.mask)


def parse_describer(spec: str) -> Describer:
    """
    >>> str(parse_describer("zh")), str(parse_describer("EN:fixed"))
    ('zh:adaptive', 'en:fixed')
    """
    language, colon, threshold = (part.strip() for part in spec.casefold().partition(":"))
    if language not in LANGUAGES or (colon and threshold not in THRESHOLDS):
        raise InputError(f'"{spec}" is not a setting for images. Use en or zh, optionally with :adaptive or :fixed.')
    return Describer(language, threshold or "adaptive")
