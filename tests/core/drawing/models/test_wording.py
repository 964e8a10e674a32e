"""What the boxes, edges and footer of a model picture say."""

from geometry import box, edges, extent, rows, words
from sites import labels, names

TIMES = "\N{MULTIPLICATION SIGN}"


def test_a_layer_gives_its_class_and_settings_and_has_the_colour_of_its_kind(pictures, results):
    svg = pictures["settings"]
    assert rows(svg) == [
        "input (2, 1, 37, 37)",
        f"Conv2d 7{TIMES}7 /3, 1→4",
        "GroupNorm",
        "GELU",
        f"Conv2d 3{TIMES}3, dilation 2, 4→6",
        f"AvgPool2d 2{TIMES}2",
        "Linear 54→3",
        "scores (2, 3)",
    ]
    kinds = {"norm": "GroupNorm", "activation": "GELU", "pool": "AvgPool2d", "linear": "Linear"}
    assert {kind: names(svg, kind)[0] for kind in kinds} == kinds
    assert len({extent(one)[::2] for one in svg.select(".gradviz-module")}) == 1
    assert results["settings"].picture.footer == "595 parameters, all trainable. Left out: reshapes, dropout."


def test_inputs_go_by_the_names_of_arguments(pictures):
    svg = pictures["inputs"]
    assert labels(svg, "input") == [["hidden", "(9,)"], ["memory", "(9, 6)"], ["words", "(4,)"]]
    assert ("memory", "MultiheadAttention", "key, value") in edges(svg, "edge-input")
    assert box(svg, f"{TIMES}5")
    assert names(pictures["scaled input"], "input") == ["photo"]


def test_loose_operations_take_the_name_of_their_statement(pictures):
    assert {"policy_loss", "value_loss", "entropy"} <= set(names(pictures["terms"], "module"))
    assert labels(pictures["terms"], "output") == [["loss", "scalar"]]


def test_a_few_frozen_parameters_are_not_rounded_away(results):
    footer = results["nearly all trained"].picture.footer
    assert footer.startswith("260k parameters: 12 frozen (net.0), the rest trainable.")


def test_a_second_call_is_marked_once(pictures, results):
    svg = pictures["twice"]
    assert rows(svg, "cluster") == ["branch 50 params", "branch same weights"]
    assert words(svg).count("same weights") == 1
    assert results["twice"].picture.footer == "50 parameters, all trainable."


def test_frozen_parts_are_hatched_and_counted(pictures, results):
    svg = pictures["adapters"]
    assert [lines[-1] for lines in labels(svg, "frozen")] == ["trunk", "dense"]
    assert all(one.select(".gradviz-hatch") for one in svg.select(".gradviz-frozen"))
    assert box(svg, f"{TIMES}5", "12 of 54 trainable")
    assert results["adapters"].picture.footer.startswith("294 parameters: 60 trainable, 234 frozen (")


def test_an_arrow_back_in_a_stack_says_that_it_is_no_recurrence(pictures):
    labels = {label for *_, label in edges(pictures["running sum"], "edge-loop")}
    assert labels == {"to next step", "total to next step"}


def test_statements_on_one_line_do_not_take_each_others_names(pictures):
    assert "3 · cos(2 · sin(x))" in words(pictures["one line"])
    assert "early" not in words(pictures["one line"])


def test_a_weight_is_not_tied_to_its_own_name(pictures):
    assert "tied to encoder.embed" in words(pictures["tied namesakes"])


def test_an_outline_with_a_vague_name_gives_its_class(pictures):
    assert "TransformerEncoderLayer" in words(pictures["vague name"])


def test_a_wrapped_function_goes_by_its_own_name(pictures):
    assert "rotate" in words(pictures["wrapped"])
    assert "Func" not in words(pictures["wrapped"])


def test_layers_of_a_plain_list_are_not_named_after_the_loop(pictures):
    assert labels(pictures["plain list"], "module") == [["Linear", "2→3"], ["Linear", "3→4"]]
