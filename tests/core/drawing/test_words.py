"""The author's words: rename, group, fill, fold, keep, dims, the switches, and a loop that is unrolled."""

import re
from contextlib import closing

import pytest

import geometry
from batches import run_cases
from gradviz_core.config.options import Options
from gradviz_core.drawing.renderer import Renderer
from gradviz_core.drawing.standalone import standalone_svg
from gradviz_core.errors import GradvizError
from gradviz_core.graph import claims
from gradviz_core.output.table_files import as_csv, as_latex, as_markdown
from gradviz_core.output.tables import tables_html, tables_of
from gradviz_core.output.viewer import viewer_html
from gradviz_core.picture.maths import MARKS
from gradviz_core.picture.names import matches_in
from gradviz_core.picture.sanitize import checked_picture

ENCODER = """
def encoder(**how):
    layer = nn.TransformerEncoderLayer(8, 2, 32, batch_first=True, **how)
    return nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
x = torch.ones(3, 5, 8)
"""
BLOCKS = """
class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.q, self.k = nn.Linear(width, width), nn.Linear(width, width)
        self.q_norm, self.k_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.register_buffer("scale", torch.ones(width))

    def forward(self, x):
        a = self.q(x)
        b = self.k(x)
        a = self.q_norm(a.view(-1, 1, x.shape[-1]))
        b = self.k_norm(b.view(-1, 1, x.shape[-1]))
        mixed = a * b * self.scale
        return x + mixed.squeeze(1)
"""
CASES = {
    "encoder": ENCODER + "net = encoder()\ny = net(x)",
    "compared": (ENCODER + "post, pre = encoder(), encoder(norm_first=True)", {"compare": "post(x), pre(x)"}),
    "block": BLOCKS + "net = Block(6)\nx = torch.ones(2, 6)\ny = net(x)",
    "stages": BLOCKS
    + "net = nn.Sequential(Block(4), Block(4), nn.Linear(4, 6), Block(6), Block(6), nn.Linear(6, 1))\n"
    "x = torch.ones(2, 4)\ny = net(x)",
    "mlp": "net = nn.Sequential(nn.Linear(4, 8), nn.Dropout(), nn.ReLU(), nn.Linear(8, 3))\n"
    "x = torch.ones(2, 4)\ny = net(x)",
    "small": (
        "w = torch.ones(3, requires_grad=True)\nz = w.exp()\nloss = z.sum()",
        {"show-values": "", "show-grads": ""},
    ),
    "latent": """
        class Latent(nn.Module):
            def __init__(self):
                super().__init__()
                self.mu, self.spread = nn.Linear(2, 2), nn.Linear(2, 2)

            def forward(self, x):
                mu, spread = self.mu(x), self.spread(x)
                sample = mu + spread.exp()
                return sample.relu()

        net = Latent()
        net(torch.ones(2))
    """,
    "unlike": """
        class Unit(nn.Module):
            def __init__(self, has_more):
                super().__init__()
                self.first, self.act = nn.Linear(4, 4), nn.ReLU()
                self.more = nn.Linear(4, 4) if has_more else None

            def forward(self, x):
                y = self.act(self.first(x))
                return x + (self.more(y) if self.more else y)

        stages = [nn.Sequential(*(Unit(not at) for at in range(4))) for _ in range(2)]
        net = nn.Sequential(stages[0], nn.Linear(4, 4), nn.Tanh(), stages[1])
        net(torch.ones(2, 4))
    """,
    "loop": """
        W = torch.ones(4, 4, requires_grad=True)
        h, total = torch.ones(4, requires_grad=True), 0
        for step in range(8):
            a = W @ h
            h = a.tanh()
            y = h.sum()
            total = total + y
        total
    """,
    "cell": """
        cell, h, c = nn.LSTMCell(3, 4), torch.zeros(1, 4), torch.zeros(1, 4)
        xs = [torch.ones(1, 3) for _ in range(3)]
        for t in range(3):
            h, c = cell(xs[t], (h, c))
        h
    """,
}
SUBLAYERS = "add, norm*: Add & Norm\nlinear*, relu: Feed forward"


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    results = run_cases(tmp_path_factory.mktemp("words"), CASES, pictures=False)
    return {case: result.graph for case, result in results.items()}


