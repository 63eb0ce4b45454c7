"""`demo`."""

import os
import shutil
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import click

from whyrank.cli.demos.tour import Tour
from whyrank.cli.options import flags
from whyrank.cli.output.terminal import counted, print_json, say
from whyrank.errors import InputError

# Each is a module of the package `demos`, with _ for -.
DEMOS = {
    "pottery": "Search, explain and evaluate a studio handbook (the default)",
    "library": "TF-IDF by hand, a policy, recall at two cutoffs, and an unanswerable question",
    "campus": "Keyword matching by document and by sentence, and a model trained to compete",
    "answers": "Cited answers from fields, past an outdated record and a note that gives orders",
    "answers-zh": "The same in Chinese, with the han-bigram analyzer",
    "images": "Pictures found by their colour, size and shape (needs the `images` extra)",
    "images-zh": "The same pictures in Chinese",
    "lab": "The JSON API, and the model that the web lab trains (needs the `web` extra)",
}
_FILES = Path(__file__).parents[1] / "demos" / "files"
_LISTING = "\b\nDemos:\n" + "\n".join(f"  {name:<12}{about}" for name, about in DEMOS.items())


@click.command(epilog=_LISTING)
@click.argument("name", metavar="[NAME]", default="pottery", type=click.Choice(list(DEMOS), case_sensitive=False))
@click.option("--copy", type=click.Path(path_type=Path), metavar="DIR", help="Write its files into DIR instead.")
@flags.json_flag
@click.pass_context
def demo(context: click.Context, name: str, copy: Path | None, as_json: bool) -> None:
    """Run a worked example, or copy out its files."""
    module = import_module(f"whyrank.cli.demos.{name.replace('-', '_')}")
    with TemporaryDirectory(prefix="whyrank-") as temporary:
        collection = Path(temporary) / name
        _write_collection(module, collection)
        if copy is not None:
            _report_copy(name, copy, _copy_new(collection, copy), as_json)
            return
        tour = Tour(context.find_root().command, as_json=as_json)
        with chdir(temporary):
            module.show(tour)
    if as_json:
        print_json({"demo": name, "steps": tour.steps})


def _write_collection(module: ModuleType, folder: Path) -> None:
    if hasattr(module, "write"):
        module.write(folder)
    else:
        _copy_new(_FILES / folder.name, folder)


def _copy_new(source: Path, folder: Path) -> list[str]:
    """Writes nothing unless every file is new. Modes are not copied, as an installed package may be read-only."""
    files = sorted(path.relative_to(source) for path in source.rglob("*") if path.is_file())
    for file in files:
        if os.path.lexists(folder / file):
            raise InputError("would be overwritten, so nothing was copied. Choose another folder.", file=folder / file)
        for parent in (folder / file).parents:
            if os.path.lexists(parent) and not parent.is_dir():
                raise InputError("is not a folder, so nothing was copied. Choose another name.", file=parent)
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / file, folder / file)
    return [file.as_posix() for file in files]


def _report_copy(name: str, folder: Path, files: list[str], as_json: bool) -> None:
    if as_json:
        print_json({"demo": name, "folder": str(folder), "files": files})
    else:
        say(f"Copied {counted(len(files), 'file')} to {folder}.")
