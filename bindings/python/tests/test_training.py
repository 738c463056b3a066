import gc
import inspect
import io
import signal
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import ndops
import numpy as np
import pytest
from ndops import Layers, Layout, Trainer, _native, ops
from support import assert_close, assert_same, run_script, sample

X = np.random.default_rng(0).normal(size=(100, 4)).astype(np.float32)
Y = (X[:, 0] > 0) + (X[:, 1] > 0).astype(np.int64)


def classifier():
    def network(layers, x):
        hidden = ops.relu(layers.batch_norm("norm", layers.dense("hidden", x, 32)))
        return {"logits": layers.dense("out", layers.dropout(hidden, 0.1), 3), "features": hidden}

    return ndops.build_model(network, ("float32", (None, 4)), seed=3)


def line():
    return ndops.build_model(lambda layers, x: x * layers.parameter("w", (), "zeros"), ("float32", (None,)))


def bits_of(model):
    return {name: np.asarray(weight).tobytes() for name, weight in model.weights.items()}


def noisy_run(checkpoint, last_step=None):
    """Its weights depend on the updater's state, the order of the data, dropout and a transform's random numbers."""

    def rate(step, epoch):
        if step == last_step:
            signal.raise_signal(signal.SIGKILL)
        return 0.01 / (1 + epoch)

    options = {"epochs": 3, "batch_size": 16, "seed": 7, "checkpoint": checkpoint, "checkpoint_steps": 2}
    trainer = Trainer(classifier(), loss="cross_entropy", learning_rate=rate, **options)
    trainer.fit(X, Y, layout=Layout(transforms=[lambda x, key: x + 0.1 * ops.random_normal(shape=(4,))]))
    return trainer


def test_a_killed_run_resumes_in_a_new_process_to_the_bits_of_an_unbroken_one(tmp_path):
    file = tmp_path / "run.ndg"
    start = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); from test_training import noisy_run; "
    killed = subprocess.run([sys.executable, "-c", start + "noisy_run(sys.argv[1], 11)", file], check=False)
    assert killed.returncode == -signal.SIGKILL
    halfway = bits_of(ndops.load(file))
    # Were it to start again, it would be killed at step 0.
    run_script(start + "noisy_run(sys.argv[1], 0).model().save(sys.argv[2])", file, tmp_path / "resumed.ndg")
    unbroken = bits_of(noisy_run(None).model())
    assert bits_of(ndops.load(tmp_path / "resumed.ndg")) == unbroken
    assert halfway["out.weight"] != unbroken["out.weight"]


def test_steps_go_on_from_a_checkpoint(tmp_path):
    first, second = (Trainer(classifier(), loss="cross_entropy") for _ in range(2))
    first.step(x=X, target=Y)
    first.save_checkpoint(tmp_path / "step.ndg")
    second.load_checkpoint(tmp_path / "step.ndg")
    assert first.step({"x": X, "target": Y}) == second.step(x=X, target=Y)
    assert second.steps_done == 2 and bits_of(first.model()) == bits_of(second.model())


def test_fit_learns_from_arrays_and_reports_each_epoch(tmp_path):
    trainer = Trainer(classifier(), loss="cross_entropy", learning_rate=0.02, epochs=30, metrics_file=tmp_path / "m")
    shown = io.StringIO()
    results = trainer.fit(X[:80].astype(float), Y[:80], validation=(X[80:], Y[80:]), progress=ndops.progress_bar(shown))
    assert [result.epoch for result in results] == list(range(1, 31)) and trainer.steps_done == 90
    assert results[-1].validation.accuracy > 0.75 and results[-1].learning_rate == 0.02
    assert results[-1].validation == trainer.evaluate(X[80:], Y[80:])
    assert trainer.evaluate({"x": X[80:], "target": Y[80:]}).loss == pytest.approx(results[-1].validation.loss)
    assert shown.getvalue().splitlines()[-1].startswith("epoch 30/30 [####")
    assert len((tmp_path / "m").read_text().splitlines()) == 31
    assert trainer.model().weight_infos["norm.running_mean"].role == "statistic"


