"""The reference engine, and the measure of agreement."""

import numpy as np
import onnxruntime

TOLERANCE = 1e-4


def session(path):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Its idle threads would spin while ndops runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def run_session(session, feeds):
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, feeds), strict=True))


def relative_error(actual, expected):
    """The norm of the difference over the norm of `expected`. Integers and booleans must be equal."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return 0.0
    assert np.isfinite(actual).all()
    difference = np.linalg.norm(actual.astype(np.float64) - expected)
    return float(difference / np.linalg.norm(expected.astype(np.float64))) if difference else 0.0
