"""What GitHub would turn into a link, a mention or an emoji stays text."""

import re

import numpy as np
import pytest

from tests.helpers import compare

# GitHub looks for these in the rendered text, everywhere but in code.
LINKED = re.compile(
    r"[\w.+-]@[\w-]+\.[\w.-]*[a-z]\b|(?<![^\W_])@\w|#\d|GH-\d|:tada:", re.IGNORECASE
)


@pytest.mark.parametrize(
    "label",
    [
        "jane.doe+x@example.com",
        "mailto:A_B@Example.CO.UK.",
        "a@b.org@c.org x@y.zz9.fr",
        "@octocat",
        "(@org/team) and _@me_",
        "`@a`@b\\@c|@d",
        "\\`@a@b#1#2",
        "<a@b.io>",
        "[@a](b)",
        "brier[1]@12",
        "fix #12, org/repo#3 and GH-4 :tada:",
        "https://a.org/@me, http://example.com and WWW.example.com",
    ],
)
def test_a_label_stays_text(label):
    parser = pytest.importorskip("markdown_it").MarkdownIt().enable("table")
    comparison = compare(
        {label: np.arange(50.0)}, scoring="mean_loss", notes=label, n_resamples=100
    )
    markdown = comparison.to_markdown()
    assert not re.search(r"(?<!\\)://|www\.", re.sub("`.*?`", "", markdown), re.IGNORECASE)
    lines = [token.children for token in parser.parse(markdown) if token.type == "inline"]
    assert ["".join(part.content for part in line) for line in lines].count(label) == 2
    for part in (part for line in lines for part in line):
        assert part.type in ("text", "code_inline", "strong_open", "strong_close", "softbreak")
        assert part.type != "text" or not LINKED.search(part.content)
