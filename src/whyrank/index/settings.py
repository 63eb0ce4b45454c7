"""What an index was built with, and must be searched and updated with."""

from functools import cached_property
from typing import Any

from msgspec import Struct

from whyrank import limits
from whyrank.errors import InputError
from whyrank.text.analyzers import Analyzer, Recipe, load_analyzer, recipe_for
from whyrank.text.chunkers.spec import Chunker, parse_chunker


class Settings(Struct, frozen=True, dict=True):
    recipe: Recipe
    chunk: str  # As typed.
    chunk_size: int  # Stored, so that a new default changes no saved index.
    title_weight: int

    @cached_property
    def analyzer(self) -> Analyzer:
        return load_analyzer(self.recipe)

    @cached_property
    def chunker(self) -> Chunker:
        sized = ":" in self.chunk or not self.chunk_size
        return parse_chunker(self.chunk if sized else f"{self.chunk}:{self.chunk_size}")

    def chunk_terms(self, title: str, text: str) -> list[str]:
        """All that is counted in one chunk."""
        return self.analyzer.terms(title) * self.title_weight + self.analyzer.terms(text)

    def described(self) -> dict[str, Any]:
        """Under the names of the flags, with what each name stood for when the index was built."""
        return {
            "analyzer": self.recipe.name,
            "stop_list_version": self.recipe.stop_list_version,
            "stemmer_version": self.recipe.stemmer_version,
            "chunk": self.chunk,
            "chunk_size": self.chunk_size,
            "title_weight": self.title_weight,
        }

    def changed(
        self, *, analyzer: str | None = None, chunk: str | None = None, title_weight: int | None = None
    ) -> "Settings":
        """These settings, but for those given."""
        recipe = self.recipe if analyzer is None else recipe_for(analyzer)
        chunker = None if chunk is None else parse_chunker(chunk)
        weight = self.title_weight if title_weight is None else title_weight
        if weight not in range(limits.TITLE_WEIGHT + 1):
            raise InputError(f"The title weight must be a whole number from 0 to {limits.TITLE_WEIGHT}, not {weight}.")
        spec, size = (chunker.spec, chunker.size) if chunker else (self.chunk, self.chunk_size)
        return Settings(recipe, spec, size, int(weight))


def default_settings() -> Settings:
    chunker = parse_chunker("auto")
    return Settings(recipe_for("english"), chunker.spec, chunker.size, 1)
