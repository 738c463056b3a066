#include <zip.h>
#include <zlib.h>

#include "faults/allocation_sweep.h"
#include "faults/models.h"

namespace ndops::test {
namespace {

class OutOfMemory : public testing::Test {
 protected:
  static void sweep(const Scenario& scenario) { expect_to_survive_allocation_failures(scenario); }

  void sweep_loading(const std::filesystem::path& model, const NDArray& input) const {
    sweep({[&] {
      const Graph graph = Graph::load(model);
      Arrays results = graph.run({input});
      results.push_back(bytes_of(graph.to_dot()));
      return results;
    }});
  }

  void sweep_saving(const std::function<void()>& save, bool uses_libzip = false) const {
    sweep({.call =
               [&] {
                 save();
                 return Arrays();
               },
           .before = [&] { write_file(path, "old"); },
           .is_unharmed = [&] { return read_file(path) == "old" && folder.entries().size() == 1; },
           .effects = [&] { return Arrays{bytes_of(read_file(path))}; },
           .uses_libzip = uses_libzip});
  }

  /// A graph keeps the names of a failed plan's parts until it next tidies up, or goes.
  static std::function<Arrays()> dropping_plans_of(Graph& graph) {
    return [&graph] {
      graph = graph.with_options({});
      return Arrays();
    };
  }

  static Arrays all_batches(const ReaderPtr& reader, int threads) {
    Loader loader(reader, {.target = {Slot::Source::kLabel}}, {.batch_size = 2, .shuffle = true, .threads = threads});
    Arrays batches;
    while (const Batch* const batch = loader.next())
      batches.append(Arrays{batch->input().dup(), batch->target().dup()});
    return batches;
  }

