"""Rewriters: the stages that change a query before it is searched."""
