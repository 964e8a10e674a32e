"""The fence reader, on any input."""

from itertools import pairwise
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from gradviz_core.blocks.context import plan
from gradviz_core.config.options import OPTIONS, Options
from gradviz_core.config.settings import Settings
from gradviz_core.errors import Place
from mkdocs_gradviz.blocks import read_fence
from mkdocs_gradviz.fence import find_fences
from mkdocs_gradviz.origin import PageOrigin

ROOT = Path("/nowhere")
ORIGIN = PageOrigin(ROOT, ROOT, "index.md", ROOT / "index.md")
text = st.text(st.characters(exclude_characters="\n"), max_size=8)
options = st.builds(":{}: {}".format, st.sampled_from([*OPTIONS, "source"]) | text, text | st.just("a.py:f"))
pieces = st.sampled_from(
    ["```autograd-graph", "```", "````", "~~~autograd-graph", "~~~", ">>> x", "... y", ""]
)
lines = st.builds(str.__add__, st.sampled_from(["", "", "", "  ", "> "]), options | pieces | text)


@settings(max_examples=300)
@given(st.lists(lines, max_size=10))
def test_each_fence_gives_a_context_or_our_own_problem(middle):
    page = ["```autograd-graph", *middle, "```"]
    fences = list(find_fences(page))
    assert fences[0].start == 0
    assert all(first.end <= second.start for first, second in pairwise(fences))
    places = [Place("index.md", line) for line in range(1, len(page) + 1)]
    blocks = [read_fence(fence, places[fence.start :], ORIGIN, Options()) for fence in fences]
    contexts, problems = plan(list(enumerate(blocks)), Settings(ROOT, ()))
    assert sum(len(context.blocks) for context in contexts) + len(problems) == len(fences)
    assert all(1 <= problem.place.line <= len(page) for problem in problems.values())
