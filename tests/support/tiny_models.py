"""Randomly initialised models in the formats of real checkpoints that are too large to test."""

import string
from pathlib import Path
from tempfile import TemporaryDirectory

QWEN_TOKENS = {
    "image_token": "<|IMAGE|>",
    "audio_token": "<|AUDIO|>",
    "video_token": "<|VIDEO|>",
    "vision_bos_token": "<|vision_bos|>",
    "vision_eos_token": "<|vision_eos|>",
    "audio_bos_token": "<|audio_bos|>",
    "audio_eos_token": "<|audio_eos|>",
}
QWEN_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}"
    "{% else %}{% for part in message.content %}"
    "{% if part.type == 'image' %}<|vision_bos|><|IMAGE|><|vision_eos|>"
    "{% elif part.type == 'video' %}<|vision_bos|><|VIDEO|><|vision_eos|>"
    "{% elif part.type == 'audio' %}<|audio_bos|><|AUDIO|><|audio_eos|>"
    "{% else %}{{ part.text }}{% endif %}{% endfor %}{% endif %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_TEXT = {
    "vocab_size": 272,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    "initializer_range": 0.2,
}
_MROPE = {
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}
}
_AUDIO = {"d_model": 16, "encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 16}
_VISION = {
    "depth": 1,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_heads": 2,
    "out_hidden_size": 32,
}


def _tokenizer():
    """One token per byte, plus Qwen's control tokens."""
    import torch
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import Qwen2Tokenizer

    torch.manual_seed(0)
    vocab = {letter: number for number, letter in enumerate(sorted(ByteLevel.alphabet()))}
    tokenizer = Qwen2Tokenizer(vocab=vocab, merges=[], extra_special_tokens=QWEN_TOKENS)
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>"], special_tokens=True)
    return tokenizer


def _save(folder, *parts) -> Path:
    for part in parts:
        part.save_pretrained(folder)
    return Path(folder)


def tiny_text_model(folder, template=QWEN_TEMPLATE, **config) -> Path:
    import transformers as t

    tokenizer = _tokenizer()
    tokenizer.chat_template = template
    return _save(folder, tokenizer, t.Qwen2ForCausalLM(t.Qwen2Config(**_TEXT | config)))


def _speech_config(version, number):
    """The Talker and the vocoder, with Qwen2.5-Omni's fixed codec ids and both models' rates."""
    media = {"image": "IMAGE", "audio": "AUDIO", "video": "VIDEO"}
    suffix = "index" if version == "2.5" else "id"
    talker = {f"{kind}_token_{suffix}": number(f"<|{name}|>") for kind, name in media.items()}
    talker["vision_start_token_id"] = number("<|vision_bos|>")
    talker["audio_start_token_id"] = number("<|audio_bos|>")
    if version == "2.5":
        talker |= {**_TEXT, **_MROPE, "vocab_size": 8448, "embedding_size": 32, "head_dim": 16}
        talker |= {f"tts_text_{name}_token_id": 270 for name in ("start", "end", "pad")}
        dit = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "head_dim": 8}
        dit |= {"emb_dim": 8, "num_embeds": 8448, "enc_emb_dim": 8, "enc_dim": 8}
        dit |= {"enc_channels": [8, 8, 8, 8, 24], "enc_attention_channels": 4, "enc_se_channels": 4}
        vocoder = {"upsample_initial_channel": 64, "resblock_kernel_sizes": [3]}
        vocoder["resblock_dilation_sizes"] = [[1, 3, 5]]
        return {
            "talker_config": talker,
            "token2wav_config": {"dit_config": dit, "bigvgan_config": vocoder},
        }
    experts = {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 8}
    codec = ("eos_token", "nothink", "think_bos", "think_eos", "pad", "bos")
    talker |= {f"codec_{name}_id": 100 + at for at, name in enumerate(codec)}
    talker |= {
        # The last 1,024 ids are control tokens, and the rest the codebook.
        "text_config": {**_TEXT, **_MROPE, **experts, "vocab_size": 1088, "head_dim": 16},
        "code_predictor_config": {**_TEXT, "vocab_size": 64, "num_code_groups": 2, "head_dim": 16},
        "speaker_id": {"chelsie": 110, "ethan": 111},
        "num_code_groups": 2,
        "thinker_hidden_size": 32,
        "accept_hidden_layer": 1,
        "spatial_merge_size": 2,
    }
    talker["text_config"]["shared_expert_intermediate_size"] = 8
    vocoder = {key: value for key, value in _TEXT.items() if key != "vocab_size"}
    return {
        "talker_config": talker,
        "code2wav_config": {**vocoder, "codebook_size": 64, "num_quantizers": 2, "decoder_dim": 32},
        "im_start_token_id": number("<|im_start|>"),
        # A role is one token in the real vocabulary, and here its first letter stands for it.
        **{f"{role}_token_id": number(role[0]) for role in ("system", "user", "assistant")},
        **{f"tts_{name}_token_id": 270 for name in ("pad", "bos", "eos")},
    }


def _speech_weights(folder, family, config):
    """In the published layout. Qwen2.5-Omni's voices go to their own file."""
    import torch
    import transformers as t
    from safetensors.torch import load_file

    whole = getattr(t, f"{family}ForConditionalGeneration")(config)
    vocoder = getattr(whole, "token2wav", None) or whole.code2wav
    for weight in vocoder.parameters():
        # As initialised, it is too quiet for 16 bits.
        if weight.ndim == 3:
            torch.nn.init.normal_(weight, std=0.7 * weight[0].numel() ** -0.5)
    voices = {
        name: {"bos_token": 271, "cond": torch.randn(1, 8), "ref_mel": torch.randn(1, 20, 80)}
        for name in ("Chelsie", "Ethan")
    }
    if family == "Qwen2_5Omni":
        torch.save(voices, folder / "spk_dict.pt")
    with TemporaryDirectory() as scratch:
        saved = load_file(_save(scratch, whole) / "model.safetensors")
        parts = ("talker.", "token2wav.", "code2wav.")
        return {key: value.clone() for key, value in saved.items() if key.startswith(parts)}


