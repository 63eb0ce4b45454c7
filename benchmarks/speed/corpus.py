"""The speed corpus: English passages from Debian's dictionaries and manuals, which `apt-get` downloads."""

import gzip
import json
import random
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

FILES = {
    "dict-gcide": "*.dict.dz",
    "dict-wn": "*.dict.dz",
    "dict-foldoc": "*.dict.dz",
    "linux-doc-6.1": "*.rst.txt",
    "python3.11-doc": "*.rst.txt",
    "perl-doc": "*.pod",
}
SHORTEST, LONGEST = 20, 300  # In words.
# A paragraph ends at a blank line or, in WordNet, before a headword.
PARAGRAPH_END = re.compile(r"\n\s*\n|\n(?=\S.*\n {4}(?:n|v|adj|adv) )")
# In reStructuredText, in POD, and a dictionary's headword.
HEADING = re.compile(
    r"^(\w.*)\n[=~^*#-]{4,}$|^=(?:head\d|item) +(.+)|\A\n*(\w[^\\\n]{0,60})(?: \\|\n+ {3})", re.MULTILINE
)
NEEDS = "The speed corpus comes from Debian 12's packages, through apt-get. Elsewhere, give your own with --corpus."


def unpack(package, folder):
    if not shutil.which("apt-get"):
        raise SystemExit(NEEDS)
    fetched = subprocess.run(["apt-get", "download", package], cwd=folder, capture_output=True, text=True, check=False)
    if fetched.returncode:
        raise SystemExit(f"{fetched.stderr.strip()}\nTry `apt-get update`. {NEEDS}")
    (archive,) = folder.glob("*.deb")
    subprocess.run(["dpkg-deb", "--extract", archive, folder], check=True)


def _passages(text):
    """Short paragraphs are joined, and long ones are cut. Each comes with the last heading so far."""
    gathered, heading = [], ""
    for paragraph in PARAGRAPH_END.split(text):
        if found := HEADING.search(paragraph):
            heading = " ".join(found[found.lastindex].split()[:12])
        gathered.extend(paragraph.split())
        if len(gathered) < SHORTEST:
            continue
        while gathered:
            yield heading, " ".join(gathered[:LONGEST])
            del gathered[:LONGEST]


def debian_records():
    """A record's title has two lines: the name of its file, and its heading."""
    number = 0
    for package, pattern in FILES.items():
        with tempfile.TemporaryDirectory() as name:
            unpack(package, Path(name))
            for file in filter(Path.is_file, sorted(Path(name).rglob(pattern))):
                with (gzip.open if file.suffix == ".dz" else open)(file, "rb") as content:
                    text = content.read().decode(errors="replace")
                for heading, passage in _passages(text):
                    title = f"{file.name.partition('.')[0]}\n{heading}"
                    yield {"_id": f"p{number:08d}", "title": title, "text": passage, "source": package}
                    number += 1


def grown_records(corpus, times):
    """The corpus and then copies of it. A copy loses a tenth of its words, and half of its long words are new ones."""
    chance, number = random.Random(0).random, 0
    for copy in range(times):
        with corpus.open(encoding="utf-8") as lines:
            for record in map(json.loads, lines):
                if copy:
                    words = []
                    for word in record["text"].split():
                        if chance() >= 0.1:
                            words.append(f"x{copy}{word}" if len(word) > 11 and chance() < 0.5 else word)
                    record["text"] = " ".join(words)
                yield record | {"_id": f"p{number:08d}"}
                number += 1
