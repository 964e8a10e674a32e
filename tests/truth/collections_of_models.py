"""Whole collections of other people's models, each as a function that builds one and gives its result.

All have random weights, and none reaches the network.
"""

import contextlib
import functools
import importlib.util
import inspect
import os
import sys
from pathlib import Path

import torch

from truth.random_models import random_model
from truth.verdict import function_of

DEPTHS = (
    "num_hidden_layers",
    "num_layers",
    "n_layer",
    "n_layers",
    "encoder_layers",
    "decoder_layers",
    "depth",
)
DEEPEST = 6  # The meta device is slow, and more equal layers would add nothing.
# What to try in turn besides a model's usual input, until it runs.
EXTRAS = [(), ("mask",), ("image", "mask"), ("channels",), ("sound",), ("sound", "channels")]


def named(collection):
    """Give the names and functions of a collection, or those of a Python file's public functions."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    known = {"random": _random, "torchvision": _torchvision, "timm": _timm, "transformers": _transformers}
    return known[collection]() if collection in known else _in_file(Path(collection))


def _in_file(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    for name, function in inspect.getmembers(module, inspect.isfunction):
        if function.__module__ == path.stem and not name.startswith("_"):
            yield name, function


def _random():
    for seed in range(300):
        yield f"seed{seed}", function_of(random_model(seed), f"seed{seed}")


def _torchvision():
    from torchvision import models

    def run(name, shape, **settings):
        with torch.device("meta"):
            model = models.get_model(name, weights=None, **settings).eval()
            images = torch.empty(shape)
            return model(images)

    def run_regnet(name):  # It computes its widths with tensors.
        model = models.get_model(name, weights=None).eval().to("meta")
        images = torch.empty(1, 3, 224, 224, device="meta")
        return model(images)

    for name in models.list_models(models):
        settings = {"init_weights": False} if name in ("googlenet", "inception_v3") else {}
        size = 299 if name == "inception_v3" else 224
        usual = functools.partial(run, name, (1, 3, size, size), **settings)
        yield name, functools.partial(run_regnet, name) if name.startswith("regnet") else usual
    for name in models.list_models(models.segmentation):
        yield name, functools.partial(run, name, (1, 3, 224, 224), weights_backbone=None)
    for name in models.list_models(models.video):
        yield name, functools.partial(run, name, (1, 3, 16, 224, 224))


def _timm():
    import timm

    def run(name):
        model = timm.create_model(name, pretrained=False).eval()
        images = torch.rand(1, *model.pretrained_cfg["input_size"])
        return model(images)

    def rank(name):
        small = ("atto", "nano", "pico", "xxs", "tiny", "b0", "18", "small", "_s", "base")
        return next((at for at, word in enumerate(small) if word in name), len(small)), len(name), name

    for family in timm.list_modules():
        if names := timm.list_models(module=family):
            yield family, functools.partial(run, min(names, key=rank))


def _transformers():
    import transformers
    from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

    def run(kind, extras):
        config = _shallow(transformers.AutoConfig.for_model(kind))
        with torch.device("meta"):
            # On the meta device, experts take only half precision, and fused attention can't read its mask.
            settings = {"dtype": torch.bfloat16, "attn_implementation": "eager"}
            model = transformers.AutoModel.from_config(config, **settings).eval()
            return model(**_inputs_of(model, config, extras))[0]

    for kind in MODEL_MAPPING_NAMES:
        for extras in EXTRAS:
            with contextlib.suppress(Exception):
                run(kind, extras)
                break
        yield kind, functools.partial(run, kind, extras)


def _shallow(config):
    """Give a configuration with few layers, in its parts too."""
    for name, value in list(vars(config).items()):
        if hasattr(value, "sub_configs"):
            _shallow(value)
        elif name in DEPTHS and type(value) is int and value > DEEPEST:
            setattr(config, name, DEEPEST)
            for other, items in list(vars(config).items()):
                if type(items) is list and len(items) == value:
                    setattr(config, other, items[:DEEPEST])
    return config


def _inputs_of(model, config, extras):
    parameters, inputs = inspect.signature(model.forward).parameters, {}
    if "input_ids" in parameters:
        inputs["input_ids"] = torch.ones(1, 8, dtype=torch.long)
    elif "input_values" in parameters:
        channels = (1,) if "channels" in extras else ()
        inputs["input_values"] = torch.ones(1, *channels, 3840, dtype=model.dtype)
    if "decoder_input_ids" in parameters:
        inputs["decoder_input_ids"] = torch.ones(1, 5, dtype=torch.long)
    if "pixel_values" in parameters and (not inputs or hasattr(model, "logit_scale") or "image" in extras):
        vision = getattr(config, "vision_config", config)
        size = getattr(vision, "image_size", None) or 224
        sizes = (size, size) if isinstance(size, int) else size
        inputs["pixel_values"] = torch.ones(1, getattr(vision, "num_channels", 3), *sizes, dtype=model.dtype)
    if "mask" in extras and "input_ids" in inputs:
        inputs |= {"attention_mask": torch.ones(1, 8, dtype=torch.long), "use_cache": False}
    if "sound" in extras:
        bins, frames = getattr(config, "num_mel_bins", 80), 2 * getattr(config, "max_source_positions", 100)
        shape = (1, bins, frames) if "channels" in extras else (1, frames, bins)
        inputs["input_features"] = torch.ones(shape, dtype=model.dtype)
    return inputs
