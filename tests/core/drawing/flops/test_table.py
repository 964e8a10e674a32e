"""FLOPs on boxes, and the table of layers as data and as files."""

import csv
import io
import re
import subprocess

import markdown
import pytest
import torch
from bs4 import BeautifulSoup
from torch import nn

from batches import block, run
from gradviz_core import draw
from gradviz_core.api.cli import main
from gradviz_core.graph import serialize
from gradviz_core.picture.sanitize import checked_picture
from sites import DEADLINE, REPOSITORY

X = torch.ones(2, 4)
TIMES, DASH, ARROW = "\N{MULTIPLICATION SIGN}", "\N{EN DASH}", "\N{RIGHTWARDS ARROW}"


class Block(nn.Module):
    def __init__(self, projects=False):
        super().__init__()
        self.up, self.down = nn.Linear(8, 16), nn.Linear(16, 8)
        self.skip = nn.Linear(8, 8, bias=False) if projects else nn.Identity()

    def forward(self, x):
        return self.down(self.up(x).relu()) + self.skip(x)


class Net(nn.Module):
    def __init__(self, blocks=4, *, projecting=None):
        super().__init__()
        self.embed = nn.Linear(4, 8)
        self.blocks = nn.Sequential(*(Block(at == projecting) for at in range(blocks)))
        self.head = nn.Linear(8, 3)

    def forward(self, x):
        return self.head(self.blocks(self.embed(x)))


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.mix, self.head = nn.Embedding(10, 4), nn.Linear(4, 4), nn.Linear(4, 10)
        self.spare, self.never = nn.Linear(4, 5), nn.Linear(4, 1)
        self.head.weight = self.embed.weight
        self.mix.requires_grad_(False)

    def forward(self, tokens):
        hidden = self.mix(self.embed(tokens))
        self.spare(hidden)
        return self.head(hidden)


def rows_of(drawing):
    text = drawing._files.render("csv").decode()
    *rows, total = csv.DictReader(io.StringIO(text))
    for column in total.keys() & {"parameters", "flops", "kept_bytes"}:
        assert sum(int(row[column]) for row in rows) == int(total[column])
    return [tuple(row.values()) for row in (*rows, total)]


def texts_of(drawing):
    return " ".join(re.findall(r">([^<]+)</text>", drawing._repr_svg_()))


def test_a_repeat_is_one_row():
    assert rows_of(draw(Net(), X, depth=1)) == [
        ("embed", f"Linear 4{ARROW}8", "(2, 8)", "40", "128"),
        ("blocks", f"Block {TIMES}4", "(2, 8)", "1120", "4096"),
        ("head", f"Linear 8{ARROW}3", "(2, 3)", "27", "96"),
        ("Total", "", "", "1187", "4320"),
    ]


def test_a_row_in_an_open_repeat_counts_all_steps():
    rows = rows_of(draw(Net(), X, expand="Block"))
    assert rows[1:3] == [
        (f"blocks.0{DASH}3.up", f"Linear {TIMES}4, 8{ARROW}16", "(2, 16)", "576", "2048"),
        (f"in blocks.0{DASH}3", f"relu {TIMES}4", "(2, 16)", "0", "0"),
    ]


def test_a_weight_whose_owner_has_no_box_goes_with_its_user():
    net = nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Linear(4, 3)), nn.Tanh())
    assert [row[3] for row in rows_of(draw(net, X, depth=4))] == ["15", "3", "0", "18"]


def test_a_row_has_the_formula_of_its_box():
    def attend(net):
        keys = net(X)
        scores = keys @ keys.T / 2
        return scores.softmax(-1)

    drawing = draw(attend, nn.Linear(4, 3), table=True)
    name, formula, _, _, flops = rows_of(drawing)[1]
    assert (name, flops) == ("scores", "24")
    assert f"scores = {formula}" in texts_of(drawing)


def test_a_leaf_by_itself_has_a_box_and_a_total():
    lonely = torch.ones(2, requires_grad=True)
    drawing = draw(lambda: lonely, table=True)
    assert ("(2,)" in texts_of(drawing), rows_of(drawing)) == (True, [("Total", "", "", "0", "0")])


