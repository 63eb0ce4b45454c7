"""An argument that must be a path on this machine."""

from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cluster.address import is_url


class _LocalPath(flags.NamedPath):
    """The message does not repeat a URL, which may hold a password."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if is_url(value):
            advice = "To change what a cluster serves, change a local index and run `whyrank publish`."
            self.fail(f"give a path on this machine, not a URL. {advice}", param, ctx)
        return super().convert(value, param, ctx)


LOCAL_PATH = _LocalPath()
