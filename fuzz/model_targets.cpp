#include "fuzz/targets.h"
#include "ndops/data/readers.h"
#include "ndops/train/layers.h"
#include "ndops/train/table.h"

namespace ndops::fuzz {
namespace {

constexpr int64_t kMostInputElements = 1 << 14;
/// ONNX's functions let a small file stand for more nodes than a sanitized build can get through in time.
constexpr int64_t kMostNodes = 5000;

/// With 2 for what is left open.
Dims shape_for(const ValueInfo& input) {
  if (!input.shape.has_rank()) return {2, 2};
  Dims shape;
  for (const Extent& extent : input.shape.extents()) shape.push_back(extent.admits(2) ? 2 : extent.least());
  return shape;
}

NamedArrays small_inputs(const Graph& model) {
  NamedArrays inputs;
  for (const ValueInfo& input : model.inputs()) {
    const Dims shape = shape_for(input);
    require(element_count(shape) <= kMostInputElements, "an input is too large to be tried");
    inputs.emplace(input.name, NDArray::ones(shape, input.dtype));
  }
  return inputs;
}

void plan(const Graph& model) {
  Arrays inputs;
  for (const ValueInfo& input : model.inputs()) inputs.push_back(placeholder(input.dtype, shape_for(input)));
  model.plan(inputs);
}

/// Whatever ndops saves, it must open.
void save_and_open(const std::function<void(const std::filesystem::path&)>& save) {
  const std::filesystem::path path = scratch_path("saved.ndg");
  save(path);
  try {
    Graph::load(path);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kOutOfMemory) report_finding(error.what());
  }
}

/// As the model's training configuration says, if it has one.
void train_a_step(const Graph& model) {
  Trainer trainer(model);
  trainer.step(small_inputs(model));
  save_and_open([&](const std::filesystem::path& path) { trainer.save_checkpoint(path); });
}

/// Each string that JSON without spaces has under the key.
std::vector<std::string> texts_under(std::string_view key, std::string_view json) {
  const std::string mark = text('"', key, R"(":")");
  std::vector<std::string> texts;
  for (std::size_t at = json.find(mark); at != std::string_view::npos; at = json.find(mark)) {
    json.remove_prefix(at + mark.size());
    texts.emplace_back(json.substr(0, json.find('"')));
  }
  return texts;
}

/// With the columns that a model's description names.
std::string table_for(std::string_view description) {
  std::array<std::string, 3> lines;
  for (const std::string& name : texts_under("name", description)) {
    lines[0] += name + ",";
    lines[1] += "1,";
    lines[2] += "NA,";
  }
  return text(lines[0], "other\n", lines[1], "1\n", lines[2], "2\n");
}

/// Loads it, and finishes an epoch.
void resume(const Graph& model, const std::filesystem::path& checkpoint, std::string_view record) {
  TrainOptions options = TrainOptions::of(model);
  for (const std::string& updater : texts_under("updater", record)) options.set("updater", updater);
  if (model.loss_names().empty()) options.loss = "mse";
  options.batch_size = 2;
  options.loader_threads = 0;
  options.patience = 2;
  options.schedule = "cosine";
  Trainer trainer(model, options);
  trainer.load_checkpoint(checkpoint);
  save_and_open([&](const std::filesystem::path& path) { trainer.save_checkpoint(path); });

  const auto four_samples = [](std::span<const ValueInfo> ports) {
    require(!ports.empty(), "the model has no input");
    Dims shape = shape_for(ports[0]);
    require(!shape.empty() && element_count(shape) <= kMostInputElements, "the model takes no small batch");
    shape[0] = 4;
    return NDArray::ones(shape, ports[0].dtype);
  };
  const ReaderPtr samples = memory_reader(four_samples(model.inputs()), {.responses = four_samples(model.outputs())});
  trainer.fit({samples}, [](const Progress& progress) { return !to_string(progress).empty() && !progress.ends_epoch; });
}

/// It has all that a checkpoint of any updater could need, and the names of a table's model.
const Graph& small_checkpoint() {
  static const Graph checkpoint = [] {
    const Graph model = build_model({{"features", kFloat32, {-1, 2}}}, {"scores"},
                                    [](Layers& layers, ArraySpan in) { return Arrays{layers.dense("w", in[0], 2)}; });
    Trainer trainer(model, {.loss = "mse", .updater = "ams_grad", .loader_threads = 0, .patience = 2});
    const NDArray ones = NDArray::ones({4, 2});
    trainer.fit({memory_reader(ones, {.responses = ones})}, [](const Progress& now) { return !now.ends_epoch; });
    trainer.save_checkpoint(scratch_path("small.ndg"));
    return Graph::load(scratch_path("small.ndg"));
  }();
  return checkpoint;
}

void use_text(const std::string& json) {
  const Graph& model = small_checkpoint();
  succeeds([&] {
    const auto table = scratch_file("table.csv", table_for(json));
    predict_table(model.with_metadata({{"ndops.table", json}}), table).to_csv();
  });
  succeeds([&] {
    const Graph configured = model.with_metadata({{"training_config", json}});
    TrainOptions options = TrainOptions::of(configured);
    options.set("loss", "mse");
    Trainer trainer(configured, options);
    trainer.step({{"features", NDArray::ones({2, 2})}, {"target", NDArray::ones({2, 2})}});
    trainer.model();
  });
  model.with_metadata({{"checkpoint", json}}).save(scratch_path("checkpoint.ndg"));
  resume(model, scratch_path("checkpoint.ndg"), json);
}

}  // namespace

void use_model(std::string_view bytes) {
  // For ONNX's external data.
  static const std::filesystem::path data = scratch_file("data", std::string(256, '\1'));
  const Graph model = Graph::load(scratch_file("model", bytes));
  int64_t nodes = 0;
  for (const auto& [op, count] : model.op_counts()) nodes += count;
  if (nodes > kMostNodes) return;
  model.to_dot();
  model.value_names();
  succeeds([&] { model.required_inputs(); });
  succeeds([&] { save_and_open([&](const std::filesystem::path& path) { model.save(path); }); });
  succeeds([&] { plan(model); });
  model.run_named(small_inputs(model));
  if (!model.loss_names().empty()) train_a_step(model);
}

void use_checkpoint(std::string_view bytes) {
  if (bytes.starts_with('{')) {
    use_text(std::string(bytes));
    return;
  }
  const std::filesystem::path path = scratch_file("checkpoint.ndg", bytes);
  resume(Graph::load(path), path, bytes);
}

}  // namespace ndops::fuzz