def tiny_omni(folder, *, version="2.5", thinker_only=False, speaks=False) -> Path:
    """Qwen2.5-Omni or Qwen3-Omni. As in the real ones, no generation setting names <|im_end|>."""
    import torch
    import transformers as t
    from safetensors.torch import load_file, save_file

    tokenizer = _tokenizer()
    number = tokenizer.convert_tokens_to_ids
    suffix = "index" if version == "2.5" else "id"
    thinker = {
        **{f"{k}_token_{suffix}": number(f"<|{k.upper()}|>") for k in ("image", "audio", "video")},
        "vision_start_token_id": number("<|vision_bos|>"),
        "audio_start_token_id": number("<|audio_bos|>"),
        "audio_end_token_id": number("<|audio_eos|>"),
        "text_config": {**_TEXT, **_MROPE, "tie_word_embeddings": False},
        "audio_config": {**_AUDIO, "output_dim": 32, "initializer_range": 0.2},
        "vision_config": dict(_VISION),
    }
    if version == "2.5":
        family, patch = "Qwen2_5Omni", 14
        thinker["vision_config"]["fullatt_block_indexes"] = [0]
    else:
        family, patch = "Qwen3OmniMoe", 16
        thinker["position_id_per_seconds"] = 13
        thinker["text_config"].update(num_experts=2, num_experts_per_tok=1, moe_intermediate_size=8)
        thinker["audio_config"]["downsample_hidden_size"] = 4
        thinker["vision_config"].update(deepstack_visual_indexes=[0], num_position_embeddings=16)
    speech = _speech_config(version, number) if speaks else {}
    config = getattr(t, f"{family}Config")(
        thinker_config=thinker, enable_audio_output=speaks, **speech
    )
    processor = getattr(t, f"{family}Processor")(
        image_processor=t.Qwen2VLImageProcessor(patch_size=patch),
        video_processor=t.Qwen2VLVideoProcessor(patch_size=patch),
        feature_extractor=t.WhisperFeatureExtractor(feature_size=128),
        tokenizer=tokenizer,
        chat_template=QWEN_TEMPLATE,
    )
    model = getattr(t, f"{family}ThinkerForConditionalGeneration")(config.thinker_config)
    folder = _save(folder, processor, model)
    if not thinker_only:
        # The published layout: thinker.{audio_tower,visual,model,lm_head} beside talker.*
        weights = {"talker.codec_head.weight": torch.zeros(2, 2)}
        if speaks:
            weights = _speech_weights(folder, family, config)
        for key, value in load_file(folder / "model.safetensors").items():
            key = key.removeprefix("thinker.").replace("model.language_model.", "model.")
            for tower in ("audio_tower.", "visual."):
                key = key.replace(f"model.{tower}", tower)
            weights[f"thinker.{key}"] = value
        save_file(weights, folder / "model.safetensors", {"format": "pt"})
        config.enable_audio_output = True
        config.save_pretrained(folder)
    return folder


def tiny_qwen2_audio(folder) -> Path:
    import transformers as t

    tokenizer = _tokenizer()
    config = t.Qwen2AudioConfig(
        audio_config=dict(_AUDIO),
        text_config={"model_type": "qwen2", **_TEXT},
        audio_token_index=tokenizer.audio_token_id,
    )
    processor = t.Qwen2AudioProcessor(t.WhisperFeatureExtractor(feature_size=128), tokenizer)
    return _save(folder, processor, t.Qwen2AudioForConditionalGeneration(config))


def tiny_qwen_vl(folder, template=QWEN_TEMPLATE) -> Path:
    """Qwen2.5-VL."""
    import transformers as t

    tokenizer = _tokenizer()
    config = t.Qwen2_5_VLConfig(
        text_config={**_TEXT, **_MROPE, "bos_token_id": None, "eos_token_id": None},
        vision_config={**_VISION, "fullatt_block_indexes": [0]},
        image_token_id=tokenizer.image_token_id,
        video_token_id=tokenizer.video_token_id,
        vision_start_token_id=tokenizer.vision_bos_token_id,
    )
    processor = t.Qwen2_5_VLProcessor(
        image_processor=t.Qwen2VLImageProcessor(),
        tokenizer=tokenizer,
        video_processor=t.Qwen2VLVideoProcessor(),
        chat_template=template,
    )
    return _save(folder, processor, t.Qwen2_5_VLForConditionalGeneration(config))


def tiny_detector(folder, error_bias: float = 0.0) -> Path:
    """The path of a FENSE detector checkpoint, whose BERT is in `folder / "bert"`.

    An `error_bias` of 20 makes it flag every caption, and -20 none.
    """
    import torch
    import transformers as t

    torch.manual_seed(0)
    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    config = t.BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.5,
    )
    tokenizer = t.BertTokenizer(vocab={word: number for number, word in enumerate(words)})
    base = _save(Path(folder, "bert"), config, tokenizer)
    model = torch.nn.ModuleDict({"encoder": t.BertModel(config), "clf": torch.nn.Linear(16, 6)})
    weights = model.state_dict()
    weights["clf.bias"][-1] += error_bias
    weights["encoder.embeddings.position_ids"] = torch.arange(512)[None]
    path = Path(folder, "detector.ckpt")
    torch.save({"model_type": str(base), "num_classes": 6, "state_dict": weights}, path)
    return path
