"""What the ``transformers`` architectures need that their defaults and the guessed inputs don't give."""

import copy
import pkgutil

import torch
from torch import rand

from truth.transformers_inputs import TOKENS, guesses

# The three default sections of their rotary positions cover only half of a head of 128.
_GLM = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "partial_rotary_factor": 0.5}}
_GLM_MOE = {"num_attention_heads": 32}
# The default misspells the key for its backbone, and so gets another one.
_REPVIT = {"architecture": "repvit_m1", "num_classes": 2, "model_args": {"features_only": True}}
_EDGETAM = {"backbone_config": {"model_type": "timm_wrapper", **_REPVIT}}
# A detector needs each stage to halve both sides. The default backbone is one for reading lines.
_STAGES = [[[3, 96, 96, stride, True]] for stride in (1, 2, 2, 2)]
_LCNET = {"model_type": "pp_lcnet_v4", "block_configs": _STAGES, "out_indices": [1, 2, 3, 4]}
_LW_VIT = {
    "model_type": "lw_detr_vit",
    "hidden_size": 192,
    "num_hidden_layers": 4,
    "window_block_indices": [0, 2],
    "out_indices": [2, 4],
}

SETTINGS = {
    **dict.fromkeys(["glm4v_text", "glm_image_text"], _GLM),
    **{key: {"text_config": _GLM} for key in ["glm4v", "glm46v", "glm_image", "glmga"]},
    "glm4v_moe": {"text_config": _GLM_MOE},
    "glm4v_moe_text": _GLM_MOE,
    # By default, these hybrids have no attention layer.
    "bamba": {"attn_layer_indices": [1]},
    "granitemoehybrid": {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]},
    # These defaults are empty, or don't fit the other ones.
    "deepseek_v2": {"num_experts_per_tok": 2, "moe_intermediate_size": 1408},
    "edgetam": {"vision_config": _EDGETAM},
    "edgetam_vision_model": _EDGETAM,
    "lw_detr": {"projector_scale_factors": [1.0], "backbone_config": _LW_VIT},
    "pp_ocrv6_small_det": {"layer_list_out_channels": [96] * 4, "backbone_config": _LCNET},
    "uvdoc": {"backbone_config": {"model_type": "uvdoc_backbone", "out_indices": [1, 2, 3, 4, 5, 6]}},
    "reformer": {"axial_pos_shape": [2, 4]},
    "xmod": {"default_language": "en_XX"},
    "step3p7": {"text_config": {"sliding_window": 4}},
    # By default, these read layers that a shallow model lacks.
    "rf_detr": {
        "backbone_config": {"model_type": "rf_detr_dinov2", "num_hidden_layers": 4, "out_indices": [2, 4]}
    },
    "depth_pro": {"intermediate_hook_ids": [3, 1]},
    # These run only on the CPU, and are too large for it by default.
    "blt": dict(
        encoder_hash_byte_group_vocab=64,
        **{f"{part}_config": {"num_hidden_layers": 1} for part in ("patcher", "decoder", "global")},
    ),
    "omdet-turbo": {"image_size": 224},
    "timesfm2_5": {"context_length": 64},
    "tvp": {"num_frames": 1},
    "vjepa2": {"frames_per_clip": 2},
    "perceiver": {"num_self_attends_per_block": 2},
    "weathernext2": {
        "mesh_splits": 1,
        "num_grid_to_mesh_edges": 60,
        "attention_bandwidth": 14,
        "grid_latitudes": 5,
        "grid_longitudes": 8,
    },
}


def ones(*shape):
    return torch.ones(shape, dtype=torch.long)


def flags(*shape):
    return torch.ones(shape, dtype=torch.bool)


def _robot(config):
    return {
        "action_embeds": rand(1, config.chunk_size, config.dit_config.hidden_size),
        "input_ids": ones(1, TOKENS),
        "pixel_values": rand(1, 1, 3, 224, 224),
        "attention_mask": ones(1, TOKENS),
        "pixel_attention_mask": flags(1, 1),
    }


def _strip_of_patches(config):
    size = config.patch_size
    return {"pixel_values": rand(1, 3, size, 16 * size), "target_sizes": torch.tensor([[4, 4]])}


def _weather(config):
    places = config.num_node_spatial_features
    return {
        "grid_features": rand(1, config.num_grid_input_channels - places, 5, 8),
        "global_features": rand(1, config.num_mesh_input_channels - places),
        "noise": rand(1, config.noise_channels),
        "attention_mask": flags(3, 1, 14, 42),
    }


