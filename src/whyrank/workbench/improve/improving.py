"""`improve`: diagnose the development cases, try the remedies that answer their causes, and keep what holds up."""

import statistics
import time as clock
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from whyrank.checks import checked_count
from whyrank.errors import InputError, import_extra
from whyrank.evaluation.case_files import Cases, load_cases
from whyrank.evaluation.significance import TIE
from whyrank.index.policy import Where, parse_policy
from whyrank.search.index import Index
from whyrank.search.pipeline.specs import parse_spec
from whyrank.search.selection import SearchOptions
from whyrank.search.stages import linear, questions
from whyrank.vectors.learned.model import query_hash
from whyrank.workbench.improve import remedies
from whyrank.workbench.improve.candidates import Candidate, as_flags
from whyrank.workbench.improve.evidence import Evidence, Situation, for_a_person, suggested_synonyms
from whyrank.workbench.improve.improvement import Improvement
from whyrank.workbench.improve.remedies import OF_THE_INDEX, Remedy, parameters_of
from whyrank.workbench.improve.selection import (
    Choice,
    Ids,
    Objective,
    Step,
    Tried,
    cases_to_settle,
    choose,
    choose_objective,
    deal_folds,
)
from whyrank.workbench.improve.trials import Trials
from whyrank.workbench.retrievers.retriever import DEFAULT_K, Cutoffs

# How many standard errors a gain needs, on the cases that propose it, and the least that is worth a change.
# Numbers and what is learned are fitted to those very cases, and so need most.
_REPAIR_ERRORS, _CHANGE_ERRORS, _FITTED_ERRORS, _LEAST_GAIN = 1.0, 1.5, 2.5, 0.003
_EVIDENT_ERRORS = -1.0  # Such a fault is mended unless that does harm.


def improve(
    index: Index,
    cases: Cases,
    *,
    method: str = "bm25",
    measure: str | None = None,
    k: int = DEFAULT_K,
    where: Where = None,
    budget: int | None = None,
    collapse: bool = False,
    split: str = "dev",
    rel: int = 1,
    vary: str | Iterable[str] = (),
    models: bool = False,
    time: float | None = None,
) -> Improvement:
    """Look for a setup that does measurably better than `method` on the development cases. Nothing is written.

    `vary` names the only remedies to try. `models` allows those that download a model. After `time` seconds, no further
    remedy is tried. The other arguments are those of `evaluate`.
    """
    if not isinstance(index, Index):
        raise InputError(f"The index is a {type(index).__name__}. Make one with Index.build or Index.open.")
    cutoffs = Cutoffs(checked_count("k", k), SearchOptions(budget=budget, collapse=collapse))
    objective = choose_objective(
        load_cases(cases, split), [measure] if measure else [], cutoffs, checked_count("rel", rel)
    )
    names = [vary] if isinstance(vary, str) else list(vary)
    return Search(index, objective, method, where).improve(names, models=models, stop=after(time))


def after(seconds: float | None) -> Callable[[], bool]:
    """A function that says whether so many seconds have passed."""
    if seconds is not None and not (isinstance(seconds, int | float) and seconds > 0):
        raise InputError(f"time must be a number of seconds above 0, not {seconds!r}.")
    started = clock.monotonic()
    return lambda: seconds is not None and clock.monotonic() - started > seconds


