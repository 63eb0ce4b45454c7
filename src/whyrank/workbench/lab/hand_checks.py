"""BM25's three parts on a collection small enough to redo by hand, computed by the formula that scores."""

from typing import Any

import numpy as np

from whyrank.scoring.weightings import Bm25, bm25_idf

CHUNKS = 10
AVERAGE_LENGTH = 20
_MOST_REPEATS = 10
_LONGEST = 100


def hand_checks(*, df: int, tf: int, length: int, k1: float, b: float) -> dict[str, Any]:
    """Each part varies one input. Saturation is that of a chunk of average length; the length penalty, of one match.

    >>> checks = hand_checks(df=5, tf=2, length=40, k1=1.2, b=0.75)
    >>> [round(checks[name]["value"], 6) for name in ("rarity", "saturation", "length")]  # ln 2, 4.4 / 3.2, 2.2 / 3.1
    [0.693147, 1.375, 0.709677]
    """
    bm25, idf = Bm25(k1=k1, b=b), bm25_idf(df, CHUNKS)

    def weight(tf: int, length: int, idf: float = 1.0) -> float:
        return float(bm25.in_chunks(np.array([float(tf)]), idf, np.array([float(length)]), AVERAGE_LENGTH)[0])

    def part(at: int, value: float, working: str, points: dict[int, float]) -> dict[str, Any]:
        return {"at": at, "value": value, "working": working, "points": list(points.items())}

    return {
        "rarity": part(
            df,
            idf,
            f"ln(1 + ({CHUNKS} − {df} + 0.5) / ({df} + 0.5))",
            {each: bm25_idf(each, CHUNKS) for each in range(1, CHUNKS + 1)},
        ),
        "saturation": part(
            tf,
            weight(tf, AVERAGE_LENGTH),
            f"{tf} × {k1 + 1:g} / ({tf} + {k1:g})",
            {0: 0.0} | {each: weight(each, AVERAGE_LENGTH) for each in range(1, _MOST_REPEATS + 1)},
        ),
        "length": part(
            length,
            weight(1, length),
            f"{k1 + 1:g} / (1 + {k1:g} × ({1 - b:g} + {b:g} × {length} / {AVERAGE_LENGTH}))",
            {each: weight(1, each) for each in range(5, _LONGEST + 1, 5)},
        ),
        "score": {"value": weight(tf, length, idf), "working": bm25.working(1, tf, idf, length, AVERAGE_LENGTH)},
    }
