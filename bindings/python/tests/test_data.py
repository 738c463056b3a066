import gc
import threading
import weakref

import ndops
import numpy as np
import pytest
from ndops import Layout, Loader, Slot
from support import assert_close, assert_same, run_script, sample

X = np.arange(30, dtype=np.float32).reshape(10, 3)
Y = np.arange(10) % 4


@pytest.fixture
def reader():
    return ndops.memory_reader(X, Y)


def inputs_of(batches):
    return np.concatenate([batch.input for batch in batches])


def test_arrays_their_files_and_functions_give_the_same_samples(tmp_path):
    np.savez(tmp_path / "set.npz", x=X, y=Y)
    np.save(tmp_path / "r.npy", -X)
    for reader in [
        ndops.memory_reader(X, Y, -X),
        ndops.array_file_reader(tmp_path / "set.npz", responses=tmp_path / "r.npy", key="x", label_key="y"),
        ndops.function_reader(10, X.__getitem__, Y.__getitem__, lambda k: -X[k], class_count=4),
    ]:
        assert (len(reader), reader.class_count, reader.response_shape) == (10, 4, (3,))
        assert reader.sample_spec == (np.float32, (3,))
        batch = reader.batch([7, 2], Layout(decoder="response"))
        assert_same(batch.input, X[[7, 2]])
        assert_same(batch.decoder, -X[[7, 2]])
        assert_same(batch.target, Y[[7, 2]])
        assert_same(ndops.asarray(inputs_of(Loader(reader, batch_size=3, threads=2))), X)


def test_a_csv_file_gives_its_names_and_takes_lists_of_columns(tmp_path):
    (tmp_path / "a.csv").write_text('"size, cm";weight;age;kind\n1,5;2;9;cat\n3,25;4;8;bee\n')
    reader = ndops.csv_reader(tmp_path / "a.csv", label=-1, features=["size, cm", 3], dtype=np.float64)
    assert (reader.feature_names, reader.class_names) == (["size, cm", "age"], ["bee", "cat"])
    assert_same(reader.batch().input, [[1.5, 9], [3.25, 8]])
    assert reader.batch().target.tolist() == [1, 0]
    assert "separator" in ndops.csv_options()


def test_readers_compose(reader):
    merged = ndops.merge_features([reader, ndops.memory_reader(X[:, :1], scale=2)], ndops.memory_reader(None, Y))
    assert_same(merged.batch().input, np.hstack([X, 2 * X[:, :1]]))
    assert_same(ndops.merge_samples([reader.subset([9]), reader.subset(np.array([0, 0]))]).batch().input, X[[9, 0, 0]])
    training, validation = reader.split(0.3, seed=1)
    assert len(validation) == 3 and len(reader.split(0)[1]) == 0
    assert sorted(inputs_of([training.batch(), validation.batch()]).tolist()) == X.tolist()


def test_a_model_can_keep_a_readers_standardization(reader):
    fitted = reader.fit_standardization()
    expected = (X - X.mean(0)) / X.std(0)
    assert_close(reader.standardized(fitted).batch().input, expected)
    assert_close(fitted.attach(ndops.trace(lambda x: x * 2, ("float32", (None, 3))))(X), 2 * expected)


def test_slots_choose_columns_shapes_and_types(reader):
    batch = reader.batch([1], Layout(Slot("datum", [2, 0], (2, 1), "int32"), target="one_hot_label"))
    assert_same(batch.input, np.int32([[[5], [3]]]))
    assert batch.target.tolist() == [[0, 1, 0, 0]] and batch.decoder is None
    assert reader.batch([1], Layout(target="none")).target is None


def test_each_loop_is_the_next_epoch_and_its_batches_can_be_kept(reader):
    loader = Loader(reader, batch_size=3, shuffle=True, seed=5)
    first, second = list(loader), list(loader)
    assert len(loader) == 4 and [batch.rows for batch in first] == [3, 3, 3, 1]
    assert sorted(inputs_of(first).tolist()) == X.tolist() != inputs_of(first).tolist() != inputs_of(second).tolist()
    assert inputs_of(loader.epoch(0, 2)).tolist() == inputs_of(first[2:]).tolist()
    share = next(iter(Loader(reader, batch_size=3, rank=1, processes=2, copy=False)))
    assert (share.rows, share.global_rows, share.input.tolist()) == (1, 3, [X[1].tolist()])


