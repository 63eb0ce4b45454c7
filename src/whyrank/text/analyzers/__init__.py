"""Analyzers turn text into the terms that are indexed and searched."""

from whyrank.text.analyzers.choosing import in_language, load_analyzer, recipe_for, with_word_lists
from whyrank.text.analyzers.general import Analyzer, Recipe, Token

__all__ = ["Analyzer", "Recipe", "Token", "in_language", "load_analyzer", "recipe_for", "with_word_lists"]
