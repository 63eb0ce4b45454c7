"""Which documents are eligible: the rules of `--where`, and the ways to apply them to an index."""

from whyrank.index.policy.conditions import Condition
from whyrank.index.policy.rules import NO_POLICY, Either, Policy, Rule, Where, parse_policy

__all__ = ["NO_POLICY", "Condition", "Either", "Policy", "Rule", "Where", "parse_policy"]
