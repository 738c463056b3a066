"""Inputs for the models of zoo.py, as dicts of NumPy arrays."""

import numpy as np
import zoo

TEXT_MODELS = ("minilm", "distilgpt2")
TEXT = (
    "The ferry left the harbour before dawn, with a load of timber, two tractors and a single passenger. By the time "
    "the sun was up the wind had turned, and the captain, who had crossed this strait for thirty years, went the long "
    "way round the islands. "
)


def _padded_text(name, batch, length):
    """Tokens and their mask. Every row after the first ends in padding, each in more than the one before."""
    tokens = zoo.tokenizer(name)
    tokens.no_padding()
    ids = np.array(tokens.encode(TEXT).ids, np.int64)
    rows = np.stack([np.resize(np.roll(ids, -7 * row), length) for row in range(batch)])
    mask = np.arange(length) < length - np.arange(batch)[:, None] * length // (batch + 1)
    return rows * mask, mask.astype(np.int64)


def sample_feeds(name, batch, length=None):
    """Inputs for a model of the zoo. The language model starts with an empty cache."""
    if name not in TEXT_MODELS:
        return {"images": np.random.default_rng(batch).standard_normal((batch, 3, 224, 224), np.float32)}
    ids, mask = _padded_text(name, batch, length)
    if name == "minilm":
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    return prompt_feeds(ids, mask)


def prompt_feeds(ids, mask):
    empty = np.zeros((len(ids), 12, 0, 64), np.float32)
    past = {f"past.{layer}.{part}": empty for layer in range(6) for part in ("key", "value")}
    return {"input_ids": ids, "attention_mask": mask, "position_ids": (mask.cumsum(1) - 1).clip(0), **past}


def next_feeds(feeds, results):
    """The language model's next step: the likeliest token of each row, and the cache that the last step gave."""
    ids = np.asarray(results["logits"])[:, -1:].argmax(-1)
    return {
        "input_ids": ids,
        "attention_mask": np.hstack([feeds["attention_mask"], np.ones_like(ids)]),
        "position_ids": feeds["position_ids"][:, -1:] + 1,
        **{name: results[name.replace("past", "present")] for name in feeds if name.startswith("past.")},
    }
