"""What an index was built with, and must be searched and updated with."""

from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from whyrank import limits
from whyrank.errors import InputError
from whyrank.model import Chunk, Document
from whyrank.text.analyzers import Analyzer, Recipe, in_language, load_analyzer, recipe_for, with_word_lists
from whyrank.text.analyzers.choosing import WordList, read_protected, read_stop_words
from whyrank.text.chunkers.spec import Chunker, parse_chunker
from whyrank.text.languages import BY_LANGUAGE
from whyrank.text.leads import lead_parts

# The parts of a lead that a method can weigh apart. The context is the file's name, the headings and a table's header.
LEAD_FIELDS = TITLE, CONTEXT, TERM = "title", "context", "term"

_STOP_WORDS = frozenset(BY_LANGUAGE["english"].split())


def lead_lines(document: Document, start: int, end: int, chunker: Chunker) -> list[tuple[str, str]]:
    """What is indexed before a chunk's text, as fields and their lines. Without leads, that is the title alone."""
    if not (chunker.leads and document.layout):
        return [(TITLE, document.title)] if document.title else []
    lead = lead_parts(document, start, end)
    context = (lead.name, *(heading for heading in lead.headings if heading != lead.defines), lead.header)
    # A stop word is a term only in capitals, and that is how a query of nothing but `any` or `while` asks for it.
    defines = ", ".join(name.upper() if name.lower() in _STOP_WORDS else name for name in lead.defines.split(", "))
    lines = [(TITLE, lead.title), *((CONTEXT, line) for line in context), (TERM, defines)]
    return [line for line in lines if line[1]]


class Settings(Struct, frozen=True, dict=True, omit_defaults=True):
    recipe: Recipe
    chunk: str  # As typed.
    chunk_size: int  # Stored, so that a new default changes no saved index.
    title_weight: int
    leads: bool = False  # Releases before leads stored none, and their `auto` chunker is now called `classic`.

    @cached_property
    def analyzer(self) -> Analyzer:
        return load_analyzer(self.recipe)

    @cached_property
    def chunker(self) -> Chunker:
        spec = self.chunk if self.leads else self.chunk.replace("auto", "classic")
        return parse_chunker(spec if ":" in spec or not self.chunk_size else f"{spec}:{self.chunk_size}")

    @cached_property
    def hashed(self) -> "Settings":
        """As they enter `index_version`, which `classic` shares with the releases that called it `auto`."""
        return replace(self, chunk=self.chunk.replace("classic", "auto"))

    @property
    def follows_language(self) -> bool:
        """Whether the documents choose the analyzer's language, at every commit."""
        return self.recipe.name == "auto"

    def in_language(self, language: str) -> "Settings":
        return replace(self, recipe=in_language(self.recipe, language))

    def lead_lines(self, chunk: Chunk) -> list[tuple[str, str]]:
        """The fields and lines that are scored with a chunk's text."""
        lines = lead_lines(chunk.document, chunk.start, chunk.end, self.chunker)
        return lines if self.title_weight else [line for line in lines if line[0] != TITLE]

    def chunk_terms(self, chunk: Chunk, text: str | None = None) -> list[str]:
        """All that is counted in one chunk, or would be if it had this text."""
        terms: list[str] = []
        for field, line in self.lead_lines(chunk):
            terms += self.analyzer.terms(line) * (self.title_weight if field == TITLE else 1)
        return terms + self.analyzer.terms(chunk.text if text is None else text)

    def described(self) -> dict[str, Any]:
        """Under the names of the flags, with what each name stood for when the index was built."""
        described: dict[str, Any] = {
            "analyzer": self.recipe.name,
            "stop_list_version": self.recipe.stop_list_version,
            "stemmer_version": self.recipe.stemmer_version,
            "chunk": self.chunk,
            "chunk_size": self.chunk_size,
            "title_weight": self.title_weight,
        }
        if self.recipe.name.startswith("auto"):
            described["language"] = self.recipe.language
        if self.leads:
            described["leads"] = True
        if self.recipe.has_own_stop_list:
            described["stop_words"] = list(self.recipe.stop_words)
        if self.recipe.protected:
            described["protect"] = list(self.recipe.protected)
        return described

    def changed(
        self,
        *,
        analyzer: str | None = None,
        stop_words: WordList | None = None,
        protect: WordList | None = None,
        chunk: str | None = None,
        title_weight: int | None = None,
    ) -> "Settings":
        """These settings, but for those given. For a word list, "" goes back to what the analyzer comes with."""
        recipe = self._recipe_with(analyzer, stop_words, protect)
        chunker = None if chunk is None else parse_chunker(chunk)
        weight = self.title_weight if title_weight is None else title_weight
        if weight not in range(limits.TITLE_WEIGHT + 1):
            raise InputError(f"The title weight must be a whole number from 0 to {limits.TITLE_WEIGHT}, not {weight}.")
        if chunker is None or (chunker.spec == self.chunk and chunker.leads != self.leads):  # An earlier `auto` stays.
            return replace(self, recipe=recipe, title_weight=int(weight))
        return Settings(recipe, chunker.spec, chunker.size, int(weight), chunker.leads)

    def _recipe_with(self, analyzer: str | None, stop_words: WordList | None, protect: WordList | None) -> Recipe:
        old = self.recipe
        if stop_words is None:
            own = old.stop_words if old.has_own_stop_list else None
        else:
            own = None if isinstance(stop_words, str) and not stop_words else read_stop_words(stop_words, _read)
        recipe = old if analyzer is None else recipe_for(analyzer)
        if recipe.has_own_stop_list and own is None:
            recipe = recipe_for(recipe.name)
        if recipe.name == old.name == "auto":
            recipe = in_language(recipe, old.language)
        protected = old.protected or () if protect is None else read_protected(protect, _read)
        return with_word_lists(recipe, stop_words=own, protect=protected)


def _read(file: Path) -> str:
    from whyrank.sources.files import read_bytes  # Not needed to open an index.

    try:
        return read_bytes(file).decode("utf-8-sig")
    except UnicodeError as error:
        raise InputError("is not UTF-8 text, which a list of words must be. Save it as UTF-8.", file=file) from error


def default_settings() -> Settings:
    chunker = parse_chunker("auto")
    return Settings(recipe_for("auto"), chunker.spec, chunker.size, 1, chunker.leads)
