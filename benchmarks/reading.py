"""How much of real manuals is read, and how truly it is cited: `python -m benchmarks.reading [--misses]`.

It needs Debian's debian-policy, nettle-dev, postgresql-doc-15, poppler-utils, libreoffice, chromium and tesseract-ocr.
"""

import argparse
import gzip
import re
import unicodedata
import zipfile
from bisect import bisect_left
from collections import Counter
from functools import partial
from pathlib import Path

from benchmarks.reading_references import Browser, libreoffice, libreoffice_columns, pdftotext, scan
from benchmarks.span_collections import WORK
from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_file
from whyrank.text.chunkers.spec import parse_chunker
from whyrank.text.leads import section_of

DOC, FOLDER = Path("/usr/share/doc"), WORK / "reading"
PAGES = {
    "PostgreSQL": "postgresql-doc-15/html/*.html",
    "Debian Policy": "debian-policy/policy.html/[acu]*.html",
    "FHS": "debian-policy/fhs/fhs-3.0.html",
    "Nettle": "nettle-dev/nettle.html",
}
# The file, the pages between its contents and its index, and the heights between its header and footer.
PDFS = {
    "Debian Policy": ("debian-policy/policy.pdf.gz", (11, 191), (55, 732)),
    "FHS": ("debian-policy/fhs/fhs-3.0.pdf.gz", (8, 50), (68, 735)),
    "Nettle": ("nettle-dev/nettle.pdf.gz", (6, 104), (70, 792)),
}
SCANNED_PARAGRAPHS = 32
RUN = 40  # Letters and digits. A passage is placed by its first run of so many that lies in one section alone.


def read(path: Path, **options) -> Document:
    (document,) = read_file(SourceFile(path, path.name, True), ReadOptions(**options), cache=FOLDER / "ocr")
    return document


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())


class Sections:
    """The true sections of a manual's text, as a browser finds them in its HTML edition."""

    def __init__(self, pages: list[dict]) -> None:
        self._by_run: dict[str, dict | None] = {}
        for section in (section for page in pages for section in page["sections"]):
            text = "".join(words(section["text"]))
            for run in (text[start : start + RUN] for start in range(len(text) - RUN + 1)):
                self._by_run[run] = section if self._by_run.get(run, section) is section else None

    def of(self, passage: str) -> dict | None:
        """Its opening headings, a line or two each, are passed over."""
        paragraphs = passage.split("\n\n")
        while len(paragraphs) > 1 and len(paragraphs[0].split()) < 12:
            del paragraphs[0]
        text = "".join(words(" ".join(paragraphs)))
        return next(filter(None, (self._by_run.get(text[at : at + RUN]) for at in range(len(text) - RUN + 1))), None)


