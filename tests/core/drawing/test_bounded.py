"""A picture in a page is folded for the room that its options give it."""

from batches import run_cases
from gradviz_core.picture.model import natural_size

CODE = "nn.Sequential(*(nn.Linear(size, size + 1) for size in range(2, 9)))(torch.ones(2))"
ROOMS = {
    "none": {},
    "only a width": {"width": "200pt"},
    "narrow": {"width": "200pt", "height": "400pt"},
    "wide": {"width": "600pt", "height": "80pt"},
}


def test_a_width_folds_a_picture_in_a_page_only_with_a_height(tmp_path):
    cases = {name: (CODE, room) for name, room in ROOMS.items()}
    results = run_cases(tmp_path, cases, direction="right", detail="modules")
    assert results["only a width"].svg == results["none"].svg
    for name, room in (("narrow", (200, 400)), ("wide", (600, 80))):
        sizes = natural_size(results[name].svg)
        assert all(size * 7 / 12 <= most for size, most in zip(sizes, room, strict=True))
