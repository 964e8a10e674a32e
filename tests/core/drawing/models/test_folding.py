"""What gets a box in a model picture, what is one repeat, and what is opened."""

from geometry import box, edges, rows, words
from sites import labels, names

TIMES, DASH = "\N{MULTIPLICATION SIGN}", "\N{EN DASH}"


def test_functions_get_a_box_and_reshapes_none(pictures):
    assert names(pictures["functions"], "op") == [
        "cross_entropy",
        "normalize",
        "scaled_dot_product_attention",
    ]
    assert names(pictures["functions"], "module") == ["Linear"] * 3


def test_steps_are_one_repeat_though_their_nodes_differ(pictures):
    assert f"layers.0{DASH}4" in words(box(pictures["first needs no gradient"], f"{TIMES}5"))
    assert box(pictures["every fourth"], f"{TIMES}14", "every fourth differs")
    assert box(pictures["view"], f"{TIMES}7")
    assert len(labels(pictures["view"], "output")) == 1


def test_experts_stand_side_by_side(pictures):
    svg = pictures["experts"]
    assert box(svg, f"{TIMES}3", "378 params each")
    assert f"{TIMES}7, 4 ran" in words(svg)
    assert not svg.select(".gradviz-edge-loop")


def test_a_tower_in_one_more_wrapper_is_opened_as_far_as_its_peer(pictures):
    shut = [lines[0] for lines in labels(pictures["wrapped tower"], "module") if TIMES in lines[0]]
    assert sorted(shut) == [f"DecoderLayer {TIMES}9", f"EncoderLayer {TIMES}7"]


def test_twin_heads_are_opened_together(pictures):
    outlines = [row.split()[0] for row in rows(pictures["two heads"], "cluster")]
    assert {"kinds", "places"} <= set(outlines)


def test_every_depth_can_be_read(pictures):
    assert all(f"{TIMES}{count}" in words(pictures["stages"]).split() for count in (2, 5, 11, 3))


def test_a_recurrence_keeps_its_arrow_back(pictures):
    svg = pictures["inner steps"]
    assert box(svg, f"{TIMES}4")
    assert [tail for tail, *_ in edges(svg, "edge-loop")] == ["fast"]
    assert names(svg, "node.gradviz-derived") == ["slopes"]


def test_the_step_that_gives_the_output_belongs_to_its_loop(pictures):
    assert f"{TIMES}40" in words(pictures["loop"])


def test_a_borrowed_weight_is_seen_to_feed_its_user(pictures):
    assert ("slots.weight", "LayerNorm", "") in edges(pictures["borrowed"])
    assert box(pictures["borrowed"], "LayerNorm", "12 params")


def test_a_checkpoint_is_marked_and_shows_its_module(pictures):
    assert box(pictures["checkpoint"], f"{TIMES}5", "checkpoint")
    assert names(pictures["checkpoint"], "module") == ["LayerNorm", "Linear"]


def test_a_crowd_of_inputs_shares_boxes(pictures):
    svg = pictures["many inputs"]
    assert sorted(labels(svg, "input")) == [
        ["mask", "(3,)"],
        ["mask", "(5,)"],
        ["words", "kinds", "places", "(3,)"],
        ["words", "kinds", "places", "(5,)"],
    ]
    assert sum(tail == "mask" and "masked_fill" in head for tail, head, _ in edges(svg)) == 2
    assert rows(svg, "cluster")[-1] == "encode same weights"
