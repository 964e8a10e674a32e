"""Small models, each with one trait that a model picture must show."""

_PARTS = """
import torch.nn.functional as F
def module(name, forward, **parts):
    made = type(name, (nn.Module,), {"forward": forward})()
    for key, part in parts.items():
        setattr(made, key, nn.ModuleList(part) if isinstance(part, list) else part)
    return made
def residual(width=6):
    parts = {"norm": nn.LayerNorm(width), "fc": nn.Linear(width, width)}
    return module("Residual", lambda s, x: x + s.fc(s.norm(x)), **parts)
def stack(count, width=6):
    return nn.Sequential(*[residual(width) for _ in range(count)])
"""
_WRITTEN = {
    "settings": """
net = nn.Sequential(nn.Conv2d(1, 4, 7, stride=3), nn.GroupNorm(2, 4), nn.GELU(), nn.Dropout2d(),
                    nn.Conv2d(4, 6, 3, dilation=2), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(54, 3))
scores = net(torch.ones(2, 1, 37, 37))
""",
    "inputs": """
def read(s, words, memory, hidden):
    x = s.embed(words)
    for attend in s.attends:
        x = x + attend(x, memory, memory, key_padding_mask=hidden)[0]
    return x
attends = [nn.MultiheadAttention(6, 3) for _ in range(5)]
net = module("Reader", read, embed=nn.Embedding(11, 6), attends=attends)
net(torch.arange(4), torch.ones(9, 6), torch.zeros(9, dtype=torch.bool))
""",
    "scaled input": (
        'module("Net", lambda s, photo: s.fc(photo / 255), fc=nn.Linear(3, 2))(torch.ones(3))',
        {"detail": "modules"},
    ),
    "functions": """
def attend(s, x):
    heads = [part(x).tensor_split(1)[0].view(1, 4, 3, 2).swapdims(1, 2) for part in (s.q, s.k, s.v)]
    return F.normalize(F.scaled_dot_product_attention(*heads).flatten(1))
net = module("Net", attend, q=nn.Linear(6, 6), k=nn.Linear(6, 6), v=nn.Linear(6, 6))
loss = F.cross_entropy(net(torch.ones(4, 6)), torch.zeros(1, dtype=torch.long))
""",
    "terms": """
actor, critic, state = nn.Linear(5, 3), nn.Linear(5, 1), torch.ones(2, 5)
logits, value = actor(state), critic(state)
policy_loss = -(logits.log_softmax(1)[:, 0] * 2).mean()
value_loss = (value - 1).pow(2).mean()
entropy = -(logits.softmax(1) * logits).sum()
loss = policy_loss + value_loss + entropy
""",
    "first needs no gradient": """
nn.TransformerEncoder(nn.TransformerEncoderLayer(6, 2, 8), 5)(torch.ones(3, 1, 6))
""",
    "every fourth": """
def layer(is_scaled):
    return module("Layer", lambda s, x: x + (s.fc(x) * 2 if is_scaled else s.fc(x)), fc=nn.Linear(3, 3))
nn.Sequential(*[layer(n % 4 == 3) for n in range(14)])(torch.ones(3))
""",
    "experts": """
def mix(s, x):
    weights = s.router(x).softmax(-1)
    return x + sum(s.experts[n](x) * weights[n] for n in (0, 2, 3, 5))
def layer():
    experts = [nn.Sequential(nn.Linear(4, 5), nn.SiLU(), nn.Linear(5, 4)) for _ in range(7)]
    return module("Mixture", mix, router=nn.Linear(4, 7), experts=experts)
nn.Sequential(*[layer() for _ in range(3)])(torch.ones(4))
""",
    "towers": """
def tower(count):
    return module("Tower", lambda s, x: s.norm(s.body(s.stem(x))), stem=nn.Linear(2, 6), body=stack(count),
                  norm=nn.LayerNorm(6))
net = module("Pair", lambda s, sound, video: s.ear(sound) @ s.eye(video), ear=tower(4), eye=tower(9))
net(torch.ones(2), torch.ones(2))
""",
    "wrapped tower": """
def tall(name):
    def run(s, x):
        for part in s.parts:
            x = x + part(x)
        return x
    kinds = nn.LayerNorm, nn.RMSNorm, nn.PReLU, nn.BatchNorm1d, lambda n: nn.Linear(n, n)
    return module(name, run, parts=[*(kind(6) for kind in kinds), nn.Tanh(), nn.GELU()])
def tower(name, count):
    body = nn.Sequential(*[tall(f"{name}Layer") for _ in range(count)])
    return module(name, lambda s, x: s.body(s.stem(x)), stem=nn.Linear(6, 6), body=body)
decoder = module("Headed", lambda s, x: s.head(s.tower(x)), tower=tower("Decoder", 9), head=nn.Linear(6, 2))
net = module("Pair", lambda s, x: s.decoder(s.encoder(x)), encoder=tower("Encoder", 7), decoder=decoder)
net(torch.ones(2, 6))
""",
    "two heads": """
def head(width):
    return module("Head", lambda s, x: s.b(s.a(x)), a=nn.Sequential(nn.Linear(6, 5), nn.ReLU()),
                  b=nn.Linear(5, width))
def detect(s, x):
    x = s.body(s.stem(x))
    return s.kinds(x), s.places(x)
first = nn.Sequential(nn.Linear(2, 4), nn.Tanh())
stem = module("Stem", lambda s, x: s.b(s.a(x)) * 2, a=first, b=nn.Linear(4, 6))
module("Detector", detect, stem=stem, body=stack(6), kinds=head(3), places=head(4))(torch.ones(2))
""",
    "embedded inputs": """
def denoise(s, noisy_latents, text_embeddings, pooled_projection, style_reference, camera_position):
    given = noisy_latents, text_embeddings, pooled_projection, style_reference, camera_position
    return s.mixer(*[embed(one) for embed, one in zip(s.input_embedders, given)])
mixer = module("MultimodalAttention", lambda s, *parts: s.fc(torch.cat(parts)), fc=nn.Linear(20, 2))
embedders = [nn.Linear(2 + n, 2 + n) for n in range(5)]
net = module("Denoiser", denoise, input_embedders=embedders, mixer=mixer)
net(*[torch.ones(2 + n) for n in range(5)])
""",
    "nearly all trained": """
frozen = nn.LayerNorm(6).requires_grad_(False)
net = nn.Sequential(frozen, nn.Linear(6, 20_000), nn.Linear(20_000, 6), stack(3))
net(torch.ones(6))
""",
    "stages": """
def stage(a, b, count):
    return module("Stage", lambda s, x: s.blocks(s.widen(x)), widen=nn.Linear(a, b), blocks=stack(count, b))
nn.Sequential(stage(2, 3, 2), stage(3, 4, 5), stage(4, 5, 11), stage(5, 6, 3))(torch.ones(2))
""",
    "twice": """
branch = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 5))
anchor, other = torch.ones(2), torch.zeros(2)
gap = torch.dist(branch(anchor), branch(other))
""",
    "adapters": """
def adapted():
    return module("Adapted", lambda s, x: s.dense(x) + s.up(s.down(x)),
                  dense=nn.Linear(6, 6).requires_grad_(False),
                  down=nn.Linear(6, 1, bias=False), up=nn.Linear(1, 6, bias=False))
net = nn.Sequential()
net.trunk, net.tuned = nn.Linear(3, 6).requires_grad_(False), nn.Sequential(*[adapted() for _ in range(5)])
net(torch.ones(3))
""",
    "u": """
def level(a, b):
    return module("Level", lambda s, x, step, *skip: (s.fc(torch.cat([x, *skip])) * step).tanh(),
                  fc=nn.Linear(a, b))
def denoise(s, x, time):
    step, kept = s.clock(time), []
    for down in s.downs:
        kept.append(x := down(x, step))
    x = s.bottom(x, step)
    for up in s.ups:
        x = up(x, step, kept.pop())
    return x
net = module("U", denoise, clock=nn.Linear(1, 1), downs=[level(2, 3), level(3, 5), level(5, 7)],
             bottom=level(7, 7), ups=[level(14, 5), level(10, 3), level(6, 2)])
net(torch.ones(2), torch.ones(1))
""",
    "inner steps": """
net, x = nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 1)), torch.ones(2)
fast = dict(net.named_parameters())
for _ in range(4):
    error = torch.func.functional_call(net, fast, x).square().sum()
    slopes = torch.autograd.grad(error, list(fast.values()), create_graph=True)
    fast = {name: fast[name] - slope for name, slope in zip(fast, slopes)}
outer = torch.func.functional_call(net, fast, x).abs().sum()
""",
    "loop": """
w = state = torch.ones(2, requires_grad=True)
for _ in range(40):
    state = (w * state).tanh()
""",
    "running sum": """
def run(s, x):
    total = 0
    for layer in s.layers:
        x = layer(x)
        total = total + x.sum()
    return total
module("Net", run, layers=[nn.Linear(2, 2) for _ in range(6)])(torch.ones(2))
""",
    "one line": (
        """
x = nn.Linear(2, 2)(torch.ones(2))
early = x.sin() * 2; late = early.cos() * 3
nn.Linear(2, 1)(late)
""",
        {"detail": "modules"},
    ),
    "borrowed": """
net = module("Net", lambda s: s.body(s.norm(s.slots.weight)), slots=nn.Embedding(5, 6), norm=nn.LayerNorm(6),
             body=stack(4))
net()
""",
    "view": "nn.Sequential(stack(7), nn.Linear(6, 2))(torch.ones(1, 3, 6))",
    "checkpoint": """
from torch.utils.checkpoint import checkpoint
x, blocks = torch.ones(6, requires_grad=True), stack(5)
for one in blocks:
    x = checkpoint(one, x, use_reentrant=True)
x
""",
    "wrapped": """
def rotate(x):
    return x.cos() + x.sin()
def as_module(function):
    return module("Func", lambda s, *args: function(*args))
wrapper = [as_module(rotate)]
module("Net", lambda s, x: wrapper[0](s.body(x)), body=stack(4))(torch.ones(6))
""",
    "transposed branch": """
def mix(s, x):
    x = s.widen(x)
    return s.body(x + s.conv(x.transpose(1, 2)).transpose(1, 2))
module("Net", mix, widen=nn.Linear(2, 6), conv=nn.Conv1d(6, 6, 1), body=stack(4))(torch.ones(1, 5, 2))
""",
    "tied namesakes": """
def half():
    return module("Half", lambda s, ids: s.body(s.embed(ids)), embed=nn.Embedding(9, 6), body=stack(3))
net = module("Net", lambda s, a, b: s.encoder(a) * s.decoder(b), encoder=half(), decoder=half())
net.decoder.embed.weight = net.encoder.embed.weight
net(torch.arange(2), torch.arange(2))
""",
    "vague name": """
layer, head = nn.TransformerEncoderLayer(6, 2, 8), nn.Linear(6, 2)
head(layer(nn.Embedding(9, 6)(torch.arange(3))))
""",
    "many inputs": (
        """
def read(s, words, kinds, places, mask):
    return s.body(s.embed(words) + s.embed(kinds) + s.embed(places)) * mask[:, None]
net = module("Reader", read, embed=nn.Embedding(9, 6), body=stack(4))
def encode(count):
    batch = {name: torch.arange(count) for name in ("words", "kinds", "places", "mask")}
    return net(**batch).masked_fill(~batch["mask"].bool()[:, None], 0).sum(0)
score = encode(3) @ encode(5)
""",
        {"insets": False},
    ),
    "plain list": (
        """
def run(s, x):
    for each in s.parts:
        x = each(x)
    return x
module("Net", run, parts=(nn.Linear(2, 3), nn.Linear(3, 4)))(torch.ones(2))
""",
        {"detail": "modules"},
    ),
}
_PAIRS = {name: case if isinstance(case, tuple) else (case, {}) for name, case in _WRITTEN.items()}
CASES = {name: (_PARTS + code, options) for name, (code, options) in _PAIRS.items()}
