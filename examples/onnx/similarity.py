"""Scores sentences against a question, with an ONNX model that it downloads from Hugging Face (90 MB).

It needs `pip install huggingface_hub 'tokenizers<1'`.
"""

import ndops
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

model = ndops.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
tokenizer = Tokenizer.from_pretrained("Xenova/all-MiniLM-L6-v2")
tokenizer.no_padding()


def embed(text: str) -> ndops.Array:
    t = tokenizer.encode(text)
    states = model.run({"input_ids": [t.ids], "attention_mask": [t.attention_mask], "token_type_ids": [t.type_ids]})
    mean = states["last_hidden_state"][0].mean(0)
    return mean / (mean @ mean) ** 0.5


question = embed("How do I keep bread from going stale?")
for answer in ["Store the loaf in a closed bag.", "The train leaves at noon.", "Cats sleep for most of the day."]:
    print(f"{float(question @ embed(answer)):5.2f}  {answer}")
