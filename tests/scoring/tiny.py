"""Tiny models with a real tokenizer, and references that share no code with the package."""

import random
from functools import cache

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

WORDS = ("Yes", "No", "Not sure at all", "Not sure really")
INSTRUCTION = "Decide whether the review below praises the food. Answer Yes or No. " * 2
TEMPLATE = INSTRUCTION + "\nReview: {{ text }}\nAnswer:"
CHAT = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
_VOCABULARY = ("the food", "was cold", "good", "slow service", "loved", "never", "warm bread")
_SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 256,
    "num_local_experts": 4,
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 16,
    "ffn_dim": 48,
    "word_embed_proj_dim": 32,
    "d_kv": 8,
    "d_ff": 48,
    "num_decoder_layers": 2,
    "decoder_layers": 2,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 48,
}


def texts(n, seed=0):
    rng = random.Random(seed)
    return [" ".join(rng.choices(_VOCABULARY, k=rng.randint(1, 20))) + f" {i}" for i in range(n)]


@cache
def _trained():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=["<s>", "<pad>", "</s>", "<mask>", "<|start|>", "<|end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(
        [TEMPLATE, *_VOCABULARY, *texts(9), "Yes", "No", " Not sure"], trainer
    )
    return tokenizer.to_str()


def tokenizer(around="<s> $A", chat=None):
    trained = Tokenizer.from_str(_trained())
    trained.post_processor = processors.TemplateProcessing(
        single=around, special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    names = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "mask_token": "<mask>"}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=trained, chat_template=chat, **names
    )


def save_model(folder, model_type="llama", *, chat=None, seed=0, **settings):
    if model_type == "diffusion_gemma":
        return _save_diffusion_model(folder, chat=chat, **settings)
    auto, around = {
        "t5": (transformers.AutoModelForSeq2SeqLM, "$A </s>"),
        "bart": (transformers.AutoModelForSeq2SeqLM, "<s> $A </s>"),
        "roberta": (transformers.AutoModelForMaskedLM, "<s> $A </s>"),
        "bert": (transformers.AutoModelForMaskedLM, "<s> $A </s>"),
    }.get(model_type, (transformers.AutoModelForCausalLM, "<s> $A"))
    words = tokenizer(around, chat)
    words.save_pretrained(folder)
    defaults = transformers.AutoConfig.for_model(model_type)
    sizes = {name: size for name, size in _SIZES.items() if hasattr(defaults, name)}
    ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "vocab_size": len(words)}
    if defaults.is_encoder_decoder:
        ids["decoder_start_token_id"] = 2
    config = transformers.AutoConfig.for_model(model_type, **sizes | ids | settings)
    return save_with_random_weights(auto, config, folder, seed)


def _save_diffusion_model(folder, *, chat=None, canvas_length=24, **settings):
    """With the published model's thought channel, sliding layers and experts, and no mask token."""
    words = tokenizer(chat=chat)
    words.add_tokens(["<|channel>", "<channel|>"], special_tokens=True)
    words.mask_token = None
    words.save_pretrained(folder)
    names = [*list(_SIZES)[:7], "num_experts", "moe_intermediate_size"]
    text = {name: _SIZES[name] for name in names} | {"vocab_size": len(words), "top_k_experts": 2}
    text |= {"global_head_dim": 16, "sliding_window": 40}
    text |= {"layer_types": ["sliding_attention", "full_attention"]}
    vision = {name: _SIZES[name] for name in names[:6]} | {"position_embedding_size": 4}
    config = transformers.DiffusionGemmaConfig(
        text_config=text | settings,
        vision_config=vision | {"model_type": "gemma4_vision"},
        canvas_length=canvas_length,
    )
    return save_with_random_weights(transformers.AutoModelForImageTextToText, config, folder)


def save_with_random_weights(auto, config, folder, seed=0):
    torch.manual_seed(seed)
    model = auto.from_config(config)
    with torch.no_grad():  # the usual tiny weights would make every position look alike
        for weights in model.parameters():
            if weights.dim() > 1:
                weights.normal_(0, 0.25)
    model.save_pretrained(folder)
    return str(folder)


@cache
def load(name, auto):
    model = getattr(transformers, auto).from_pretrained(name, dtype=torch.float32).eval()
    return model, transformers.AutoTokenizer.from_pretrained(name)


def _readouts(logits, tokens):
    each = logits.log_softmax(-1)[range(len(tokens)), tokens].tolist()
    return [sum(each), sum(each) / len(each), each[0]]


@torch.no_grad()
def causal_reference(name, prompt, words, *, chat=False, end="", auto="AutoModelForCausalLM"):
    model, words_of = load(name, auto)
    if chat:
        messages = [{"role": "user", "content": prompt}]
        prompt = words_of.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    n_context = len(words_of(prompt, add_special_tokens=not chat).input_ids)
    scores = []
    for word in words:
        whole = prompt + ("" if chat else " ") + word + end
        ids = words_of(whole, add_special_tokens=not chat).input_ids
        logits = model(torch.tensor([ids]), use_cache=False).logits[0]
        scores.append(_readouts(logits[n_context - 1 : -1], ids[n_context:]))
    return np.array(scores).T


@torch.no_grad()
def encoder_decoder_reference(name, prompt, words):
    model, words_of = load(name, "AutoModelForSeq2SeqLM")
    scores = []
    for word in words:
        target = words_of(word).input_ids[:-1]
        given = int(target[0] == words_of.bos_token_id)
        inputs = torch.tensor([words_of(prompt).input_ids])
        logits = model(inputs, labels=torch.tensor([target])).logits[0]
        scores.append(_readouts(logits[given:], target[given:]))
    return np.array(scores).T


@torch.no_grad()
def masked_reference(name, prompt, words, after=""):
    model, words_of = load(name, "AutoModelForMaskedLM")
    scores = []
    for word in words:
        ids = words_of(f"{prompt} {word}{after}").input_ids
        start = len(words_of(prompt).input_ids) - 1
        label = words_of(f" {word}", add_special_tokens=False).input_ids
        ids[start : start + len(label)] = [words_of.mask_token_id] * len(label)
        logits = model(torch.tensor([ids])).logits[0]
        scores.append(_readouts(logits[start : start + len(label)], label))
    return np.array(scores).T


def forget_models():
    load.cache_clear()
