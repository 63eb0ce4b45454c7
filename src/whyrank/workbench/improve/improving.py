"""`improve`: diagnose the development cases, try the remedies that answer their causes, and take the best bet."""

import math
import statistics
import time as clock
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from whyrank.checks import checked_count
from whyrank.errors import InputError, import_extra
from whyrank.evaluation.case_files import Cases, load_cases
from whyrank.evaluation.cases import WHERE, Case
from whyrank.evaluation.model_labels import model_labels
from whyrank.evaluation.significance import TIE
from whyrank.index.policy import Where, parse_policy
from whyrank.index.views.view import View
from whyrank.search.index import Index, setup_of, store_of
from whyrank.search.selection import DEFAULT_K
from whyrank.search.setup import Setup
from whyrank.search.stages import linear, questions
from whyrank.search.support import conformal_threshold
from whyrank.vectors.learned.model import query_hash
from whyrank.workbench.experiments.case_result import CaseResult
from whyrank.workbench.improve import remedies
from whyrank.workbench.improve.candidates import Candidate, as_flags
from whyrank.workbench.improve.evidence import Evidence, Situation, for_a_person, suggested_synonyms
from whyrank.workbench.improve.improvement import Improvement
from whyrank.workbench.improve.outside import NAME, Outside
from whyrank.workbench.improve.remedies import Remedy
from whyrank.workbench.improve.selection import (
    Choice,
    Ids,
    Objective,
    Offer,
    Step,
    Tried,
    beat_chance,
    cases_to_settle,
    choose,
    choose_objective,
    deal_folds,
)
from whyrank.workbench.improve.trials import Trials
from whyrank.workbench.reports.summary import answer_sentence
from whyrank.workbench.retrievers.calls import Function, served_depth
from whyrank.workbench.retrievers.retriever import Cutoffs
from whyrank.workbench.retrievers.stored import Chunks

SUPPORT = "support"
_CERTAIN = 0.01  # The p-value at which a gain counts even if the labels look like chance.
_WORTH_SAYING = 5  # Seconds.
_ENCODED_AT_ONCE = 200  # Chunks, which take a few seconds.
_MOST_POLICIES = 20  # Among the cases. What is learned must be set up anew under each.
# For telling the time beforehand: the trials of a remedy, and the seconds that the work beside searching takes.
_TRIALS, _TRIALS_WITH_LABELS = 3, 30
_MEASURING, _INDEXING, _ENCODING, _RERANKING = 0.001, 0.0003, 0.015, 0.03  # A case, a chunk, a chunk, a hit.


def improve(
    index: Index | None,
    cases: Cases,
    *,
    method: str | Function | None = None,
    stored: Chunks | None = None,
    measure: str | None = None,
    k: int | None = None,
    where: Where = None,
    budget: int | None = None,
    collapse: bool | None = None,
    split: str = "dev",
    rel: int | None = None,
    vary: str | Iterable[str] = (),
    models: bool = False,
    time: float | None = None,
) -> Improvement:
    """Look for a setup that does better on the development cases than the index's own, or `method`. Nothing is written.

    `method` may be your own retriever, and the result's `python` then puts what was found in front of it. `vary` names
    the only remedies to try. `models` allows those that download a model. After `time` seconds, no further remedy is
    tried. The other arguments are those of `evaluate`.
    """
    stop, given = after(time), {"measure": measure, "k": k, "budget": budget, "collapse": collapse, "rel": rel}
    search = Search.of(index, load_cases(cases, split), method, stored, where, **given)
    return search.improve([vary] if isinstance(vary, str) else list(vary), models=models, stop=stop)


def after(seconds: float | None) -> Callable[[], bool]:
    """A function that says whether so many seconds have passed."""
    if seconds is not None and not (isinstance(seconds, int | float) and seconds > 0):
        raise InputError(f"time must be a number of seconds above 0, not {seconds!r}.")
    started = clock.monotonic()
    return lambda: seconds is not None and clock.monotonic() - started > seconds


def refuse_to_lose_vectors(view: View) -> None:
    if view.local and view.local.cache is None and view.size > _ENCODED_AT_ONCE:
        raise InputError(
            f"No saved index holds these {view.size:,} chunks, so they would be encoded now, and again whenever they "
            "are read. Run `whyrank index` first, and improve that index."
        )