@pytest.mark.parametrize("target", [[2, 4], [-2, -4], [2.0, 4.0]])
@pytest.mark.parametrize("loss", ["mse", lambda output, target: (output - target) ** 2])
def test_a_step_of_regression_is_the_one_worked_by_hand(target, loss):
    trainer = Trainer(line(), loss=loss, updater="sgd", learning_rate=0.1)
    [result] = trainer.fit([1.0, 2.0], target)
    assert result.training.loss == 10 and result.validation is None
    assert result.training.accuracy is None or callable(loss)  # which takes integers for classes
    assert_close(trainer.model().weights["w"], np.float32(target[0] / 2))


def test_a_loaded_graph_is_fine_tuned_under_a_new_head(tmp_path):
    classifier().save(tmp_path / "base.ndg")
    base = ndops.load(tmp_path / "base.ndg")
    model = ndops.build_model(
        lambda layers, x: layers.dense("head", base.run(x, "features")["features"], 2), ("float32", (None, 4))
    )
    options = {"frozen": ["hidden.*", "norm.bias"], "frozen_statistics": True, "epochs": 20, "learning_rate": 0.03}
    trainer = Trainer(model, loss="cross_entropy", **options)
    assert trainer.fit(X, X[:, 2] > 0)[-1].training.accuracy > 0.9
    before, after = bits_of(model), bits_of(trainer.model())
    assert {name for name in before if before[name] != after[name]} == {"head.weight", "head.bias", "norm.weight"}


def test_the_progress_function_can_use_the_trainer_and_stop_it():
    whole, stopped = (Trainer(classifier(), loss="cross_entropy", epochs=4) for _ in range(2))
    seen = []

    def watch(progress):
        with pytest.raises(ndops.Error, match="in use"):
            stopped.step(x=X, target=Y)
        if progress.ends_epoch:
            seen.append((progress.epoch, stopped.steps_done, stopped.evaluate(X, Y).loss < 9, stopped.model()))
        return not (progress.ends_epoch and progress.epoch == 2)

    assert len(stopped.fit(X, Y, progress=watch)) == 2
    assert [item[:3] for item in seen] == [(1, 4, True), (2, 8, True)]
    assert len(stopped.fit(X, Y)) == len(whole.fit(X, Y)) == 4
    assert bits_of(stopped.model()) == bits_of(whole.model()) != bits_of(seen[-1][3])


@pytest.mark.parametrize("place", ["progress", "learning_rate", "loss", "transform", "reader"])
def test_what_a_callback_raises_comes_out_of_fit_as_itself(place):
    error = LookupError("mine")

    def fail(*arguments):
        raise error

    trainer = Trainer(classifier(), **{"loss": "cross_entropy"} | ({place: fail} if place[0] == "l" else {}))
    reader = ndops.function_reader(9, lambda k: fail() if place == "reader" and k else X[k], Y.item, class_count=3)
    layout = Layout(transforms=[fail] if place == "transform" else [])
    with pytest.raises(LookupError) as raised:
        trainer.fit(reader, layout=layout, progress=place == "progress" and fail)
    assert raised.value is error
    assert trainer.steps_done == (place == "progress")


def test_ctrl_c_stops_fit_and_a_fit_on_a_daemon_thread_lets_python_exit():
    script = """
        import os, signal, threading, ndops
        model = ndops.build_model(lambda layers, x: layers.dense("d", x, 1), ("float32", (None, 1)))
        x, trainer = ndops.ones((64, 1)), ndops.Trainer(model, loss="mse", epochs=10**9)
        def interrupt_once_fitting():
            while True:  # This runs only if fit releases the GIL.
                try:
                    trainer.steps_done
                except ndops.Error:
                    return os.kill(os.getpid(), signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt_once_fitting).start()
        try:
            trainer.fit(x, x)
        except KeyboardInterrupt:
            print(trainer.steps_done > 0)
        running = threading.Event()
        options = {"layout": ndops.Layout(transforms=[lambda sample, key: running.set()])}
        threading.Thread(target=trainer.fit, args=(x, x), kwargs=options, daemon=True).start()
        running.wait()
    """
    assert run_script(script) == "True\n"


