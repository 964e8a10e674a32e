"""Where things stand in a model picture."""

import pytest

from geometry import box, corners, extent, faults, middle, words
from gradviz_core.picture.page import PAGE
from sites import labels, names
from small_models import CASES

TIMES = "\N{MULTIPLICATION SIGN}"


@pytest.mark.parametrize("case", CASES)
def test_it_fits_the_column_with_forward_names_and_nothing_overlaps(pictures, case):
    svg = pictures[case]
    assert "gradviz-model" in svg.svg["class"]
    assert faults(svg) == []
    assert int(svg.svg["width"]) <= PAGE.widest
    assert "Backward" not in words(svg)


def test_a_stack_has_no_arrow_back_and_its_skip_ends_in_a_sign(pictures):
    svg = pictures["view"]
    assert not svg.select(".gradviz-edge-loop")
    sign = extent(box(svg, "+"))
    (skip,) = (way for way in map(corners, svg.select(".gradviz-edge")) if len(way) > 3)
    assert skip[-1] == (sign[0], (sign[1] + sign[3]) / 2)


def test_towers_stand_side_by_side_at_one_level(pictures):
    ear, eye = (extent(box(pictures["towers"], f"{name} · Tower")) for name in ("ear", "eye"))
    assert [f"{TIMES}{count} " in words(pictures["towers"]) for count in (4, 9)] == [True, True]
    assert ear[2] < eye[0]
    assert ear[1::2] == eye[1::2]


def test_inputs_that_do_not_fit_in_one_row_stand_above_each_other(pictures):
    svg = pictures["embedded inputs"]
    assert len(labels(svg, "input")) == 5
    assert len({middle(one)[1] for one in svg.select(".gradviz-input")}) > 1


def test_nested_skips_make_a_u_and_a_busy_tensor_gets_tags(pictures):
    svg = pictures["u"]
    for down, up in ((0, 2), (1, 1), (2, 0)):
        left, right = extent(box(svg, f"downs.{down}")), extent(box(svg, f"ups.{up}"))
        assert (left[0] < right[0], left[1]) == (True, right[1])
    assert names(svg, "duplicate") == ["clock"] * 8


def test_a_shape_that_only_one_branch_has_stands_after_the_fork(pictures):
    svg = pictures["transposed branch"]
    fork = min(way[0][1] for way in map(corners, svg.select(".gradviz-edge")) if len(way) > 3)
    assert "(1, 6, 5)" not in [one.text for one in svg.select(".gradviz-edge text") if int(one["y"]) < fork]
    assert "(1, 5, 6)" in words(svg)
