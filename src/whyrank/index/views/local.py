"""Import `LocalView` from `view`."""

from whyrank.index.views.view import LocalView

__all__ = ["LocalView"]
