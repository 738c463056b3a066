#include "ops/word2vec.h"

#include "ops/built_in_ops.h"

namespace ndops {
namespace {

constexpr int64_t kMostNegatives = 4096;

template <class T = int64_t>
std::vector<T> values_of(const ArrayView& view) {
  return NDArray::wrap_read_only(view.data, *view.info).to_vector<T>();
}

std::vector<int64_t> list_argument(const KernelCall& call, std::string_view name) {
  return {call.arg(name).as_ints().begin(), call.arg(name).as_ints().end()};
}

template <std::size_t kFirstTable>
ArraySpecs same_as_inputs(ArraySpan inputs) {
  const NDArray& words = inputs[kFirstTable];
  require(words.rank() == 2 && words.size() > 0, "syn0 must be a matrix with elements, not ", words.spec());
  for (const NDArray& table : inputs.subspan(kFirstTable + 1, 2)) {
    require(table.size() == 0 ||
                (table.rank() == 2 && table.extent(1) == words.extent(1) && table.dtype() == words.dtype()),
            "syn0 is ", words.spec(), ", so syn1 and syn1_negative must be empty or have such rows, not be ",
            table.spec());
  }
  const NDArray& inferred = inputs.back();
  require(inferred.size() == 0 || (inferred.size() == words.extent(1) && inferred.dtype() == words.dtype()), "syn0 is ",
          words.spec(), ", so the vector to infer must be empty or like one row, not ", inferred.spec());
  ArraySpecs specs;
  for (const NDArray& input : inputs) specs.push_back(input.spec());
  return specs;
}

Kernel in_place(void (*run)(const KernelCall&)) {
  return {.run = run, .in_place_inputs = std::numeric_limits<int>::max()};
}

void tables(OpBuilder& op) {
  for (const char* const name : {"syn0", "syn1", "syn1_negative", "sigmoid_table"}) op.input(name, kFloating);
  op.input("negative_table", kNumeric).on_host().not_differentiable();
}

void path(OpBuilder& op) { op.input("nodes", kInteger).input("codes", kInteger); }
void counts(OpBuilder& op) { op.int_arg("workers", 1).int_arg("negative_count", 0).within(0, kMostNegatives); }

/// With a vector to infer, skip-gram has no use for the target.
void skipgram_kernel(const KernelCall& call) {
  const auto in = call.inputs;
  train_words(call, 4,
              {.size = in[0].size(),
               .context = in.back().size() > 0 ? std::vector<int64_t>() : values_of(in[0]),
               .locked = {},
               .labels = {},
               .nodes = values_of(in[2]),
               .codes = values_of(in[3]),
               .positives = values_of(in[1]),
               .seeds = values_of(in[10]),
               .rates = values_of<double>(in[9]),
               .negative_count = call.arg("negative_count").as_int()});
}

NDOPS_OP(skipgram)
    .doc(
        "A step of word2vec's skip-gram for each target word, in order: its row of syn0 learns to predict a word by "
        "hierarchical softmax (that word's nodes in syn1, and codes), by negative sampling (`positive`, a row of "
        "syn1_negative), or both. Negative nodes are padding, and what isn't used is empty. sigmoid_table covers -6 to "
        "6. If `inferred` isn't empty, it alone is trained, in place of the target. The results are all the inputs, so "
        "execute it in place. `workers` is ignored.")
    .input("target", kInteger)
    .input("positive", kInteger)
    .with(path)
    .with(tables)
    .input("rate", kFloating)
    .input("seed", kInteger)
    .input("inferred", kFloating)
    .with(counts)
    .adapter([](OpArgsHolder& call) {
      // Some of libnd4j's callers add an array of scratch space, which it ignores.
      constexpr int kInputs = 12;
      if (call.getNumInArrs() == kInputs + 1) call.getInArrs().pop_back();
    })
    .outputs({"target", "positive", "nodes", "codes", "syn0", "syn1", "syn1_negative", "sigmoid_table",
              "negative_table", "rate", "seed", "inferred"})
    .shapes(&same_as_inputs<4>)
    .kernel(DeviceKind::kCpu, in_place(skipgram_kernel))
    .sample(
        "int32[]=1 int32[]=2 int32[2]=0,2 int8[2]=1,0 [3,4] [3,4] [3,4] [1]=0.5 int32[2]=0,1 []=0.25 int64[]=5 [0] "
        "i=1,2");

void cbow_kernel(const KernelCall& call) {
  const auto in = call.inputs;
  const int64_t size = in[2].rank() > 1 ? in[2].shape()[0] : 1;
  std::vector<int64_t> labels;
  if (!call.arg("trains_words").as_bool()) {
    // Each example must have a rate, whereas an empty context can claim any number of rows.
    labels = in[12].size() > 0 ? values_of(in[12]) : std::vector<int64_t>(in[10].size());
  }
  train_words(call, 5,
              {.size = size,
               .context = values_of(in[2]),
               .locked = values_of(in[13]),
               .labels = labels,
               .nodes = values_of(in[3]),
               .codes = values_of(in[4]),
               .positives = values_of(in[1]),
               .seeds = values_of(in[11]),
               .rates = values_of<double>(in[10]),
               .negative_count = call.arg("negative_count").as_int()});
}

NDOPS_OP(cbow)
    .doc(
        "As skipgram, but the mean of each row of `context`, and of `inferred` if given, predicts the word; `target` "
        "is ignored. Context words for which `locked` is 1 don't change, and without trains_words only the last "
        "label_count of them do.")
    .input("target", kInteger)
    .input("positive", kInteger)
    .input("context", kInteger)
    .with(path)
    .with(tables)
    .input("rate", kFloating)
    .input("seed", kInteger)
    .input("label_count", kInteger)
    .input("locked", kInteger)
    .input("inferred", kFloating)
    .with(counts)
    .bool_arg("trains_words", true)
    .outputs({"target", "positive", "context", "nodes", "codes", "syn0", "syn1", "syn1_negative", "sigmoid_table",
              "negative_table", "rate", "seed", "label_count", "locked", "inferred"})
    .shapes(&same_as_inputs<5>)
    .kernel(DeviceKind::kCpu, in_place(cbow_kernel))
    .sample(
        "int32[]=0 int32[]=2 int32[2]=0,1 int32[1]=2 int8[1]=1 [3,4] [3,4] [3,4] [1]=0.5 int32[2]=0,1 []=0.25 "
        "int64[]=5 int32[]=0 int32[2]=0,1 [0] i=1,2");

/// libnd4j gives the lengths of all the lists first. Here each list starts with its own.
template <std::size_t kLists>
void lengths_come_first(OpArgsHolder& call) {
  const Dims& given = call.getIArgs();
  require(given.size() >= kLists, "the integer arguments start with the lengths of ", kLists, " lists");
  Dims arranged;
  std::size_t next = kLists;
  for (const int64_t length : std::span(given).first(kLists)) {
    require(length >= 0 && static_cast<std::size_t>(length) <= given.size() - next, "a list of ", length,
            " doesn't fit in the ", given.size(), " integer arguments");
    arranged.push_back(length);
    arranged.append(std::span(given).subspan(next, length));
    next += length;
  }
  arranged.append(std::span(given).subspan(next));
  call.getIArgs() = arranged;
}

void one_example(OpBuilder& op) {
  op.with(tables).input("inferred", kFloating).float_arg("rate").ints_arg("codes").ints_arg("nodes");
  op.outputs({"syn0", "syn1", "syn1_negative", "sigmoid_table", "negative_table", "inferred"})
      .shapes(&same_as_inputs<0>);
}

WordBatch example_from_arguments(const KernelCall& call) {
  WordBatch batch;
  batch.nodes = list_argument(call, "nodes");
  batch.codes = list_argument(call, "codes");
  batch.positives = {call.arg("positive").as_int()};
  batch.seeds = {call.arg("seed").as_int()};
  batch.rates = {call.arg("rate").as_float()};
  batch.negative_count = call.arg("negative_count").as_int();
  return batch;
}

NDOPS_OP(skipgram_inference)
    .doc("skipgram for one word, with its numbers as arguments. The integers start with the lengths of the two lists.")
    .with(one_example)
    .int_arg("target")
    .int_arg("positive")
    .int_arg("seed")
    .with(counts)
    .adapter(lengths_come_first<2>)
    .kernel(DeviceKind::kCpu, in_place([](const KernelCall& call) {
              WordBatch batch = example_from_arguments(call);
              if (call.inputs.back().size() == 0) batch.context = {call.arg("target").as_int()};
              train_words(call, 0, batch);
            }))
    .sample("[3,4] [3,4] [3,4] [1]=0.5 int32[2]=0,1 [4] t=0.25 i=2,2,1,0,0,2,1,2,5,1,2");

NDOPS_OP(cbow_inference)
    .doc("cbow for one word, with its numbers as arguments. The integers start with the lengths of the four lists.")
    .with(one_example)
    .ints_arg("context")
    .ints_arg("locked")
    .int_arg("target")
    .int_arg("positive")
    .int_arg("label_count")
    .int_arg("seed")
    .with(counts)
    .bool_arg("trains_words", true)
    .adapter(lengths_come_first<4>)
    .kernel(DeviceKind::kCpu, in_place([](const KernelCall& call) {
              WordBatch batch = example_from_arguments(call);
              batch.context = list_argument(call, "context");
              batch.locked = list_argument(call, "locked");
              if (!call.arg("trains_words").as_bool()) batch.labels = {call.arg("label_count").as_int()};
              train_words(call, 0, batch);
            }))
    .sample("[3,4] [3,4] [3,4] [1]=0.5 int32[2]=0,1 [4] t=0.25 i=1,1,2,0,1,2,0,1,0,2,0,5,1,2");

}  // namespace
}  // namespace ndops
