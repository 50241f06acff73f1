"""Small transformers with random weights."""

import random

WORDS = [f"w{number}" for number in range(50)]
TEXTS = [" ".join(random.Random(length).choices(WORDS, k=length)) for length in range(0, 60, 3)]
LABELS = ["spam", "news", "essay"]


def save_model(folder, labels, kind="BertForSequenceClassification", dtype="float32", **settings):
    """A small BERT with random weights, which takes 64 tokens."""
    import torch
    import transformers

    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    tokenizer = transformers.BertTokenizer({word: place for place, word in enumerate(vocabulary)})
    tokenizer.model_max_length = 64
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 1024}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        id2label=dict(enumerate(labels)),
        initializer_range=0.2,
        **sizes | settings,
    )
    torch.manual_seed(0)
    getattr(transformers, kind)(config).to(getattr(torch, dtype)).save_pretrained(folder)
    return folder


def save_decoder(folder, **settings):
    """A small GPT-2 with one output, whose tokenizer has no padding token and adds no special ones."""
    import torch
    import transformers

    vocabulary = ["<|endoftext|>", "a", "Ġ", "b", "c", "d"]
    transformers.GPT2Tokenizer({word: place for place, word in enumerate(vocabulary)}, []).save_pretrained(
        folder
    )
    sizes = {"n_positions": 16, "n_embd": 8, "n_layer": 1, "n_head": 1}
    config = transformers.GPT2Config(vocab_size=6, num_labels=1, initializer_range=0.5, **sizes, **settings)
    torch.manual_seed(0)
    transformers.GPT2ForSequenceClassification(config).save_pretrained(folder)
    return folder
