"""Pages for readers: the gallery's ResNet-50 and a loop, links to their nodes, and figures with texts."""

from sites import REPOSITORY, page_file, page_text

_LOOP = """\
cell, h = nn.RNNCell(2, 2), torch.zeros(1, 2)
for _ in range(30):
    h = cell(torch.ones(1, 2), h)
loss = h.sum()"""
_SMALL = "w = torch.ones(2, requires_grad=True)\ngrown = w.exp()\nloss = grown.sum()"
_PAIR = "w = torch.ones(2, requires_grad=True)\nplain, stopped = w.exp().sum(), w.exp().cos().sum()"
_BLOCKS = [
    ("/resnet.py:prediction", {"name": "resnet"}, ""),
    ("", {"name": "loop", "show-grads": "", "depth": 1}, _LOOP),
    ("", {"name": "fig-small", "collapse": ""}, _SMALL),
    ("", {"name": "pair", "compare": "plain, stopped"}, _PAIR),
]
_CHAIN = """\
w, b = torch.tensor(2.0, requires_grad=True), torch.tensor(1.0, requires_grad=True)
x, target = torch.tensor(3.0), torch.tensor(2.0)
z = w * x + b
loss = (z - target) ** 2
loss.backward()"""
_SHOWN = dict.fromkeys(["include-source", "show-inputs", "show-values", "show-grads"], "")
_NETS = """\
x = torch.ones(1, 2)
plain = nn.Sequential(nn.Linear(2, 2), nn.Tanh())(x)
wider = nn.Sequential(nn.Linear(2, 2), nn.Tanh(), nn.Sigmoid())(x)"""
_WITH_TEXTS = [
    ("", {"name": "chain", **_SHOWN, "labels": "forward", "notes": "pow: The slope is 10."}, _CHAIN),
    (
        "",
        {"name": "raised", "raises": "RuntimeError"},
        "w = torch.ones(2, requires_grad=True)\nw.exp().backward()",
    ),
    ("", {"name": "panels", "compare": "plain, wider", "detail": "modules"}, _NETS),
    ("/densenet.py:prediction", {"name": "dense"}, ""),
]
_FROM_AFAR = {"a convolution": "resnet:layer3.3.conv2", "a variable": "fig-small:grown"}
_FROM_NEARBY = {
    "the cosine": "pair:cos",
    "the shortcuts": "resnet:*.downsample",
    "a block": "resnet:layer2.0/",
    "the head": "resnet:fc",
}


def _links(host, targets, page=""):
    if host == "sphinx":
        return "".join(f":gradviz:node:`{text} <{target}>`\n\n" for text, target in targets.items())
    return "".join(f"[{text}]({page}#{target})\n\n" for text, target in targets.items())


def add_linked_pages(site, host):
    start = ":orphan:\n\n" * (host == "sphinx")
    for name in ("resnet.py", "densenet.py"):
        site.write(name, (REPOSITORY / "docs/models" / name).read_text("utf-8"))
    site.write(page_file(host, "reading"), start + page_text(host, _WITH_TEXTS))
    figures = page_text(host, _BLOCKS).replace("\n\n", "\n\n" + "Words.\n\n" * 20, 1)
    site.write(page_file(host, "models"), start + figures + _links(host, _FROM_NEARBY) + "Words.\n\n" * 30)
    site.write(page_file(host, "prose"), start + page_text(host, []) + _links(host, _FROM_AFAR, "models.md"))