@pytest.fixture(scope="module")
def draw(graphs):
    def picture(case, warns=False, inner=False, **written):
        drawn = renderer.picture(graphs[case], Options().updated(written), inner_pictures=inner)
        assert bool(drawn.warning) == warns, drawn.warning
        assert checked_picture(drawn.pack())
        shown = viewer_html(drawn, "", Options()) + tables_html(drawn, Options()) + standalone_svg(drawn)
        assert not re.search(f"[{MARKS}]|ufdd|ufde", shown)
        return drawn

    with closing(Renderer()) as renderer:
        yield picture


def boxes(picture):
    return geometry.parsed(picture.svg).select(".gradviz-node")


def titles(picture):
    return [box.find("text").text for box in boxes(picture)]


def texts(picture):
    return [text.text for text in geometry.parsed(picture.svg).select("text")]


def box(picture, title):
    return next(box for box in boxes(picture) if box.find("text").text == title)


def edges(picture):
    return geometry.edges(geometry.parsed(picture.svg))


def ends(picture):
    return re.findall('data-ends="([^"]*)"', picture.svg)


def test_a_renamed_box_keeps_its_place_and_gives_its_class_and_path(draw):
    plain = draw("encoder")
    picture = draw(
        "encoder", rename={"self_attn": "Mix <tokens>", "x": "Tokens", "y": "$z_1$", "relu": "max"}
    )
    assert ends(picture) == ends(plain)
    changed = {pair for pair in zip(titles(plain), titles(picture), strict=True) if pair[0] != pair[1]}
    assert changed == {("MultiheadAttention", "Mix <tokens>"), ("x", "Tokens"), ("y", "z1"), ("relu", "max")}
    card = box(picture, "Mix <tokens>").title.text
    assert "class: MultiheadAttention\nmodule: net.layers.0\N{EN DASH}3.self_attn" in card
    assert box(picture, "Tokens").title.text == "name: x"
    assert "operation: relu" in box(picture, "max").title.text


def test_the_narrower_of_two_patterns_wins_in_either_order(draw):
    for lines in (["Linear: Dense", "net.3: Head"], ["net.3: Head", "Linear: Dense"]):
        assert titles(draw("mlp", rename=lines, depth=1))[:3] == ["Dense", "ReLU", "Head"]


def test_a_step_with_words_of_its_own_leaves_its_repeat(draw):
    picture = draw("encoder", rename="layers.0: First", depth=1)
    assert titles(picture)[:2] == ["First", "TransformerEncoderLayer \N{MULTIPLICATION SIGN}3"]


def test_a_class_is_renamed_in_counts_insets_and_the_title(draw):
    picture = draw("stages", rename="Block: Unit\nq_norm: $N_q$", insets="Block")
    assert "Unit \N{MULTIPLICATION SIGN}2" in titles(picture)
    assert "Block" not in " ".join(texts(picture))
    inset = geometry.parsed(picture.svg).select_one(".gradviz-inset")
    assert inset.select_one(".gradviz-surround text").text == "Unit"
    assert "class: Block" in inset.select_one(".gradviz-surround title").text
    assert "Nq" in geometry.words(inset)
    assert texts(draw("block", rename="Block: Gate", depth=1))[0] == "Gate"


def test_a_variable_is_renamed_on_its_box_and_in_formulas(draw):
    picture = draw("block", rename=r"mixed: $\tilde m$" + "\nscale: $s$\nmul: $\\odot$\na: A", depth=1)
    formula = geometry.parsed(picture.svg).select_one(".gradviz-formula")
    assert geometry.words(formula) == "m\u02dc = A ⊙ b ⊙ s"
    assert "variable: mixed" in formula.title.text
    assert any(label.startswith("A") for tail, _, label in edges(picture) if tail == "Linear")


