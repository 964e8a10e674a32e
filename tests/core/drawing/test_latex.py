"""Maths between dollars becomes real text, and all other text stays as it is."""

import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gradviz_core.drawing.latex import typeset, with_step
from gradviz_core.drawing.scene.labels import Label
from gradviz_core.drawing.svg import text_at
from gradviz_core.errors import GradvizError
from gradviz_core.picture.maths import MARKS, cells_of, without_marks

MINUS, TIMES, SIGMA = "\N{MINUS SIGN}", "\N{MULTIPLICATION SIGN}", "\N{GREEK SMALL LETTER SIGMA}"


def element(written):
    return ElementTree.fromstring(text_at(Label(typeset(written, "rename"), "heading"), 0, 0))


def spans(written):
    """Each span's text, its classes but for "maths", and how far it moves."""
    return [
        (
            span.text,
            " ".join(span.get("class", "").replace("gradviz-", "").split()[1:]),
            span.get("dx"),
            span.get("dy"),
        )
        for span in element(written)
    ]


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        (r"$\sigma(Wx+b)$", f"{SIGMA}(Wx + b)"),
        (r"$h_{t-1}$ and $ x^2 $", f"h_(t{MINUS}1) and x^2"),
        (r"$\hat y$, $\tilde{c}_t$, $\vec v$", "ŷ, c\u0303_t, v\u20d7"),
        (r"$QK^\top/\sqrt{d_k}$", "QK^\N{DOWN TACK}/√d_k"),
        (r"$\sqrt{a b}$", "√(ab)"),
        (r"$\mathbb{R}^{n \times d}$", f"\N{DOUBLE-STRUCK CAPITAL R}^(n{TIMES}d)"),
        (r"$-\log p$", f"{MINUS}log p"),
        (r"$d_\text{model}$ $\text{a b}$", "d_model a b"),
        (r"$$\nabla_\theta$$", "∇_θ"),
        (r"a_b ^ \alpha {c} & <b>", r"a_b ^ \alpha {c} & <b>"),
        (r"$5 or $10", "$5 or $10"),
        (r"\$x\$ and $", "$x$ and $"),
        ("a\ufdd0", r"a\ufdd0"),
    ],
)
def test_what_a_text_says(written, plain):
    assert without_marks(typeset(written, "rename")) == plain


def test_letters_are_slanted_and_scripts_are_moved():
    assert spans(r"$h_t + \mathbf{x}$") == [
        ("h", "italic", None, None),
        ("t", "italic script", None, "3"),
        (" + ", "", None, "-3"),
        ("x", "strong", None, None),
    ]
    assert spans(r"$\boldsymbol\mu\Sigma$") == [("μ", "italic strong", None, None), ("Σ", "", None, None)]


def test_a_subscript_and_a_superscript_share_their_room():
    assert spans("$x_{ij}^2$!")[2:] == [("2", "script", "-10.8", "-7"), ("!", "", "5.4", "4")]
    assert cells_of(typeset("$x_{ij}^2$!", "rename")) == 3.5
    assert cells_of(typeset(r"$\bar x$", "rename")) == 1


@pytest.mark.parametrize(
    ("written", "named"),
    [
        (r"$\frac{a}{b}$", r"has \frac"),
        (r"$\input{secret}$", r"has \input"),
        (r"$\begin{matrix}a\end{matrix}$", r"has \begin"),
        (r"$\sqrt[3]{x}$", r"has \sqrt[...]"),
        (r"$\hat$", r"nothing after \hat"),
        ("$x_{1$", "a brace"),
        ("$a^{b^{c^d}}$", "three deep"),
        ("$5%$", 'has "%"'),
    ],
)
def test_what_cannot_be_drawn_is_named(written, named):
    with pytest.raises(GradvizError, match=f'In "rename", the maths .*{re.escape(named)}'):
        typeset(written, "rename")


@pytest.mark.parametrize(
    ("written", "is_variable", "plain"),
    [
        ("$h_t$", False, "h_3"),
        ("$h_{t-1}$", False, "h_2"),
        ("$h^{(t)}$", True, "h^(3)"),
        ("$W_{out} t$", False, "W_outt"),
        ("state", True, "state_3"),
        ("$h_e$", True, "h_e^(3)"),
    ],
)
def test_a_step_takes_the_place_of_t(written, is_variable, plain):
    assert without_marks(with_step(typeset(written, "rename"), 3, is_variable=is_variable)) == plain


PIECES = [
    *'$${}_^\\ x1<&"',
    r"\hat",
    r"\mathbb",
    r"\mathcal",
    r"\text",
    r"\sqrt",
    r"\alpha",
    r"\left",
    "\u0302",
    "\0",
]


@settings(derandomize=True, max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join))
def test_any_maths_gives_an_error_or_well_formed_text_with_no_marks(inside):
    try:
        text = element(f"${inside}$")
    except GradvizError:
        return
    assert {span.tag for span in text} <= {"tspan"}
    assert set("".join(text.itertext())).isdisjoint(MARKS)
