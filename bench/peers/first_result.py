"""The program whose start-up is timed: first_result.py ENGINE THREADS MODEL FOLDER NAME...

It reads each named input from FOLDER, runs the model once and prints a line. Then it leaves the results in FOLDER.
"""

import sys

import numpy as np

engine, threads, model, folder, *names = sys.argv[1:]
feeds = {name: np.load(f"{folder}/{name}.npy") for name in names}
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

# getrusage's peak would start from the parent's.
with open("/proc/self/status") as status:  # noqa: PTH123 (importing pathlib would be timed)
    print(next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM")))
np.save(f"{folder}/result.npy", result)