def test_a_formula_has_the_text_of_a_module_that_its_operand_is_named_after(draw):
    assert "= μ + exp(spread)" in texts(draw("latent", rename=r"mu: $\mu$", depth=1))
    assert "= mu + exp(spread)" in texts(draw("latent", rename="Linear: Dense", depth=1))


def test_an_input_is_renamed_without_the_variables_of_its_name(draw):
    picture = draw("stages", rename="x: Pixels", insets="Block")
    assert titles(picture).count("Pixels") == titles(picture).count("x") == 1


@pytest.mark.parametrize("theme", ["auto", "classic"])
def test_an_operation_picture_is_renamed_too(draw, theme):
    picture = draw("small", rename=r"w: $\theta$" + "\nexp: $e^x$\nz: grown", dims="n=3", theme=theme)
    assert [geometry.words(box(picture, title)) for title in ("θ", "ex")] == [
        "θ (n)" if theme == "classic" else "θ (n,)",
        "ex grown",
    ]
    assert "operation: ExpBackward0" in box(picture, "ex").title.text
    assert picture.footer == "n=3."


def test_a_value_goes_by_the_new_name(draw):
    picture = draw("small", rename="z: grown", show_values=True)
    assert [text for text in texts(picture) if "grown" in text or "z" in text] == [
        "grown = [2.718, 2.718, 2.718]"
    ]


def test_inner_pictures_have_the_words(draw):
    picture = draw(
        "stages",
        inner=True,
        depth=1,
        rename="k: Keys\nq.weight: $W_Q$",
        group="q, q_norm: Queries",
        dims="B=2",
    )
    inner = [texts(one) for one in picture.inner_pictures]
    assert any({"Keys", "Queries", "(B, 4)"} <= set(own) for own in inner)
    assert sum("WQ" in own for own in inner) == 2  # one for each width, and none for the keys


def test_links_and_claims_take_both_names(draw, graphs):
    written = {"rename": "self_attn: Mixing\nx: $x_0$", "group": SUBLAYERS}
    picture = draw("encoder", inner=True, **written)
    for names in (["Mixing", "self_attn", "MultiheadAttention", "mixing"], ["$x_0$", "x_0", "x"]):
        assert len({row.at[0] for name in names for row in matches_in(name, picture)}) == 1
        assert all(matches_in(name, picture) for name in names)
    assert [titles(picture)[at] for row in matches_in("Add & Norm", picture) for at in row.at] == [
        "Add & Norm"
    ] * 2
    assert matches_in("norm1", picture)

    aliases = Options().updated(written).aliases
    claims.check(graphs["encoder"], ["Mixing", "self_attn", "Feed forward", "not x_0"], aliases)
    with pytest.raises(GradvizError, match='"not Mixing" is false'):
        claims.check(graphs["encoder"], ["not Mixing"], aliases)


def test_marks_take_a_new_name_and_a_title(draw):
    picture = draw(
        "encoder",
        rename="self_attn: Mixing",
        group=SUBLAYERS,
        highlight="Mixing, Feed forward",
        notes={"Add & Norm": "Twice."},
    )
    assert [one.find("text").text for one in boxes(picture) if "gradviz-highlight" in one["class"]] == [
        "Mixing",
        "Feed forward",
    ]
    assert len(geometry.parsed(picture.svg).select(".gradviz-number")) == 2


@pytest.mark.parametrize(
    "written",
    [
        {"rename": "self_atn: A"},
        {"group": "self_atn, add: A"},
        {"fill": "self_atn: norm"},
        {"fold": "self_atn"},
        {"keep": "self_atn"},
    ],
)
def test_a_pattern_that_matches_nothing_warns_with_the_near_names(draw, written):
    warning = draw("encoder", warns=True, **written).warning
    assert re.fullmatch(
        rf'"{min(written)}" names "self_atn", which matches no .* Near names: self_attn.*', warning
    )


