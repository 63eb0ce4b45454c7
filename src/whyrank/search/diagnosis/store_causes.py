"""Causes that lie in a retriever that is not ours, or in its store. They are found from outside, with few calls."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise

from whyrank.layout import Span
from whyrank.search.diagnosis.inquiry import Finding, Inquiry
from whyrank.search.diagnosis.outside import Ask, Outside, Reading
from whyrank.search.passages import Passage, Retrieved
from whyrank.text.alignment import align
from whyrank.text.quotes import wording
from whyrank.text.words import count_words, word_spans

_OTHER_LETTERS = 12  # At the end of a chunk, which its source does not have there.
_TITLE_LETTERS = 25
_PROBED_HITS = 10
_ALWAYS_READ = 25  # Words at the start of a chunk.
_MARGIN = 1.2  # How far a guess at tokens may be off.
_SAME_SCORE = 1e-4
_ONE_DOCUMENT = 0.7  # Of the places.
_RARE = 0.01  # Of the chunks.
_IDENTIFIER = re.compile(
    r"(?<![\w-])--?[a-z][\w-]+|\b[^\W_]+(?:[_.:/]+[^\W_]{2,})+|"
    r"\b[\w-]*(?:\d[\w-]*[A-Za-z]|[A-Za-z]-?\d|[a-z][A-Z]|\d{4})[\w-]*"
)


def _stored(inquiry: Inquiry) -> Sequence[Passage] | None:
    """The stored chunks of the wanted document; None if the store's content is not known."""
    outside = inquiry.outcome.outside
    return outside.stored.passages_of(inquiry.wanted.doc_id) if outside and outside.stored else None


def _short(text: str, words: int = 25) -> str:
    every = text.split()
    return " ".join(every[:words]) + " …" * (len(every) > words)


def absent_from_corpus(inquiry: Inquiry) -> bool:
    """With no source, a label that fits no stored chunk is the store's fault."""
    outside = inquiry.outcome.outside
    return bool(
        outside and outside.stored and outside.stored.is_corpus and (inquiry.wanted.stale or not inquiry.document)
    )


def not_ingested(inquiry: Inquiry) -> Finding | None:
    stored, wanted = _stored(inquiry), inquiry.wanted
    if stored is None or wanted.is_in(stored) or _cut_in_corpus(inquiry):
        return None
    if not stored:
        return Finding(f"Your store holds no chunk of {wanted.doc_id}.", {"stored_chunks": 0})
    source = "" if wanted.stale else "The source has it. "
    evidence = f"{source}Your store has {len(stored):,} chunks of {wanted.doc_id}, and none holds it."
    return Finding(evidence, {"stored_chunks": len(stored)})


