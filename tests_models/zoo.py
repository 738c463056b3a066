"""Published models as ONNX files, fetched from Hugging Face and exported on first use. It needs no ndops.

Usage: python zoo.py [NAME...] prints the path of each model's file.
"""

import hashlib
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ndops" / "models"


@dataclass(frozen=True)
class Model:
    repository: str
    # The function of export.py that writes the file, and with which exporter. None if the repository has the file.
    recipe: str | None = None
    exporter: str | None = None


MODELS = {
    "resnet18": Model("timm/resnet18.a1_in1k", "timm_classifier", "torchscript"),
    "resnet50": Model("timm/resnet50.a1_in1k", "timm_classifier", "dynamo"),
    "minilm": Model("Xenova/all-MiniLM-L6-v2"),
    "vit": Model("google/vit-base-patch16-224", "transformers_classifier", "torchscript"),
    "distilgpt2": Model("distilbert/distilgpt2", "language_model", "dynamo"),
}


def export_folder():
    """Other recipes or other versions of the packages get another folder, so that no stale export is used."""
    sources = b"".join((HERE / name).read_bytes() for name in ("export.py", "requirements.txt"))
    return CACHE / hashlib.sha256(sources).hexdigest()[:12]


def onnx_path(name, exporter=None):
    """The model's file. `exporter` overrides the usual one."""
    model = MODELS[name]
    if model.recipe is None:
        return Path(hf_hub_download(model.repository, "onnx/model.onnx"))
    exporter = exporter or model.exporter
    path = export_folder() / f"{name}.{exporter}.onnx"
    if not path.exists():
        # Importing PyTorch takes seconds, which those who find the file needn't pay.
        import export

        print(f"Exporting {model.repository} with the {exporter} exporter", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            unfinished = Path(folder) / path.name
            getattr(export, model.recipe)(model.repository, unfinished, exporter)
            unfinished.replace(path)
    return path


def tokenizer(name):
    from tokenizers import Tokenizer

    return Tokenizer.from_file(hf_hub_download(MODELS[name].repository, "tokenizer.json"))


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - MODELS.keys():
        sys.exit(f"There is no model '{min(unknown)}'. The models are {', '.join(MODELS)}.")
    for name in sys.argv[1:] or MODELS:
        print(onnx_path(name), flush=True)