class Tally:
    def __init__(self) -> None:
        self.counts, self.lost, self.miscited = Counter(), Counter(), []

    def add(self, document: Document, reference: dict, sections: Sections, *, anchors: bool = False) -> None:
        """A word of the body must be read as often as the reference has it, and any other word at least once."""
        ours, body, everything = (
            Counter(words(document.text)),
            Counter(words(reference["body"])),
            words(reference["all"]),
        )
        self.lost += body - ours
        self.counts.update(body=body.total(), all=len(everything), found=sum(word in ours for word in everything))
        for start, end in parse_chunker("auto").spans(document):
            self.counts["passages"] += 1
            if (truth := sections.of(document.text[start:end])) is None:
                continue
            self.counts["placed"] += 1
            cited = section_of(document.text, document.layout, start, end)
            if not _names(cited.headings, truth, document) or (
                anchors and truth["anchors"] and cited.anchor not in truth["anchors"] + truth["terms"]
            ):
                self.miscited.append((document.id, truth["heading"], cited, document.text[start:end][:80]))

    def report(self, manual: str, kind: str, peer: str, misses: bool) -> None:
        counts = self.counts
        print(
            f"| {manual} | {kind} | {peer} | {counts['body']:,} | {1 - self.lost.total() / counts['body']:.2%} "
            f"| {counts['found'] / counts['all']:.2%} | {counts['placed']:,} of {counts['passages']:,} "
            f"| {1 - len(self.miscited) / counts['placed']:.2%} |",
            flush=True,
        )
        if misses:
            print(self.lost.most_common(40), *self.miscited[:: len(self.miscited) // 12 + 1], sep="\n")


def _names(headings: tuple[str, ...], truth: dict, document: Document) -> bool:
    """Whether the last heading is the true one, numbers aside. In HTML and EPUB, definition terms may follow it."""
    bare = re.compile(r"^\s*(?:(?:Chapter|Appendix|Part)\s+\w+\.?|(?:\d+|[A-Z])(?:\.\d+)*\.?(?=\s))")
    true, *cited = ("".join(words(bare.sub("", heading))) for heading in (truth["heading"], *headings))
    own_text = "".join(words(truth["text"]))
    while cited and cited[-1] != true and document.id.endswith(("html", "epub")) and cited[-1] in own_text:
        cited.pop()
    return cited[-1:] == [true]


def manuals(browser: Browser, chosen: list[str], misses: bool) -> None:
    print("\n| Manual | Format | Against | Words | Read as often | Found at all | Passages placed | True section |")
    print("|---" * 8 + "|")
    for manual in chosen:
        pages = sorted(DOC.glob(PAGES[manual]))
        seen = browser.read(pages, FOLDER / f"{manual}.json")
        tally = Tally()
        for page, reference in zip(pages, seen, strict=True):
            tally.add(read(page), reference, Sections([reference]), anchors=True)
        tally.report(manual, "HTML", "Chromium", misses)
        sections = Sections(seen) if manual in PDFS else None
        for kind, peer, path, reference in _editions(browser, manual, pages):
            (tally := Tally()).add(
                read(path), reference, Sections([reference]) if "sections" in reference else sections
            )
            tally.report(manual, kind, peer, misses)


def _editions(browser: Browser, manual: str, pages: list[Path]):
    if manual in PDFS:
        packed, (first, last), (top, foot) = PDFS[manual]
        (pdf := FOLDER / f"{manual}.pdf").write_bytes(gzip.decompress((DOC / packed).read_bytes()))
        body = pdftotext(pdf, "-f", first, "-l", last, "-x", 0, "-W", 1000, "-y", top, "-H", foot - top)
        yield "PDF", "pdftotext", pdf, {"all": pdftotext(pdf), "body": body}
    if manual == "Debian Policy":
        with zipfile.ZipFile(book := DOC / "debian-policy/policy.epub") as archive:
            archive.extractall(FOLDER / "epub")
        seen = browser.read(sorted(FOLDER.glob("epub/[acu]*.xhtml")), FOLDER / "epub.json")
        yield "EPUB", "Chromium", book, {part: "\n".join(page[part] for page in seen) for part in ("all", "body")}
    if manual in ("FHS", "Nettle"):
        for kind in ("docx:MS Word 2007 XML", "odt:writer8", "rtf:Rich Text Format"):
            saved = libreoffice(pages[0], kind, FOLDER / kind[:3])
            text = libreoffice(saved, "txt:Text (encoded):UTF8", saved.parent).read_text()
            (outline,) = browser.read([libreoffice(saved, "html", saved.parent)], saved.with_suffix(".json"))
            yield saved.suffix, "LibreOffice", saved, {"all": text, "body": text, "sections": outline["sections"]}


def known_text() -> list[str]:
    """The plain paragraphs of four chapters of the Debian Policy."""
    folder = DOC / "debian-policy/policy.html/_sources"
    sources = (folder / f"ch-{name}.rst.txt" for name in ("scope", "archive", "binary", "source"))
    blocks = (" ".join(block.split()) for source in sources for block in source.read_text().split("\n\n"))
    return [block.replace("``", "") for block in blocks if re.fullmatch(r"[A-Z][A-Za-z0-9 ,.;()'`/-]{120,}\.", block)]


def report_sentences(name: str, paragraphs: list[str], pdf: Path, misses: bool) -> None:
    """The most sentences that stand in the text word for word and in their order."""
    sentences = dict.fromkeys(part for paragraph in paragraphs for part in re.split(r"(?<=\.) (?=[A-Z])", paragraph))
    text, tails = f" {' '.join(words(read(pdf, ocr=True).text))} ", []
    places = {sentence: text.find(f" {' '.join(words(sentence))} ") for sentence in sentences}
    for place in places.values():
        if place >= 0:
            tails[(at := bisect_left(tails, place)) : at + 1] = [place]
    print(f"| {name} | {len(sentences)} | {len(tails) / len(sentences):.1%} |", flush=True)
    if misses:
        print(*(sentence for sentence, place in places.items() if place < 0), sep="\n")


def layouts(browser: Browser, misses: bool) -> None:
    print("| PDF | Sentences | Whole and in order |\n|---|---|---|")
    makers = {f"{count} columns, by Chromium": partial(browser.columns, count) for count in (1, 2, 3)}
    makers["2 columns, by LibreOffice"] = libreoffice_columns
    paragraphs = known_text()
    for number, (name, make) in enumerate(makers.items()):
        report_sentences(name, paragraphs, make(paragraphs, FOLDER / f"columns{number}.pdf"), misses)
        if not (scanned := FOLDER / f"scan{number}.pdf").exists():
            scan(make(paragraphs[:SCANNED_PARAGRAPHS], FOLDER / f"original{number}.pdf"), scanned)
        report_sentences(f"{name}, scanned", paragraphs[:SCANNED_PARAGRAPHS], scanned, misses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*PAGES, "layouts"], default=[*PAGES, "layouts"])
    parser.add_argument("--misses", action="store_true", help="list the words and citations that differ")
    arguments = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    with Browser() as browser:
        if "layouts" in arguments.only:
            layouts(browser, arguments.misses)
        if chosen := [manual for manual in PAGES if manual in arguments.only]:
            manuals(browser, chosen, arguments.misses)


if __name__ == "__main__":
    main()