# Each takes the configuration, since a model on the CPU is narrower.
INPUTS = {
    "bark": lambda c: {"input_ids": ones(1, TOKENS)},
    "blip_2_qformer": lambda c: {
        "query_embeds": rand(1, TOKENS, c.hidden_size),
        "encoder_hidden_states": rand(1, 5, c.encoder_hidden_size),
    },
    "blt": lambda c: {"input_ids": ones(1, TOKENS), "use_cache": False},
    "clap": lambda c: {"input_ids": ones(1, TOKENS), "input_features": rand(1, 1, 200, 64)},
    "decision_transformer": lambda c: {
        "states": rand(1, TOKENS, c.state_dim),
        "actions": rand(1, TOKENS, c.act_dim),
        "returns_to_go": rand(1, TOKENS, 1),
        "timesteps": ones(1, TOKENS),
    },
    "depth_pro": lambda c: {"pixel_values": rand(1, 3, 1536, 1536)},
    "dia": lambda c: {"input_ids": ones(1, TOKENS), "decoder_input_ids": ones(1, 5, 9), "use_cache": False},
    **dict.fromkeys(
        ["edgetam", "edgetam_video", "sam2_video"], lambda c: {"pixel_values": rand(1, 3, 1024, 1024)}
    ),
    "gemma3n_audio": lambda c: {"audio_mel": rand(1, 48, 128), "audio_mel_mask": ~flags(1, 48)},
    "gemma4_audio": lambda c: {"input_features": rand(1, 48, 128), "attention_mask": flags(1, 48)},
    "gemma4_vision": lambda c: {
        "pixel_values": rand(1, 36, 3 * c.patch_size**2),
        "pixel_position_ids": torch.tensor([[(x, y) for y in range(6) for x in range(6)]]),
    },
    "glm_image_vqmodel": lambda c: {"hidden_states": rand(1, c.latent_channels, 4, 4)},
    "idefics": lambda c: {
        "input_ids": ones(1, TOKENS),
        "pixel_values": rand(1, 1, 3, 224, 224),
        "image_attention_mask": ones(1, TOKENS, 1),
    },
    "inkling2_vision": lambda c: {
        "pixel_values": rand(16, 40, 40, 3),
        "image_grid_thw": torch.tensor([[1, 4, 4]]),
    },
    "kosmos-2": lambda c: {
        "pixel_values": rand(1, 3, 224, 224),
        "input_ids": ones(1, c.latent_query_num + TOKENS),
        "image_embeds_position_mask": torch.tensor([[1] * c.latent_query_num + [0] * TOKENS]),
    },
    "kyutai_speech_to_text": lambda c: {
        "input_ids": ones(1, TOKENS, 1 + c.num_codebooks),
        "attention_mask": ones(1, TOKENS),
    },
    **dict.fromkeys(
        ["liquid_codec", "liquid_codec_encoder"], lambda c: {"input_features": rand(1, 1923, 48)}
    ),
    "liquid_codec_decoder": lambda c: {"latents": rand(1, c.num_codebooks * c.codebook_dim, TOKENS)},
    "lw_detr": lambda c: {"pixel_values": rand(1, 3, 320, 320)},
    **dict.fromkeys(["minicpm_ocr_vision", "minicpmv4_7_vision"], _strip_of_patches),
    "muse_glimmer_assistant": lambda c: {
        "noise_embeds": rand(1, c.block_size, c.hidden_size),
        "context_hidden_states": rand(1, TOKENS, c.hidden_size * len(c.target_layer_ids)),
    },
    **dict.fromkeys(
        ["neucodec", "xcodec2"],
        lambda c: {"input_values": rand(1, 1, 3840), "input_features": rand(1, 12, 160)},
    ),
    "omdet-turbo": lambda c: {
        "pixel_values": rand(1, 3, c.image_size, c.image_size),
        "classes_input_ids": ones(2, TOKENS),
        "classes_attention_mask": ones(2, TOKENS),
        "tasks_input_ids": ones(1, TOKENS),
        "tasks_attention_mask": ones(1, TOKENS),
        "classes_structure": torch.tensor([2]),
    },
    "oneformer": lambda c: {"pixel_values": rand(1, 3, 224, 224), "task_inputs": ones(1, c.task_seq_len)},
    "pe_audio_video_encoder": lambda c: {
        "input_values": rand(1, 1, 3840),
        "pixel_values_videos": rand(1, 2, 3, 336, 336),
    },
    "pe_video": lambda c: {"input_ids": ones(1, TOKENS), "pixel_values_videos": rand(1, 2, 3, 336, 336)},
    "pe_video_encoder": lambda c: {"pixel_values_videos": rand(1, 2, 3, 336, 336)},
    "perceiver": lambda c: {"inputs": rand(1, TOKENS, c.d_model)},
    "pi0": _robot,
    "pi05": lambda c: _robot(c) | {"timestep_embeds": rand(1, c.dit_config.hidden_size)},
    **dict.fromkeys(["radio", "rf_detr"], lambda c: {"pixel_values": rand(1, 3, 336, 336)}),
    "sam3_tracker_video": lambda c: {"pixel_values": rand(1, 3, 1008, 1008)},
    "seggpt": lambda c: {
        name: rand(1, 3, 448, 448) for name in ("pixel_values", "prompt_pixel_values", "prompt_masks")
    },
    "speecht5": lambda c: {
        "input_values": rand(1, TOKENS, c.hidden_size),
        "decoder_input_values": rand(1, 5, c.hidden_size),
    },
    "timesfm": lambda c: {
        "past_values": rand(1, 64),
        "past_values_padding": 0 * ones(1, 64),
        "freq": ones(1, 1),
    },
    "tvp": lambda c: {
        "input_ids": ones(1, TOKENS),
        "attention_mask": ones(1, TOKENS),
        "pixel_values": rand(1, 1, 3, 448, 448),
    },
    "vibevoice_acoustic_tokenizer_encoder": lambda c: {"hidden_states": rand(1, 1, 6400)},
    "vjepa2": lambda c: {"pixel_values_videos": rand(1, 2, 3, c.crop_size, c.crop_size)},
    "udop": lambda c: {
        "input_ids": ones(1, TOKENS),
        "bbox": rand(1, TOKENS, 4),
        "pixel_values": rand(1, 3, 224, 224),
        "decoder_input_ids": ones(1, 5),
    },
    "voxtral_realtime_text": lambda c: {
        "input_ids": ones(1, TOKENS),
        "attention_mask": ones(1, TOKENS),
        "t_cond": rand(1, 1, c.hidden_size),
    },
    "voxtral_realtime": lambda c: {
        "input_ids": ones(1, TOKENS),
        "input_features": rand(1, 128, 8 * TOKENS),
        "use_cache": False,
    },
    "sam3_video": lambda c: {"pixel_values": rand(1, 3, 1008, 1008), "input_ids": ones(1, TOKENS)},
    "wavtokenizer_encoder": lambda c: {"hidden_states": rand(1, 1, 2400)},
    "weathernext2": _weather,
}

