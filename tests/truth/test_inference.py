"""Code that runs for inference gets the picture that it would get in training, and one remark."""

import pytest
import torch
from torch import nn

from batches import run_cases
from gradviz_core import draw
from truth.drawing import caught, drawn
from truth.reader import Picture

REMARK = "No gradient was recorded."
MODEL = "model = Net(Chain([Skip(Attend(2)) for _ in range(3)])){}\n"
CALL = "with {}:\n    y = model(torch.rand(2, 6, 3), torch.rand(2, 6) < 0.3)\ny"
TRAINING = MODEL.format("") + CALL.format("torch.enable_grad()")


def looks(picture):
    parts = [(part.text(), part.classes) for part in (*picture.boxes, *picture.outlines)]
    return parts, [(line.tail.number, line.head.number, line.labels) for line in picture.lines]


@pytest.mark.parametrize(
    ("code", "state"),
    [
        (MODEL.format("") + CALL.format("torch.no_grad()"), "trainable"),
        (MODEL.format("") + CALL.format("torch.inference_mode()"), "trainable"),
        (MODEL.format(".requires_grad_(False)") + CALL.format("torch.enable_grad()"), "frozen"),
    ],
    ids=["no_grad", "inference_mode", "frozen"],
)
def test_inference_looks_like_training(code, state):
    picture = drawn(code)
    assert looks(picture) == looks(drawn(TRAINING))
    assert ("all frozen" in picture.footer) == (state == "frozen")
    assert picture.footer.count("gradient") == picture.footer.count(REMARK) == 1


def test_a_small_model_gets_a_model_picture_from_a_call_and_from_a_block(tmp_path):
    model = nn.Sequential(nn.Linear(2, 3), nn.ReLU())
    with torch.no_grad():
        picture = Picture(draw(model, torch.ones(2))._repr_svg_())
    assert [box.text("heading") for box in picture.boxes] == ["Linear", "ReLU", "input", "output"]
    code = (
        "net = nn.Sequential(nn.Linear(2, 3), nn.ReLU())\nwith torch.no_grad():\n    y = net(torch.ones(2))"
    )
    (result,) = run_cases(tmp_path, {"block": code}, allow_empty=True).values()
    assert REMARK in result.picture.footer


def test_a_result_that_is_detached_is_not_from_inference():
    model = nn.Linear(2, 3)
    with pytest.raises(ValueError, match=r"detach\(\) cut it off"):
        draw(lambda: model(torch.ones(2)).detach())
    assert REMARK not in draw(lambda: model(torch.ones(2)).detach(), allow_empty=True, depth=1)._repr_svg_()


def test_the_remark_is_checked():
    assert caught(TRAINING, ("Left out:", f"{REMARK} Left out:")) == {"no_gradient_was_recorded"}
    quiet = MODEL.format("") + CALL.format("torch.no_grad()")
    assert "dashed_means_that_no_gradient_crosses" in caught(quiet, ("recorded", "lost"))
