"""Each tutorial runs as it is written, and prints what it shows.

scripts/test-install runs this file too, with hearsim installed outside the checkout.
"""

import re
import shutil
from importlib.util import find_spec

import pytest

from manual import ROOT, TUTORIALS, commands, needs_mpi, run_in_one_shell


def shown_lines(page):
    blocks = re.findall(r"^```text\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [line for block in blocks for line in block.splitlines() if line.strip()]


def occurs(shown, output):
    """All white space counts as one blank, and "..." stands for any text within a line."""
    parts = (r"\s+".join(map(re.escape, part.split())) for part in shown.split("..."))
    return re.search(".*".join(parts), output) is not None


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.mpi] if needs_mpi(page) else [])
        for page in TUTORIALS
    ],
)
def test_tutorial(page, tmp_path):
    lines = commands(page)
    if any("torchrun" in line for line in lines) and not find_spec("torch"):
        pytest.skip("it needs PyTorch; scripts/test-torch runs it")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    done = run_in_one_shell(lines, tmp_path)
    output = done.stdout + done.stderr
    assert shown_lines(page)
    assert [line for line in shown_lines(page) if not occurs(line, output)] == [], output