# These have no forward, or one that takes more than tensors or gives only whole numbers.
METHODS = {"bark": "semantic", "glm_image_vqmodel": "encode"}
METHODS |= {"sam3_video": "detector_model", "wavtokenizer_encoder": "encoder"}
METHODS |= dict.fromkeys(["edgetam_video", "sam2_video", "sam3_tracker_video"], "get_image_features")

ON_THE_CPU = {"sew-d"}  # Its backward pass fails on the meta device.
IN_TRAINING = {"reformer"}  # Its backward pass refuses to run in evaluation mode.

# AutoModel does not find these by their configuration.
CLASSES = {
    "evolla": "evolla.modeling_evolla.EvollaModel",
    "voxtral_realtime_text": "voxtral_realtime.modeling_voxtral_realtime.VoxtralRealtimeTextModel",
}


def builder_of(kind):
    """Give what makes a model of this kind from its configuration."""
    import transformers

    if kind in CLASSES:
        return pkgutil.resolve_name(f"transformers.models.{CLASSES[kind]}")._from_config
    return transformers.AutoModel.from_config


def settings_of(kind):
    return copy.deepcopy(SETTINGS.get(kind, {}))  # A configuration changes what it is given.


def inputs_of(kind, model):
    """Give keywords to try in turn: the ones that are listed for this kind, or else the guesses."""
    if kind not in INPUTS:
        return guesses(model)
    inputs = INPUTS[kind](model.config)
    for name, value in inputs.items():
        if torch.is_tensor(value) and value.is_floating_point():
            inputs[name] = value.to(model.dtype)
    return [inputs]


def entry_of(kind, model):
    """Give what to call to run a model."""
    if kind == "omdet-turbo":  # It skips its text model for any text that an earlier run saw.
        empty = type(model.language_cache_class)
        model.language_cache_class, model.language_cache_prompt = empty(2), empty(2)
    return getattr(model, METHODS[kind]) if kind in METHODS else model
