"""Every ``transformers`` architecture, with few layers and with inputs that it takes.

Each is built at its full width on the meta device. One that needs the values of its tensors can't run there,
so it is made narrow and runs on the CPU.
"""

import functools
import itertools
import math
import re

import torch

from truth.transformers_exceptions import (
    IN_TRAINING,
    ON_THE_CPU,
    builder_of,
    entry_of,
    inputs_of,
    settings_of,
)
from truth.witness import tensors_in

DEPTH = re.compile(r"num_(hidden_)?layers|n_layers?|(en|de)coder_layers|depth")
DEEPEST = 6  # The meta device is slow, and more equal layers would add nothing.
WIDTH = re.compile(
    r"(.*_)?(hidden|intermediate|embed|embedding|ffn|ff|inner|mlp|proj)_(size|dim)|d_model|d_ff|n_embd|emb_dim"
)
HEADS = re.compile(r"(?!.*(dim|size)).*heads?")
VOCABULARY, MOST_EXPERTS = 2048, 16
MOST_ON_THE_CPU = 1.5e8  # parameters
MOST_GUESSES = 20
# The device, and by what its widths are divided there.
WAYS = [("meta", 1), ("cpu", 8), ("cpu", 4), ("cpu", 1)]


class PassedOver(Exception):
    """Its message says why an architecture gets no picture."""


def architectures():
    from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

    for kind in MODEL_MAPPING_NAMES:
        yield kind, functools.partial(_run, kind), functools.partial(prepared, kind)


def _run(kind):
    model, inputs = prepared(kind)
    # Some keep a result of their weights from the last run, until their mode changes.
    model.train().train(kind in IN_TRAINING)
    with torch.device(model.device):
        return _result(entry_of(kind, model)(**inputs))


@functools.lru_cache(maxsize=1)
def prepared(kind):
    """Give a model of this kind, and inputs with which it runs."""
    reason, deepest = "", _deepest(kind)
    for device, divisor in WAYS[kind in ON_THE_CPU :]:
        with torch.device(device):
            try:
                model = _built(kind, device, divisor, deepest)
            except Exception as error:
                reason = reason or f"it does not build on the {device}: {_text(error)}"
                continue
            for number, inputs in enumerate(itertools.islice(inputs_of(kind, model), MOST_GUESSES)):
                try:
                    _result(entry_of(kind, model)(**inputs))
                except Exception as error:
                    if device == "meta" and _needs_values(error):
                        if "attention_mask" in inputs:  # A mask would have spared it from reading any.
                            break
                        continue
                    if not number and not reason:
                        reason = f"no guess at its inputs runs. The first gives {_text(error)}"
                else:
                    return model, inputs
    raise PassedOver(reason)


def _deepest(kind):
    """Give the most layers that a model is to have. Some can't do with fewer than their own."""
    for deepest in (DEEPEST, math.inf):
        try:
            with torch.device("meta"):
                _built(kind, "meta", 1, deepest)
        except Exception as error:
            if not _needs_values(error):
                reason = _text(error)
                continue
        return deepest
    raise PassedOver(f"its default configuration does not build: {reason}")


def _needs_values(error):
    return isinstance(error, NotImplementedError) or bool(re.search("meta|data-dependent", str(error), re.I))


def _text(error):
    return f"{type(error).__name__}: {' '.join(str(error).split())[:120]}"


def _result(output):
    """Give the first tensor of a model's output that has a graph."""
    for tensor in tensors_in(output):
        if tensor.grad_fn is not None:
            return tensor
    raise PassedOver("its output has no graph")


def _built(kind, device, divisor, deepest):
    import transformers

    config = transformers.AutoConfig.for_model(kind, **settings_of(kind))
    for part in _parts(config):
        _make_shallow(part, deepest)
        if device == "cpu":
            _make_narrow(part, divisor)
    # On the meta device, experts take only half precision, and fused attention can't read its mask.
    dtype = torch.bfloat16 if device == "meta" else torch.float32
    build = functools.partial(builder_of(kind), config, dtype=dtype, attn_implementation="eager")
    if device == "cpu":
        with torch.device("meta"):
            if (size := build().num_parameters()) > MOST_ON_THE_CPU:
                raise PassedOver(f"it has {size:,} parameters")
    return build().eval()


def _parts(config):
    parts = [config]
    for part in parts:
        parts += (value for value in vars(part).values() if hasattr(value, "sub_configs"))
    return parts


def _make_shallow(config, deepest):
    for name, value in list(vars(config).items()):
        if DEPTH.fullmatch(name) and type(value) is int and value > deepest:
            setattr(config, name, deepest)
            for other, items in list(vars(config).items()):
                if type(items) is list and len(items) == value:
                    setattr(config, other, items[:deepest])


def _make_narrow(config, divisor):
    """Divide a configuration's widths and its heads alike, so that each head keeps its size."""
    for name, value in list(vars(config).items()):
        if type(value) is not int or divisor == 1:
            continue
        if (WIDTH.fullmatch(name) and value % divisor == 0) or (HEADS.fullmatch(name) and value > 1):
            setattr(config, name, _fewer(value, divisor))
        elif re.search("experts$", name):
            setattr(config, name, min(value, MOST_EXPERTS))
        elif name.endswith("vocab_size"):
            setattr(config, name, min(value, VOCABULARY))
        elif name == "pad_token_id" and value >= VOCABULARY:
            setattr(config, name, 0)


def _fewer(number, divisor):
    return number // divisor if number % divisor == 0 else 1
