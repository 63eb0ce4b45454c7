"""One field of a segment's documents as arrays, so that a condition is judged on all of them at once.

Values are parsed once, when a condition first needs them as text, numbers or dates. What arrays cannot settle exactly,
such as an ambiguous date, goes to `Condition.verdict`, which is the reference.
"""

import math
import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain, compress, count
from typing import Any

import numpy as np

from whyrank.errors import InputError
from whyrank.index.policy.conditions import (
    ORDERS,
    Condition,
    Operand,
    Verdict,
    exact_spellings,
    has_digits,
    is_nested,
    members,
)
from whyrank.index.policy.fields import folded
from whyrank.scoring.arrays import Flags, Floats, Integers
from whyrank.text.values import parse_amount, parse_date, parse_number

_EXACT_FLOATS = 2.0**53  # From here on, two whole numbers may be the same float.
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_NO_MOMENT = np.iinfo(np.int64).min  # NumPy's "not a time".
_LOOKED_UP = 200  # Up to so many scalars, looking up the holders of each beats a pass over all values.
_Order = Callable[[Any, Any], Any]


class Column:
    """`values` are JSON values, and `codes` gives each document's place among them.

    A scalar is a value or one member of a list. Each distinct scalar is held once.
    """

    def __init__(self, values: Sequence[Any], codes: Integers) -> None:
        self.values, self.codes = values, codes.astype(np.intp)  # `take` would otherwise convert them each time.
        kinds: Any = np.fromiter(map(type, values), object, len(values))
        self._is_list, self._nested = kinds == list, kinds == dict  # noqa: E721 (of an array)
        held = values
        if self._is_list.any():
            if dict in map(type, chain.from_iterable(compress(values, self._is_list.tolist()))):
                self._nested = _flags(map(is_nested, values))
            held = list(map(members, values))
            self._owners = np.arange(len(values)).repeat(list(map(len, held)))  # The value of each of `_places`.
            held = list(chain.from_iterable(held))
        else:
            self._owners = np.arange(len(values))
        self._testable = (kinds != type(None)) & ~self._nested  # noqa: E721
        self.scalars, self._places = _numbered_scalars(held)
        if not self._testable.all():
            kept = self._testable[self._owners]
            self._owners, self._places = self._owners[kept], self._places[kept]
        self._has_nested = bool(self._nested.any())
        self._one_each = len(self._owners) == len(values) and not self._is_list.any()

    def verdicts(self, condition: Condition) -> tuple[Flags, Integers | None]:
        """Which documents pass; and each one's `Verdict`, if some value can neither pass nor simply fail."""
        try:
            hits, unsure, strange = self._compare(condition)
        except InputError:  # The condition's own value is ambiguous, which matters only if a number meets it.
            hits = strange = self._none()
            unsure = ~hits
        holds = self._holding(hits)
        passes = self._testable & ~holds if condition.operator == "!=" else holds
        if not (self._has_nested or unsure.any() or strange.any()):
            return passes.take(self.codes), None
        verdicts = passes.astype(np.int8)
        verdicts[self._nested | (self._holding(strange) & ~self._is_list & ~passes)] = Verdict.UNLIKE
        for place in np.flatnonzero(self._holding(unsure)).tolist():
            verdicts[place] = condition.verdict(self.values[place])
        verdicts = verdicts.take(self.codes)
        return verdicts == Verdict.PASSES, verdicts

    def spellings(self, texts: Collection[str], documents: Flags) -> set[str]:
        """As `Fields.spellings`, among some of the documents."""
        found = set()
        for place in self._folding_to(texts).tolist():
            held = documents.all() or self._holding(np.arange(len(self.scalars)) == place)[self.codes[documents]].any()
            if held and type(self.scalars[place]) is str:
                found.add(self.scalars[place].strip())
        return found

    def scalars_of(self, documents: Integers) -> tuple[Integers, Integers]:
        """Pairs of a document, by its place in `documents`, and the place of a scalar that it holds."""
        bounds = self._owners.searchsorted(np.arange(len(self.values) + 1))
        codes = self.codes[documents]
        starts, sizes = bounds[codes], bounds[codes + 1] - bounds[codes]
        holders = np.arange(len(documents)).repeat(sizes)
        return holders, self._places[np.arange(len(holders)) + (starts - (sizes.cumsum() - sizes))[holders]]

    def _holding(self, scalars: Flags) -> Flags:
        """The values that hold one of these scalars."""
        if self._one_each:
            return scalars.take(self._places) if scalars.any() else np.zeros(len(self.values), bool)
        holding = np.zeros(len(self.values), bool)
        if np.count_nonzero(scalars) <= _LOOKED_UP:
            for place in np.flatnonzero(scalars).tolist():
                owners, bounds = self._holders
                holding[owners[bounds[place] : bounds[place + 1]]] = True
        else:
            holding[self._owners.take(np.flatnonzero(scalars.take(self._places)))] = True
        return holding

    def _none(self) -> Flags:
        return np.zeros(len(self.scalars), bool)

    def _compare(self, condition: Condition) -> tuple[Flags, Flags, Flags]:
        """For each scalar: whether it meets an operand, whether that is unsure, and whether it is unlike them all."""
        if condition.compares_names:
            return self._named(condition), self._none(), self._none()
        if condition.compares_exactly:
            return self._exactly(condition), self._none(), self._none()
        hits, unsure = (self._none(), self._none()) if condition.operator in ORDERS else self._equal(condition.operands)
        if not (condition.compares_amounts or condition.operator in ORDERS):
            return hits, unsure, self._none()
        alike = self._none()
        for operand in condition.operands:
            bounded, comparable, doubtful = self._bounded(operand, ORDERS.get(condition.operator, operator.le))
            alike |= comparable
            unsure |= doubtful
            if condition.operator in ORDERS:
                hits |= bounded
        return hits, unsure, self._none() if alike.all() else self._has_digits & ~alike

    def _named(self, condition: Condition) -> Flags:
        globs, places = condition.globs, self._exact_places
        hits = self._none()
        if globs.wild:
            hits[self._is_text] = _flags(
                map(bool, map(globs.wild.match, compress(self.scalars, self._is_text.tolist())))
            )
        hits[[places[name] for name in globs.exact if name in places]] = True
        return hits

    def _exactly(self, condition: Condition) -> Flags:
        hits, texts, others = self._none(), self._exact_places, self._other_places
        hits[[texts[value] for value in condition.values if value in texts]] = True
        hits[[place for value in condition.values for place in others.get(value, ())]] = True
        return hits

    def _folding_to(self, texts: Collection[str]) -> Integers:
        numbering, codes = self._texts
        wanted = np.zeros(len(numbering) + 1, bool)
        wanted[[numbering[text] for text in texts if text in numbering]] = True
        return np.flatnonzero(wanted.take(codes))

    def _equal(self, operands: Sequence[Operand]) -> tuple[Flags, Flags]:
        """As `Operand.equals`."""
        hits, unsure = self._none(), self._none()
        forgiven = {operand.text for operand in operands if operand.spelling is None}
        spellings = {operand.spelling for operand in operands}
        for place in self._folding_to([operand.text for operand in operands]).tolist():
            text = str(self.scalars[place])
            hits[place] = text.strip() in spellings or folded(text) in forgiven
        for operand in operands:
            if operand.moment:
                hits |= self._dated(operand, operator.eq)
                unsure |= self._moments[1]
        if numbers := [operand for operand in operands if operand.number is not None]:
            amounts, ambiguous = self._amounts
            plain = [operand for operand in numbers if parse_number(operand.text) is not None]
            for some, kind in ((numbers, ~self._is_text), (plain, self._is_formatted)):
                if some and kind.any():
                    equal = np.isin(amounts, [_float(operand.number) for operand in some]) & kind
                    hits |= equal
                    unsure |= (equal & (abs(amounts) >= _EXACT_FLOATS)) | ambiguous
        return hits, unsure

    def _bounded(self, operand: Operand, order: _Order) -> tuple[Flags, Flags, Flags]:
        """As `Operand.bounds`; then whether each scalar can be compared at all, and whether that is unsure."""
        hits, comparable, unsure = self._none(), self._none(), self._none()
        if operand.number is not None:
            (amounts, ambiguous), number = self._amounts, _float(operand.number)
            unsure |= ambiguous
            if operand.is_year and self._is_text.any():
                unsure |= self._moments[1]
                amounts = np.where(np.isnan(amounts), self._years, amounts)
            hits, comparable = order(amounts, number), ~np.isnan(amounts)
            if abs(number) >= _EXACT_FLOATS:
                unsure |= amounts == number
        if operand.moment:
            hits |= self._dated(operand, order) & ~comparable
            comparable |= ~np.isnat(self._moments[0])
            unsure |= self._moments[1]
        return hits, comparable, unsure

    def _dated(self, operand: Operand, order: _Order) -> Flags:
        moment = np.datetime64(operand.moment, "us")
        hits: Flags = (
            order(self._days, moment.astype("M8[D]")) if operand.is_whole_day else order(self._moments[0], moment)
        )
        return hits

    @cached_property
    def _holders(self) -> tuple[Integers, Integers]:
        """End to end, the values that hold each scalar; and the scalars' bounds there."""
        counts = np.bincount(self._places, minlength=len(self.scalars))
        return self._owners[np.argsort(self._places)], np.append(0, counts.cumsum())

    @cached_property
    def _exact_places(self) -> dict[str, int]:
        return dict(zip(self.scalars, count()))

    @cached_property
    def _other_places(self) -> dict[str, list[int]]:
        """Of the scalars that are not text, by their exact spellings."""
        places: dict[str, list[int]] = {}
        for place in np.flatnonzero(~self._is_text).tolist():
            for spelling in exact_spellings(self.scalars[place]):
                places.setdefault(spelling, []).append(place)
        return places

    @cached_property
    def _texts(self) -> tuple[dict[str, int], Integers]:
        """A number for each folded text, and each scalar's number, or -1."""
        numbering: dict[str, int] = {}
        texts = (_shared_fold(str(each)) if type(each) in (str, bool) else None for each in self.scalars)
        codes = np.fromiter(
            (-1 if text is None else numbering.setdefault(text, len(numbering)) for text in texts), np.intp
        )
        return numbering, codes

    @cached_property
    def _is_text(self) -> Flags:
        return _flags(type(each) is str for each in self.scalars)

    @cached_property
    def _is_formatted(self) -> Flags:
        """Text that is a number only as a spreadsheet writes it, or would be but for an ambiguous comma."""
        amounts, ambiguous = self._amounts
        formatted = (~np.isnan(amounts) & self._is_text) | ambiguous
        formatted[formatted] = [
            parse_number(self.scalars[place]) is None for place in np.flatnonzero(formatted).tolist()
        ]
        return formatted

    @cached_property
    def _has_digits(self) -> Flags:
        return _flags(map(has_digits, self.scalars))

    @cached_property
    def _amounts(self) -> tuple[Floats, Flags]:
        """Each scalar as a number, or NaN; and whether it could be read two ways."""
        read, ambiguous = self._parsed(parse_amount)
        numbers = (
            each if type(each) in (int, float) else amount for each, amount in zip(self.scalars, read, strict=True)
        )
        return np.fromiter(map(_float, numbers), float), ambiguous

    @cached_property
    def _moments(self) -> tuple[Any, Flags]:
        read, ambiguous = self._parsed(parse_date)
        ticks = (_NO_MOMENT if moment is None else (moment - _EPOCH) // _MICROSECOND for moment in read)
        return np.fromiter(ticks, np.int64).view("M8[us]"), ambiguous

    @cached_property
    def _days(self) -> Any:
        return self._moments[0].astype("M8[D]")

    @cached_property
    def _years(self) -> Floats:
        moments = self._moments[0]
        return np.where(np.isnat(moments), np.nan, moments.astype("M8[Y]").astype(np.int64) + 1970.0)

    def _parsed(self, parse: Callable[[str], Any]) -> tuple[list[Any], Flags]:
        read, ambiguous = [None] * len(self.scalars), self._none()
        for place in np.flatnonzero(self._is_text).tolist():
            try:
                read[place] = parse(self.scalars[place])
            except InputError:
                ambiguous[place] = True
        return read, ambiguous


def numbered(keys: Sequence[Any]) -> tuple[list[Any], Integers]:
    """The distinct keys, and the place of each key among them."""
    places = dict(zip(dict.fromkeys(keys), count()))
    return list(places), np.fromiter(map(places.__getitem__, keys), np.intp, len(keys))


def _numbered_scalars(scalars: Sequence[Any]) -> tuple[list[Any], Integers]:
    """True, 1 and 1.0 are equal to Python, and must stay apart. A list or a dictionary stands as None."""
    if set(map(type, scalars)) <= {str, int, type(None)}:
        return numbered(scalars)
    keys, places = numbered([(type(each), None if type(each) in (list, dict) else each) for each in scalars])
    return [scalar for _, scalar in keys], places


def _flags(truths: Iterable[bool]) -> Flags:
    return np.fromiter(truths, bool)


def _shared_fold(text: str) -> str:
    """Most texts are folded already, and need no second copy in memory."""
    return text if (fold := folded(text)) == text else fold


def _float(number: float | None) -> float:
    try:
        return math.nan if number is None else float(number)
    except OverflowError:
        return math.inf if number and number > 0 else -math.inf
