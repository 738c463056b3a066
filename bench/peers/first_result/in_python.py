"""What job.h describes, from Python, with the engine's name as a further first argument."""

# ruff: noqa: PTH123 (importing pathlib would be timed)

import sys

import numpy as np

engine, threads, model, folder = sys.argv[1:]
with open(f"{folder}/inputs.txt") as lines:
    feeds = {
        name: np.fromfile(f"{folder}/{name}", dtype).reshape(tuple(map(int, shape)))
        for name, dtype, *shape in map(str.split, lines)
    }
if engine == "ndops":
    import ndops

    ndops.set_num_threads(int(threads))
    graph = ndops.load(model)
    result = np.asarray(next(iter(graph.run(feeds).values())))
else:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(threads)
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    result = session.run(None, feeds)[0]
print(flush=True)

with open("/proc/self/status") as status:
    print(next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM")))
result.tofile(f"{folder}/result")