def _objective(cases: Sequence[Case], setup: Setup, given: dict[str, Any]) -> Objective:
    measure, options = setup.get("measure", given.pop("measure") or None, ()), setup.options
    k, rel = (
        checked_count(name, setup.get(name, given.pop(name), usual)) for name, usual in (("k", DEFAULT_K), ("rel", 1))
    )
    names = [measure] if isinstance(measure, str) else measure
    return choose_objective(cases, names, Cutoffs(k, options.changed(**given)), rel)


class Search:
    def __init__(
        self, index: Index, objective: Objective, method: str | None, where: Where, outside: Outside | None = None
    ) -> None:
        self.index, self.objective, self._outside = index, objective, outside
        self._everyone = frozenset(case.id for case in objective.cases)
        self._start = Candidate.of(setup_of(index).method if method is None else method, objective.cutoffs.options)
        as_it_is = (self._start, outside.retriever) if outside else None
        self._trials = Trials(index, objective, parse_policy(where).rules(), as_it_is)
        self._evidence = Evidence(self._trials, self._start)
        self._folds = deal_folds(objective.cases, *self._evidence.run.values.values())
        self._notes = list(outside.notes if outside else ())

    @classmethod
    def of(
        cls,
        index: Index | None,
        cases: Sequence[Case],
        method: str | Function | None,
        stored: Chunks | None,
        where: Where,
        **given: Any,
    ) -> "Search":
        """`given` holds `measure`, `k`, `rel` and the search options. None stands for what the index's setup has."""
        if not (isinstance(index, Index) or (index is None and stored is not None)):
            raise InputError(f"The index is a {type(index).__name__}. Make one with Index.build or Index.open.")
        setup = setup_of(index) if index else Setup.resolve()
        if given["k"] is None:
            given["k"] = served_depth([method], setup.get("k", default=DEFAULT_K))
        objective = _objective(cases, setup, given)
        if callable(method):
            outside = Outside(method, index, stored, objective, where)
            return cls(outside.index, replace(objective, cases=outside.answered), NAME, where, outside)
        if index is None or stored is not None:
            raise InputError("Stored chunks go with your own retriever. Name it as the method: module:function.")
        return cls(index, objective, method, where)

    def warnings(self) -> list[str]:
        return self._evidence.run.retriever.warnings(self.objective.cases)

    def _plan(self, vary: Sequence[str], models: bool) -> list[list[Remedy]]:
        """The steps to take. A new index would have to be encoded anew, so beside vectors none is made unasked."""
        numbers = [[remedy] for remedy in remedies.numbers_of(self._evidence.method, self._start, vary)]
        steps = [step for rivals in remedies.STEPS for step in (numbers if rivals is remedies.NUMBERS else [rivals])]
        known = list(dict.fromkeys([*(remedy.name for rivals in steps for remedy in rivals), SUPPORT]))
        for name in (name for name in vary if name not in known):
            raise InputError(f"{self._start.spec} has no {name}. Vary any of: {', '.join(known)}.")
        policies = {repr(case.extra.get(WHERE)) for case in self.objective.cases}
        allowed = {
            "": True,
            "models": models,
            "index": self._evidence.method.lexical and not models,
            "labels": len(policies) <= _MOST_POLICIES and not self._outside,
        }
        chosen = [[r for r in rivals if (r.name in vary if vary else allowed.get(r.needs))] for rivals in steps]
        if any(remedy.needs == "models" for rivals in chosen for remedy in rivals):
            import_extra("onnxruntime", extra="dense")
        return [rivals for rivals in chosen if rivals]

    def cost(self, vary: Sequence[str] = (), *, models: bool = False) -> str | None:
        """A sentence on how long `improve` will take, if that is worth saying."""
        seconds = self.seconds(vary, models=models)
        duration = f"{5 * round(seconds / 5)} seconds" if seconds < 100 else f"{round(seconds / 60):,} minutes"
        return f"Trying every remedy takes about {duration}." if seconds >= _WORTH_SAYING else None

    def seconds(self, vary: Sequence[str] = (), *, models: bool = False) -> float:
        """Roughly how long `improve` will take. It asks no retriever, and loads no model that the start lacks."""
        size, cases, total = self._evidence.method.view.size, len(self._everyone), 0.0
        trial = cases * (self._trials.cost(self._start, self._everyone).seconds + _MEASURING)
        for remedy in (remedy for rivals in self._plan(vary, models) for remedy in rivals):
            if proposal := remedy.propose(Situation(self._start, self._everyone, self._evidence)):
                indexes = sum(bool(each.settings) for each in proposal.candidates)
                encodings = (remedy.name == "hybrid") + indexes * (not self._evidence.method.lexical)
                total += trial * (
                    _TRIALS_WITH_LABELS if remedy.needs == "labels" else _TRIALS * len(proposal.candidates)
                )
                total += size * (indexes * _INDEXING + encodings * _ENCODING)
                total += (remedy.name == "rerank") * 2 * cases * remedies.RERANKED * _RERANKING
        return total

    def improve(
        self, vary: Sequence[str] = (), *, models: bool = False, stop: Callable[[], bool] = bool
    ) -> Improvement:
        """The best bet is taken if it holds up on cases that had no part in choosing it."""
        plan, trials = self._plan(vary, models), self._trials
        choice = choose(self._start, list(map(self._step, plan)), self._folds, trials.values_if_possible, stop)
        before, held_out = self._held_out([self._start] * len(self._folds)), self._held_out(choice.by_fold)
        informed = beat_chance([each.case for each in held_out], [each.retrieved.doc_ids for each in held_out])
        gains = choice.best != self._start and choice.holds_up
        taken = gains and (informed or (choice.gain.verdict == "higher" and choice.gain.p_value <= _CERTAIN))
        kept, served = (choice.best, held_out) if taken else (self._start, before)
        calibrates = informed and choice.finished and not self._outside and (taken or not vary or SUPPORT in vary)
        threshold = _threshold(served) if calibrates else None
        changed = self._changes(self._start, kept)
        if threshold not in (None, self._evidence.method.support_threshold) or (threshold and changed):
            changed[SUPPORT] = threshold
        known = {remedy.name: remedy for rivals in plan for remedy in rivals}
        certainty = ("shown" if choice.gain.verdict == "higher" else "likely") if taken else None
        result = self._measured(choice) | {
            "summary": answer_sentence(before),
            "answered": [sum(each.answered for each in results) for results in (before, served)],
            "certainty": certainty,
            "labels_beat_chance": informed,
            "changed": changed,
            "settings": {"method": self._described(kept)["method"]} | changed,
            "file": None,
            "remedies": [self._remedy(tried, known[tried.remedy], taken) for tried in choice.tried],
            "not_tried": sorted({*trials.refused.values(), *self._notes}),
            "finished": choice.finished,
            "causes": dict(Situation(self._start, self._everyone, self._evidence).causes.most_common()),
            "more_cases": self._more_cases(choice) if certainty == "likely" and choice.gain.difference > TIE else None,
            "by_hand": for_a_person(self._evidence.misses),
            "synonyms": suggested_synonyms(self._evidence, choice.fitted if taken else choice.before),
            "python": self._outside.python(kept) if self._outside and taken else None,
            "calls": self._outside and self._outside.calls.made,
        }
        homes = [Path(source).resolve() for source in store_of(self.index).sources]
        return Improvement(trials.index(kept), kept, self._learned(kept), result, homes, self._outside)

    def _step(self, rivals: Sequence[Remedy]) -> Step[Candidate]:
        def offers(now: Candidate, ids: Ids) -> list[Offer[Candidate]]:
            values = self._trials.values(now, ids)
            if all(values[case_id] >= 1 for case_id in ids):
                return []  # Nothing is left to mend.
            made = ((remedy.name, remedy.propose(Situation(now, ids, self._evidence))) for remedy in rivals)
            return [Offer(name, each, its.prior) for name, its in made if its for each in its.candidates]

        return offers

    def _held_out(self, chosen: Sequence[Candidate]) -> list[CaseResult]:
        """Each case, under what was chosen and learned without its fold."""
        results = []
        for candidate, fold in zip(chosen, map(frozenset, self._folds), strict=True):
            cases = [case for case in self.objective.cases if case.id in fold]
            results += self._trials.run(candidate, self._everyone - fold, cases).cases
        return sorted(results, key=lambda each: each.case.id)

    def _described(self, candidate: Candidate) -> dict[str, Any]:
        """Under the keys of whyrank.toml."""
        own = self._evidence.method.view.settings.described()
        settings = {name: own[name] for name in ("analyzer", "chunk", "title_weight")} | dict(candidate.settings)
        named = {name.replace("_", "-"): value for name, value in settings.items()}
        method = str(candidate.whole(questions.FILE, linear.FILE))
        return {"method": method, **named, "collapse": candidate.options.collapse}

    def _changes(self, before: Candidate, after: Candidate) -> dict[str, Any]:
        return {name: value for name, value in self._described(after).items() if value != self._described(before)[name]}

    def _measured(self, choice: Choice[Candidate]) -> dict[str, Any]:
        objective, gain = self.objective, choice.gain
        return {
            "measure": objective.measure,
            "budget": objective.cutoffs.budget,
            "split": objective.cases[0].split,
            "cases": len(objective.cases),
            "tried": len(self._trials),
            "start": self._described(self._start),
            "best": self._described(choice.best),
            "before": statistics.fmean(choice.before.values()),
            "fitted": statistics.fmean(choice.fitted.values()),
            "cross_validated": {
                "mean": statistics.fmean(choice.held_out.values()),
                "gain": gain.difference,
                "interval": gain.interval and list(gain.interval),
                "p_value": gain.p_value,
                "verdict": gain.verdict,
                "wins": list(gain.wins),
                "losses": list(gain.losses),
                "folds": len(choice.by_fold),
                "agreeing_folds": choice.by_fold.count(choice.best),
            },
        }

    def _learned(self, kept: Candidate) -> dict[str, str]:
        files = {}
        if kept.questions:
            asked = tuple(each for each in self._trials.past_questions(self._everyone) if each.answers)
            files[questions.FILE] = questions.PastQuestions(questions.PastQuestions.NEWEST, asked).text()
        if kept.linear:
            seen = tuple(sorted({query_hash(case.query) for case in self.objective.cases}))
            weights = self._trials.weights(kept, self._everyone)
            files[linear.FILE] = linear.Ranker(linear.Ranker.NEWEST, weights, seen).text()
        return files

    def _remedy(self, tried: Tried[Candidate], remedy: Remedy, taken: bool) -> dict[str, Any]:
        seen, both = Situation(tried.before, self._everyone, self._evidence), (tried.before, tried.after)
        before, after = (self._trials.values(candidate, self._everyone) for candidate in both)
        changes = {case_id: after[case_id] - before[case_id] for case_id in sorted(after)}
        proposal, by_size = remedy.propose(seen), sorted(changes, key=lambda case_id: -abs(changes[case_id]))
        costs = [self._trials.cost(candidate, self._everyone) for candidate in both]
        return {
            "remedy": remedy.name,
            "change": as_flags(self._changes(*both)),
            "why": proposal.why if proposal else "",
            "causes": [cause for cause in remedy.causes if seen.causes[cause]],
            "fixed": [case_id for case_id in by_size if changes[case_id] > TIE],
            "broken": [case_id for case_id in by_size if changes[case_id] < -TIE],
            "gain": statistics.fmean(changes.values()),
            "seconds": [cost.seconds for cost in costs],
            "words": [cost.words for cost in costs],
            "kept": tried.taken and taken,
        }

    def _more_cases(self, choice: Choice[Candidate]) -> int:
        needed = cases_to_settle([choice.held_out[case_id] - before for case_id, before in choice.before.items()])
        return int(float(f"{max(needed - len(self._everyone), len(self._everyone) // 2, 1):.1g}"))


def _threshold(served: Sequence[CaseResult]) -> float | None:
    """At most one answerable question in ten falls below it. A model's drafts borrow their passage's words."""
    supports = [each.support for each in served if not model_labels(each.case).drafted]
    threshold = conformal_threshold([support.value for support in supports if support])
    return math.floor(1e4 * threshold) / 1e4 if threshold else None