  const ScopedThreadCount alone{1};
  const TempDir folder;
  const std::filesystem::path path = folder / "file";
  const NDArray x = noise({6, 4});
  const NamedArrays batch = {{"x", x}, {"target", classes_of(x)}};
  const TrainOptions training = {.loss = "cross_entropy", .epochs = 2, .batch_size = 3, .loader_threads = 0};
};

TEST_F(OutOfMemory, InPrimitives) {
  const NDArray line = noise({3000});
  sweep({[&] {
    set_seed(1);
    return Arrays{x + x.transpose().dup().transpose(),
                  reduce_sum(x, {0}),
                  sort(line),
                  argsort(x),
                  cumsum(x, 1),
                  concat({x, x}),
                  matmul(x, x.transpose()),
                  random_normal({5}),
                  bytes_of(to_string(x))};
  }});
}

TEST_F(OutOfMemory, LeavesAnArrayThatWasToBeWrittenAsItWas) {
  const NDArray target = x.dup();
  const std::vector<float> values = x.to_vector<float>();
  sweep({.call =
             [&] {
               find_op("softmax").call({target(Slice{.step = -1})}, {}, {target});
               return Arrays();
             },
         .is_unharmed = [&] { return target.to_vector<float>() == values; },
         .effects = [&] { return Arrays{target}; }});
}

TEST_F(OutOfMemory, InBorrowingMemoryDoesntRunTheDeleter) {
  float element = 1;
  int releases = 0;
  const ShapeInfo layout(kFloat32, Dims::filled(20, 1));
  sweep({.call =
             [&] {
               NDArray::wrap(&element, layout, [&] { ++releases; });
               return Arrays();
             },
         .is_unharmed = [&] { return releases == 0; }});
  sweep({[&] { return Arrays{NDArray::empty_pinned({0}, kFloat32, Device{})}; }});
}

TEST_F(OutOfMemory, InComposites) {
  const NDArray image = noise({1, 2, 6, 6});
  const NDArray filter = noise({3, 3, 2, 2});
  sweep({[&] { return Arrays{gelu(layer_norm(x, x[0])), maxpool2d(conv2d(image, filter)), reduce_variance(x)}; }});
}

TEST_F(OutOfMemory, InLinearAlgebra) {
  const NDArray square = x(Slice{0, 4}).as_type(kFloat64);
  sweep({[&] { return Arrays{matrix_inverse(square), svd(square).s, matmul(square, square)}; }});
}

TEST_F(OutOfMemory, InGradients) {
  sweep({[&] { return Arrays{grad([](const NDArray& a) { return reduce_sum(softmax(a) * a); })(x)}; }});
}

TEST_F(OutOfMemory, OnHelperThreads) {
  const NDArray large = noise({256, 512});
  sweep({.call =
             [&] {
               return Arrays{sort(large), matmul(large, large.transpose()), gelu(large), argsort(large(Slice{0, 64}))};
             },
         .threads = 3});
}

TEST_F(OutOfMemory, InTracing) {
  sweep({.call =
             [&] {
               looping_model().save(path);
               return Arrays();
             },
         .effects = [&] { return Arrays{bytes_of(read_file(path))}; }});
}

TEST_F(OutOfMemory, InPlanningAndRunning) {
  Graph graph = looping_model();
  sweep({.call = [&] { return graph.run({x}); }, .effects = dropping_plans_of(graph)});
}

TEST_F(OutOfMemory, InAWarmRunAfterAWeightHasChanged) {
  const NDArray w = noise({4, 32});
  const Graph graph =
      Graph::trace({{"x", kFloat32, {-1, 4}}}, {"y"}, [&](ArraySpan in) { return Arrays{relu(matmul(in[0], w * 2))}; });
  graph.run({x});
  w.assign(3);
  sweep({[&] { return graph.run({x}); }});
}

TEST_F(OutOfMemory, InAGraphOfGradients) {
  const Graph graph = classifier();
  sweep({[&] { return graph.gradients("logits").run({x}); }});
}

TEST_F(OutOfMemory, InLoadingAnNdgFile) {
  classifier().save(path);
  sweep_loading(path, x);
}

TEST_F(OutOfMemory, InReadingWeightsAsTheyAreNeeded) {
  const NDArray w = NDArray::ones({1100, 1024});
  const NDArray v = NDArray::ones({1024, 1024});
  Graph::trace({{"x", kFloat32, {2, 1100}}}, {"y"}, [&](ArraySpan in) {
    return Arrays{matmul(matmul(in[0], w), v)};
  }).save(path);
  const Graph graph = Graph::load(path);
  const NDArray rows = NDArray::ones({2, 1100});
  sweep({.call = [&] { return graph.run({rows}); }, .threads = 2});
}

TEST_F(OutOfMemory, InLoadingAnOnnxFile) { sweep_loading(SMALL_MODELS "/affine.onnx", NDArray::ones({1, 2})); }

TEST_F(OutOfMemory, InLoadingASameDiffFile) { sweep_loading(SMALL_MODELS "/perceptron.fb", NDArray::ones({1, 2})); }

TEST_F(OutOfMemory, InLoadingASameDiffArchive) {
  // Version 1, an empty manifest, and the graph at byte 32.
  std::string container = "SDNB" + std::string(28, '\0') + read_file(SMALL_MODELS "/scaling.fb");
  container[7] = 1;
  container[31] = 32;
  zip_t* const archive = zip_open(path.c_str(), ZIP_CREATE, nullptr);
  ASSERT_EQ(zip_file_add(archive, "model", zip_source_buffer(archive, container.data(), container.size(), 0), 0), 0);
  ASSERT_EQ(zip_close(archive), 0);
  sweep({.call = [&] { return values_of(Graph::load(path).weights()); }, .uses_libzip = true});
}

TEST_F(OutOfMemory, InLoadingNumPysFiles) {
  save_npy(path, x);
  sweep({[&] { return Arrays{load_npy(path)}; }});
  save_npz(path, batch, true);
  sweep({.call = [&] { return values_of(load_npz(path)); }, .uses_libzip = true});
}

TEST_F(OutOfMemory, InReadingIdxAndNpyFiles) {
  const std::string idx("\0\0\x08\x02\0\0\0\x06\0\0\0\x01uvwxyz", 18);
  gzFile packed = gzopen(path.c_str(), "wb");
  ASSERT_EQ(gzwrite(packed, idx.data(), idx.size()), idx.size());
  ASSERT_EQ(gzclose(packed), Z_OK);
  save_npy(folder / "labels.npy", batch.at("target"));
  const ReaderPtr reader = array_file_reader(path, {.labels = folder / "labels.npy"});
  sweep({[&] { return all_batches(reader, 0); }});
}

TEST_F(OutOfMemory, InReadingACsvFile) {
  write_file(path, small_table());
  CsvOptions options;
  options.set("label", "kind");
  options.set("features", "size");
  csv_reader(path, options)->load();  // glibc reads its list of encodings once, and keeps half of it if that fails
  const ReaderPtr reader = csv_reader(path, options);
  sweep({[&] { return all_batches(reader, 0); }});
}

TEST_F(OutOfMemory, InJoiningAccentsToTheLettersOfALabel) {
  write_file(path, "size,kind\n1,e\u0301\n2,\u00E9\n");
  CsvOptions options;
  options.set("label", "kind");
  EXPECT_EQ(csv_reader(path, options)->class_count(), 1);
  sweep({[&] { return Arrays{NDArray::scalar(csv_reader(path, options)->class_count())}; }});
}

TEST_F(OutOfMemory, InALoaderWithThreads) {
  const ReaderPtr reader = memory_reader(x, {.labels = batch.at("target")});
  sweep({[&] { return all_batches(reader, 2); }});
}

TEST_F(OutOfMemory, InSavingAGraph) {
  const Graph graph = looping_model();
  sweep_saving([&] { graph.save(path); });
}

TEST_F(OutOfMemory, InSavingNumPysFiles) {
  const NDArray strided = x(Slice{.step = 2});
  sweep_saving([&] { save_npy(path, strided); });
  sweep_saving([&] { save_npz(path, batch, true); }, true);
}

TEST_F(OutOfMemory, InATrainingStep) {
  Trainer trainer(classifier(), training);
  sweep({.call =
             [&] {
               trainer.step(batch);
               return Arrays();
             },
         .is_unharmed = [&] { return trainer.steps_done() == 0; },
         .effects = [&] { return values_of(trainer.model().weights()); }});
}

TEST_F(OutOfMemory, InSavingACheckpoint) {
  Trainer trainer(classifier(), training);
  trainer.step(batch);
  sweep_saving([&] { trainer.save_checkpoint(path); });
}

TEST_F(OutOfMemory, InResumingFromACheckpoint) {
  const Graph model = classifier();
  Trainer earlier(model, training);
  earlier.step(batch);
  earlier.save_checkpoint(path);
  Trainer trainer(model, training);
  const std::filesystem::path again = folder / "again";
  sweep({.call =
             [&] {
               trainer.load_checkpoint(path);
               return Arrays();
             },
         .is_unharmed = [&] { return trainer.steps_done() == 0; },
         .effects =
             [&] {
               trainer.save_checkpoint(again);
               return Arrays{bytes_of(read_file(again))};
             }});
}

TEST_F(OutOfMemory, InFitWhichThenGoesOnToTheSameWeightsAndLosses) {
  TrainOptions options = training;
  options.patience = 5;
  Trainer trainer(classifier(), options);
  const ReaderPtr reader = memory_reader(x, {.labels = batch.at("target")});
  const FitData data{reader, reader};
  trainer.fit(data);  // the plans have a test of their own
  std::vector<EpochResult> epochs;
  sweep({.call =
             [&] {
               epochs = trainer.fit(data);
               return Arrays();
             },
         .effects =
             [&] {
               Arrays results = values_of(trainer.model().weights());
               for (const EpochResult& epoch : std::exchange(epochs, {}))
                 results.push_back(NDArray::vector<double>({epoch.training.loss, epoch.validation.value().loss}));
               return results;
             }});
}

TEST_F(OutOfMemory, InMakingAndUsingATableModel) {
  write_file(path, small_table());
  const TableOptions options = {.target = "kind", .hidden = {}, .training = {{"epochs", "1"}, {"l2", "0"}}};
  const Graph model = TableTrainer(path, options).fit().model;
  sweep({[&] { return Arrays{bytes_of(TableTrainer(path, options).summary())}; }});
  sweep({[&] { return Arrays{bytes_of(predict_table(model.with_options({}), path).to_csv())}; }});
}

}  // namespace
}  // namespace ndops::test
