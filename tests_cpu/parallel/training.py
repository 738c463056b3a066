"""What mpirun starts for run.sh's test of Python. With an argument, the last process raises in a callback."""

import sys

import ndops
import numpy as np

points = np.random.default_rng(0).normal(size=(41, 2))
labels = points[:, 0] * points[:, 1] > 0


def network(layers, x):
    return layers.dense("out", ndops.ops.tanh(layers.dense("hidden", x, 8)), 2)


def rate(step, _epoch):
    if len(sys.argv) > 1 and step == 3 and ndops.process_rank() == ndops.process_count() - 1:
        raise RuntimeError(sys.argv[1])
    return 0.1


def trained(*, data_parallel):
    model = ndops.build_model(network, ("float32", (None, 2)))
    trainer = ndops.Trainer(
        model, loss="cross_entropy", updater="sgd", learning_rate=rate, batch_size=8, data_parallel=data_parallel
    )
    trainer.fit(points, labels)
    return np.asarray(trainer.model()(points.astype("float32")))


assert ndops.process_count() > 1
np.testing.assert_allclose(trained(data_parallel=True), trained(data_parallel=False), atol=1e-5)
sys.stdout.write("passed\n")