class Search:
    def __init__(self, index: Index, objective: Objective, method: str, where: Where) -> None:
        self._folds, self._everyone = deal_folds(objective.cases), frozenset(case.id for case in objective.cases)
        self._trials = Trials(index, objective, parse_policy(where).rules())
        self._start = Candidate(parse_spec(method), objective.cutoffs.options).unlearned()
        self._evidence = Evidence(self._trials, self._start)
        self._parameters = parameters_of(self._evidence.method, self._start)
        self._trials.trial(
            self._start, self._everyone
        )  # A fault of the start is an error. A remedy's only rules it out.

    def improve(
        self, vary: Sequence[str] = (), *, models: bool = False, stop: Callable[[], bool] = bool
    ) -> Improvement:
        """Settings change if the cross-validated gain is more than chance would give, or mends an evident fault."""
        own = {*OF_THE_INDEX, *(remedy.name for rivals in remedies.WEIGHTS for remedy in rivals)}
        numbers = [
            [each.remedy] for name, each in self._parameters.items() if name in vary or (each.usual and name not in own)
        ]
        plan = [
            *(([remedy], _REPAIR_ERRORS) for remedy in remedies.REPAIRS),
            *((rivals, _CHANGE_ERRORS) for rivals in remedies.WEIGHTS),
            *((rivals, _FITTED_ERRORS) for rivals in numbers),
            *((rivals, _CHANGE_ERRORS) for rivals in remedies.STAGES),
            *(([remedy], _FITTED_ERRORS) for remedy in remedies.LEARNED),
        ]
        known = {remedy.name: remedy for rivals, _ in plan for remedy in rivals}
        costly = [*([] if models else remedies.NEED_MODELS), *([] if self._evidence.method.lexical else OF_THE_INDEX)]
        names = self._named(vary, known) or [name for name in known if name not in costly]
        if not set(names).isdisjoint(remedies.NEED_MODELS):
            import_extra("onnxruntime", extra="dense")
        repairs = [[remedy] for remedy in remedies.REPAIRS if remedy.name in names]
        evident = [self._step(rivals, _EVIDENT_ERRORS, -1.0, evident=True) for rivals in repairs]
        others = [
            self._step([each for each in rivals if each.name in names], errors, _LEAST_GAIN) for rivals, errors in plan
        ]
        choice = whole = choose(self._start, evident + others, self._folds, self._trials.values, stop)
        sure = choice.gain.verdict == "higher" and choice.best != self._start
        if not sure and whole.finished:  # A fault that shows without labels needs no proof from them, only a gain.
            mended = choose(self._start, evident, self._folds, self._trials.values, bool)
            if mended.best != self._start and mended.gain.difference > 0 and mended.gain.verdict != "too_few":
                choice, sure = mended, True
        found = self._improvement(choice, sure, self._described)
        found.result.update(
            remedies=[
                self._remedy(tried, known[tried.remedy], sure and tried in choice.tried) for tried in whole.tried
            ],
            not_tried=sorted(set(self._trials.refused.values())),
            finished=whole.finished,
            causes=dict(Situation(self._start, self._everyone, self._evidence).causes.most_common()),
            more_cases=None if sure else self._more_cases(choice),
            by_hand=for_a_person(self._evidence.misses),
            synonyms=suggested_synonyms(self._evidence, choice.fitted if sure else choice.before),
        )
        return found

    def _named(self, vary: Sequence[str], known: Mapping[str, object]) -> Sequence[str]:
        for name in (name for name in vary if name not in known):
            raise InputError(f"{self._start.spec} has no {name}. Vary any of: {', '.join(known)}.")
        return vary

    def _step(self, rivals: Sequence[Remedy], errors: float, least: float, *, evident: bool = False) -> Step[Candidate]:
        def propose(setup: Candidate, ids: Ids) -> list[tuple[str, Candidate]]:
            values = self._trials.trial(setup, ids).values
            if errors and all(values[case_id] >= 1 for case_id in ids):
                return []  # Nothing is left to mend.
            made = ((remedy.name, remedy.propose(Situation(setup, ids, self._evidence))) for remedy in rivals)
            return [
                (name, each)
                for name, proposal in made
                if proposal and proposal.evident == evident
                for each in proposal.setups
            ]

        return Step(propose, errors, least)

    def _described(self, setup: Candidate) -> dict[str, Any]:
        """Under the names of the flags."""
        own = self._evidence.method.view.settings.described()
        settings = {name: own[name] for name in ("analyzer", "chunk", "title_weight")} | dict(setup.settings)
        named = {name.replace("_", "-"): value for name, value in settings.items()}
        return {"method": str(setup.whole(questions.FILE, linear.FILE)), **named, "collapse": setup.options.collapse}

    def _changes(self, before: Candidate, after: Candidate) -> dict[str, Any]:
        return {name: value for name, value in self._described(after).items() if value != self._described(before)[name]}

    def _improvement(
        self, choice: Choice[Candidate], taken: bool, described: Callable[[Candidate], dict[str, Any]]
    ) -> Improvement:
        objective, gain, kept = self._trials.objective, choice.gain, choice.best if taken else self._start
        start = described(self._start)
        result = {
            "measure": objective.measure,
            "budget": objective.cutoffs.budget,
            "split": objective.cases[0].split,
            "cases": len(objective.cases),
            "tried": len(self._trials),
            "start": start,
            "best": described(choice.best),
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
                "folds": choice.folds,
                "agreeing_folds": choice.agreeing_folds,
            },
            "changed": {name: value for name, value in described(kept).items() if value != start[name]},
            "settings": {"method": self._described(kept)["method"]} | self._changes(self._start, kept),
            "file": None,
        }
        return Improvement(self._trials.index(kept), kept, self._learned(kept), result)

    def _learned(self, setup: Candidate) -> dict[str, str]:
        files, trials = {}, self._trials
        if setup.questions:
            asked = trials.past_questions(trials.method(setup).view, self._everyone)
            files[questions.FILE] = questions.PastQuestions(
                questions.PastQuestions.NEWEST, tuple(each for each in asked if each.answers)
            ).text()
        if setup.linear:
            seen = tuple(sorted({query_hash(case.query) for case in trials.objective.cases}))
            files[linear.FILE] = linear.Ranker(
                linear.Ranker.NEWEST, trials.trial(setup, self._everyone).weights, seen
            ).text()
        return files

    def _differences(self, tried: Tried[Candidate]) -> dict[str, float]:
        before, after = (self._trials.trial(setup, self._everyone).values for setup in (tried.before, tried.after))
        return {case_id: after[case_id] - before[case_id] for case_id in sorted(after)}

    def _remedy(self, tried: Tried[Candidate], remedy: Remedy, sure: bool) -> dict[str, Any]:
        seen, changes = Situation(tried.before, self._everyone, self._evidence), self._differences(tried)
        before, after = (self._trials.trial(setup, self._everyone) for setup in (tried.before, tried.after))
        proposal, by_size = remedy.propose(seen), sorted(changes, key=lambda case_id: -abs(changes[case_id]))
        return {
            "remedy": remedy.name,
            "change": as_flags(self._changes(tried.before, tried.after)),
            "why": proposal.why if proposal else "",
            "causes": [cause for cause in remedy.causes if seen.causes[cause]],
            "fixed": [case_id for case_id in by_size if changes[case_id] > TIE],
            "broken": [case_id for case_id in by_size if changes[case_id] < -TIE],
            "gain": statistics.fmean(changes.values()),
            "seconds": [before.seconds, after.seconds],
            "words": [before.words, after.words],
            "kept": tried.taken and sure,
        }

    def _more_cases(self, choice: Choice[Candidate]) -> int | None:
        """For the cross-validated gain or, if there is none, for the most promising remedy."""
        held_out = [choice.held_out[case_id] - before for case_id, before in choice.before.items()]
        singly = (cases_to_settle(list(self._differences(tried).values())) for tried in choice.tried)
        needed = cases_to_settle(held_out) or min(filter(None, singly), default=None)
        count = len(self._everyone)
        return needed and int(float(f"{max(needed - count, count // 2, 1):.2g}"))
