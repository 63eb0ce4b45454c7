"""The everyday name of a colour."""

import colorsys

# Each name holds up to this hue, in degrees.
_HUES = (
    (17, "red"),
    (42, "orange"),
    (70, "yellow"),
    (170, "green"),
    (192, "cyan"),
    (255, "blue"),
    (320, "purple"),
    (340, "pink"),
    (361, "red"),
)


def name_colour(red: float, green: float, blue: float) -> str:
    """Levels run from 0 to 255.

    >>> name_colour(220, 20, 60), name_colour(139, 69, 19), name_colour(128, 128, 128)
    ('red', 'brown', 'grey')
    """
    hue, saturation, value = colorsys.rgb_to_hsv(red / 255, green / 255, blue / 255)
    if saturation < 0.15 or saturation * value < 0.12:
        return "black" if value < 0.25 else "grey" if value < 0.86 else "white"
    name = next(name for end, name in _HUES if hue * 360 < end)
    if name == "orange" and value < 0.68:
        return "brown"
    if name == "red" and saturation < 0.38 and value > 0.75:
        return "pink"
    if name == "pink" and value < 0.65:
        return "purple"
    return name
