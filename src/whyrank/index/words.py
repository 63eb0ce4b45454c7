"""The words of a view, as its documents spell them."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from whyrank.index.conditions import Condition, Phrase
from whyrank.index.local import LocalView
from whyrank.index.snapshot import Snapshot
from whyrank.index.view import View
from whyrank.text.phrases import phrase_tokens

_READ: WeakKeyDictionary[Snapshot, bytes] = WeakKeyDictionary()


def words_at_hand(view: View) -> bool:
    return not isinstance(view, LocalView) or view.snapshot in _READ


def spelt_words(view: View) -> bytes | None:
    """Every token, eligible or not, with NUL after each."""
    if not isinstance(view, LocalView):
        return None
    snapshot, analyzer = view.snapshot, view.settings.analyzer
    if snapshot not in _READ:
        words: set[str] = set()
        for chunk in map(snapshot.chunk, range(snapshot.slots)):
            words.update(phrase_tokens(analyzer, chunk.text))
            words.update(phrase_tokens(analyzer, chunk.document.title) if view.settings.title_weight else ())
        _READ[snapshot] = "".join(f"{word}\0" for word in words).encode()
    return _READ[snapshot]


def holds_tokens(view: View, tokens: Sequence[str]) -> list[bool]:
    """For tokens from `spelt_words`: whether an eligible chunk holds each."""
    if isinstance(view, LocalView) and view.size == view.snapshot.slots:
        return [True] * len(tokens)
    return [bool(len(view.matching(Condition((Phrase((token,)),))))) for token in tokens]
