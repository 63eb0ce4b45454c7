"""What a model's score depends on: each sentence of the passage and each word of the query is left out in turn."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from whyrank.index.settings import Settings
from whyrank.layout import Span
from whyrank.model import Arithmetic, Chunk
from whyrank.text.words import word_spans
from whyrank.vectors.encoders.conventions import SIMILARITIES
from whyrank.vectors.encoders.encoder import Encoder, WholeTexts, model_text
from whyrank.vectors.encoders.hub import gist
from whyrank.vectors.encoders.windows import sentence_spans

MOST_PARTS = 40  # Of a longer text, neighbouring sentences or words are left out together.
_SHOWN_CHARACTERS = 160
_SHOWN_WORDS = 8
_PUNCTUATION = ".,;:!?¿¡\"'“”‘’()[]。，、；：！？"

Scores = Callable[[list[str]], Sequence[float]]


def encoder_influences(name: str, encoder: Encoder, query: str, chunk: Chunk, settings: Settings) -> Arithmetic | None:
    """Of the similarity of the two texts alone, before any feedback."""
    text, similarity = model_text(chunk, settings), SIMILARITIES[encoder.similarity]
    if not text or not query.strip():
        return None
    try:
        asked, stored = encoder.query(query).vector, encoder.chunks([text])[0].vector
        found = influences(
            name,
            query,
            text,
            lambda queries: [float(similarity(encoder.query(each).vector, stored)) for each in queries],
            lambda texts: [float(similarity(asked, each.vector)) for each in encoder.chunks(texts)],
            title=len(text) - len(chunk.text.strip()),
        )
        if isinstance(encoder, WholeTexts) and (parts := len(encoder.parts(text, query=False))) > 1:
            step = (
                f"the chunk was read in {parts} parts of up to {encoder.max_tokens} tokens, and has their mean vector"
            )
            return replace(found, steps=(step, *found.steps))
        return found
    except Exception as error:
        if "function" not in encoder.described():
            raise
        # A program's function may only look up vectors that it computed elsewhere.
        return Arithmetic(0.0, (), (f"{encoder.name} cannot encode the texts with a part left out ({gist(error)})",))


def influences(name: str, query: str, text: str, with_queries: Scores, with_texts: Scores, title: int) -> Arithmetic:
    """The two functions give the model's score where the query, or the text, is replaced by each of some others.

    The first `title` characters of the text always stay.
    """
    (score,) = with_texts([text])
    words = [span for span in word_spans(query) if query[slice(*span)].strip(_PUNCTUATION)]
    by_sentence = _losses(text, sentence_spans(text, title), score, with_texts)
    by_word = _losses(query, [_bare(query, *span) for span in words], score, with_queries)
    steps = [f"what {name}'s own score of {score:.4f} loses when a part is left out:"]
    if by_sentence:
        first = by_sentence[0]
        steps.append(f'  the sentence that matters most loses {first["loss"]:.4f}: "{_shortened(first["text"])}"')
    else:
        steps.append("  the passage is one sentence")
    if by_word:
        shown = [f"{_shortened(word['text'])} {word['loss']:.4f}" for word in by_word[:_SHOWN_WORDS]]
        steps.append(f"  the query's words, most first: {', '.join(shown + ['…'] * (len(by_word) > len(shown)))}")
    else:
        steps.append("  the query is one word")
    found = {"score": score, "sentences": by_sentence, "query_words": by_word}
    return Arithmetic(0.0, (), tuple(steps), {f"{name} left out": found})


def _losses(text: str, spans: list[Span], score: float, scores: Scores) -> list[dict[str, Any]]:
    """The largest first. Nothing, for a text of one part: without it there is no text to score."""
    if len(spans) < 2:
        return []
    size = math.ceil(len(spans) / MOST_PARTS)
    parts = [(spans[first][0], spans[first : first + size][-1][1]) for first in range(0, len(spans), size)]
    rests = [(text[:start] + text[end:].lstrip(" ")).strip() for start, end in parts]
    losses = [
        {"text": text[slice(*part)], "loss": score - rest} for part, rest in zip(parts, scores(rests), strict=True)
    ]
    return sorted(losses, key=lambda each: each["loss"], reverse=True)


def _bare(text: str, start: int, end: int) -> Span:
    """A word without the punctuation around it, so that a question stays one."""
    word = text[start:end]
    return end - len(word.lstrip(_PUNCTUATION)), start + len(word.rstrip(_PUNCTUATION))


def _shortened(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _SHOWN_CHARACTERS else line[: _SHOWN_CHARACTERS - 1] + "…"