def _cut_in_corpus(inquiry: Inquiry) -> list[Passage]:
    """With no source, the stored chunks that end with the quote's first words, or begin with its last."""
    quote, stored = wording(inquiry.wanted.quote).text, _stored(inquiry) or ()
    if not (absent_from_corpus(inquiry) and quote):
        return []
    texts = [wording(chunk.text).text for chunk in stored]
    sizes = range(min(_OTHER_LETTERS, len(quote) // 2), len(quote))
    first = [chunk for chunk, text in zip(stored, texts, strict=True) if any(text.endswith(quote[:n]) for n in sizes)]
    last = [chunk for chunk, text in zip(stored, texts, strict=True) if any(text.startswith(quote[-n:]) for n in sizes)]
    return [first[0], last[0]] if first and last else []


def outdated_copy(inquiry: Inquiry) -> Finding | None:
    outside, wanted, stored = inquiry.outcome.outside, inquiry.wanted, _stored(inquiry)
    if not (outside and wanted.places and inquiry.document):
        return None
    text, place = inquiry.document.text, wanted.places[0]
    lacks_it = stored is not None and not wanted.is_in(stored)
    seen = outside.hits.first(outside.k) if stored is not None else outside.deep
    hits = [seen.passage(at) for at in seen.places_of(wanted.doc_id, 0, len(seen.doc_ids))]
    old = next((hit for hit in _in_one_place(hits) if _runs_over(hit, place) and not wanted.is_in([hit])), None)
    if old is None and lacks_it and (placed := _in_one_place(stored or ())):
        old = _older_text(placed, place, text)
    if old is None:
        return None
    beside = "" if lacks_it or stored is None else ", beside the present one"
    evidence = f'Your store has another version of this document{beside}: "{_difference(old, place, text)}".'
    return Finding(evidence, {"id": old.id, "stored_text": old.text})


def _in_one_place(chunks: Sequence[Passage]) -> list[Passage]:
    """Without tables of contents, which hold a line from here and one from there."""

    def is_scattered(chunk: Passage) -> bool:
        gaps = _gaps(chunk)
        wide = sum(after[0] - before[1] > 2 * (before[1] - before[0]) for before, after in gaps)
        return wide > 1 and 2 * wide > len(gaps)

    return [chunk for chunk in chunks if not is_scattered(chunk)]


def _gaps(chunk: Passage) -> list[tuple[Span, Span]]:
    """The pieces that it holds on the two sides of each."""
    return list(pairwise(piece for piece in chunk.held if piece[1] <= chunk.end))


def _runs_over(chunk: Passage, place: Span) -> bool:
    """Whether it holds text on both sides of a gap, and some of the place lies in that gap."""
    gaps = _gaps(chunk)
    return any(before[1] < place[1] and place[0] < after[0] for before, after in gaps)


def _older_text(stored: Sequence[Passage], place: Span, text: str) -> Passage | None:
    """Of a store that lacks a place: a chunk that has other words there, as one that was merely lost leaves none."""
    if touching := [each for each in stored if each.held and each.start < place[1] and place[0] < each.end]:
        return touching[0]
    before = max((each for each in stored if each.held and each.end <= place[0]), key=lambda c: c.end, default=None)
    if before and align(before.text, text).after >= _OTHER_LETTERS:
        return before
    after = min((each for each in stored if each.held and each.start >= place[1]), key=lambda c: c.start, default=None)
    title = min(align(each.text, text).before for each in stored[:_PROBED_HITS])
    if after and align(after.text, text).before >= title + (_TITLE_LETTERS if title else _OTHER_LETTERS):
        return after
    return next((each for each in stored if _has_other_words(each, text)), None)


def _has_other_words(chunk: Passage, text: str) -> bool:
    """Beside any title."""
    match = align(chunk.text, text)
    return not match.repeated and (not match.pieces or len(wording(chunk.text).text) - match.before - match.matched > 3)


def _difference(chunk: Passage, place: Span, text: str) -> str:
    """The chunk from a little before where it parts from the source."""
    own = wording(chunk.text)
    held = sum(len(wording(text[start : min(end, place[1])]).text) for start, end in chunk.held if start <= place[0])
    at = min(align(chunk.text, text).before + held, len(own.text) - 1) if held else 0
    start = int(own.sources[at]) if at > 0 else 0
    words = word_spans(chunk.text, 0, start)[-8:]
    return "… " * (start > 0 and len(words) == 8) + _short(chunk.text[words[0][0] if words else 0 :])


def rank_without_history(inquiry: Inquiry) -> int | None:
    outside = inquiry.outcome.outside
    alone = outside.alone() if outside and outside.alone else None
    return inquiry.wanted.depth_in(alone.first(outside.k)) if outside and alone else None


def misspelt_query(inquiry: Inquiry) -> Finding | None:
    outside, wanted = inquiry.outcome.outside, inquiry.wanted
    if not (outside and outside.corrected and inquiry.document):
        return None
    corrections = dict(outside.corrected.corrections)
    pairs = ", ".join(f"{typed} → {meant}" for typed, meant in corrections.items())
    if (hits := outside.when_corrected) is not None:
        rank = wanted.depth_in(hits.first(outside.k))
        facts = {"corrections": corrections, "corrected_rank": rank}
        return Finding(f"With the spelling corrected ({pairs}), it comes at rank {rank}.", facts) if rank else None
    held = _wanted_text(inquiry).casefold()
    if not any(meant.casefold() in held for meant in corrections.values()):
        return None
    return Finding(f"The question misspells a word that it holds: {pairs}.", {"corrections": corrections})


def crowded_out(inquiry: Inquiry) -> Finding | None:
    outside, wanted = inquiry.outcome.outside, inquiry.wanted
    if outside is None or len(outside.hits.doc_ids) < outside.k:
        return None
    deep, k = outside.deep, outside.k
    copies = k - sum(place < k for place in outside.distinct) if outside.has_passages else 0
    evidence = f"{copies} of the first {k} hits are copies of others."
    if copies and (rank := wanted.depth_in(deep.at(outside.distinct))):
        return Finding(f"{evidence} Without them it comes at rank {rank}.", {"copies": copies, "rank_without": rank})
    if 3 * copies >= k and len(outside.distinct) < k and wanted.depth_in(deep) is None:  # Too little can be seen.
        return Finding(evidence, {"copies": copies})
    first = deep.doc_ids[:k]
    rival = max(first, key=first.count)
    if rival == wanted.doc_id or first.count(rival) < max(3, _ONE_DOCUMENT * k) or exact_term(inquiry):
        return None
    spare = set(islice(deep.places_of(rival, 0, len(deep.doc_ids)), 1, None))
    rank = wanted.depth_in(deep.at([place for place in range(len(deep.doc_ids)) if place not in spare]).first(k))
    if rank is None:
        return None
    evidence = f"{rival} took {first.count(rival)} of the first {k} places. With one, this comes at rank {rank}."
    return Finding(evidence, {"rival": rival, "places": first.count(rival), "rank_without": rank})


def _holder(inquiry: Inquiry) -> Passage | None:
    """A chunk of theirs that holds all of it, as early as any does. For a document, the one most like the question."""
    outside, wanted, chunks = inquiry.outcome.outside, inquiry.wanted, _stored(inquiry)
    if outside is None or not outside.has_passages:
        return None
    if chunks is None:
        chunks = [
            outside.deep.passage(at) for at in outside.deep.places_of(wanted.doc_id, 0, len(outside.deep.doc_ids))
        ]
    if not wanted.places:
        words = set(outside.query.casefold().split())
        return max(chunks, key=lambda each: sum(word in each.text.casefold() for word in words), default=None)
    near = (each for each in chunks if not each.held or any(wanted.touched_by(*piece) for piece in each.held))
    return max((each for each in near if wanted.is_in([each])), key=lambda each: each.start, default=None)


def cut_by_their_chunker(inquiry: Inquiry) -> Finding | None:
    """Where the store's content is known: no one chunk holds the span."""
    stored, wanted = _stored(inquiry) or (), inquiry.wanted
    parts = _cut_in_corpus(inquiry)
    if not parts and wanted.places and _holder(inquiry) is None:
        touching = (each for each in _in_one_place(stored) if wanted.touched_by(each.start, each.end))
        parts = list({(each.start, each.end): each for each in touching}.values())
    if not parts:
        return _shortened(inquiry)
    first, longest = min(parts, key=lambda each: each.start), max(len(each.text) for each in parts)
    evidence = f"Your chunker cut it into {len(parts)} chunks of at most {longest:,} characters"
    ending = " ".join(first.text.split()[-6:])
    return Finding(f'{evidence}; one ends with "{ending}".', {"held": [[each.start, each.end] for each in parts]})


def _shortened(inquiry: Inquiry) -> Finding | None:
    """The right chunk came, but only as a snippet."""
    outside, chunk = inquiry.outcome.outside, _holder(inquiry)
    if not (outside and chunk and inquiry.wanted.places):
        return None
    hits, whole = outside.hits.first(outside.k), wording(chunk.text).text
    for place in hits.places_of(chunk.doc_id, 0, len(hits.doc_ids)):
        text = hits.text(place)
        if wording(text).text in whole and all(each.text != text for each in _stored(inquiry) or ()):
            evidence = (
                f"Its chunk came at rank {place + 1}, shortened to {len(text):,} of {len(chunk.text):,} characters."
            )
            return Finding(f"{evidence} Return whole chunks.", {"id": chunk.id, "rank": place + 1})
    return None


def _rank_of(chunk: Passage, hits: Retrieved) -> int | None:
    """That of the chunk or of a copy."""
    for place, doc_id in enumerate(hits.doc_ids):
        if hits.text(place) == chunk.text:
            return place + 1
        if doc_id == chunk.doc_id and (hit := hits.passage(place)).start <= chunk.start and chunk.end <= hit.end:
            return place + 1
    return None


def _wanted_text(inquiry: Inquiry) -> str:
    holder, text = _holder(inquiry), inquiry.document.text if inquiry.document else ""
    if not inquiry.wanted.places:
        return text
    start, end = inquiry.wanted.places[0]
    return holder.text if holder else text[max(0, start - 200) : end + 200]


def _offset(inquiry: Inquiry, outside: Outside, chunk: Passage) -> int:
    """Where the answer begins in a chunk's text: a third into the quote, or where the question's words are met."""
    if inquiry.wanted.places and inquiry.document:
        start, end = align(inquiry.document.text[slice(*inquiry.wanted.places[0])], chunk.text).place
        return start + (end - start) // 3
    terms = list(outside.view.settings.analyzer.counts(outside.query)) if outside.view else []
    met = sorted(at for term in terms if (at := chunk.text.casefold().find(term)) >= 0)
    return met[len(met) // 4] if met else 0


def beyond_encoder(inquiry: Inquiry) -> Finding | None:
    outside, chunk = inquiry.outcome.outside, _holder(inquiry)
    if not (outside and outside.ask and chunk):
        return None
    opening = " ".join(chunk.text[: _offset(inquiry, outside, chunk)].split()[:-1])
    words, reading = count_words(opening), outside.reading
    if words < _ALWAYS_READ:
        return None
    if not reading.cuts_queries and _only_its_opening_finds(outside.ask, chunk, opening):
        shown = "its first words find it and the rest of its own text does not"
    elif _tokens(opening) * _MARGIN > reading.tokens and _ignores_more(outside.ask, chunk, opening, reading):
        shown = "words added at that point change no hit"
    else:
        return None
    size = count_words(chunk.text)
    evidence = f"It lies {words:,} words into a chunk of {size:,}. Your encoder stops before that: {shown}."
    return Finding(evidence, {"id": chunk.id, "words_before": words, "chunk_words": size})


def _tokens(text: str) -> int:
    """About as many as a model makes of it."""
    return len(re.findall(r"[a-zA-Z]{1,8}|\d{1,3}|\S", text))


def _only_its_opening_finds(ask: Ask, chunk: Passage, opening: str) -> bool:
    """At least half of the chunk is asked for, since a last sentence alone may well find others."""
    every = chunk.text.split()
    late = ask(" ".join(every[min(len(opening.split()), len(every) // 2) :]), _PROBED_HITS)
    early = None if late is None or _rank_of(chunk, late) else ask(opening, _PROBED_HITS)
    return early is not None and _rank_of(chunk, early) == 1


def _ignores_more(ask: Ask, chunk: Passage, opening: str, reading: Reading) -> bool:
    """One encoder reads chunks and questions. If it read the added words, the hit that they are from would rise."""
    if (first := ask(opening, _PROBED_HITS)) is None or (_rank_of(chunk, first) or _PROBED_HITS) > 3:
        return False
    words, others = count_words(opening), (first.text(at) for at in reversed(range(len(first.doc_ids))))
    added = (next((text for text in others if text != chunk.text), "").split() * words)[:words]
    if not added or (second := ask(" ".join([opening, *added]), _PROBED_HITS)) is None:
        return False
    if ignored := _alike(first, second):
        reading.cuts_queries = True
    else:
        reading.tokens = max(reading.tokens, _tokens(opening))
    return ignored


def _alike(one: Retrieved, other: Retrieved) -> bool:
    texts = [[*map(hits.text, range(len(hits.doc_ids)))] for hits in (one, other)]
    scores = zip(one.scores, other.scores, strict=False)
    if None in one.scores or None in other.scores:
        return texts[0] == texts[1] and len(set(texts[0])) > 2
    return texts[0] == texts[1] and all(abs((a or 0) - (b or 0)) <= _SAME_SCORE * abs(a or 0) for a, b in scores)


def filtered_out(inquiry: Inquiry) -> Finding | None:
    outside, wanted = inquiry.outcome.outside, inquiry.wanted
    if not (outside and outside.ask and outside.stored) or wanted.doc_id in outside.deep.doc_ids:
        return None
    chunk = _holder(inquiry) or next(iter(_stored(inquiry) or ()), None)
    hits = outside.ask(chunk.text, _PROBED_HITS) if chunk and count_words(chunk.text) > 2 else None
    if chunk is None or hits is None or wanted.doc_id in hits.doc_ids or _rank_of(chunk, hits):
        return None
    if (
        hits.doc_ids
        and hits.doc_ids == outside.hits.doc_ids[: len(hits.doc_ids)]
        and hits.scores == outside.hits.scores
    ):
        return None  # It answers the same whatever it is asked.
    evidence = "Your store holds it, but not even its own text finds it: a filter hides it, or it has no vector."
    if odd := outside.stored.oddity(wanted.doc_id):
        return Finding(f"{evidence} Its {odd[0]} is {odd[1]}, which no hit had.", {"field": odd[0], "value": odd[1]})
    return Finding(evidence)


def exact_term(inquiry: Inquiry) -> Finding | None:
    outside = inquiry.outcome.outside
    if not (outside and outside.view and outside.has_passages and outside.hits.doc_ids):
        return None
    view, names = outside.view, _IDENTIFIER.findall(outside.query)
    if not names and len(words := re.findall(r"\w{4,}", outside.query)) == len(outside.query.split()) == 1:
        names = (
            words if 0 < max(view.dfs(view.settings.analyzer.terms(words[0])), default=0) <= _RARE * view.size else []
        )
    texts = [outside.hits.text(place).casefold() for place in range(min(outside.k, len(outside.hits.doc_ids)))]
    for name in (name for name in names if name.casefold() in _wanted_text(inquiry).casefold()):
        if 2 * (holding := sum(name.casefold() in text for text in texts)) <= len(texts):
            evidence = f'It holds "{name}" exactly as it was asked for, which {holding} of the {len(texts)} hits do.'
            return Finding(evidence + by_keywords(inquiry), {"term": name, "hits_holding": holding})
    return None


def by_keywords(inquiry: Inquiry) -> str:
    """A second opinion, as a sentence to add."""
    outside = inquiry.outcome.outside
    rank = inquiry.wanted.depth_in(outside.keyword_hits) if outside and outside.keyword_hits else None
    return f" Keyword search puts it at rank {rank}." if rank else ""


def just_past_k(inquiry: Inquiry) -> Finding | None:
    outside = inquiry.outcome.outside
    if outside is None or (rank := inquiry.stages[0].rank) is None or not outside.k < rank <= 2 * outside.k:
        return None
    evidence = f"It came at rank {rank}, and only the first {outside.k} are read."
    return Finding(evidence + by_keywords(inquiry), {"stage": inquiry.outcome.name, "rank": rank})
