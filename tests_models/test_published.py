"""The models of zoo.py against ONNX Runtime, as imported and after conversion to .ndg."""

import functools
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import ndops
import numpy as np
import pytest
import support
import zoo
from feeds import TEXT_MODELS, next_feeds, prompt_feeds, sample_feeds

BATCHES = (1, 3)
LENGTHS = (7, 33, 128)
SIZES = [
    (name, batch, length)
    for name in zoo.MODELS
    for batch in BATCHES
    for length in (LENGTHS if name in TEXT_MODELS else [None])
]


@dataclass
class Engines:
    reference: object
    graphs: tuple


# The tests of one model follow each other, so only one model is in memory.
@functools.lru_cache(maxsize=1)
def engines(name):
    path = zoo.onnx_path(name)
    imported = ndops.load(path)
    with TemporaryDirectory() as folder:
        imported.save(Path(folder) / "model.ndg")
        converted = ndops.load(Path(folder) / "model.ndg")
    return Engines(support.session(path), (imported, converted))


def compare(name, feeds, description, report):
    expected = support.run_session(engines(name).reference, feeds)
    errors = []
    for graph in engines(name).graphs:
        actual = graph.run(feeds)
        assert list(actual) == list(expected)
        errors.append(max(support.relative_error(actual[output], expected[output]) for output in expected))
    report(zoo.MODELS[name].repository, description, *errors)
    assert max(errors) <= support.TOLERANCE
    for graph in engines(name).graphs:
        assert graph.plan(feeds).is_complete


@pytest.mark.parametrize(("name", "batch", "length"), SIZES)
def test_a_model_agrees_with_onnx_runtime_and_is_planned_whole(name, batch, length, report):
    description = f"batch {batch}" + (f", {length} tokens" if length else "")
    compare(name, sample_feeds(name, batch, length), description, report)


@pytest.mark.parametrize("batch", BATCHES)
def test_a_step_with_a_cache_agrees_with_onnx_runtime_and_is_planned_whole(batch, report):
    prompt = sample_feeds("distilgpt2", batch, 33)
    feeds = next_feeds(prompt, support.run_session(engines("distilgpt2").reference, prompt))
    compare("distilgpt2", feeds, f"batch {batch}, 1 token after 33 cached", report)


def generate(run, feeds, count):
    tokens = []
    for _ in range(count):
        feeds = next_feeds(feeds, run(feeds))
        tokens.append(feeds["input_ids"][:, 0])
    return np.stack(tokens, 1)


def test_distilgpt2_generates_the_same_32_tokens_with_its_cache():
    tokenizer = zoo.tokenizer("distilgpt2")
    tokenizer.enable_padding(direction="left")
    prompts = tokenizer.encode_batch(["The ferry left the harbour before dawn, and", "A good way to learn"])
    ids, mask = np.array([row.ids for row in prompts]), np.array([row.attention_mask for row in prompts])
    feeds = prompt_feeds(ids, mask)
    reference = functools.partial(support.run_session, engines("distilgpt2").reference)
    expected = generate(reference, feeds, 32)
    for graph in engines("distilgpt2").graphs:
        np.testing.assert_array_equal(generate(graph.run, feeds, 32), expected)

    # One pass over the whole text predicts the same, so the cache that both engines carried was a true one.
    whole = prompt_feeds(np.hstack([ids, expected]), np.hstack([mask, np.ones_like(expected)]))
    logits = np.asarray(engines("distilgpt2").graphs[0].run(whole, "logits")["logits"])
    np.testing.assert_array_equal(logits[:, -33:-1].argmax(-1), expected)
