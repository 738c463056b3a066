"""The example that goes from download to answer."""

import runpy

import numpy as np
import support
import zoo


def test_the_example_prints_the_scores_that_onnx_runtime_gives(capsys):
    runpy.run_path(str(zoo.HERE.parent / "examples/onnx/similarity.py"))
    lines = [line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()]
    with capsys.disabled():
        print("", *(f"{score:>5}  {answer}" for score, answer in lines), sep="\n")

    session, tokenizer = support.session(zoo.onnx_path("minilm")), zoo.tokenizer("minilm")
    tokenizer.no_padding()

    def embed(text):
        ids = np.array([tokenizer.encode(text).ids])
        feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(None, feeds)[0][0].mean(0)
        return mean / np.linalg.norm(mean)

    question = embed("How do I keep bread from going stale?")
    scores = [float(score) for score, _ in lines]
    np.testing.assert_allclose(scores, [question @ embed(answer) for _, answer in lines], atol=0.0051)
    assert "loaf" in lines[np.argmax(scores)][1]
