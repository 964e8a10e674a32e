"""Real models, each as the source and the body of a block. The benchmarks draw them too."""


def _transformers(model, config, inputs):
    return "", f"import transformers as t\nmodel = t.{model}(t.{config})\nmodel({inputs})[0]"


IDS = "input_ids=torch.ones(1, 5, dtype=torch.long)"
SMALL = "hidden_size=48, intermediate_size=96"
MODELS = {
    "resnet50": ("/models/resnet.py:prediction", ""),
    "vit": _transformers(
        "ViTForImageClassification", f"ViTConfig({SMALL}, image_size=32)", "torch.ones(1, 3, 32, 32)"
    ),
    "bert": _transformers("BertForSequenceClassification", f"BertConfig({SMALL}, vocab_size=99)", IDS),
    "gpt2": _transformers("GPT2LMHeadModel", "GPT2Config(n_embd=48, vocab_size=99)", IDS),
    "t5": _transformers(
        "T5ForConditionalGeneration",
        "T5Config(d_model=48, d_kv=6, d_ff=96, vocab_size=99)",
        f"{IDS}, decoder_{IDS}",
    ),
    "llama": _transformers(
        "LlamaForCausalLM", f"LlamaConfig({SMALL}, num_attention_heads=4, vocab_size=99)", IDS
    ),
    "alexnet": ("/models/alexnet.py:prediction", ""),
    "alexnet-double": ("/models/alexnet.py:double_backward", ""),
    "unet": ("/models/unet.py:prediction", ""),
    "densenet": ("/models/densenet.py:prediction", ""),
    "transformer": (
        "",
        "model = nn.Transformer(32, 4, dim_feedforward=64, batch_first=True)\n"
        "out = model(torch.ones(1, 7, 32), torch.ones(1, 5, 32))",
    ),
    "gru": (
        "",
        "project, cell = nn.Linear(4, 8), nn.GRUCell(8, 16)\n"
        "xs, h = project(torch.ones(40, 1, 4)), torch.zeros(1, 16)\n"
        "for t in range(40):\n    h = cell(xs[t], h)\nh",
    ),
    "loop": (
        "",
        "w, b = torch.ones(3, 3, requires_grad=True), torch.ones(3, requires_grad=True)\n"
        "h = torch.ones(3, requires_grad=True)\n"
        "state = h\nfor _ in range(200):\n    state = torch.tanh(w @ state + b)\nstate",
    ),
    "chain": ("", "y = x = torch.ones(2, requires_grad=True)\nfor _ in range(1500):\n    y = y.cos()\ny"),
}
