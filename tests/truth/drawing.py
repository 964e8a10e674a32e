"""Drawing a few lines of code for a test, and finding things in the picture."""

from truth.random_models import PARTS
from truth.reader import Picture
from truth.verdict import drawn_and_witnessed, function_of, verdict_on


def drawn(code, **options):
    svg, run = drawn_and_witnessed(function_of(PARTS + code, str(hash(code))), **options)
    false = verdict_on(svg, run).false
    assert not false, false
    picture = Picture(svg)
    assert picture.is_model
    return picture


def caught(code, change=("", ""), **options):
    """Give the rules that fail for a picture, once its SVG is changed."""
    svg, run = drawn_and_witnessed(function_of(PARTS + code, str(hash(code))), **options)
    return {rule for rule, _ in verdict_on(svg.replace(*change), run).false}


def net(body, **options):
    return drawn(
        f"model = Net({body})\nlogits = model(torch.rand(2, 6, 3), torch.rand(2, 6) < 0.3)", **options
    )


def headings(picture):
    return [box.text("heading") for box in picture.boxes if box.computes]


def box_of(picture, heading):
    return next(box for box in picture.boxes if box.text("heading") == heading)


def leaving(picture, heading):
    return sorted(" ".join(line.labels) for line in picture.out_of(box_of(picture, heading)))
