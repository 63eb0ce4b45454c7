"""From an analyzer's name and the user's word lists to a recipe, and from a recipe to the analyzer."""

import warnings
from collections.abc import Iterable
from functools import lru_cache

import Stemmer
from msgspec import UNSET
from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.text import stopwords
from whyrank.text.analyzers.general import OWN_STOP_LIST, Analyzer, Recipe
from whyrank.text.analyzers.narrow import Alphabetic, Ascii, HanBigram
from whyrank.text.analyzers.protecting import Protecting
from whyrank.text.analyzers.technical import Technical
from whyrank.text.folding import fold

# Any other name is a language.
_KINDS: dict[str, type[Analyzer]] = {
    "plain": Analyzer,
    "technical": Technical,
    "ascii": Ascii,
    "alphabetic": Alphabetic,
    "han-bigram": HanBigram,
}


def analyzer_names() -> list[str]:
    return [*_KINDS, *Stemmer.algorithms()]


def recipe_for(name: str) -> Recipe:
    name, languages = str(name).strip().lower(), Stemmer.algorithms()
    if name not in analyzer_names():
        raise InputError(f'There is no analyzer "{name}". Use one of: {", ".join(analyzer_names())}.')
    language = Recipe(name).language
    words = stopwords.ASCII if name == "ascii" else stopwords.BY_LANGUAGE.get(language, "")
    stemmer_version = Stemmer.version() if language in languages else ""
    return Recipe(name, _in_order(words.split()), stemmer_version=stemmer_version)


def with_word_lists(recipe: Recipe, *, stop_words: Iterable[str] | None, protect: Iterable[str]) -> Recipe:
    """The recipe with the user's stop list in place of its own, unless that is None, and with these protected terms."""
    if stop_words is not None:
        recipe = replace(recipe, stop_words=_in_order(stop_words), stop_list_version=OWN_STOP_LIST)
    return replace(recipe, protected=_in_order(protect) or UNSET)


def _in_order(entries: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({" ".join(fold(entry).split()) for entry in entries} - {""}))


@lru_cache(maxsize=32)
def load_analyzer(recipe: Recipe) -> Analyzer:
    if recipe.stemmer_version and recipe.language not in Stemmer.algorithms():
        raise InputError(f'The installed PyStemmer has no "{recipe.name}" stemmer. Run: pip install -U PyStemmer')
    if recipe.stemmer_version and recipe.stemmer_version.split(".")[:2] != Stemmer.version().split(".")[:2]:
        warnings.warn(
            f"This index was stemmed by Snowball {recipe.stemmer_version}, and {Stemmer.version()} is installed, so a "
            f"few words may not match. To stem it again, run `whyrank index` with --analyzer {recipe.name}.",
            stacklevel=1,
        )
    analyzer = _KINDS.get(recipe.name, Analyzer)(recipe)
    cut_up = [term for term in recipe.protected or () if analyzer.tokens(term) != [term]]
    return Protecting(analyzer, cut_up) if cut_up else analyzer
