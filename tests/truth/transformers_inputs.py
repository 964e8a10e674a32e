"""Inputs for any ``transformers`` model, guessed from the names of its arguments and its configuration."""

import inspect
import math

import torch

TOKENS = 8
# Any model takes one of these, and the others only beside it.
MAIN = ("input_ids", "pixel_values", "input_values", "input_features", "pixel_values_videos", "past_values")
MASKS = {"attention_mask": "input_ids", "decoder_attention_mask": "decoder_input_ids"}
MASKS |= {"past_observed_mask": "past_values", "pixel_attention_mask": "pixel_values"}
MASKS |= {"input_features_mask": "input_features", "past_values_padding": "past_values"}


def setting(config, *names, default=None):
    """Give the first of these settings that a configuration has, or else one of its parts."""
    parts = [config]
    for part in parts:
        parts += (value for value in vars(part).values() if hasattr(value, "sub_configs"))
    values = (getattr(part, name, None) for name in names for part in parts)
    return next((value for value in values if value), default)


def guesses(model):
    """Give keywords to try in turn, the plainest first."""
    parameters = inspect.signature(model.forward).parameters
    values = _Values(model)
    named = [
        name for name, own in parameters.items() if own.kind not in (own.VAR_KEYWORD, own.VAR_POSITIONAL)
    ]
    required = [name for name in named if parameters[name].default is inspect.Parameter.empty]
    main = [name for name in MAIN if name in parameters] or [
        name for name in named[:1] if name not in required
    ]
    usual = [*required, *main[:1], *({"decoder_input_ids"} & parameters.keys())]
    if hasattr(model, "logit_scale"):  # It compares two kinds of input.
        usual += main[:2]
    rest = [name for name in named if name not in MAIN and (name in MASKS or values.is_known(name))]
    groups = [usual, [*usual, *({"attention_mask"} & parameters.keys())], [*usual, *main[:2]]]
    groups += [[*usual, *rest], [*usual, *main[:2], *rest], [*usual, *main, *rest]]
    groups += ([*required, name, *rest] for name in main[1:])
    takes_cache = "input_ids" in parameters and bool({"use_cache", "kwargs"} & parameters.keys())
    tried = []
    for names in groups:
        for form in range(max(len(values.of(name)) for name in names or ["input_ids"])):
            inputs = values.together(names, form)
            if names is not usual and takes_cache:
                inputs["use_cache"] = False
            if (key := {name: getattr(value, "shape", value) for name, value in inputs.items()}) not in tried:
                tried.append(key)
                yield inputs


class _Values:
    def __init__(self, model):
        self._config, self._dtype = model.config, model.dtype
        self._takes_patches = any(
            "grid" in name or "spatial_shapes" in name for name in inspect.signature(model.forward).parameters
        )
        self._first_weight = next(
            (weight for weight in model.parameters() if weight.ndim > 1), torch.empty(1, 1)
        )

    def together(self, names, form):
        """Give a value for each name: its ``form``-th, or its last."""
        inputs = {
            name: (own := self.of(name))[min(form, len(own) - 1)] for name in names if name not in MASKS
        }
        for mask in sorted(MASKS.keys() & set(names)):
            masked = inputs.get(MASKS[mask], next(iter(inputs.values()), None))
            if masked is not None:
                is_bins_first = mask == "input_features_mask" and form == 1
                shape = masked.shape[::2] if is_bins_first else masked.shape[:2]
                inputs[mask] = torch.ones(masked.shape if "past" in mask else shape, dtype=torch.long)
        # A model that reads an image in the midst of a text has a token for each of its places.
        if "pixel_values" in inputs and "input_ids" in names and (places := self._get("num_query_tokens")):
            token = self._config.image_token_index = self._config.video_token_index = 3
            inputs["input_ids"] = torch.tensor([[token] * places + [1] * TOKENS])
            inputs.pop("attention_mask", None)
        return inputs

    def is_known(self, name):
        """Say whether an optional argument is one that some models can't do without."""
        return name.endswith(
            (
                "_time_features",
                "grid_thw",
                "spatial_shapes",
                "visual_feats",
                "visual_pos",
                "bbox",
                "target_sizes",
                "encoder_hidden_states",
            )
        )

    def of(self, name):
        """Give the values that an argument of this name may take."""
        get = self._get
        if name.endswith(("_ids", "codes", "_tokens")):
            books = get("num_codebooks", "num_quantizers", "n_codebooks", "num_channels")
            shapes = [(1, 5 if name.startswith("decoder") else TOKENS), (1, 64)]
            shapes += [(1, books, TOKENS), (1, TOKENS, books), (books, TOKENS)] if type(books) is int else []
            return [torch.ones(shape, dtype=torch.long) for shape in shapes]
        if name.endswith("grid_thw"):
            return [torch.tensor([[1, 4, 4]])]
        if name.endswith(("spatial_shapes", "target_sizes", "grid_hw", "grid_hws")):
            return [torch.tensor([[4, 4]])]
        if name.endswith("merge_sizes"):
            return [torch.tensor([1])]
        if name.endswith("bbox"):
            return [torch.zeros(1, TOKENS, 4, dtype=torch.long)]
        return [torch.rand(shape, dtype=self._dtype) for shape in self._shapes(name)]

    def _get(self, *names, default=None):
        return setting(self._config, *names, default=default)

    def _shapes(self, name):
        get, taken = self._get, self._first_weight.shape[1:]
        if self._takes_patches and ("pixel" in name or name == "hidden_states"):
            size = get("patch_size", default=14)
            patch = 3 * size * size if type(size) is int else math.prod(taken)
            return [(16, math.prod(taken)), (1, 16, patch), (16, patch), (16, patch * 2), (16, *taken)]
        if "pixel" in name:
            return self._images(name)
        if name == "input_values":
            spectrum = (1, get("max_length", default=TOKENS), get("num_mel_bins", "hidden_size", default=1))
            return [(1, 3840), (1, 1, 3840), spectrum]
        if name == "input_features":
            bins = get(
                "num_mel_bins", "feature_projection_input_dim", "input_feat_per_channel", "feature_size"
            )
            bins, frames = bins or taken[0], 2 * get("max_source_positions", default=100)
            return [(1, frames, bins), (1, bins, frames), (1, 200, taken[0]), (1, taken[0], 200)]
        if name.startswith(("past_", "future_")):
            length = get("context_length", "prediction_length", default=32)
            length += max(get("lags_sequence", default=[0]))
            if name.endswith("time_features"):
                length = get("prediction_length", default=0) if "future" in name else length
                return [(1, length, get("num_time_features", default=0))]
            return [(1, length, get("num_input_channels", default=1)), (1, length)]
        stem = name.removesuffix("s")
        width = get(f"{name}_dim", f"{stem}_dim", f"{stem}_size", "hidden_size", "d_model", default=taken[0])
        return [
            (1, TOKENS, width),
            (1, TOKENS, taken[0]),
            (1, taken[0], TOKENS),
            (1, len(self._first_weight), TOKENS),
        ]

    def _images(self, name):
        vision = getattr(self._config, "vision_config", None) or self._config
        size = setting(vision, "image_size", "crop_size", default=224)
        sizes = (size, size) if isinstance(size, int) else tuple(size)[-2:]
        channels, frames = (
            setting(vision, "num_channels", default=3),
            setting(vision, "num_frames", default=2),
        )
        image, video = (1, channels, *sizes), (1, frames, channels, *sizes)
        return [video] if "video" in name else [image, video, (1, 1, channels, *sizes)]
