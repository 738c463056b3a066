#include <array>

#include "bindings/c_support.h"
#include "faults/allocation_sweep.h"

namespace ndops::test {
namespace {

using Reader = Owned<ndops_reader, ndops_reader_release>;
using LoaderHandle = Owned<ndops_loader, ndops_loader_release>;
using TrainerHandle = Owned<ndops_trainer, ndops_trainer_release>;

void check(ndops_status status) {
  if (status == NDOPS_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status != NDOPS_OK) throw std::runtime_error(ndops_last_error());
}

NDArray text_of(const ndops_list* list) {
  Array first;
  check(ndops_list_get(list, 0, &first));
  const char* shown = nullptr;
  check(ndops_array_format(first, &shown));
  const std::string_view letters(shown);
  return NDArray::vector<std::uint8_t>({letters.begin(), letters.end()});
}

class OutOfMemoryInC : public testing::Test {
 protected:
  const ScopedThreadCount alone{1};
  const Array x = make({2, 2}, {1, 2, 3, 4});
};

TEST_F(OutOfMemoryInC, InOpsAndTapes) {
  expect_to_survive_allocation_failures({[&] {
    const ndops_op* op = nullptr;
    check(ndops_op_find("reduce_logsumexp", &op));
    const ndops_schema* schema = nullptr;
    check(ndops_op_schema(op, &schema));
    TapeHandle tape;
    check(ndops_tape_create(&tape));
    Array watched;
    check(ndops_tape_watch(tape, x, &watched));
    const ndops_array* const source = watched;
    Array result;
    check(ndops_op_call_single(op, &source, 1, nullptr, 0, &result));
    const ndops_array* const target = result;
    List gradients;
    check(ndops_tape_gradients(tape, &target, nullptr, 1, &source, 1, &gradients));
    return Arrays{text_of(gradients)};
  }});
}

TEST_F(OutOfMemoryInC, InTracingWithACallbackAndRunning) {
  expect_to_survive_allocation_failures({[&] {
    const ndops_function doubled = [](void* /*context*/, const ndops_list* inputs, ndops_list* outputs) {
      Array input;
      if (const ndops_status status = ndops_list_get(inputs, 0, &input); status != NDOPS_OK) return status;
      const ndops_value value = operand(input);
      Array sum;
      if (const ndops_status status = ndops_apply(NDOPS_ADD, &value, &value, &sum); status != NDOPS_OK) return status;
      return ndops_list_append(outputs, "y", sum);
    };
    const std::array<int64_t, 2> shape = {-1, 2};
    const ndops_port port = {"x", NDOPS_FLOAT32, 2, shape.data(), nullptr};
    GraphHandle graph;
    check(ndops_graph_trace(&port, 1, doubled, nullptr, nullptr, &graph));
    const ndops_port* outputs = nullptr;
    size_t count = 0;
    check(ndops_graph_outputs(graph, &outputs, &count));
    List inputs;
    check(ndops_list_create(&inputs));
    check(ndops_list_append(inputs, "x", x));
    List results;
    check(ndops_graph_run(graph, inputs, nullptr, 0, &results));
    return Arrays{text_of(results)};
  }});
}

TEST_F(OutOfMemoryInC, InALoader) {
  expect_to_survive_allocation_failures({[&] {
    Reader reader;
    check(ndops_reader_from_arrays(x, nullptr, x, nullptr, 0, &reader));
    LoaderHandle loader;
    check(ndops_loader_create(reader, nullptr, nullptr, 0, &loader));
    List batch;
    int64_t rows = 0;
    check(ndops_loader_next(loader, &batch, &rows));
    return Arrays{text_of(batch)};
  }});
}

TEST_F(OutOfMemoryInC, InFit) {
  GraphHandle model;
  ASSERT_OK(ndops_graph_load(SMALL_MODELS "/scaling.fb", &model));
  Reader reader;
  ASSERT_OK(ndops_reader_from_arrays(x, nullptr, x, nullptr, 0, &reader));
  expect_to_survive_allocation_failures({[&] {
    const std::array<ndops_option, 2> options = {{{"updater", "sgd"}, {"loader_threads", "0"}}};
    TrainerHandle trainer;
    check(ndops_trainer_create(model, options.data(), options.size(), nullptr, nullptr, nullptr, nullptr, &trainer));
    const ndops_epoch_result* const* epochs = nullptr;
    size_t count = 0;
    check(ndops_trainer_fit(trainer, reader, nullptr, nullptr, nullptr, nullptr, &epochs, &count));
    GraphHandle trained;
    check(ndops_trainer_model(trainer, &trained));
    List weights;
    check(ndops_graph_weights(trained, &weights));
    return Arrays{text_of(weights), NDArray::scalar(epochs[0]->training.loss)};
  }});
}

TEST_F(OutOfMemoryInC, InFitWhichThenGoesOnWithoutAnExtraEpoch) {
  GraphHandle model;
  ASSERT_OK(ndops_graph_load(SMALL_MODELS "/scaling.fb", &model));
  Reader reader;
  ASSERT_OK(ndops_reader_from_arrays(x, nullptr, x, nullptr, 0, &reader));
  const std::array<ndops_option, 2> options = {{{"updater", "sgd"}, {"loader_threads", "0"}}};
  TrainerHandle trainer;
  ASSERT_OK(ndops_trainer_create(model, options.data(), options.size(), nullptr, nullptr, nullptr, nullptr, &trainer));
  size_t count = 0;
  const auto fit = [&] {
    const ndops_epoch_result* const* epochs = nullptr;
    check(ndops_trainer_fit(trainer, reader, nullptr, nullptr, nullptr, nullptr, &epochs, &count));
    return Arrays();
  };
  const auto epochs_and_steps = [&] {
    int64_t steps = 0;
    check(ndops_trainer_steps_done(trainer, &steps));
    return Arrays{NDArray::vector<int64_t>({static_cast<int64_t>(count), steps})};
  };
  fit();  // makes the plans
  expect_to_survive_allocation_failures({.call = fit, .effects = epochs_and_steps});
}

}  // namespace
}  // namespace ndops::test
