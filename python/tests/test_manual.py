"""The manual's commands run, its links lead somewhere, and the README shows real output."""

import re

import pytest

from manual import PAGES, ROOT, TUTORIALS, commands, needs_mpi, run_page
from mpi_programs import compiled

WITH_COMMANDS = [
    pytest.param(page, id=page.name, marks=[pytest.mark.mpi] if needs_mpi(page) else [])
    for page in PAGES
    if commands(page) and page not in TUTORIALS  # test_tutorials.py runs those
]


@pytest.mark.parametrize("page", WITH_COMMANDS)
def test_commands(page, tmp_path):
    runs_app = any("./app" in line for line in commands(page))
    if runs_app:
        compiled("sum", "openmpi", tmp_path).rename(tmp_path / "app")
        compiled("sum", "mpich", tmp_path).rename(tmp_path / "app-mpich")
    done = run_page(page, tmp_path)
    if runs_app:
        assert "are encrypted" in done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links():
    broken = []
    for page in [*PAGES, ROOT / "CONTRIBUTING.md"]:
        for path, anchor in re.findall(
            r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")
        ):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_readme_lists_every_page_and_shows_real_output(hear):
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name}) |" not in readme] == []
    shown = re.search(r"```text\n(.*?)```", readme, re.DOTALL)[1]
    assert hear.simulate(scenario="quickstart").stdout.split() == shown.split()