def test_lines_that_ran_together_get_a_warning(draw):
    assert 'In MyST, write "rename: |"' in draw("encoder", warns=True, rename="x: Tokens y: Memory").warning
    assert "Step one: read" in titles(draw("encoder", rename="x: Step one: read"))


def test_each_run_becomes_a_box_though_a_skip_joins_the_runs(draw):
    picture = draw("encoder", group=SUBLAYERS)
    assert titles(picture)[:4] == ["MultiheadAttention", "Add & Norm", "Feed forward", "Add & Norm"]
    assert ("Add & Norm", "Add & Norm", "") in edges(picture)
    assert "\N{MULTIPLICATION SIGN}4" in texts(picture)
    forward = box(picture, "Feed forward")
    assert "holds: Linear, relu" in forward.title.text
    assert "parameters: 552" in forward.title.text
    assert ("gradviz-linear" in forward["class"], "gradviz-norm" in box(picture, "Add & Norm")["class"]) == (
        True,
        True,
    )


def test_what_only_ran_between_the_members_stays_outside(draw):
    picture = draw("block", group="q, q_norm: Queries\nk, k_norm: Keys")
    assert [edge[:2] for edge in edges(picture)] == [
        ("+", "y"), ("Keys", "mixed"), ("Queries", "mixed"), ("mixed", "+"),
        ("x", "+"), ("x", "Keys"), ("x", "Queries"),
    ]  # fmt: skip
    assert "modules: net.q, net.q_norm" in box(picture, "Queries").title.text


def test_boxes_side_by_side_are_a_run_and_a_group_can_hold_a_group(draw):
    assert titles(draw("block", group="q, k: Both"))[:3] == ["Both", "LayerNorm", "LayerNorm"]
    nested = "q, q_norm: Queries\nQueries, k, k_norm, mixed: Branch"
    assert titles(draw("block", group=nested))[:2] == ["Branch", "+"]
    opened = draw("block", group=nested, expand="Branch")
    assert {"Queries", "Linear", "mixed"} <= set(titles(opened))
    assert geometry.words(geometry.parsed(opened.svg).select_one(".gradviz-cluster")).startswith("Branch")


def test_groups_do_not_make_unlike_blocks_alike(draw):
    def remarks(**written):
        frames = geometry.parsed(draw("unlike", insets="Unit", depth=1, **written).svg).select(
            ".gradviz-surround"
        )
        return [text.text for frame in frames for text in frame.select(".gradviz-detail")]

    assert remarks(group="Linear, ReLU: Dense") == remarks() != []


def test_a_cycle_is_an_error_that_names_the_box_between(draw):
    with pytest.raises(GradvizError, match=r'"Dense" would make a cycle: relu lies between'):
        draw("encoder", group="linear1, linear2: Dense")
    with pytest.raises(GradvizError, match=r"cycle: net\.q_norm \(LayerNorm\) lies between"):
        draw("block", group="q, mixed: Far")


def test_a_group_with_no_box_says_why(draw):
    assert "no connected boxes in one module" in draw("stages", warns=True, group="net.2, q: Apart").warning
    assert "needs a model picture" in draw("mlp", warns=True, group="Linear, ReLU: A", detail="ops").warning


def test_a_comparison_has_the_words_in_each_panel(draw):
    picture = draw("compared", group="linear*, relu: Feed forward", rename="norm*: $N$", dims="T=5")
    for panel in picture.panels:
        assert {"Feed forward", "N"} <= set(titles(panel))
        assert "(3, T, 8)" in texts(panel)
    assert "T=5." in picture.message


def test_fill_takes_the_place_of_a_colour(draw):
    picture = draw("encoder", group=SUBLAYERS, fill="Feed forward: pool\nself_attn: Recurrent")
    for title, new, old in (
        ("Feed forward", "pool", "linear"),
        ("MultiheadAttention", "recurrent", "attention"),
    ):
        assert {f"gradviz-{new}", f"gradviz-{old}"} & {*box(picture, title)["class"]} == {f"gradviz-{new}"}
    assert "gradviz-norm" in box(draw("small", fill="exp: norm"), "ExpBackward0")["class"]


