"""Whole collections of other people's models, each as a function that builds one and gives its result.

All have random weights, and none reaches the network.
"""

import functools
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

from truth.random_models import random_model
from truth.transformers_models import architectures
from truth.verdict import function_of


class Member(NamedTuple):
    name: str
    function: Callable
    prepare: Callable = lambda: None  # does what is no part of the run, such as to try inputs


def named(collection):
    """Give the members of a collection, or a Python file's public functions. "timm:vgg,beit" picks some."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    known = {"random": _random, "torchvision": _torchvision, "timm": _timm, "transformers": architectures}
    collection, _, picked = collection.partition(":")
    found = known[collection]() if collection in known else _in_file(Path(collection))
    members = {member[0]: Member(*member) for member in found}
    return [members[name] for name in picked.split(",")] if picked else list(members.values())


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


def _vision(name, build, shape=None):
    """Give a member whose model is built once. With no shape, it takes the one that it was made for."""

    def run():
        model = _built(build)
        with next(model.parameters()).device:
            images = torch.rand(shape or (1, *model.pretrained_cfg["input_size"]))
            return model(images)

    return name, run, functools.partial(_built, build)


@functools.lru_cache(maxsize=1)
def _built(build):
    return build().eval()


def _torchvision():
    from torchvision import models

    def build(name, **settings):
        # A RegNet computes its widths with tensors.
        with torch.device("cpu" if name.startswith("regnet") else "meta"):
            return models.get_model(name, weights=None, **settings).to("meta")

    for name in models.list_models(models):
        settings = {"init_weights": False} if name in ("googlenet", "inception_v3") else {}
        size = 299 if name == "inception_v3" else 224
        yield _vision(name, functools.partial(build, name, **settings), (1, 3, size, size))
    for name in models.list_models(models.segmentation):
        yield _vision(name, functools.partial(build, name, weights_backbone=None), (1, 3, 224, 224))
    for name in models.list_models(models.video):
        yield _vision(name, functools.partial(build, name), (1, 3, 16, 224, 224))


def _timm():
    import timm

    def rank(name):
        small = ("atto", "nano", "pico", "xxs", "tiny", "b0", "18", "small", "_s", "base")
        return next((at for at, word in enumerate(small) if word in name), len(small)), len(name), name

    for family in timm.list_modules():
        if names := timm.list_models(module=family):
            yield _vision(family, functools.partial(timm.create_model, min(names, key=rank)))
