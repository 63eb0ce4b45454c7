"""The labels of charts and shapes, which Excel, Word and PowerPoint write alike."""

from contextlib import suppress
from itertools import islice

from whyrank.sources.packages import Element, Package, attribute, tag
from whyrank.sources.tables.grid import check_cells, table_texts
from whyrank.sources.tables.number_formats import formatted

SERIES = 255  # As many as a chart can have.
AXIS_LABELS = 100  # An axis with more numbers or dates shows only a few of them.


def paragraphs(drawing: Element) -> list[str]:
    texts = ("".join(run.text or " " for run in each.iter("{*}t", "{*}br")) for each in drawing.iter("{*}p"))
    return [*filter(None, map(str.strip, texts))]


def is_hidden(shape: Element) -> bool:
    return attribute(shape.find("*/{*}cNvPr"), "hidden") in ("1", "true")


def chart_text(package: Package, part: str, chart: Element) -> str:
    """Titles, legend and axis labels. Values that are written on the chart stand in a table with their labels."""
    for unshown in list(chart.iter("{*}ext")):
        if any(tag(child).startswith("filtered") for child in unshown):
            unshown.clear()
    columns: list[tuple[str, dict[str, str]]] = []
    categories: dict[str, str] = {}
    labelled = {mark.getparent() for mark in chart.iter("{*}dLbls") if _shows_values(mark)}  # Series, or all of a plot.
    has_table = chart.find(".//{*}dTable") is not None
    for series in islice(chart.iter("{*}ser"), SERIES):
        axis, values = _points(series.find("{*}cat")), _points(series.find("{*}val"))
        if values and (has_table or series in labelled or series.getparent() in labelled):
            columns.append((" ".join(name.text or "" for name in series.iterfind("{*}tx//{*}v")), values))
        if len(axis) <= AXIS_LABELS or columns:
            categories = axis | categories
    places = dict.fromkeys(place for _, values in columns for place in values)
    check_cells(len(places) * len(columns))
    rows = [[categories.get(place, ""), *(values.get(place, "") for _, values in columns)] for place in places]
    header = ["", *(name for name, _ in columns)]
    labels = paragraphs(chart) + [label.text or "" for label in chart.iterfind(".//{*}tx//{*}v")]
    labels += [label for place, label in categories.items() if place not in places]
    for cache in chart.iter("{*}strCache", "{*}strLit", "{*}multiLvlStrCache", "{*}dlblRangeCache", "{*}strDim"):
        labels += ["".join(point.itertext()).strip() for point in cache.iter("{*}pt")]
    for boxes in package.linked(part, "chartUserShapes"):
        labels += paragraphs(package.xml(boxes, kept=False))
    tabled = {*header, *(row[0] for row in rows)}
    lines = [label for label in dict.fromkeys(labels) if label not in tabled]
    return "\n".join([*lines, *(table.text for table in table_texts([header, *rows]))])


def _shows_values(labels: Element) -> bool:
    return any(each.get("val") in ("1", "true") for each in labels.iter("{*}showVal", "{*}showPercent"))


def _points(holder: Element | None) -> dict[str, str]:
    """By their places. Of labels on several levels, the innermost."""
    points: dict[str, str] = {}
    if holder is not None:
        code = holder.findtext(".//{*}formatCode")
        for point in holder.iter("{*}pt"):
            text = point.findtext("{*}v", "")
            with suppress(ValueError, ArithmeticError):
                text = text if code is None else formatted(float(text), point.get("formatCode", code))[1]
            points.setdefault(point.get("idx", ""), text)
    return points
