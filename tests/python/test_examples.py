"""Every example in the README and the docs that one machine can run."""

import pytest
from pages import ROOT, examples_of, lay_out, run_examples

# test_torch.py runs the examples that need PyTorch.
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if examples_of(page)
]


def test_the_examples_are_found():
    names = {page.stem for page in PAGES}
    assert names >= {"README", "cluster", "model-format", "python", "recommending", "training"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, clicks, tomorrow):
    lay_out(clicks, tomorrow)
    run_examples(page)