@pytest.mark.parametrize(
    ("more", "part"),
    [
        ({"depth": 5}, "cluster"),
        ({"detail": "ops", "expand": "Block"}, "cluster"),
        ({"insets": "Block"}, "surround"),
    ],
)
def test_fill_reaches_a_module_that_is_open(draw, more, part):
    filled = rf'class="gradviz-{part}[^"]* gradviz-pool'
    assert re.search(filled, draw("stages", fill="Block: pool", **more).svg)
    assert not re.search(filled, draw("stages", fill="LayerNorm: pool", **more).svg)


def test_fill_reaches_a_box_that_holds_only_such_blocks(draw):
    picture = draw("stages", fill="Block: pool", depth=1)
    stages = [title for title in titles(picture) if title.startswith("Block")]
    assert len(stages) == picture.svg.count("gradviz-pool") > 1
    assert "gradviz-pool" not in draw("stages", fill="LayerNorm: pool", depth=1).svg


def test_fold_keeps_a_block_closed_and_gives_it_no_inset(draw):
    assert "LayerNorm" in titles(draw("stages"))
    for more in ({}, {"depth": 5}, {"highlight": "q_norm"}):
        assert "LayerNorm" not in titles(draw("stages", fold="Block", **more))
    assert "LayerNorm" in titles(draw("stages", fold="Block", insets="Block"))
    assert titles(draw("mlp", fold="net.0", detail="ops"))[0] == "0 · Linear"


def test_keep_gives_a_box_to_what_is_left_out(draw):
    assert "Dropout" not in titles(draw("mlp", depth=1))
    picture = draw("mlp", depth=1, keep="Dropout")
    assert titles(picture)[:3] == ["Linear", "Dropout", "ReLU"]
    assert "dropout" not in picture.footer
    assert "gradviz-highlight" not in picture.svg
    assert ("net.scale", "mixed") in [edge[:2] for edge in edges(draw("block", keep="scale"))]


def test_dims_name_sizes_in_shapes_and_settings(draw):
    picture = draw("encoder", dims="B=3, T=5, $d_m$=8, 4C=32, unused=77")
    assert {"(B, T, dm)", "dm→4C", "4C→dm"} <= set(texts(picture))
    assert " B=3, T=5, <i>d</i><sub><i>m</i></sub>=8, 4C=32.</p>" in viewer_html(picture, "", Options())
    assert "shape: (3, 5, 32)" in picture.svg


def test_the_table_has_the_new_names_and_the_named_sizes(draw):
    picture = draw("mlp", table=True, rename=r"net.0: $\vec{W}_1$", dims="B=2, H=8")
    tables = tables_of(picture)
    assert '0,W\u20d7_1 4→H,"(B, H)"' in as_csv(tables)
    assert "| W\u20d7\\_1 4→H " in as_markdown(tables)
    assert "<i>W\u20d7</i><sub>1</sub> 4→H" in tables_html(picture, Options())
    assert r"\textit{\ensuremath{\vec{W}}}\textsubscript{1} 4$\rightarrow$H" in as_latex(tables)


@pytest.mark.parametrize(
    "more", [{}, {"insets": "Block"}, {"detail": "ops"}, {"detail": "full", "theme": "classic"}]
)
def test_each_switch_leaves_out_its_own_and_nothing_else(draw, more):
    marks = {
        "show_shapes": r"\(2, [146]\)",
        "show_names": r"\b[qk]_norm\b(?!\.)",
        "show_params": r"[0-9] param",
    }

    def shown(**off):
        picture = draw("stages", **more, **off)
        words = " | ".join([*texts(picture), picture.footer])
        return {switch for switch, mark in marks.items() if re.search(mark, words)}

    everything = shown()
    assert len(everything) >= {"ops": 2, "full": 1}.get(more.get("detail"), 3)
    for switch in everything:
        assert shown(**{switch: False}) == everything - {switch}