def test_transforms_apply_only_in_training_and_whatever_the_threads(reader):
    def negate(sample, key):
        sample *= -1

    layout = Layout(transforms=[negate, lambda sample, key: sample[::-1] + np.float32(key % 1000 * 100)])
    assert inputs_of(Loader(reader, layout)).tolist() == X.tolist()
    results = [inputs_of(Loader(reader, layout, batch_size=2, is_training=True, threads=n)) for n in (0, 3)]
    assert results[0].tolist() == results[1].tolist()
    assert (results[0] % 100).tolist() == (-X[:, ::-1] % 100).tolist() and len(set(results[0][:, 0] // 100)) > 5


def test_what_a_transform_raises_on_another_thread_comes_with_its_own_batch(reader):
    def refuse(sample, key):
        if int(sample[0]) in (3, 6):
            raise KeyError(int(sample[0]))

    batches = iter(Loader(reader, Layout(transforms=[refuse]), batch_size=1, is_training=True, threads=3))
    next(batches)
    for value in (3, 6):
        with pytest.raises(KeyError, match=str(value)) as raised:
            next(batches)
        assert raised.traceback[-1].name == "refuse"
    assert len(list(batches)) == 7


def test_a_second_thread_is_refused_while_a_loader_is_in_use(reader):
    entered, may_leave = threading.Event(), threading.Event()

    def block(sample, key):
        entered.set()
        may_leave.wait()

    batches = iter(Loader(reader, Layout(transforms=[block]), is_training=True, threads=0))
    thread = threading.Thread(target=next, args=[batches])
    thread.start()
    entered.wait()
    try:
        with pytest.raises(ndops.Error, match="in use"):
            next(batches)
    finally:
        may_leave.set()
        thread.join()


@pytest.mark.parametrize(
    "derive",
    [
        lambda r: r.subset([4]),
        lambda r: r.subset([4]).split(0)[0],
        lambda r: r.subset([4]).standardized(ndops.Standardization(np.zeros(3), np.ones(3))),
        lambda r: ndops.merge_samples(iter([r.subset([4])])),
        lambda r: ndops.merge_features([r.subset([4])]),
        lambda r: ndops.merge_features([ndops.memory_reader(X[[4]])], r.subset([4])),
    ],
)
def test_a_function_lives_as_long_as_the_readers_and_loops_made_of_it(derive):
    def datum(index):
        return X[index]

    alive = weakref.ref(datum)
    batches = iter(Loader(derive(ndops.function_reader(10, datum, response=datum)), threads=0))
    del datum
    gc.collect()
    batch = next(batches)
    assert batch.input.tolist() == X[[4]].tolist()
    del batches
    assert alive() is None


def test_an_object_whose_methods_serve_its_own_reader_and_loader_is_collected():
    class Data:
        def __init__(self):
            self.reader = ndops.function_reader(10, self.datum)
            self.loader = Loader(self.reader, Layout(transforms=[self.negate]), batch_size=5, is_training=True)

        def datum(self, index):
            return X[index]

        def negate(self, sample, key):
            return -sample

    data = Data()
    gc.collect()
    assert inputs_of(data.loader).tolist() == (-X).tolist()
    alive = weakref.ref(data)
    del data
    gc.collect()
    assert alive() is None


def test_a_loader_can_be_dropped_by_its_own_transform_and_python_can_exit_during_one():
    script = """
        import threading, time, ndops
        reader, dropped, started = ndops.memory_reader(ndops.ones((1000, 2))), threading.Event(), threading.Event()
        def drop(sample, key):
            started.wait()
            kept.clear()
            dropped.set()
        kept = [ndops.Loader(reader, ndops.Layout(transforms=[drop]), is_training=True)]
        iter(kept[0])
        started.set()
        dropped.wait()
        slow = ndops.Layout(transforms=[lambda sample, key: time.sleep(0.01)])
        loader = ndops.Loader(reader, slow, batch_size=500, is_training=True, threads=2)
        iter(loader)
        print("done")
    """
    assert run_script(script) == "done\n"


def nested_loops(reader):
    loader = Loader(reader, batch_size=5)
    return [(a, b) for a in loader for b in loader]


def transformed(reader, transform):
    return reader.batch([0], Layout(transforms=[transform]), is_training=True)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda r: ndops.memory_reader(X, Y[:4]), "4"),
        (lambda r: ndops.array_file_reader("absent.npy"), "absent.npy"),
        (lambda r: ndops.csv_reader("a.csv", lable="y"), "lable"),
        (lambda r: ndops.csv_reader("a.csv", label={}), "must be a bool"),
        (lambda r: ndops.merge_features([r, X]), "must be an ndops.Reader"),
        (lambda r: ndops.merge_samples(r), "a list of readers"),
        (lambda r: ndops.function_reader(2, lambda k: sample(k + 1)).batch(), "shape \\[2\\].*\\[1\\]"),
        (lambda r: ndops.function_reader(2, lambda k: [0, 0.5][k]).batch(), "doesn't fit"),
        (lambda r: ndops.function_reader(3, float, int, class_count=2).batch(), "from 0 to 1, not 2"),
        (lambda r: ndops.function_reader(3, float, int), "class_count"),
        (lambda r: r.batch([10]), "out of range"),
        (lambda r: r.subset(Y > 1), "mask"),
        (lambda r: r.batch([0], Layout(target="labels")), "source must be one of"),
        (lambda r: transformed(r, lambda sample, key: sample[:1]), "keep a sample's shape"),
        (lambda r: transformed(r, lambda sample, key: list(Loader(r))), "can't use a loader"),
        (lambda r: Loader(r, batch_size=3, last_batch="refuse"), "last batch of 1"),
        (lambda r: Loader(r, batch_size=2.5), "whole number"),
        (nested_loops, "another loop"),
    ],
)
def test_misuse_is_named(reader, call, words):
    with pytest.raises(ndops.Error, match=words):
        call(reader)
