"""The text in a picture, read by the Tesseract program. Results are kept, so that no picture is read twice."""

import hashlib
import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from statistics import fmean, median

import msgspec
from msgspec import Struct
from xxhash import xxh3_64

from whyrank.errors import InputError, WhyrankError
from whyrank.saving import make_folder, replacing
from whyrank.sources.files import SourceFile
from whyrank.sources.options import ReaderOptions

PAGE_SECONDS = 300
LEAST_CONFIDENCE = 40  # Tesseract's, out of 100, over a paragraph. Photographs and drawings give less.

_CODES = (
    "arabic:ara armenian:hye basque:eus catalan:cat czech:ces danish:dan dutch:nld dutch_porter:nld esperanto:epo "
    "estonian:est finnish:fin french:fra german:deu greek:ell han-bigram:chi_sim hindi:hin hungarian:hun "
    "indonesian:ind irish:gle italian:ita lithuanian:lit nepali:nep norwegian:nor persian:fas polish:pol "
    "portuguese:por romanian:ron russian:rus serbian:srp spanish:spa swedish:swe tamil:tam turkish:tur yiddish:yid"
)
_LANGUAGES = dict(pair.split(":") for pair in _CODES.split())  # Any other analyzer takes English.
_SPACE_IN_HAN = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef]) (?=[\u3000-\u9fff\uff00-\uffef])")

Grey = tuple[int, int, bytes]  # Width, height, and a byte for each pixel.


class SeenLine(Struct, frozen=True, array_like=True):
    """In pixels from the top left corner."""

    text: str
    left: int
    right: int
    bottom: float
    height: float
    opens_paragraph: bool


class Recogniser:
    """Reads the pictures of one file. Its kept results are named for the content of the file on disk."""

    def __init__(self, file: SourceFile, options: ReaderOptions) -> None:
        names = re.findall(r"[\w-]+", options.analyzer)
        self._language = next((_LANGUAGES[name] for name in names if name in _LANGUAGES), "eng")
        self._path, self._folder = file.path, options.cache
        self._outermost = options.nest.outermost if options.nest else None
        self._digest = cache(_digest)

    def lines(self, part: str, draw: Callable[[], Grey], *, dpi: int = 0) -> list[SeenLine]:
        """In reading order. `part` tells this picture from the file's others."""
        if self._folder is None:
            return self._read(draw(), dpi)
        digests = "-".join(self._digest(path) for path in (self._outermost, self._path) if path)
        kept = self._folder / f"{digests}-{part}-{self._language}.json"
        with suppress(OSError, msgspec.MsgspecError):
            return msgspec.json.decode(kept.read_bytes(), type=list[SeenLine])
        lines = self._read(draw(), dpi)
        with suppress(OSError, InputError):  # Failing to keep them costs only time.
            make_folder(self._folder)
            with replacing(kept) as draft:
                draft.write_bytes(msgspec.json.encode(lines))
        return lines

    def _read(self, picture: Grey, dpi: int) -> list[SeenLine]:
        width, height, pixels = picture
        # With the data for it, Tesseract also finds out which way is up.
        layout = "1" if "osd" in _installed(self._language) else "3"
        arguments = ["stdin", "stdout", "-l", self._language, "--psm", layout, *(["--dpi", str(dpi)] if dpi else [])]
        try:
            table = _tesseract(
                [*arguments, "-c", "tessedit_create_tsv=1"], b"P5 %d %d 255\n" % (width, height) + pixels
            )
        except subprocess.TimeoutExpired as error:
            raise InputError(f"has a page that OCR did not finish in {PAGE_SECONDS} s.", file=self._path) from error
        except subprocess.CalledProcessError as error:
            reason = " ".join(error.stderr.decode(errors="replace").split())[-200:]
            raise InputError(f"has a picture that Tesseract cannot read ({reason}).", file=self._path) from error
        return _lines(table)


def _digest(path: Path) -> str:
    with path.open("rb") as content:
        return str(hashlib.file_digest(content, xxh3_64).hexdigest())


def _tesseract(arguments: list[str], picture: bytes = b"") -> str:
    program = shutil.which("tesseract")
    if program is None:  # Not an InputError: the fault is not the file's, and skipping every scan would hide it.
        raise WhyrankError(
            "--ocr needs the Tesseract program on the PATH. Install it, as in: apt install tesseract-ocr"
        )
    environment = {"OMP_THREAD_LIMIT": "1", **os.environ}  # Its threads cost more than they save.
    done = subprocess.run(
        [program, *arguments], input=picture, capture_output=True, check=True, timeout=PAGE_SECONDS, env=environment
    )
    return done.stdout.decode(errors="replace")


@cache
def _installed(needed: str) -> list[str]:
    languages = _tesseract(["--list-langs"]).split()
    if needed not in languages:
        raise WhyrankError(
            f'For this analyzer, --ocr needs Tesseract\'s language "{needed}". '
            f"Install it, as in: apt install tesseract-ocr-{needed.replace('_', '-')}"
        )
    return languages


def _lines(table: str) -> list[SeenLine]:
    """From Tesseract's table of words: level, page, block, paragraph, line, word, box, confidence and text."""
    paragraphs: defaultdict[tuple[str, str], defaultdict[str, list[list[str]]]] = defaultdict(lambda: defaultdict(list))
    for row in table.splitlines():
        if len(word := row.split("\t")) == 12 and word[0] == "5" and word[11].strip():
            paragraphs[word[2], word[3]][word[4]].append(word)
    lines = []
    for paragraph in paragraphs.values():
        if fmean(float(word[10]) for words in paragraph.values() for word in words) < LEAST_CONFIDENCE:
            continue
        for position, words in enumerate(paragraph.values()):
            lefts, tops, widths, heights = ([int(word[column]) for word in words] for column in range(6, 10))
            bottom = median(top + height for top, height in zip(tops, heights, strict=True))
            text = _SPACE_IN_HAN.sub("", " ".join(word[11].strip() for word in words))
            lines.append(SeenLine(text, lefts[0], lefts[-1] + widths[-1], bottom, max(heights), position == 0))
    return lines
