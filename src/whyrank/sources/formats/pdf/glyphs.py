"""A page's characters as pieces of lines, with accents put on their letters and ligatures spelt out."""

import ctypes
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise
from statistics import median, median_low
from typing import Any

import pypdfium2.raw as raw

from whyrank.sources import superscripts
from whyrank.sources.formats.pdf.lines import HYPHEN, Line

# In font sizes.
PIECE_GAP = 0.8  # Wider than a space, and narrower than the gap between columns.
SPACE = 0.15
RISE = 0.18  # Of raised text above the baseline.

_GONE = "\uffff"  # Stands for an accent that has moved to its letter, so that positions stay true.
_WORD = re.compile(rf"(?:[^ \t\r\n\xa0\u3000{HYPHEN}]|\r(?!\n))+{HYPHEN}?|{HYPHEN}")
_LETTERS, _MARKS = "\u05d0-\u05f2\u0620-\u064a\u0671-\u06d3", "\u0591-\u05bd\u05bf-\u05c7\u064b-\u065f\u0670"
_MARKED_LETTER = re.compile(f"[{_LETTERS}][{_MARKS}]*")
_RIGHT_TO_LEFT = re.compile(f"[{_LETTERS}][{_LETTERS}{_MARKS}]+")
_NO_SPACES_BY_GAP = re.compile("[\u0590-\u1dff\u2e80-\ufaff\ufb1d-\ufefe]")  # Joined, stacked or unspaced scripts.
_LIGATURE = re.compile("ل[اأإآ]|ا?لله")  # As PDFium spells out those that have a character of their own.
_ACCENTS = {accent: unicodedata.normalize("NFKD", accent)[-1] for accent in "´˜¯˘˙¨˚˝¸˛"}  # To its combining form.
_ACCENTS |= {"`": "\u0300", "^": "\u0302", "ˆ": "\u0302", "~": "\u0303", "ˇ": "\u030c"}
_ACCENT = re.compile(f"[{re.escape(''.join(_ACCENTS))}]")
# TeX's bitmap fonts name no letters, and keep their ligatures at the places of control characters.
_TEX_LIGATURES = dict(zip("\x0b\x0c\r\x0e\x0f\x1b\x1c\x1d\x1e\x1f", ["ff", "fi", "fl", "ffi", "ffl"] * 2, strict=True))
_SPELLINGS = str.maketrans(
    dict.fromkeys([*map(chr, range(32)), _GONE, "\xad"], "")
    | {chr(code): unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
    | _TEX_LIGATURES
)


class Glyphs:
    """The characters of one of PDFium's text pages."""

    def __init__(self, characters: Any, solid: set[tuple[str, int]]) -> None:
        """`solid` gathers the file's words, with their widths, that were found to hide no space."""
        self._solid = solid
        self._page, count = characters.raw, characters.count_chars()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._box, self._matrix = raw.FS_RECTF(), raw.FS_MATRIX()
        self.text: str = characters.get_text_range(errors="replace")
        if len(self.text) != count or max(self.text, default="") > "\uffff":  # Positions in it are not characters'.
            codes = (raw.FPDFText_GetUnicode(self._page, place) for place in range(count))
            self.text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
            self.text = re.sub("\x02", lambda sign: HYPHEN if self._is_hyphen(sign.start()) else sign[0], self.text)

    def direction(self) -> int:
        """The angle, in degrees, at which most of the text runs."""
        places = [place for place in range(0, len(self.text), len(self.text) // 40 + 1) if self.text[place] > " "]
        angles = Counter(self._style(place)[0] for place in places)
        return next((angle for angle, _ in angles.most_common() if angle % 90 == 0), 0)

    def is_garbled(self) -> bool:
        unknown = len(re.findall("[\0-\x08\x10-\x1a\ufffd\ue000-\uefff]", self.text))
        return unknown > 20 and 5 * unknown > len(self.text)

    def pieces(self, rules: list[complex]) -> dict[int, list[Line]]:
        """By the angle at which they run, each in the order in which it is drawn. `rules` are short level strokes."""
        pieces: defaultdict[int, list[Line]] = defaultdict(list)
        for angle, gap, run in _without_letter_spacing(list(self._runs())):
            if rules and pieces[angle] and _has_underscore(pieces[angle][-1], run, rules):
                gap, run.text, run.x = "", "_" + run.text, pieces[angle][-1].right
            if not pieces[angle] or not _extend(pieces[angle][-1], run, gap):
                pieces[angle].append(run)
        for piece in (piece for group in pieces.values() for piece in group):
            text = piece.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            piece.text = unicodedata.normalize("NFC", superscripts.spelt(text)).strip()
        return {angle: [piece for piece in group if piece.text] for angle, group in pieces.items()}

    def _runs(self) -> Iterator[tuple[int, str, Line]]:
        """Each part of a word that lies on one baseline, with its angle and the white space before it."""
        text, letters = self._with_accents()
        done = 0
        for word in _WORD.finditer(text):
            places = [place for place in range(*word.span()) if text[place] != _GONE]
            if not places:
                continue
            angle, size = self._style(places[0])
            parts = self._by_baseline(places, angle, size, plain=word[0].isalpha())[::-1]
            while parts:
                part = parts.pop()
                ordered = self._from_the_right(part, angle) if _RIGHT_TO_LEFT.search(word[0]) else part
                shown = "".join([letters.get(place, text[place]) for place in ordered])
                shown = shown.translate(_SPELLINGS) if any(map(str.isalpha, shown)) else re.sub("[\0-\x1f]", "", shown)
                (x, y), (left, right) = self._origin(part[0], angle), self._extent(part[-1], angle)
                if (key := (shown, round(2 * (right - x)))) not in self._solid and size > 2 and len(part) > 2:
                    if not _NO_SPACES_BY_GAP.search(shown) and (cut := self._hidden_space(part, angle, size)):
                        parts += part[cut:], part[:cut]
                        continue
                    self._solid.add(key)
                if left < x:  # Written from right to left.
                    x, right = left, self._extent(part[0], angle)[1]
                size = size if part[0] == places[0] else self._style(part[0])[1]
                # A bitmap font's size says nothing.
                run = Line(shown, x, right, y, size if size > 2 else max(2 * (right - x) / len(part), 1), part[0])
                if shown:
                    yield angle, text[done : part[0]].replace(_GONE, ""), run
                    done = part[-1] + 1

    def _hidden_space(self, places: list[int], angle: int, size: float) -> int:
        """How many letters come before a space that PDFium misses, as it does one made by character spacing."""
        gaps = [after[0] - before[1] for before, after in pairwise(self._extent(place, angle) for place in places)]
        widest = max(gaps)
        return gaps.index(widest) + 1 if widest > max(median_low(gaps), 0) + SPACE * size else 0

    def _from_the_right(self, places: list[int], angle: int) -> list[int]:
        """Arabic and Hebrew letters in the order in which they stand, each with its marks.

        PDFium reverses a line letter by letter, and so the letters of a ligature too. Some lines it leaves as drawn.
        """
        ordered: list[int] = []
        word = "".join([self.text[place] for place in places])
        for run in _RIGHT_TO_LEFT.finditer(word):
            letters = _MARKED_LETTER.finditer(word, *run.span())
            placed = sorted((-self._extent(places[each.start()], angle)[1], each.span()) for each in letters)
            ordered += places[len(ordered) : run.start()]
            for _, same in groupby(placed, lambda letter: letter[0]):
                glyph = [span for _, span in same]
                is_in_order = _LIGATURE.fullmatch("".join(word[start] for start, _ in glyph))
                ordered += [place for start, end in glyph[:: 1 if is_in_order else -1] for place in places[start:end]]
        return ordered + places[len(ordered) :]

    def _by_baseline(self, places: list[int], angle: int, size: float, *, plain: bool) -> list[list[int]]:
        """A word of letters alone is looked at closely only if its ends differ."""
        least = RISE / 2 * max(size, 4)
        if plain and abs(self._origin(places[0], angle)[1] - self._origin(places[-1], angle)[1]) < least:
            return [places]
        parts: list[list[int]] = []
        before = math.inf
        for place in places:
            y = self._origin(place, angle)[1]
            runs_down = (
                0.9 * size < before - y < 2 * size and "\u3000" < self.text[place] < "\ud800"
            )  # As Japanese may.
            if abs(y - before) < least or runs_down:
                parts[-1].append(place)
            else:
                parts.append([place])
            before = y
        return parts

    def _with_accents(self) -> tuple[str, dict[int, str]]:
        """The text without accents that are drawn over a letter, and those letters with their accents."""
        text, box = self.text, cache(self._bounds)
        signs: list[str] = list(text)
        letters: dict[int, str] = {}
        for accent in _ACCENT.finditer(text):
            left, bottom, right, top = box(at := accent.start())
            near = [at + step for step in (1, -1, 2, -2, 3, -3) if 0 <= at + step < len(text)]
            for place in near if accent[0].isascii() else [*near, *range(max(at - 300, 0), min(at + 300, len(text)))]:
                if not text[place].isalpha() or text[place] in _ACCENTS:
                    continue
                x0, y0, x1, y1 = box(place)
                if x0 < (left + right) / 2 < x1 and abs(top + bottom - y0 - y1) < y1 - y0:
                    letters[place] = letters.get(place, text[place].replace("ı", "i")) + _ACCENTS[accent[0]]
                    signs[at] = _GONE
                    for side in (at - 1, at + 1):  # PDFium takes the step back for a space.
                        if 0 <= side < len(text) and text[side] == " " and raw.FPDFText_IsGenerated(self._page, side):
                            signs[side] = "\n"
                    break
        return "".join(signs), letters

    def _is_hyphen(self, place: int) -> bool:
        return bool(raw.FPDFText_IsHyphen(self._page, place) == 1)

    def _style(self, place: int) -> tuple[int, float]:
        """The angle and the font size. A slight skew, as a scan's text layer has, does not count."""
        matrix = self._matrix
        raw.FPDFText_GetMatrix(self._page, place, matrix)
        angle = math.degrees(math.atan2(matrix.b, matrix.a))
        quarter = round(angle / 90) * 90
        scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
        size = raw.FPDFText_GetFontSize(self._page, place) * (scale or 1)
        return (quarter if abs(angle - quarter) < 8 else round(angle)) % 360, abs(size)

    def _origin(self, place: int, angle: int) -> tuple[float, float]:
        raw.FPDFText_GetCharOrigin(self._page, place, self._x, self._y)
        return upright(self._x.value, self._y.value, angle)

    def _bounds(self, place: int) -> tuple[float, float, float, float]:
        raw.FPDFText_GetLooseCharBox(self._page, place, self._box)
        return self._box.left, self._box.bottom, self._box.right, self._box.top

    def _extent(self, place: int, angle: int) -> tuple[float, float]:
        left, _, right, _ = upright_box(self._bounds(place), angle)
        return left, right


def upright(x: float, y: float, angle: int) -> tuple[float, float]:
    """A point, as seen by someone who turns the page until text at that angle is level."""
    if not angle:
        return x, y
    turned = complex(x, y) * complex(math.cos(math.radians(angle)), -math.sin(math.radians(angle)))
    return turned.real, turned.imag


def upright_box(box: tuple[float, float, float, float], angle: int) -> tuple[float, float, float, float]:
    """Left, bottom, right and top."""
    (x0, y0), (x1, y1) = upright(*box[:2], angle), upright(*box[2:], angle)
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def _has_underscore(piece: Line, run: Line, rules: list[complex]) -> bool:
    """TeX draws one as a stroke."""
    if not (0 < run.x - piece.right < PIECE_GAP * run.size and abs(run.y - piece.y) < 1):
        return False
    return any(piece.right < rule.real < run.x and abs(rule.imag - run.y) < 1.5 for rule in rules)


def _without_letter_spacing(runs: list[tuple[int, str, Line]]) -> list[tuple[int, str, Line]]:
    """Scraps of words that stand closer together than the page's words do are one word, as in a code listing."""
    gaps = [(b.x - a.right) / b.size if abs(a.y - b.y) < 0.5 else math.inf for (_, _, a), (_, _, b) in pairwise(runs)]
    usual = median([gap for gap in gaps if SPACE < gap < PIECE_GAP] or [0])
    place = 0
    for close, group in groupby(gaps, lambda gap: -SPACE < gap < min(0.8 * usual, 2 * SPACE)):
        chain = runs[place : place + len(list(group)) + 1]
        word = "".join(run.text for _, _, run in chain)
        if close and len(chain) > 3 and len(word) <= 2 * len(chain) and word.isalpha():
            for at, (angle, _, run) in enumerate(chain[1:], place + 1):
                run.x = runs[at - 1][2].right
                runs[at] = angle, "", run
        place += len(chain) - 1
    return runs


def _extend(piece: Line, run: Line, white: str) -> bool:
    """Add a run to the piece, if it follows closely on the same line."""
    size, rise = max(piece.size, run.size), run.y - piece.y
    gap = max(run.x - piece.right, piece.x - run.right)
    if len(piece.text) == 1 and piece.text.isupper() and piece.size > 2 * run.size and 0 < rise < piece.size:
        if not -run.size < gap < run.size:
            return False
        piece.y, piece.size, space = run.y, run.size, ""  # A drop capital.
    elif abs(rise) > 0.7 * size or not -size < gap < PIECE_GAP * size:
        return False
    else:
        space = " " if white.strip("\r\n") or gap > SPACE * size else ""
        smaller = run.size < 0.9 * piece.size
        if rise > RISE * size * (1 if smaller else 1.5) and not (run.text.isupper() and gap < -SPACE * size):  # LaTeX
            run.text = superscripts.marked(run.text)
        elif -rise > RISE * size and len(piece.text) <= 3 and run.size > 1.1 * piece.size:  # A note after its mark.
            piece.y, piece.size, space = run.y, run.size, " "
        elif abs(rise) < RISE * size and not smaller:
            piece.y, piece.size = run.y, size if len(piece.text) <= 2 else piece.size
    piece.text += space + run.text
    piece.x, piece.right = min(piece.x, run.x), max(piece.right, run.right)
    return True
