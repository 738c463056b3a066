"""docs/onnx.md says what the importer does."""

import ndops
import onnx
from onnx_support import MANUAL, load, make_model, node, sample


def refusal(op_type, opset):
    """Why a model with that operator is refused, or nothing."""
    try:
        load(make_model([node(op_type, ["x"], ["y"])], {"x": sample(1)}, {"y": None}, opset=opset))
    except ndops.Error as error:
        return str(error) if error.code == ndops.ErrorCode.NOT_FOUND else ""
    return ""


def test_the_manual_lists_the_operators_that_are_supported_and_the_others():
    newest = onnx.defs.onnx_opset_version()
    names = sorted({schema.name for schema in onnx.defs.get_all_schemas() if schema.domain == ""})
    refused = [name for name in names if refusal(name, newest)]
    supported = [name for name in names if name not in refused]
    manual = " ".join(MANUAL.read_text().split())
    assert f"Supported: {', '.join(supported)}." in manual
    assert f"Not supported: {', '.join(refused)}." in manual
    assert f"{len(supported)} of the {len(names)} operators" in manual
    assert f"opsets 9 to {newest}" in manual


def test_every_version_from_opset_9_on_is_supported():
    newest = onnx.defs.onnx_opset_version()
    too_old = {
        schema.name
        for schema in onnx.defs.get_all_schemas_with_history()
        if schema.domain == ""
        and refusal(schema.name, max(schema.since_version, 9))
        and not refusal(schema.name, newest)
    }
    assert too_old == set()