def test_a_loop_is_unrolled_with_the_name_of_each_step(draw):
    assert "\N{MULTIPLICATION SIGN}8" in texts(draw("loop", detail="modules"))
    picture = draw("loop", expand="h", rename="y: $y_t$")
    assert not geometry.parsed(picture.svg).select(".gradviz-stacked")
    rows = [geometry.words(one) for one in boxes(picture)]
    assert [row for row in rows if row.startswith("a ")] == [f"a = W @ h{step}" for step in range(8)]
    for name, steps in (("h", range(9)), ("y", range(1, 9))):
        assert sorted(title for title in titles(picture) if title[0] == name) == [
            f"{name}{at}" for at in steps
        ]


def test_a_loop_that_stays_rolled_takes_the_value_of_the_step_before(draw):
    picture = draw("loop", detail="modules", rename="h: $h_t$")
    assert {"h0", "ht", "= W @ ht\N{MINUS SIGN}1", "\N{MULTIPLICATION SIGN}8"} <= set(texts(picture))


def test_a_group_ends_with_the_step_that_has_all_its_patterns(draw):
    rolled = draw("loop", group="a, h: Cell")
    assert (titles(rolled).count("Cell"), "\N{MULTIPLICATION SIGN}8" in texts(rolled)) == (1, True)
    assert titles(draw("loop", group="a, h: Cell", expand="h")).count("Cell") == 8
    assert titles(draw("encoder", group="TransformerEncoderLayer: Stack"))[0] == "Stack"


def test_an_unrolled_cell_has_its_states_on_the_edges(draw):
    picture = draw("cell", expand="h", rename="xs: $x_t$", show_shapes=False)
    assert sorted(titles(picture)) == ["LSTMCell"] * 3 + ["h0", "h3", "x1", "x2", "x3"]
    assert {"h1", "h2"} <= {label for *_, label in edges(picture)}
    assert "The steps share their weights." in picture.footer


def test_expand_says_which_variables_a_loop_assigns(draw):
    with pytest.raises(GradvizError, match=r"To unroll a loop, name what it assigns: a, h, total and y\."):
        draw("loop", expand="W")


@pytest.mark.parametrize(
    ("option", "ways"),
    [
        (
            "rename",
            [
                "a, b: X: y\nc: 1",
                " a,b:  X: y \r\n\n c:1 ",
                {"a, b": "X: y", "c": 1},
                ["a, b: 'X: y'", {"c": "1"}],
            ],
        ),
        (
            "dims",
            [
                "B=2, 3C=288",
                "B = 2\n3C: 288,",
                "B=2 3C=288",
                {"B": 2, "3C": "288"},
                ["B=2", "3C=288"],
                '"B=2, 3C=288"',
            ],
        ),
    ],
)
def test_an_option_is_read_as_people_write_it(option, ways):
    (options,) = {Options().updated({option: way}) for way in ways}
    assert len(getattr(options, option)) == 2
    assert options.updated({option: getattr(options, option)}) == options
    assert options.updated({option: "false"}) == Options()


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"dims": "B=2, H=2"}, "two names for the size 2: B and H.*pick other sizes"),
        ({"dims": "B=2, B=3"}, "B for both 2 and 3"),
        ({"dims": "B, T=3"}, 'as in "B=2, T=10"'),
        ({"dims": "B=two"}, 'as in "B=2, T=10"'),
        ({"rename": "fc1 = Hidden"}, 'lines such as "fc1: Hidden layer"'),
        ({"group": "add, norm:"}, 'lines such as "add, norm: Add & Norm"'),
        ({"fill": "fc: atention"}, 'Did you mean "attention"'),
    ],
)
def test_a_bad_option_says_how_to_write_it(written, message):
    with pytest.raises(GradvizError, match=message):
        Options().updated(written)
