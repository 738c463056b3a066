#include <array>
#include <set>
#include <thread>

#include "c_support.h"
#include "ndops/ndops.hpp"

namespace ndops::test {
namespace {

const ndops_schema& schema_of(const ndops_op* op) {
  const ndops_schema* schema = nullptr;
  EXPECT_OK(ndops_op_schema(op, &schema));
  return *schema;
}

TEST(COps, EveryOpIsListedWithTheSchemaOfItsDeclaration) {
  const ndops_op* const* ops = nullptr;
  size_t count = 0;
  ASSERT_OK(ndops_op_list(&ops, &count));
  const std::vector<const DeclarableOp*> declared = OpRegistrator::getInstance().getAllOperations();
  ASSERT_EQ(count, declared.size());
  for (size_t k = 0; k < count; ++k) {
    const ndops_schema& schema = schema_of(ops[k]);
    const OpSchema& source = declared[k]->schema();
    ASSERT_EQ(schema.name, source.name);
    EXPECT_EQ(op_named(schema.name), ops[k]);
    EXPECT_EQ(std::vector<std::string>(schema.outputs, schema.outputs + schema.output_count), source.outputs);
    ASSERT_EQ(schema.input_count, source.inputs.size());
    size_t operands = 0;
    for (size_t n = 0; n < schema.input_count; ++n) {
      EXPECT_EQ(schema.inputs[n]->name, source.inputs[n].name);
      EXPECT_EQ(schema.inputs[n]->argument, source.inputs[n].as_argument ? schema.arguments[operands++] : nullptr);
    }
    // The bindings turn inputs and arguments into parameters, so all need names of their own.
    std::set<std::string> names;
    for (const InputSchema& input : source.inputs) EXPECT_TRUE(names.insert(input.name).second) << schema.name;
    for (const ArgSchema& arg : source.args) EXPECT_TRUE(names.insert(arg.name).second) << schema.name;
    EXPECT_EQ(schema.argument_count, operands + source.args.size());
  }
}

TEST(COps, ASchemaHasDefaultsChoicesAndWhetherTheResultsVary) {
  const ndops_argument_schema& alpha = *schema_of(op_named("lrelu")).arguments[0];
  EXPECT_STREQ(alpha.name, "alpha");
  EXPECT_STREQ(alpha.list, "t");
  EXPECT_EQ(alpha.fallback.real, 0.01);
  EXPECT_FALSE(alpha.is_required);
  const ndops_schema& conv = schema_of(op_named("conv2d"));
  const auto* const padding = *std::find_if(conv.arguments, conv.arguments + conv.argument_count,
                                            [](const auto* arg) { return arg->name == std::string("padding"); });
  EXPECT_STREQ(padding->choices[1], "same");
  EXPECT_FALSE(conv.has_many_outputs);
  EXPECT_TRUE(schema_of(op_named("conv2d_bp")).has_many_outputs);
  EXPECT_TRUE(schema_of(op_named("concat_bp")).has_many_outputs);
  EXPECT_STREQ(schema_of(op_named("conv2d_bp")).derived_from, "conv2d");
}

TEST(COps, KeywordsGiveArgumentsAndOperands) {
  const Array x = make({2, 2}, {1, 2, 3, 4});
  const ndops_array* const input = x;
  const int64_t axis = 1;
  const std::array<ndops_keyword, 2> rows = {
      {{"axes", {NDOPS_KIND_INTS, 1, 0, &axis}}, {"keep_dims", {NDOPS_KIND_BOOL, 1, 0, nullptr}}}};
  Array result;
  ASSERT_OK(ndops_op_call_single(op_named("reduce_sum"), &input, 1, rows.data(), 2, &result));
  EXPECT_EQ(shape_of(result), (Longs{2, 1}));
  EXPECT_EQ(values_of(result), (Values{3, 7}));
  const std::array<ndops_keyword, 2> limits = {{{"min", integer(2)}, {"max", real(3.5)}}};
  ASSERT_OK(ndops_op_call_into(op_named("clipbyvalue"), &input, 1, limits.data(), 2, &input, 1));
  EXPECT_EQ(values_of(x), (Values{2, 2, 3, 3.5}));
  EXPECT_TRUE(fails(ndops_op_call_single(op_named("relu"), &input, 1, rows.data(), 1, &result),
                    "relu: has no argument 'axes'"));
}

TEST(COps, ABundleIsEvaluatedExecutedInferredAndTurnedIntoABackpropCall) {
  const Array a = make({1, 2}, {1, 2});
  const Array b = make({1, 2}, {3, 4});
  const std::array<const ndops_array*, 2> inputs = {a, b};
  const Longs transposes = {1, 0};
  CallArgs args;
  ASSERT_OK(ndops_args_create(&args));
  ASSERT_OK(ndops_args_add_inputs(args, inputs.data(), 2));
  ASSERT_OK(ndops_args_add_i(args, transposes.data(), 2));
  List results;
  ASSERT_OK(ndops_op_infer(op_named("matmul"), args, &results));
  EXPECT_EQ(shape_of(item(results, 0)), (Longs{2, 2}));
  EXPECT_EQ(info_of(item(results, 0)).flags, NDOPS_ARRAY_TRACED);
  ASSERT_OK(ndops_op_evaluate(op_named("matmul"), args, &results));
  EXPECT_EQ(values_of(item(results, 0)), (Values{3, 4, 6, 8}));

  const Array out = make({2, 2}, {0, 0, 0, 0});
  const ndops_array* const output = out;
  const double twice = 2;
  ASSERT_OK(ndops_args_add_t(args, &twice, 1));
  ASSERT_OK(ndops_op_execute(op_named("matmul"), args, &output, 1));
  EXPECT_EQ(values_of(out), (Values{6, 8, 12, 16}));

  CallArgs backward;
  ASSERT_OK(ndops_args_for_bp(args, &output, 1, &backward));
  ASSERT_OK(ndops_op_evaluate(op_named("matmul_bp"), backward, &results));
  EXPECT_EQ(values_of(item(results, 0)), (Values{100, 200}));
  EXPECT_EQ(values_of(item(results, 1)), (Values{60, 80}));
}

TEST(COps, TheBooleanTypeAndStringListsReachTheOp) {
  NDOPS_OP(test_lists)
      .input("x")
      .bool_arg("b")
      .dtype_arg("d")
      .string_arg("s")
      .composite(
          [](const NDArray& x, bool b, DataType d, const std::string& s) { return cast(x + (b ? s.size() : 0), d); });
  const Array x = make({}, {1});
  const ndops_array* const input = x;
  const std::uint8_t yes = 2;
  const std::array<ndops_dtype, 2> types = {NDOPS_INT16, 2};
  const char* const word = "abc";
  CallArgs args;
  ASSERT_OK(ndops_args_create(&args));
  ASSERT_OK(ndops_args_add_inputs(args, &input, 1));
  ASSERT_OK(ndops_args_add_b(args, &yes, 1));
  EXPECT_TRUE(fails(ndops_args_add_d(args, types.data(), 2), "2"));
  ASSERT_OK(ndops_args_add_s(args, &word, 1));
  List results;
  EXPECT_TRUE(fails(ndops_op_evaluate(op_named("test_lists"), args, &results), "'d'"));
  ASSERT_OK(ndops_args_add_d(args, types.data(), 1));
  ASSERT_OK(ndops_op_evaluate(op_named("test_lists"), args, &results));
  EXPECT_EQ(info_of(item(results, 0)).dtype, NDOPS_INT16);
  EXPECT_EQ(values_of(item(results, 0)), Values{4});
}

Array gradient(ndops_tape* tape, const ndops_array* target, const ndops_array* source) {
  List gradients;
  EXPECT_OK(ndops_tape_gradients(tape, &target, nullptr, 1, &source, 1, &gradients));
  return item(gradients, 0);
}

TEST(CGradients, NestedTapesGiveASecondDerivative) {
  TapeHandle outer;
  TapeHandle inner;
  Array once;
  Array twice;
  ASSERT_OK(ndops_tape_create(&outer));
  ASSERT_OK(ndops_tape_create(&inner));
  ASSERT_OK(ndops_tape_watch(outer, make({2}, {1, 2}), &once));
  ASSERT_OK(ndops_tape_watch(inner, once, &twice));
  EXPECT_EQ(info_of(twice).flags, NDOPS_ARRAY_TAPED | NDOPS_ARRAY_CONTIGUOUS);
  const Array slope = gradient(inner, applied(NDOPS_POWER, operand(twice), integer(3)), twice);
  EXPECT_EQ(values_of(slope), (Values{3, 12}));
  EXPECT_EQ(values_of(gradient(outer, slope, once)), (Values{6, 12}));
}

TEST(CGradients, AnotherThreadMayReleaseATapeThatIsRecording) {
  for (int round = 0; round < 200; ++round) {
    TapeHandle tape;
    Array x;
    ASSERT_OK(ndops_tape_create(&tape));
    ASSERT_OK(ndops_tape_watch(tape, make({}, {1}), &x));
    const std::jthread collector([&] { tape.reset(); });
    while ((info_of(x).flags & NDOPS_ARRAY_TAPED) != 0) {
      ASSERT_EQ(values_of(applied(NDOPS_ADD, operand(x), operand(x))), Values{2});
    }
  }
}

TEST(COpLibraries, ALoadedOpIsListedAndHasItsBackpropOp) {
  ASSERT_OK(ndops_load_ops_library(CUBE_LIBRARY));
  ASSERT_OK(ndops_load_ops_library(CUBE_LIBRARY));
  const Array x = make({}, {2});
  const std::array<const ndops_array*, 2> inputs = {x, x};
  Array result;
  ASSERT_OK(ndops_op_call_single(op_named("test_cube_bp"), inputs.data(), 2, nullptr, 0, &result));
  EXPECT_EQ(values_of(result), Values{24});
  const ndops_op* const* ops = nullptr;
  size_t count = 0;
  ASSERT_OK(ndops_op_list(&ops, &count));
  EXPECT_EQ(std::count(ops, ops + count, op_named("test_cube")), 1);
}

TEST(COpLibraries, AClashIsReportedEachTimeAndSpoilsNoOtherOp) {
  const ndops_op* const relu = op_named("relu");
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_TRUE(fails(ndops_load_ops_library(CLASHING_LIBRARY), "'relu': another op has its name", NDOPS_FILE_ERROR));
    EXPECT_THAT(ndops_last_error(), testing::HasSubstr("alias 'Mul'"));
  }
  EXPECT_EQ(op_named("relu"), relu);
  EXPECT_EQ(op_named("Mul"), op_named("multiply"));
}

TEST(COpLibraries, WhatIsNoOpLibraryIsRefused) {
  EXPECT_TRUE(fails(ndops_load_ops_library(UNRELATED_LIBRARY), "isn't linked to libndops.so", NDOPS_FILE_ERROR));
  EXPECT_TRUE(fails(ndops_load_ops_library(__FILE__), "can't load the op library", NDOPS_FILE_ERROR));
  EXPECT_TRUE(fails(ndops_load_ops_library("libm.so.6"), "No such file", NDOPS_FILE_ERROR));
}

}  // namespace
}  // namespace ndops::test
