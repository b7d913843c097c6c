"""The HTML report on a screen and on paper."""

import os
import re
import shutil
import subprocess

import pytest

from tests.report.test_first_page import crowded

pytestmark = [
    pytest.mark.usefixtures("pyplot"),
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH"),
]

_PROBE = """<iframe width=1100 height=600 src=report.html></iframe>
<iframe width=360 height=600 src=report.html></iframe><p></p>
<script>onload = () => { document.querySelector("p").textContent = [0, 1].map(i => {
  const page = frames[i].document, root = page.documentElement;
  const drawn = [...page.images].filter(image => image.naturalWidth > 0).length;
  return `overflow ${root.scrollWidth - root.clientWidth}, images ${drawn}, `
    + `scripts ${page.scripts.length}`;
}).join("; ") }</script>"""


def chromium(page, *flags):
    flags += ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync")
    flags += ("disable-background-networking", "disable-component-update")
    flags += (f"user-data-dir={page.parent / 'profile'}",)
    flags += ("no-sandbox",) * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags), page.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


def test_the_report_fits_wide_and_narrow_and_shows_its_plots(hostile, tmp_path):
    hostile.to_html(tmp_path / "report.html")
    (tmp_path / "probe.html").write_text(_PROBE)
    page = chromium(tmp_path / "probe.html", "dump-dom", "allow-file-access-from-files")
    assert re.search("<p>(.*)</p>", page)[1].split("; ") == ["overflow 0, images 3, scripts 0"] * 2


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext on PATH")
@pytest.mark.parametrize("paper", ["A4", "Letter"])
@pytest.mark.parametrize(("names", "seed"), [("short", 5), ("wordy", 1)])
def test_three_models_on_five_metrics_print_on_five_pages(paper, names, seed, tmp_path):
    comparison, page, pdf = crowded(3, 5, names, seed), tmp_path / "a.html", tmp_path / "a.pdf"
    html = comparison.to_html(plots="intervals")
    page.write_text(html.replace("@page {", f"@page {{ size: {paper};"), encoding="utf-8")
    chromium(page, "no-pdf-header-footer", f"print-to-pdf={pdf}")
    pages = subprocess.check_output(["pdftotext", pdf, "-"], encoding="utf-8").split("\f")
    date = str(comparison.result_.provenance.date)
    for part in (date, "Cohort: 600 rows", "Conclusion", "Results", "Estimates and intervals"):
        assert part in pages[0]
    n_before = next(i for i, text in enumerate(pages) if "Appendix" in text)
    assert 2 <= n_before <= 5
    assert "Signature" in pages[n_before - 1]
