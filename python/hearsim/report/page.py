"""The HTML report. It is built as a tree of elements, so scenario text can only be text."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from hearsim._base.text_files import read_text
from hearsim.report import tables
from hearsim.scenario.files import find_scenario
from hearsim.scenario.keys import flatten
from hearsim.sim.results import Result, RunResult

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff;
  max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem; line-height: 1.25 }
h2 { font-size: 1.2rem; margin: 2rem 0 .3rem }
.aside { color: #566070; margin-top: 0 }
.wide, pre { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-size: .9rem }
th, td { padding: .3rem .6rem; text-align: left; border-bottom: 1px solid #dde1e7 }
th { vertical-align: bottom; border-bottom-color: #566070 }
.number { text-align: right; font-variant-numeric: tabular-nums }
td.number { white-space: nowrap }
img { display: block; max-width: 100%; width: 50rem; margin: 1rem 0 }
pre { background: #f4f6f8; padding: .8rem; font-size: .85rem }
summary { cursor: pointer }
"""


@dataclass(frozen=True)
class Source:
    """The scenario as its author wrote it."""

    name: str
    text: str

    @classmethod
    def read(cls, source: str) -> "Source":
        """Without text if it came from Python or through a pipe, which cannot be read twice."""
        try:
            path = None if source == "scenario" else find_scenario(source)
            return cls(Path(source).name, read_text(path) if path and path.is_file() else "")
        except ValueError:  # an experiment made by hand may name no file
            return cls(source, "")

    def opening_comment(self) -> list[str]:
        """Its paragraphs."""
        lines = takewhile(lambda line: line.startswith("#"), self.text.lstrip().splitlines())
        text = "\n".join(line.lstrip("#").strip() for line in lines)
        return [" ".join(part.split()) for part in text.split("\n\n") if part.strip()]


def _add(parent: Element, tag: str, text: str = "", css: str = "") -> Element:
    element = SubElement(parent, tag, {"class": css} if css else {})
    element.text = text
    return element


def _add_table(body: Element, title: str, meaning: str, columns: tables.Table) -> None:
    if len(columns) < 2:
        return
    _add(body, "h2", title)
    _add(body, "p", meaning, "aside")
    table = _add(_add(body, "div", css="wide"), "table")
    rows = zip(*([column.title, *column.cells] for column in columns), strict=True)
    for place, cells in enumerate(rows):
        row = _add(table, "tr")
        for column, cell in zip(columns, cells, strict=True):
            _add(row, "td" if place else "th", cell, "number" if column.numeric else "")


def _add_question(body: Element, source: Source) -> str:
    first, *rest = source.opening_comment() or [source.name]
    question, mark, remainder = first.partition("? ")
    title = question + mark.strip()
    _add(body, "h1", title)
    for paragraph in filter(None, (remainder, *rest)):
        _add(body, "p", paragraph)
    return title


def _add_output(body: Element, runs: list[RunResult]) -> None:
    programs = [(run["name"], run["program"]) for run in runs if "program" in run]
    if programs:
        _add(body, "h2", "The program's output")
    for name, program in programs:
        details = _add(body, "details")
        _add(details, "summary", name)
        _add(details, "pre", program["stdout"] + program["stderr"])


def _add_scenario(body: Element, source: Source, runs: list[RunResult]) -> None:
    _add(body, "h2", "Scenario")
    if source.text:
        _add(body, "p", f"{source.name}, as written. Overrides appear only below it.", "aside")
        _add(body, "pre", source.text)
    settings = [
        {key: json.dumps(value, ensure_ascii=False) for key, value in flat.items()}
        for flat in (flatten(run["scenario"]) for run in runs)
    ]
    shared = {k: v for k, v in settings[0].items() if all(s.get(k) == v for s in settings)}
    groups = [("Settings of every run, with defaults and overrides", shared)]
    for run, own in zip(runs, settings, strict=True):
        groups.append((run["name"], {k: v for k, v in own.items() if k not in shared}))
    for title, values in groups:
        if values:
            details = _add(body, "details")
            _add(details, "summary", title)
            _add(details, "pre", "\n".join(f"{key} = {value}" for key, value in values.items()))


def to_html(result: Result, source: Source, plots: Mapping[str, bytes]) -> str:
    """`plots` are PNG images by title."""
    runs = result["runs"]
    page = Element("html", lang="en")
    head, body = _add(page, "head"), _add(page, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", _add_question(body, source))
    _add(head, "style", _STYLE)
    measured = "only computation may be measured" if "program" in runs[0] else "none is measured"
    origin = f"Every figure is simulated, by hearsim {result['version']}; {measured}."
    _add(body, "p", ". ".join(filter(None, (tables.heading(runs), origin))), "aside")

    learns = "The network also learns sizes, types, timing and who talks to whom."
    _add_table(body, "Results", learns, tables.summary(runs))
    notes = _add(body, "ul")
    for note in tables.footnotes(result):
        _add(notes, "li", note)
    if plots:
        _add(body, "h2", "Plots")
    for title, image in plots.items():
        address = f"data:image/png;base64,{base64.b64encode(image).decode()}"
        SubElement(body, "img", src=address, alt=f"Plot: {title}")
    waited = "Simulated time along the path that the last rank to finish waited for."
    _add_table(body, "Time split", waited, tables.split(runs))
    spent = "Simulated time in all repeats of a step, as a mean over the ranks."
    _add_table(body, "Steps", spent, tables.steps(runs))
    use = "A link's use is the share of the simulated time for which it was sending."
    _add_table(body, "Network", use, tables.network(runs))
    for note in tables.network_footnotes(runs):
        _add(body, "p", note)
    _add_output(body, runs)
    _add_scenario(body, source, runs)
    return f"<!DOCTYPE html>\n{tostring(page, encoding='unicode', method='html')}\n"