def test_rename_and_dims_shape_the_table():
    rows = rows_of(draw(Net(), X, depth=1, rename={"head": "=Classifier"}, dims="B=2, d=8"))
    assert rows[2] == ("head", f"'=Classifier d{ARROW}3", "(B, 3)", "27", "96")


def test_focus_and_hide_shape_the_table():
    assert rows_of(draw(Net(), X, focus="blocks.1"))[-1][3:] == ("280", "1024")
    hidden = rows_of(draw(Net(), X, depth=1, hide="embed"))
    assert hidden[-2] == ("Other", "left out of the picture", "", "40", "128")


def test_shared_and_unused_weights_have_rows_of_their_own():
    drawing = draw(Tied(), torch.tensor([1, 2, 3]), show_flops=True)
    assert [(row[0], *row[3:]) for row in rows_of(drawing)] == [
        ("embed", "0", "0"),
        ("mix", "20", "96"),
        ("head", "10", "240"),
        ("embed.weight", "40", "0"),
        ("spare, never", "30", "120"),
        ("Total", "100", "456"),
    ]
    assert "shared by embed and head" in drawing.table
    assert re.search(
        r"Trainable.*\| mix .*\| +20 \| +0 \|.*\| Total .*\| +100 \| +80 \|", drawing.table, re.S
    )
    assert "120 FLOPs" in texts_of(drawing)


def test_memory_is_a_column_that_adds_up_to_the_footers_total():
    drawing = draw(Net(), X, show_memory=True, table=True)
    kept = 4 * (2 * 4 + 5 * 2 * 8 + 4 * 2 * 16)
    assert rows_of(drawing)[-1][-1] == str(kept)
    assert f"Kept for backward: {kept} B" in texts_of(drawing)


def test_boxes_give_one_steps_flops_beside_a_repeats():
    texts = texts_of(draw(Net(), X, expand="Block", show_flops=True))
    for part in ("4.32 kFLOPs", "4.1 kFLOPs in all", "1.02 kFLOPs each", "512 FLOPs", "2 for a multiply-add"):
        assert part in texts
    assert "4.1 kFLOPs 1.02 kFLOPs each" in texts_of(draw(Net(), X, depth=1, show_flops=True))
    assert "FLOPs" not in texts_of(draw(Net(), X, table=True))


@pytest.mark.parametrize("detail", ["full", "ops"])
def test_an_operation_picture_has_them_too(detail):
    net = Net(1)
    net.embed.requires_grad_(False)
    drawing = draw(net, X, detail=detail, show_flops=True, show_frozen=True, table=True)
    said = re.findall(r"[0-9.]+ k?FLOPs", texts_of(drawing))
    assert {"128 FLOPs", "512 FLOPs", "96 FLOPs", "1.25 kFLOPs"} <= set(said)
    assert rows_of(drawing)[-1][-1] == "1248"


def test_a_node_that_is_only_part_of_a_call_says_so():
    texts = texts_of(draw(nn.GRUCell(4, 3), X, torch.ones(2, 3), detail="full", show_flops=True))
    assert texts.count("part of 252 FLOPs") == 2


def test_each_box_inside_an_attention_says_that_it_is_only_part_of_that_call(tmp_path):
    code = "attention, x = nn.MultiheadAttention(4, 2), torch.ones(6, 4)\ny = attention(x, x, x)[0]"
    [result] = run(tmp_path, [block(tmp_path, code, detail="modules", depth=0, show_flops=True)]).results
    assert ">1.34 kFLOPs<" in result.svg
    inner = "".join(picture.svg for picture in result.picture.inner_pictures)
    assert set(re.findall(r"(part of )?1.34 kFLOPs", inner)) == {"part of "}


