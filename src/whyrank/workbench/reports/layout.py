"""The frame of every HTML page that a command writes: one file, with its styles and script, that fetches nothing."""

import base64
import hashlib
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import jinja2


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    align: str  # < or > for each column.


def render_page(template: str, *, script: str | None = None, **values: Any) -> str:
    """`template` extends `base.html`, and every value is escaped. It and `script` name files in `templates/`.

    The script runs as a module, and is the only one that the page's policy allows.
    """
    templates = _templates()
    source = templates.loader.get_source(templates, script)[0] if script and templates.loader else ""
    digest = base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
    return templates.get_template(template).render(script=source, script_hash=digest, **values) + "\n"


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    loader = jinja2.PackageLoader("whyrank.workbench.reports", "templates")
    templates = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return templates
