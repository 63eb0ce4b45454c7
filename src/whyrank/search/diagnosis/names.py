"""The document that was meant, by a name that is not its id or by a quote. Only eligible documents are ever named."""

import re
from difflib import SequenceMatcher
from functools import lru_cache
from heapq import nlargest

from whyrank.index.views.view import View
from whyrank.scoring.weightings import Bm25, Keyword
from whyrank.text.folding import fold
from whyrank.text.quotes import places_of

_DEEPEST_PATH = 16
_SEARCHED_HITS = 200
_QUOTE_HITS = 20
_LONGEST_NAME = 200
_COMPARED_NAMES = 30
_LEAST_LIKENESS = 0.7


def meant_id(view: View, written: str) -> str | None:
    """The one document that a longer path, a pasted citation, a file name however punctuated, or a title names."""
    if doc_id := id_within(view, written):
        return doc_id
    names, key = _names(view), _key(written.replace("\\", "/").rpartition("/")[2])
    same = [doc_id for doc_id in names.get(key, ()) if _letters(doc_id).endswith(_letters(written))]
    same = same or names.get(key, [])
    return same[0] if len(same) == 1 else _by_title(view, written)


def id_within(view: View, written: str) -> str | None:
    whole_number = re.sub(r"^(\d+)[.,]00?$", r"\1", written)  # As it was before a spreadsheet took it for a number.
    for path in dict.fromkeys([whole_number, written.partition(", ")[0], written.partition("#")[0]]):
        parts = path.strip().replace("\\", "/").split("/")[-_DEEPEST_PATH:]
        for doc_id in ("/".join(parts[first:]) for first in range(len(parts))):
            if (document := view.document(doc_id)) and not view.policy.objection(document):
                return doc_id
    return None


def near_names(view: View, written: str, most: int = 3) -> list[str]:
    """The id that was meant or else the nearest ones: those that hold the name, or differ from it by a few letters."""
    if doc_id := meant_id(view, written):
        return [doc_id]
    names, key = _names(view), _key(written.replace("\\", "/").rpartition("/")[2])
    pairs = {key[at : at + 2] for at in range(len(key) - 1)}
    alike = nlargest(_COMPARED_NAMES, names, key=lambda name: sum(pair in name for pair in pairs) - len(name) / 100)
    words = [_letters(word) for word in re.findall(r"[^\W_]+", _stem(written.rpartition("/")[2]))]
    likeness = {name: _likeness(key, words, name) for name in alike}
    near = sorted((name for name in alike if likeness[name] >= _LEAST_LIKENESS), key=lambda name: -likeness[name])
    return [doc_id for name in near for doc_id in names[name]][:most]


def _likeness(key: str, words: list[str], name: str) -> float:
    """
    >>> _likeness("hrhandbook", ["hr", "handbook"], "hrhandbookv3final") > _likeness("hrbook", [], "hrbank")
    True
    """
    ratio = SequenceMatcher(None, key, name).ratio()
    within = min(len(key), len(name)) > 3 and (name in key or (words and all(word in name for word in words)))
    begun = SequenceMatcher(None, key, name[: len(key)]).ratio() if len(key) > 7 else 0.0  # A typo in a shortened name.
    return max(ratio, _LEAST_LIKENESS + (1 - _LEAST_LIKENESS) * ratio if within or begun > 0.85 else 0.0)


def _stem(name: str) -> str:
    return re.sub(r"\.[A-Za-z][A-Za-z0-9]{0,7}$", "", name.strip()[:_LONGEST_NAME]) or name


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, fold(text)))


def _key(name: str) -> str:
    return _letters(_stem(name))


@lru_cache(maxsize=1)
def _names(view: View) -> dict[str, list[str]]:
    """Ids by the letters of their file names. A cluster cannot list its documents."""
    names: dict[str, list[str]] = {}
    for doc_id in dict.fromkeys(local.doc_ids(local.numbers)) if (local := view.local) else ():
        names.setdefault(_key(doc_id.rpartition("/")[2]), []).append(doc_id)
    names.pop("", None)
    return names


def _by_title(view: View, title: str) -> str | None:
    (best,) = view.top([title], view.settings.analyzer.counts, Keyword(), _SEARCHED_HITS)
    documents = filter(None, map(view.document, dict.fromkeys(view.doc_ids(best.numbers))))
    return next((each.id for each in documents if each.title.casefold().split() == title.casefold().split()), None)


def document_quoted(view: View, quote: str) -> str | None:
    """One that holds a quote. A few words that stand in several say nothing."""
    (best,) = view.top([quote], view.settings.analyzer.counts, Bm25(), _QUOTE_HITS)
    documents = filter(None, map(view.document, dict.fromkeys(view.doc_ids(best.numbers))))
    holding = [each.id for each in documents if places_of(quote, each.text)]
    return holding[0] if holding and (len(holding) == 1 or len(quote.split()) > 5) else None
