"""Picture files to pixels, and back."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from whyrank import limits
from whyrank.errors import InputError, import_extra

if TYPE_CHECKING:
    from PIL.Image import Image

Pixels = NDArray[np.uint8]  # Height × width × RGB or RGBA.
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]

LONGEST_SIDE = 256  # An object a twentieth as wide as its picture keeps a dozen pixels, enough for its shape.


def load(path: str | PathLike[str]) -> Pixels:
    """The RGBA pixels of a PNG or JPEG file, upright, and reduced to at most LONGEST_SIDE."""
    with opened(path, ("PNG", "JPEG")) as image:
        return _decode(image)


@contextmanager
def opened(path: str | PathLike[str], formats: tuple[str, ...], content: io.BytesIO | None = None) -> Iterator[Any]:
    """Pillow's image of a file. A failure to decode it, here or within the block, is an InputError."""
    pillow = import_extra("PIL.Image", extra="images")
    too_large = f"the picture has more than {limits.PICTURE_PIXELS:,} pixels. Save a smaller copy."
    try:
        # Pillow warns of damaged tags, which it skips, and of sizes that are refused here.
        with warnings.catch_warnings(action="ignore"), pillow.open(content or path, formats=formats) as image:
            if image.width * image.height > limits.PICTURE_PIXELS:
                raise pillow.DecompressionBombError
            yield image
    except InputError:
        raise
    except pillow.DecompressionBombError as error:
        raise InputError(too_large, file=path) from error
    except pillow.UnidentifiedImageError as error:
        raise InputError(f"this is not a {' or '.join(formats)} picture. Save it as one.", file=path) from error
    except (OSError, SyntaxError, ValueError, EOFError, TypeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"the picture cannot be read ({reason}). Check it, or save it again.", file=path) from error


def upright_grey(image: Image) -> tuple[int, int, bytes]:
    """The width, the height and a byte for each pixel. What is transparent becomes white."""
    from PIL import ImageOps
    from PIL.Image import new

    image = ImageOps.exif_transpose(image)
    image = (_eight_bit_grey(image) if image.mode.startswith("I") else image).convert("RGBA")
    grey = new("L", image.size, 255)
    grey.paste(image.convert("L"), mask=image.getchannel("A"))
    return grey.width, grey.height, grey.tobytes()


def png_bytes(picture: Pixels | Mask) -> bytes:
    """A PNG file of loaded pixels, or of a description's mask (white on the object)."""
    file = io.BytesIO()
    import_extra("PIL.Image", extra="images").fromarray(picture).save(file, "PNG")
    return file.getvalue()


def _decode(image: Image) -> Pixels:
    from PIL import ImageOps

    image.draft(None, (2 * LONGEST_SIDE, 2 * LONGEST_SIDE))  # A JPEG can be reduced while it is decoded.
    ImageOps.exif_transpose(image, in_place=True)
    image = _eight_bit_grey(image) if image.mode.startswith("I") else image
    image = image.convert("RGBA")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return np.array(image)


def _eight_bit_grey(image: Image) -> Image:
    """Pillow's own conversion clips 16-bit grey, which would turn nearly every level white."""
    from PIL.Image import fromarray

    levels = np.asarray(image)
    alpha = (levels != image.info.get("transparency", -1)) * np.uint8(255)
    return fromarray(np.dstack([(levels >> 8).astype(np.uint8), alpha]))
