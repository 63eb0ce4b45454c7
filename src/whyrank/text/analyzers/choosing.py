"""From an analyzer's name and the user's word lists to a recipe, and from a recipe to the analyzer."""

import os
import re
import warnings
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

import Stemmer
from msgspec import UNSET
from msgspec.structs import replace

from whyrank import limits
from whyrank.errors import InputError
from whyrank.text.analyzers.auto import Auto
from whyrank.text.analyzers.general import OWN_STOP_LIST, Analyzer, Protecting, Recipe
from whyrank.text.analyzers.named import Alphabetic, Ascii, HanBigram, Technical
from whyrank.text.languages import ASCII_STOP_WORDS, BY_LANGUAGE, FOR_AUTO, UNSPACED_SCRIPTS
from whyrank.text.tokens import fold

WordList = str | os.PathLike[str] | Iterable[str]  # A string names a file.

LIST_ENTRIES = 20_000

_STOP_LIST_COMMENT = re.compile(r"(?:^|\s)#.*|\|.*")  # Solr's and Snowball's.
_PROTECTED_COMMENT = re.compile(r"^\s*#+(?:\s.*|$)|\s#\s.*")  # C# and #include are terms.


def read_stop_words(given: WordList, read: Callable[[Path], str]) -> tuple[str, ...]:
    """Words may share a line, between spaces, commas or semicolons."""
    return _entries(given, read, "stop words", _STOP_LIST_COMMENT, r"[\s,;]+")


def read_protected(given: WordList, read: Callable[[Path], str]) -> tuple[str, ...]:
    """A term may hold spaces."""
    return _entries(given, read, "protected terms", _PROTECTED_COMMENT, r"[,;](?:\s|$)|\t")


def _entries(
    given: WordList, read: Callable[[Path], str], what: str, comment: re.Pattern[str], separator: str
) -> tuple[str, ...]:
    file = None
    if isinstance(given, str | os.PathLike):
        file = Path(given).expanduser()
        lines = [comment.sub("", line) for line in read(file).splitlines()] if given else []
    elif isinstance(given, Iterable):
        lines = list(given)
    else:
        raise InputError(f"The {what} must be a list of strings or the path of a file, not {given!r}.")
    entries: dict[str, None] = {}
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise InputError(f"The {what} must be strings, and {line!r} is not.")
        for entry in filter(None, (_unquoted(cell.strip()) for cell in re.split(separator, line))):
            entries[entry] = None
            if problem := _problem(entry, len(entries)):
                raise InputError(f"The {what} {problem}.", file=file, line=number if file else None)
    return tuple(entries)


def _unquoted(cell: str) -> str:
    return cell[1:-1] if len(cell) > 2 and cell[0] == cell[-1] and cell[0] in "\"'" else cell


def _problem(entry: str, entries: int) -> str:
    if entries > LIST_ENTRIES:
        return f"are more than the limit of {LIST_ENTRIES:,}. Shorten the list"
    if len(entry) > limits.TERM_CHARACTERS:
        return f"hold one that is longer than the limit of {limits.TERM_CHARACTERS} characters. Write one on each line"
    if re.search(r"[\x00-\x08\ud800-\udfff]", entry):
        return "hold a character that is not text. Give plain text, saved as UTF-8"
    return ""


# From an analyzer's name and the user's word lists to a recipe, and from a recipe to the analyzer.

# Any other name is a language.
_KINDS: dict[str, type[Analyzer]] = {
    "auto": Auto,
    "plain": Analyzer,
    "technical": Technical,
    "ascii": Ascii,
    "alphabetic": Alphabetic,
    "han-bigram": HanBigram,
}


def analyzer_names() -> list[str]:
    return [*_KINDS, *Stemmer.algorithms()]


def recipe_for(name: str) -> Recipe:
    name = str(name).strip().lower()
    if name not in analyzer_names() and name not in [f"auto:{language}" for language in auto_languages()]:
        raise InputError(
            f'There is no analyzer "{name}". Use auto, or auto:LANGUAGE to name its language, '
            f"or one of: {', '.join(analyzer_names()[1:])}."
        )
    return _completed(Recipe(name))


def auto_languages() -> list[str]:
    return [*Stemmer.algorithms(), *UNSPACED_SCRIPTS]


def in_language(recipe: Recipe, language: str) -> Recipe:
    """The recipe of `auto` for documents in a language. The user's own lists stay."""
    if language == recipe.language:
        return recipe
    own = recipe.stop_words if recipe.has_own_stop_list else None
    found = _completed(Recipe(recipe.name, detected=UNSET if language == "english" else language))
    return with_word_lists(found, stop_words=own, protect=recipe.protected or ())


def _completed(recipe: Recipe) -> Recipe:
    """With the stop list and the stemmer that its name stands for today."""
    lists = FOR_AUTO if recipe.name.startswith("auto") else {"ascii": ASCII_STOP_WORDS, **BY_LANGUAGE}
    version = Stemmer.version() if recipe.stemmer in Stemmer.algorithms() else ""
    return replace(recipe, stop_words=_in_order(lists.get(recipe.stemmer, "").split()), stemmer_version=version)


def with_word_lists(recipe: Recipe, *, stop_words: Iterable[str] | None, protect: Iterable[str]) -> Recipe:
    """The recipe with the user's stop list in place of its own, unless that is None, and with these protected terms."""
    if stop_words is not None:
        recipe = replace(recipe, stop_words=_in_order(stop_words), stop_list_version=OWN_STOP_LIST)
    return replace(recipe, protected=_in_order(protect) or UNSET)


def _in_order(entries: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({" ".join(fold(entry).split()) for entry in entries} - {""}))


@lru_cache(maxsize=32)
def load_analyzer(recipe: Recipe) -> Analyzer:
    if recipe.stemmer_version and recipe.stemmer not in Stemmer.algorithms():
        raise InputError(f'The installed PyStemmer has no "{recipe.name}" stemmer. Run: pip install -U PyStemmer')
    if recipe.stemmer_version and recipe.stemmer_version.split(".")[:2] != Stemmer.version().split(".")[:2]:
        warnings.warn(
            f"This index was stemmed by Snowball {recipe.stemmer_version}, and {Stemmer.version()} is installed, so a "
            f"few words may not match. To stem it again, run `whyrank index` with --analyzer {recipe.name}.",
            stacklevel=1,
        )
    analyzer = _KINDS.get(recipe.name.partition(":")[0], Analyzer)(recipe)
    words = analyzer.words_of if analyzer.keeps_case else lambda term: (term,)  # A part of AT&T-owned is protected too.
    cut_up = [term for term in recipe.protected or () if not analyzer.tokens(term) == [*words(term)] == [term]]
    return Protecting(analyzer, cut_up) if cut_up else analyzer
