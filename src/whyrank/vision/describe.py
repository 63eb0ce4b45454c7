"""From pixels to a phrase. Light to import: the arithmetic loads with the first picture."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from whyrank.errors import InputError
from whyrank.vision.attributes import LANGUAGES, phrase

if TYPE_CHECKING:
    from whyrank.vision.pixels import Mask, Pixels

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
        from whyrank.vision.colours import name_colour
        from whyrank.vision.geometry import name_shape, name_size
        from whyrank.vision.separation import separate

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
