import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from whyrank import limits
from whyrank.errors import InputError
from whyrank.sources.pictures.describe import parse_describer
from whyrank.sources.pictures.pixels import load, png_bytes


def disc(mode="RGB", ground="white", fill="blue", size=(80, 60)):
    image = Image.new(mode, size, ground)
    ImageDraw.Draw(image).circle((size[0] / 4, size[1] / 4), size[1] / 7, fill=fill)
    return image


def say(path, spec="en"):
    return parse_describer(spec).describe(load(path)).phrase


@pytest.mark.parametrize(
    ("mode", "name", "colour"),
    [("P", "a.png", "blue"), ("CMYK", "a.jpg", "blue"), ("L", "a.jpg", "black"), ("LA", "a.png", "black")],
)
def test_every_colour_mode_is_read(tmp_path, mode, name, colour):
    disc().convert(mode).save(tmp_path / name)
    assert say(tmp_path / name) == f"{colour} small circle"


def test_sixteen_bit_grey_is_scaled_and_not_clipped(tmp_path):
    Image.fromarray(np.array(disc("L", 250, 128)).astype(np.uint16) * 257).save(tmp_path / "a.png")
    assert say(tmp_path / "a.png") == "grey small circle"


@pytest.mark.parametrize("spec", ["en", "en:fixed"])
@pytest.mark.parametrize("hidden", [(0, 0, 0, 0), (255, 255, 255, 0), (255, 0, 0, 0)])
def test_a_transparent_background_is_background_whatever_lies_under_it(tmp_path, hidden, spec):
    disc("RGBA", hidden, "white", (800, 600)).save(tmp_path / "a.png")
    assert say(tmp_path / "a.png", spec) == "white small circle"


def test_a_palette_entry_can_be_transparent(tmp_path):
    image = disc("P", 0, 1)
    image.putpalette([255, 0, 0, 255, 0, 0])
    image.save(tmp_path / "a.png", transparency=0)
    assert say(tmp_path / "a.png") == "red small circle"


def test_a_rotation_tag_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # A quarter turn clockwise, which takes the top left to the top right.
    disc().save(tmp_path / "a.jpg", exif=exif)
    mask = parse_describer("en").describe(load(tmp_path / "a.jpg")).mask
    assert mask.shape == (80, 60)
    assert np.argwhere(mask).mean(axis=0) == pytest.approx((20, 44), abs=1)


def test_a_large_photo_is_reduced(tmp_path):
    disc(size=(4000, 3000)).save(tmp_path / "a.jpg")
    assert load(tmp_path / "a.jpg").shape == (192, 256, 4)
    assert say(tmp_path / "a.jpg") == "blue small circle"


def test_too_many_pixels_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PICTURE_PIXELS", 80 * 60 - 1)
    disc().save(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"a\.png: .*more than 4,799 pixels"):
        load(tmp_path / "a.png")


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
@pytest.mark.parametrize("share", [0, 0.05, 0.7])
def test_a_cut_off_file_is_named(tmp_path, name, share):
    path = tmp_path / name
    disc().save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        load(path)


def test_a_picture_and_its_mask_survive_as_png():
    pixels = np.array(disc("RGBA"))
    for picture in (pixels, pixels[..., 0] == 0):
        assert np.array_equal(Image.open(io.BytesIO(png_bytes(picture))), picture)
