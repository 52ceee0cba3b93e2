"""The HTML report, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from hearsim.report.metrics import TIME
from hearsim.report.plots import draw, draw_steps

MARKUP = "</title></pre></td><script>top.ran=1</script><img src=x onerror='top.ran=1'>&lt;\"<!--"
MATH = r"_$\nonsense{$ 漢"
SCENARIO = f"""\
# Is {MARKUP} text?
network = {{ topology = "star", hosts = 2 }}
[[workload.step]]
name = {json.dumps(MARKUP + " step")}
kind = "allreduce"
size = "1 KiB"
[[workload.step]]
name = {json.dumps(MATH)}
kind = "compute"
time = "1 us"
[[case]]
name = {json.dumps(MARKUP)}
[[case]]
name = {json.dumps(MATH)}
"""
PROBE = """<!DOCTYPE html><meta charset="utf-8"><output></output><script>
function look(page) {
  const all = selector => [...page.querySelectorAll(selector)];
  document.querySelector("output").textContent = JSON.stringify({
    ran: Boolean(window.ran),
    tags: all("*").map(element => element.localName),
    attributes: all("*").flatMap(element => element.getAttributeNames()),
    images: all("img").map(image => [image.src.slice(0, 15), image.naturalWidth > 0]),
    texts: all("h1, td, pre").map(element => element.textContent),
  });
}
</script><iframe src="page.html" onload="look(this.contentDocument)"></iframe>"""
TAGS = "html head meta title style body h1 h2 p div table tr th td ul li img pre details summary"
ATTRIBUTES = "lang charset http-equiv content name class src alt"
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)


def seen_in_browser(page, folder):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    (folder / "page.html").write_text(page, "utf-8")
    (folder / "probe.html").write_text(PROBE)
    flags = [*FLAGS.split(), f"--user-data-dir={folder / 'profile'}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [chromium, *flags, (folder / "probe.html").as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return json.loads(html.unescape(re.search("<output>(.*)</output>", done.stdout)[1]))


def test_scenario_text_stays_text(hear):
    name = "<b onclick=x>.toml"
    hear.write(SCENARIO, name)
    done = hear.simulate(scenario=name, flags=["--json", "--out", "out"])
    assert (done.returncode, done.stderr) == (0, "")
    page = (hear.folder / "out/report.html").read_text("utf-8")
    # The page's policy would block a script, and so hide a slip in the escaping.
    unguarded, policies = re.subn('<meta http-equiv="Content-Security-Policy"[^>]*>', "", page)
    assert policies == 1
    for version in (page, unguarded):
        seen = seen_in_browser(version, hear.folder)
        assert not seen["ran"]
        assert set(seen["tags"]) <= {*TAGS.split(), "tbody"}
        assert set(seen["attributes"]) <= set(ATTRIBUTES.split())
        plots = len(list((hear.folder / "out").glob("*.png")))
        assert plots >= 3
        assert seen["images"] == [["data:image/png;", True]] * plots
        assert {f"Is {MARKUP} text?", MARKUP, f"{MARKUP} step", MATH, SCENARIO} <= {*seen["texts"]}

    runs = json.loads(done.stdout)["runs"]
    labels = draw(runs, TIME).axes[0].get_yticklabels()[1], draw_steps(runs).legends[0].texts[1]
    assert {label.get_text().strip() for label in labels} == {MATH.replace("$", r"\$")}
