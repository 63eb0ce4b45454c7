"""What other programs read in a file, and the files that they make, for `benchmarks.reading`."""

import html
import io
import json
import random
import shutil
import subprocess
from pathlib import Path

# Navigation, contents lists and permalinks, as DocBook, Sphinx and Texinfo mark them.
FURNITURE = (
    ".navheader, .navfooter, [role=navigation], [role=search], [role=contentinfo], .footer, .sphinxsidebar, "
    ".headerlink, .toc, .toctree-wrapper, div.contents, div.header, table.index-cp"
)
NOTES = ".footnotes, .footnote"
SECTIONS = (
    "section, .section:not(h1, h2, h3, h4), .sect1, .sect2, .sect3, .sect4, .sect5, .simplesect, .refsect1, .refsect2, "
    ".refsect3, .refsynopsisdiv, .refentry, div.chapter, div.appendix, div.preface, div.part, div.reference, "
    ".partintro:has(h1, h2), .indexdiv, .bibliodiv"
)
# A section is the element that its generator made for it. Texinfo makes none, so there it runs from heading to heading.
_READ_PAGE = """([source, furniture, notes, sections]) => {
  if (source) document.body.replaceWith(new DOMParser().parseFromString(source, "text/html").body);
  const all = document.body.innerText;
  document.querySelectorAll(furniture).forEach(element => element.remove());
  const headings = "h1, h2, h3, h4, h5, h6", flat = !document.querySelector(sections), parts = [];
  const ids = element => [element, ...element.querySelectorAll("[id]")].map(inner => inner.id).filter(Boolean);
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  let last = null, current = null;
  while (walker.nextNode()) {
    const parent = walker.currentNode.parentElement;
    if (parent.closest(notes + ", script, style, [id^=sdfootnote]")) continue;
    const section = flat ? (last = parent.closest(headings) || last) : parent.closest(sections);
    const heading = flat ? last : section?.querySelector(headings);
    if (!heading) continue;
    if (section !== current) {
      const named = section.closest("[id]"), before = flat && section.previousElementSibling;
      const anchors = [...ids(heading), named?.id, before?.id].filter(Boolean);
      parts.push({heading: heading.textContent, anchors, terms: [], text: ""});
      current = section;
    }
    const term = parent.closest("dt[id]");
    if (term) parts.at(-1).terms.push(term.id);
    parts.at(-1).text += walker.currentNode.data;
  }
  return {all, body: document.body.innerText, sections: parts};
}"""


class Browser:
    def __enter__(self):
        from playwright.sync_api import sync_playwright

        self._driver = sync_playwright().start()
        self._chromium = self._driver.chromium.launch(executable_path=shutil.which("chromium"))
        self._page = self._chromium.new_context(offline=True, java_script_enabled=False).new_page()
        return self

    def __exit__(self, *error):
        self._chromium.close()
        self._driver.stop()

    def read(self, pages: list[Path], kept: Path) -> list[dict]:
        """Each page's text with and without its furniture, and its sections."""
        if not kept.exists():
            seen = []
            for page in pages:
                if not (source := page.read_text() if seen and page.suffix == ".html" else ""):
                    self._page.goto(page.resolve().as_uri())  # Later pages share its style sheets, and are swapped in.
                seen.append(self._page.evaluate(_READ_PAGE, [source, FURNITURE, NOTES, SECTIONS]))
            kept.write_text(json.dumps(seen))
        return json.loads(kept.read_text())

    def columns(self, count: int, paragraphs: list[str], pdf: Path) -> Path:
        body = "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in paragraphs)
        style = f"columns: {count}; column-gap: 1.2em; text-align: justify; font: 10pt serif"
        self._page.set_content(
            f'<h1>A title that runs across all of the columns below it</h1><div style="{style}">{body}'
        )
        margin = dict.fromkeys(("top", "bottom", "left", "right"), "2cm")
        self._page.pdf(path=pdf, format="A4", margin=margin, display_header_footer=True)
        return pdf


def pdftotext(pdf: Path, *arguments: object) -> str:
    return subprocess.check_output(["pdftotext", *map(str, arguments), pdf, "-"], text=True)


def libreoffice(source: Path, kind: str, folder: Path) -> Path:
    """`kind` is a suffix, and optionally a colon and the name of a filter."""
    target = folder / f"{source.stem}.{kind.partition(':')[0]}"
    if not target.exists():
        profile = f"-env:UserInstallation={(folder.parent / 'libreoffice').resolve().as_uri()}"
        command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", folder, source]
        subprocess.run(command, check=True, capture_output=True)
    return target


def libreoffice_columns(paragraphs: list[str], pdf: Path) -> Path:
    """Two ragged columns, with a running header."""
    body = "".join(f"\\pard\\sa120\\fs20 {paragraph}\\par\n" for paragraph in paragraphs)
    (source := pdf.with_suffix(".rtf")).write_text(f"{{\\rtf1\\sectd\\cols2\\colsx300{{\\header Policy\\par}}{body}}}")
    return libreoffice(source, "pdf", pdf.parent)


def scan(pdf: Path, target: Path) -> Path:
    """The pages as grey JPEG pictures at 200 dpi, each a little askew, blurred and noisy."""
    import numpy as np
    from PIL import Image, ImageFilter

    chance, noise, pictures = random.Random(0), np.random.default_rng(0), []
    for number in map(str, range(1, pdftotext(pdf).count("\f") + 1)):
        drawn = subprocess.check_output(["pdftoppm", "-gray", "-r", "200", "-f", number, "-l", number, pdf])
        picture = Image.open(io.BytesIO(drawn)).rotate(chance.uniform(-1, 1), Image.Resampling.BICUBIC, fillcolor=255)
        levels = np.asarray(picture.filter(ImageFilter.GaussianBlur(0.5))) * 0.92
        pictures.append(Image.fromarray((levels + noise.normal(0, 6, levels.shape)).clip(0, 255).astype(np.uint8)))
    pictures[0].save(target, save_all=True, append_images=pictures[1:], resolution=200)
    return target
