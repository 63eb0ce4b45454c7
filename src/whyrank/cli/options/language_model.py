"""The flags that name the user's language model. No whyrank.toml can give them, so nothing is sent unasked."""

from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.functions import load_function
from whyrank.cli.output.terminal import note
from whyrank.workbench.labelling.language_model import Llm

llm_flags = flags.stacked(
    click.option(
        "--llm", metavar="URL", help="An OpenAI-compatible server that gets your passages, or module:function."
    ),
    click.option("--model", metavar="NAME", help="The model's name, unless the server has only one."),
)


def named_llm(given: dict[str, Any]) -> Llm:
    llm: str | None = given["llm"]
    if not llm:
        raise click.UsageError(
            "Name your language model with --llm, as in --llm http://localhost:11434/v1 --model NAME."
        )
    if "/" not in llm and not llm.rpartition(":")[2].isdigit():
        return load_function(llm)
    if "://" in llm and "@" not in llm and "?" not in llm:
        note(f"The text of eligible passages goes to {llm}.")
    return llm
