#include <atomic>
#include <cmath>

#include "c_support.h"

namespace ndops::test {
namespace {

using ReaderHandle = Owned<ndops_reader, ndops_reader_release>;
using LayoutHandle = Owned<ndops_layout, ndops_layout_release>;
using LoaderHandle = Owned<ndops_loader, ndops_loader_release>;
using TrainerHandle = Owned<ndops_trainer, ndops_trainer_release>;

void count_up(void* counter) { ++*static_cast<std::atomic<int>*>(counter); }

ReaderHandle four_samples() {
  ReaderHandle reader;
  EXPECT_OK(
      ndops_reader_from_arrays(make({4, 1}, {0, 1, 2, 3}), nullptr, make({4}, {0, 2, 4, 6}), nullptr, 0, &reader));
  return reader;
}

LoaderHandle loader_with(ndops_transform transform, void* context, ndops_deleter deleter) {
  LayoutHandle layout;
  EXPECT_OK(ndops_layout_create(&layout));
  EXPECT_OK(ndops_layout_add_transform(layout, transform, context, deleter));
  const ndops_option options[] = {{"batch_size", "4"}, {"is_training", "true"}};
  LoaderHandle loader;
  EXPECT_OK(ndops_loader_create(four_samples(), layout, options, 2, &loader));
  return loader;
}

TEST(CTraining, ALoaderKeepsItsTransformsContextUntilItIsReleased) {
  std::atomic<int> deleted = 0;
  const auto double_it = [](void*, const ndops_array* sample, uint64_t) {
    const ndops_value two = integer(2);
    return ndops_apply_in_place(NDOPS_MULTIPLY, sample, &two);
  };
  LoaderHandle loader = loader_with(double_it, &deleted, count_up);
  List batch;
  int64_t rows = 0;
  ASSERT_OK(ndops_loader_next(loader, &batch, &rows));
  EXPECT_EQ(rows, 4);
  EXPECT_EQ(values_of(item(batch, 0)), values_of(item(batch, 1)));
  ASSERT_OK(ndops_loader_next(loader, &batch, &rows));
  EXPECT_EQ(static_cast<ndops_list*>(batch), nullptr);
  EXPECT_EQ(deleted, 0);
  loader.reset();
  EXPECT_EQ(deleted, 1);
}

TEST(CTraining, ACallbacksMessageAndCauseComeOverFromTheLoadersThread) {
  std::atomic<int> deleted = 0;
  const auto refuse = [](void* cause, const ndops_array*, uint64_t) { return ndops_fail("too dark", cause, count_up); };
  const LoaderHandle loader = loader_with(refuse, &deleted, nullptr);
  List batch;
  int64_t rows = 0;
  EXPECT_TRUE(fails(ndops_loader_next(loader, &batch, &rows), "too dark", NDOPS_OTHER_ERROR));
  EXPECT_EQ(ndops_take_cause(nullptr), nullptr);
  EXPECT_EQ(ndops_take_cause(count_up), &deleted);
  EXPECT_EQ(ndops_take_cause(count_up), nullptr);

  ASSERT_OK(ndops_loader_start(loader, 1, 0));
  EXPECT_EQ(ndops_loader_next(loader, &batch, &rows), NDOPS_OTHER_ERROR);
  EXPECT_EQ(deleted, 0);
  EXPECT_TRUE(fails(ndops_loader_start(loader, -1, 0), "epoch"));
  EXPECT_EQ(deleted, 1) << "a cause that nobody takes goes with its message";
}

TEST(CTraining, ACallThatFailsLeavesTheContextToItsCaller) {
  std::atomic<int> deleted = 0;
  ReaderHandle reader;
  const auto nothing = [](void*, int64_t, ndops_source, ndops_list*) -> ndops_status { return NDOPS_OK; };
  EXPECT_TRUE(fails(ndops_reader_from_function(3, 0, 0, nothing, &deleted, count_up, &reader), "one array, not 0"));
  EXPECT_EQ(deleted, 0);
}

TEST(CTraining, OptionsAreCheckedByName) {
  LoaderHandle loader;
  const auto create = [&](ndops_option option) {
    return ndops_loader_create(four_samples(), nullptr, &option, 1, &loader);
  };
  EXPECT_TRUE(fails(create({"batchsize", "4"}), "it has batch_size, ", NDOPS_NOT_FOUND));
  EXPECT_TRUE(fails(create({"threads", "4294967297"}), "whole number"));
  EXPECT_TRUE(fails(create({"shuffle", "yes"}), "true or false"));
  EXPECT_TRUE(fails(create({"seed", nullptr}), "'seed' is null"));
}

TEST(CTraining, FitFollowsARateFunctionAndGivesEachEpochsResult) {
  const Array weight = make({1}, {0});
  List names;
  ASSERT_OK(ndops_list_create(&names));
  ASSERT_OK(ndops_list_append(names, "w", weight));
  const auto scale = [](void* factor, const ndops_list* inputs, ndops_list* outputs) {
    return ndops_list_append(
        outputs, "y", applied(NDOPS_MULTIPLY, operand(item(inputs, 0)), operand(static_cast<ndops_array*>(factor))));
  };
  const Longs shape = {-1, 1};
  const ndops_port input{"x", NDOPS_FLOAT32, 2, shape.data(), nullptr};
  GraphHandle model;
  ASSERT_OK(ndops_graph_trace(&input, 1, scale, weight, names, &model));

  // The loss is 3.5 * (w - 2)^2, so a rate of 1/14 halves the distance.
  const auto rate = [](void*, int64_t step, int64_t, double* result) -> ndops_status {
    *result = step == 0 ? 1.0 / 14 : 0;
    return NDOPS_OK;
  };
  const ndops_option options[] = {{"loss", "mse"}, {"updater", "sgd"}, {"epochs", "2"}};
  TrainerHandle trainer;
  ASSERT_OK(ndops_trainer_create(model, options, 3, rate, nullptr, nullptr, nullptr, &trainer));
  const ndops_epoch_result* const* results = nullptr;
  size_t count = 0;
  ASSERT_OK(ndops_trainer_fit(trainer, four_samples(), four_samples(), nullptr, nullptr, nullptr, &results, &count));
  ASSERT_EQ(count, 2);
  EXPECT_NEAR(results[0]->training.loss, 14, 1e-5);
  EXPECT_NEAR(results[1]->validation.loss, 3.5, 1e-5);
  EXPECT_TRUE(std::isnan(results[1]->training.accuracy));
  EXPECT_EQ(values_of(weight), Values{0});
}

}  // namespace
}  // namespace ndops::test
