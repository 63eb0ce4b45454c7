"""What a query may demand of its hits. The scorer reads these too, so they are defined beside it."""

from whyrank.scoring.conditions import AnyTerm, Clause, Condition, Phrase, clause_terms

__all__ = ["AnyTerm", "Clause", "Condition", "Phrase", "clause_terms"]
