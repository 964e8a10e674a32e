"""Blocks for the tests of recording, and ways to read their graphs."""

ALL = {"show_inputs": True, "show_values": True, "show_grads": True}
NONE = dict.fromkeys(ALL, False)
W = "w = torch.tensor([1.0, 2.0], requires_grad=True)\n"
CHAIN_RULE = """\
w, b = torch.tensor(2.0, requires_grad=True), torch.tensor(1.0, requires_grad=True)
x, target = torch.tensor(3.0), torch.tensor(2.0)
z = w * x + b
loss = (z - target) ** 2
"""
SCALE = """
class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, t, by, times):
        ctx.save_for_backward(by)
        return t * by * times
    @staticmethod
    def backward(ctx, g):
        return {}, None, None
by = torch.tensor([3.0, 4.0])
"""
CHECKPOINT = """
from torch.utils.checkpoint import checkpoint
block = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8), nn.Tanh())
h = torch.ones(32, 8, requires_grad=True) + 1
{}.sum().backward()
"""
# The second block fails if the backward pass of ours, for the first, has left a trace.
WATCHED = (
    W + "import random\nseen = []\nw.grad = torch.zeros(2).share_memory_()\ny = w.exp()\ny.retain_grad()\n"
    "y.register_hook(lambda g: seen.append((torch.rand(1), random.random())))\n"
    "state = torch.get_rng_state(), random.getstate()\nloss = y.sum()"
)
UNTOUCHED = (
    "assert not seen and not w.grad.any() and y.grad is None\n"
    "assert state[0].equal(torch.get_rng_state()) and state[1] == random.getstate()\n"
    "(loss * 2).backward(retain_graph=True)\nassert len(seen) == 1\nw * 3"
)
FILES = {
    "part.py": f"import torch\n# start\n\n{W}h = w.sin()\n\n# end\nh.tan()\n",
    "library.py": "import torch\n\ndef make():\n    return torch.ones(1, requires_grad=True).sin()\n",
}
CASES = {
    "chain rule": CHAIN_RULE,
    "chain rule, own": CHAIN_RULE + "loss.backward()",
    "nothing asked": (CHAIN_RULE, NONE),
    "training": W + "opt = torch.optim.SGD([w], lr=0.25)\nfor x in torch.ones(3, 2):\n"
    "    loss = (w * w * x).sum()\n    loss.backward()\n    opt.step()\n    opt.zero_grad()",
    "accumulated": W + "(w * 5).sum().backward()\n(w * 2).sum().backward()",
    "same address": "old = [torch.ones(2, requires_grad=True) for _ in range(200)]\n"
    "sum(old).sum().backward()\naddresses = set(map(id, old))\ndel old\n"
    "w = next(w for w in [torch.ones(2, requires_grad=True) for _ in range(5000)] if id(w) in addresses)\n"
    "(w * 2).sum().backward()",
    "earlier pass": W + "h = w * 1\nfirst = (h * 2).sum()\nfirst.backward(retain_graph=True)\n"
    "(h * 7).sum().backward()\nfirst",
    "grad()": W + "y = w * 2\ntorch.autograd.grad(y, w, torch.tensor([1.0, 0.0]))\ny",
    "upstream": W + "y = w * 2\n(y * y).sum().backward()\ny",
    "vector": W + "w.softmax(0)",
    "two outputs": W + "a = w.sum()\n(a, a * 3)",
    "hook": W + "y = w * 2\ny.register_hook(lambda g: g * 10)\ny.sum()",
    "double": W + "(g,) = torch.autograd.grad((w**3).sum(), w, create_graph=True)\ng.sum()",
    "nan": W + "((w - 1).sqrt() * 0).sum()",
    "nan value": W + "((w - 1).log() * 0).sum()",
    "masked": W + "w.masked_fill(torch.tensor(True), -torch.inf).softmax(0)",
    "changed": W + "y = w.exp()\ny.add_(1)\n(y * 3).sum()",
    "crash": W
    + SCALE.format("__import__('os').kill(__import__('os').getpid(), 9)")
    + "Scale.apply(w, by, 2)",
    "custom": W + SCALE.format("g * ctx.saved_tensors[0] * 2") + "y = Scale.apply(w, by, 2)",
    "in place": W + "y = w * 1\ny[0] = 5\ny[1:].mul_(3)\ntotal = torch.ones(2)\ntotal += y",
    "several results": W + "a, b = w.unbind()\na * b.detach() + b",
    "detach": W + "y = w * 2\nother = w.exp()\ny * y.detach() + w.data + other.detach().clone()",
    "rebound": W + "x = torch.ones(2)\ny = w + x\nx += 1\ny = y + x\ny = y.t().T",
    "numbers": W + "(1 / w.clamp(min=0.5)).add(w, alpha=7).unsqueeze(0).sum(1)",
    "linear": "net = nn.Sequential(nn.Linear(2, 3), nn.Linear(3, 2).requires_grad_(False))\n"
    "x, target = torch.ones(1, 4, 2), torch.zeros(4, dtype=int)\n"
    "nn.functional.cross_entropy(net(x)[0], target)",
    "unplaced": W + "torch.triplet_margin_loss(w, torch.ones(2), torch.zeros(2))",
    "compiled": W + "c = torch.ones(2)\nf = torch.compile(lambda t: t.sin() * c, backend='aot_eager')\n"
    "y = f(w)\ny.sum().backward()",
    "fast path": "layer = nn.TransformerEncoderLayer(4, 2, 4, batch_first=True)\n"
    "net = nn.TransformerEncoder(layer, 1).eval()\nwith torch.no_grad():\n"
    "    out = net(torch.randn(1, 2, 4), src_key_padding_mask=torch.tensor([[False, True]]))\n"
    "assert not out[0, 1].any()\n" + W + "w * 2",
    "let go": W + "import weakref\nx = torch.ones(2)\nh = w + x\nloss = (h + 1).sum()\nloss.backward()\n"
    "refs = [weakref.ref(t.untyped_storage()) for t in (x, h, w.grad)]\nx = h = w.grad = None\n"
    "assert not any(ref() is not None for ref in refs)\nloss",
    "swap": W + "a, b = torch.ones(2), torch.zeros(2)\ny = w + a\ntorch.utils.swap_tensors(a, b)\ny",
    "deep": (
        # A small stack keeps this quick, but from 3.13 Python needs the usual 8 MB to free nested lists.
        W + "import resource, sys\nscale = 4 if sys.version_info >= (3, 13) else 1\n"
        "resource.setrlimit(resource.RLIMIT_STACK, [scale * 2**21] * 2)\n"
        "y = w\nfor _ in range(scale * 16_000):\n    y = y.neg()\ndel y\nw * 2",
        {**NONE, "show_inputs": 1},
    ),
    "sparse": "torch.eye(4).to_sparse_csr().requires_grad_() * 2",
    "sparse gradient": "nn.Embedding(9, 2, sparse=True)(torch.tensor([1, 1])).sum()",
    "complex": "(torch.tensor([3 + 4j], requires_grad=True).conj() * 1j).abs().half()",
    "jagged": "torch.nested.nested_tensor([torch.ones(2)], layout=torch.jagged, requires_grad=True).relu()",
    "meta": "with torch.device('meta'):\n    y = nn.Linear(512, 512)(torch.ones(4, 512))",
    "flags": (
        "import warnings\nwarnings.simplefilter('error')\n" + W + "with torch.no_grad():\n    w += 1\n"
        "kept, head = w.double(), w[:1]\nkept.retain_grad()\n(kept * head.exp()).sum().backward()",
        NONE,
    ),
    "views": (W + "h = w.repeat(50)\n(h[:10] * h[10:20]).sum().backward()", NONE),
    "shared": ("p = nn.Parameter(torch.ones(2))\n" + W + "w * p.detach()", NONE),
    "no checkpoint": (CHECKPOINT.format("block(h)"), NONE),
    "reentrant": CHECKPOINT.format("checkpoint(block, h, use_reentrant=True)"),
    "checkpoint": CHECKPOINT.format("checkpoint(block, h, use_reentrant=False)"),
    "packed": (W + "with torch.autograd.graph.save_on_cpu():\n    y = w.exp()", NONE),
    "lines": (
        W + "def f(t):\n    u = t.sin()\n    yield u.cos()\n    yield u.tan()\na, b = f(w.exp())\na + b",
        NONE,
    ),
    "session": ("Some text.\n\n>>> " + W + ">>> w.sum()\ntensor(3.)\n>>> w.sin()", NONE),
    "file and body": ("h.cos()", {"source": "part.py", "start_after": "# start", "end_before": "# end"}),
    "module": ("", {"source": "library:make"}),
    "module and body": ("import library\nlibrary.make().cos()", {"source": "library:make"}),
    "hot": (
        W + "def late(t):\n    for _ in range(3000):\n        pass\n    return t.sin()\n"
        "def rare(t):\n    return t if t is None else t.cos()\n"
        "for _ in range(3000):\n    rare(None)\nrare(rare(late(w))).exp()",
        NONE,
    ),
    "long training": (
        W + "def step():\n    h = w.sin()\n    return h\nfor _ in range(2100):\n    y = step()",
        NONE,
    ),
    "watched": (WATCHED, {**NONE, "context": "ours"}),
    "untouched": (UNTOUCHED, {"context": "ours"}),
    "threaded": (
        "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n" + WATCHED,
        {"context": "threads"},
    ),
    "untouched threaded": (UNTOUCHED, {"context": "threads"}),
}
# Each of these takes seconds to import torch._dynamo, so they share a process.
for name in ("training", "compiled", "reentrant", "checkpoint", "jagged", "meta", "grad()", "fast path"):
    CASES[name] = CASES[name], {"context": "dynamo"}


def text(summary):
    return summary and summary.text


def short(node):
    return node.name.partition("Backward")[0]


def operations(graph):
    return sorted((node for node in graph.nodes if node.order is not None), key=lambda node: node.order)


def values(graph):
    return [(short(node), *map(text, node.values), *node.variables) for node in operations(graph)]


def totals(graph):
    return {node.name: text(node.grad) for node in graph.nodes if node.kind == "leaf"}


def marked(graph, mark):
    return [short(node) for node in graph.nodes if mark in node.marks]