def test_what_is_not_counted_is_named_everywhere():
    net = nn.Linear(4, 2)
    drawing = draw(lambda: torch.linalg.inv(net(torch.eye(2, 4))), show_flops=True, detail="modules")
    texts = texts_of(drawing)
    assert all(part in texts for part in ("at least 32 FLOPs", "FLOPs unknown", "Not counted: linalg_inv."))
    assert rows_of(drawing)[-1] == ("Total", "FLOPs leave out linalg_inv", "", "10", "32")
    assert "at least 32" in drawing.table


@pytest.mark.parametrize("version", [1, 2, 3])
def test_older_graphs_get_a_table(version, capsys):
    path = REPOSITORY / f"tests/data/graph_v{version}.json"
    assert serialize.loads(path.read_text("utf-8")).nodes
    assert main(["draw", str(path), "--table"]) == 0
    assert "| Total " in capsys.readouterr().out


def test_a_comparison_has_each_total_and_marks_what_differs():
    def net(stride):
        model = nn.Sequential(nn.Conv1d(1, 2, 2), nn.AvgPool1d(1, stride), nn.Conv1d(2, 3, 1))
        return lambda: model(torch.ones(1, 1, 9))

    drawing = draw(compare={"fine": net(1), "coarse": net(2)}, show_flops=True)
    texts = texts_of(drawing)
    assert all(part in texts for part in ("160 FLOPs", "112 FLOPs", "FLOPs differ at Conv1d."))
    totals = [row for row in csv.reader(io.StringIO(drawing._files.render("csv").decode())) if "Total" in row]
    assert [(row[0], row[-1]) for row in totals] == [("fine", "160"), ("coarse", "112")]


NAMES = ["=1+1", "a|b", "50%_x", "_a_*b*", "<b>&amp;", "[x](y)", "a\\b", "$x$ #{z}^~", "@x", 'a,"b"', "`c`"]


@pytest.fixture(scope="module")
def oddly_named():
    model = nn.Sequential()
    for at, name in enumerate(NAMES):
        model.add_module(name, nn.Linear(4 + at, 5 + at) if at % 3 else nn.Conv1d(2, 2, 2, padding=1))
    return draw(model, X, depth=1, highlight="Linear, Conv1d", table=True)


def test_names_stay_text_in_csv_markdown_and_html(oddly_named, tmp_path):
    assert [row[0] for row in rows_of(oddly_named)[:-1]] == [f"'{n}" if n[0] in "=@" else n for n in NAMES]
    oddly_named.save(tmp_path / "layers.md")
    from_markdown = markdown.markdown((tmp_path / "layers.md").read_text("utf-8"), extensions=["tables"])
    for html in (from_markdown, oddly_named.table._repr_html_()):
        cells = BeautifulSoup(html, "html.parser").select("tbody td:first-child")
        assert [cell.text for cell in cells] == [*NAMES, "Total"]


def test_names_stay_text_in_latex(oddly_named, tmp_path, program):
    oddly_named.save(tmp_path / "layers.tex")
    document = (
        r"\documentclass{article}\usepackage[T1]{fontenc}\begin{document}\tiny\input{layers}\end{document}"
    )
    (tmp_path / "main.tex").write_text(document)
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "main.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=DEADLINE)
    text = subprocess.check_output([program("pdftotext"), "-layout", tmp_path / "main.pdf", "-"], text=True)
    assert [name for name in NAMES if name.replace(" ", "") not in text.replace(" ", "")] == []


def test_a_notebook_can_show_the_table_alone():
    drawing = draw(Net(), X, table=True, nofigs=True)
    page = BeautifulSoup(drawing._repr_html_(), "html.parser")
    assert (len(page.select("table.gradviz-table")), page.select("svg"), drawing._repr_svg_()) == (
        1,
        [],
        None,
    )
    assert repr(drawing) == repr(drawing.table) == str(drawing.table)


def test_a_stored_table_that_is_damaged_is_not_used():
    picture = draw(Net(), X, table=True)._files._picture
    assert checked_picture(picture.pack()).table == picture.table
    for old, new in [('"layer":', '"other":'), ('"flops":128', '"flops":"<b>"'), ("[", "{")]:
        assert checked_picture(picture._replace(table=picture.table.replace(old, new, 1)).pack()) is None