def test_a_second_thread_is_refused_during_fit():
    trainer, messages = Trainer(classifier(), loss="cross_entropy"), []

    def intrude():
        with pytest.raises(ndops.Error) as raised:
            trainer.model()
        messages.append(str(raised.value))

    def start_intruder(progress):
        thread = threading.Thread(target=intrude)
        thread.start()
        thread.join()

    trainer.fit(X, Y, progress=start_intruder)
    assert "in use" in messages[0]


def test_a_trainer_whose_function_refers_to_it_is_collected():
    def make():
        trainer = Trainer(line(), loss="mse", learning_rate=lambda step, epoch: id(trainer) * 0.0)
        return weakref.ref(trainer)

    alive = make()
    gc.collect()
    assert alive() is None


def test_each_kind_of_layer_has_a_method_with_its_parameters_and_defaults():
    for kind in _native.layer_kinds():
        parameters = inspect.signature(getattr(Layers, kind["name"])).parameters
        assert parameters.keys() - {"self", "name"} == {item["name"] for item in kind["inputs"] + kind["arguments"]}
        for argument in kind["arguments"]:
            expected = inspect.Parameter.empty if argument["is_required"] else argument["default"]
            default = parameters[argument["name"]].default
            assert (argument["choices"].index(default) if argument["choices"] else default) == expected or (
                (default,) == expected
            )


def test_layers_take_their_arguments_and_share_weights_by_name():
    layers, images, steps = Layers(1), sample((2, 4, 6, 6)), sample((2, 5, 4))
    assert layers.conv("c", images, 8, (3, 1), stride=np.int64(2), padding="same").shape == (2, 8, 3, 3)
    assert layers.group_norm("g", images, 2).shape == layers.batch_norm("b", images).shape == images.shape
    assert [part.shape for part in layers.lstm("l", steps, 3, lengths=[5, 2])] == [(2, 5, 3), (2, 3), (2, 3)]
    assert layers.attention("a", steps, 2, context=steps[:, :3]).shape == steps.shape
    assert layers.layer_norm("n", steps).shape == layers.rms_norm("r", steps).shape == steps.shape
    assert_same(layers.embedding("e", [1], 3, 2, dtype=np.float64, initializer="ones"), [[1.0, 1.0]])
    assert_close(layers.dense("d", X, 1, bias=False, initializer="ones"), X.sum(1, keepdims=True))
    assert_same(layers.parameter("p", 3, "normal"), layers.parameter("p", 3, "normal"))
    assert_same(layers.dropout(X, 0.5), X)


def test_the_options_are_described():
    assert "adam" in Trainer.describe_options()["updater"]


def test_one_process_trains_alone():
    assert (ndops.process_rank(), ndops.process_count()) == (0, 1)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Trainer(line(), loss="mse", epoch=3), "no training option 'epoch'"),
        (lambda: Trainer(line(), loss="mse", batch_size=0), "at least 1"),
        (lambda: Trainer("model.ndg"), "must be an ndops.Graph"),
        (lambda: Trainer(line()), "no loss"),
        (lambda: Trainer(line(), loss="mse").fit([1.0]), "neither labels nor responses"),
        (lambda: Trainer(line(), loss="mse").fit(ndops.memory_reader(X), Y), "its own targets"),
        (lambda: Trainer(line(), loss="mse").step(x=[1.0]), "no 'target'"),
        (lambda: Trainer(line(), loss="mse", learning_rate=lambda *_: -1).fit([1.0], [1.0]), "at least 0"),
        (lambda: Trainer(line(), loss="mse", learning_rate=lambda *_: None).fit([1.0], [1.0]), "must be a number"),
        (lambda: Layers().dense("d", X, 2, initializer="best"), "best"),
        (lambda: Layers().dense("d", None, 2), "'x'"),
    ],
)
def test_misuse_is_named(call, words):
    with pytest.raises(ndops.Error, match=words):
        call()
