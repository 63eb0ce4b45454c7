"""`whyrank compact`."""

from pathlib import Path

import click

from whyrank.cli.options import flags
from whyrank.cli.options.flags import LOCAL_PATH
from whyrank.cli.output.terminal import counted, print_json, say
from whyrank.search.index import Index


@click.command()
@click.argument("folder", metavar="INDEX", type=LOCAL_PATH)
@flags.json_flag
def compact(folder: Path, as_json: bool) -> None:
    """Rewrite an index so that nothing of a removed or replaced document stays in it, or in its caches."""
    index = Index.open(folder)
    purged, facts = index.compact(), index.info()
    if as_json:
        print_json(
            {name: facts[name] for name in ("documents", "chunks", "index_version", "bytes")} | {"purged": purged}
        )
        return
    say(f"Purged {counted(purged, 'removed or replaced document')}, and cleaned the caches.")
    say(f"{folder} holds {counted(facts['documents'], 'document')} (version {facts['index_version']}).")
