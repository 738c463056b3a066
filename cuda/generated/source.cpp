#include "cuda/generated/source.h"

namespace ndops::cuda::generated {
namespace {

/// These bound a thread's registers, and the time that a kernel takes to compile.
constexpr int kMostBytesInFlight = 128;
constexpr int kMostUnrolledInstructions = 512;

std::string type_name(DataType type) {
  if (is_integer(type)) return text("std::", type, "_t");
  if (is_half(type)) return type == kFloat16 ? "Float16" : "BFloat16";
  if (type == kBool) return "bool";
  return type == kFloat32 ? "float" : "double";
}

const char* access_name(Access access) {
  return std::array{"kVector", "kNumber", "kRepeated", "kStrided"}.at(static_cast<int>(access));
}

/// The template arguments of `apply` for operands of that common type.
std::string applied(Functor functor, DataType common) {
  const auto type = []<class T>() { return data_type_of<T>(); };
  switch (functor) {
#define NDOPS_CASE(Name) \
  case Functor::k##Name: \
    return "functors::" #Name ", " + type_name(visit_functor_type<functors::Name>(common, type));
    NDOPS_FOR_EACH_FUNCTOR(NDOPS_CASE)
#undef NDOPS_CASE
  }
  fail(static_cast<int>(functor), " is not the number of a functor");
}

/// An instruction's result before it is rounded, by way of the types in which its primitive's kernel computes.
std::string expression_of(const MapProgram::Instruction& instruction, const std::vector<DataType>& types) {
  const auto [a, b, c] = instruction.operands;
  const auto converted = [](int value, DataType type) { return text("convert<", type_name(type), ">(v", value, ")"); };
  if (instruction.kind == MapProgram::Kind::kCast) return converted(a, conversion_type(instruction.dtype, types[a]));
  if (instruction.kind == MapProgram::Kind::kBlend) {
    const DataType type = compute_type(instruction.dtype);
    return text(converted(a, kBool), " ? ", converted(b, type), " : ", converted(c, type));
  }
  if (b < 0) return text("apply<", applied(instruction.functor, types[a]), ">(v", a, ")");
  return text("apply<", applied(instruction.functor, promote(types[a], types[b])), ">(v", a, ", v", b, ")");
}

int unroll_of(const MapProgram& program, const Form& form) {
  int bytes = 0;
  for (int k = 0; k < program.input_count; ++k) {
    if (form.accesses[k] == Access::kNumber) continue;
    // No register is narrower than 4 bytes.
    bytes += std::max(4, size_of(form.types[k]) * (form.accesses[k] == Access::kRepeated ? 1 : form.lanes));
  }
  const int instructions = static_cast<int>(program.instructions.size()) * form.lanes;
  int unroll = items_in_flight(form, program.reduction.has_value());
  while (unroll > 1 && (unroll * bytes > kMostBytesInFlight || unroll * instructions > kMostUnrolledInstructions)) {
    unroll /= 2;
  }
  return unroll;
}

std::string call_of(const MapProgram& program, const Form& form) {
  if (!program.reduction) return "map<Chain>(job);";
  const char* const fold =
      std::array{"Add", "Add", "Multiply", "Maximum", "Minimum"}.at(static_cast<int>(program.reduction->mode));
  return text("map_reduce<Chain, functors::", fold, ", ", type_name(form.types[program.input_count]), ">(job);");
}

}  // namespace

std::string source_of(const MapProgram& program, const Form& form) {
  std::vector<DataType> types(form.types.begin(), form.types.begin() + program.input_count);
  std::string inputs, loads, steps, outputs, stores;
  for (int k = 0; k < program.input_count; ++k) {
    const std::string type = type_name(types[k]);
    inputs += text("    Lanes<", type, ", kCount> in", k, ";\n");
    loads += text("      read<Access::", access_name(form.accesses[k]), ", ", type, ", kCount>(job.data[", k,
                  "], at.of[", k, "], job.axes[kLaneAxis].strides[", k, "]),\n");
    steps += text("      const auto v", k, " = inputs.in", k, ".of[lane];\n");
  }
  for (const MapProgram::Instruction& instruction : program.instructions) {
    steps += text("      const auto v", types.size(), " = rounded<", type_name(instruction.dtype), ">(",
                  expression_of(instruction, types), ");\n");
    types.push_back(instruction.dtype);
  }
  for (int k = 0; k < std::ssize(program.outputs); ++k) {
    const int operand = program.input_count + k;
    outputs += text("    Lanes<", type_name(types[program.outputs[k]]), ", kCount> out", k, ";\n");
    steps += text("      outputs.out", k, ".of[lane] = v", program.outputs[k], ";\n");
    stores += text("    write(job.data[", operand, "], at.of[", operand, "], outputs.out", k, ");\n");
  }

  // clang-format off
  return text(
      "#include \"cuda/generated/chain.cuh\"\n"
      "namespace ndops::cuda::generated {\n"
      "struct Chain {\n"
      "  using Index = ", type_name(form.has_wide_index ? kInt64 : kInt32), ";\n"
      "  static constexpr int kOperands = ", form.operands, ", kRank = ", form.rank, ";\n"
      "  static constexpr int kWalkedRank = ", form.walked_rank, ", kUnroll = ", unroll_of(program, form), ";\n"
      "  static constexpr int kLanes = ", form.lanes, ", kLaneAxis = ", form.lane_axis, ";\n"
      "  using Parameter = Job<Index, kOperands, kRank>;\n"
      "  template <int kCount> struct Inputs {\n", inputs, "  };\n"
      "  template <int kCount> struct Outputs {\n", outputs, "  };\n"
      "  template <int kCount>\n"
      "  __device__ static Inputs<kCount> load(const Parameter& job, const Parameter::Offsets& at) {\n"
      "    return {\n", loads, "    };\n"
      "  }\n"
      "  template <int kCount>\n"
      "  __forceinline__ __device__ static Outputs<kCount> compute(const Inputs<kCount>& inputs) {\n"
      "    Outputs<kCount> outputs;\n"
      "#pragma unroll\n"
      "    for (int lane = 0; lane < kCount; ++lane) {\n", steps, "    }\n"
      "    return outputs;\n"
      "  }\n"
      "  template <int kCount>\n"
      "  __device__ static void store(const Parameter& job, const Parameter::Offsets& at,\n"
      "                               const Outputs<kCount>& outputs) {\n", stores, "  }\n"
      "};\n"
      "extern \"C\" __global__ void __launch_bounds__(kBlockSize) ", kernel_name(program.reduction.has_value()),
      "(const __grid_constant__ Chain::Parameter job) {\n"
      "  ", call_of(program, form), "\n"
      "}\n"
      "}\n");
  // clang-format on
}

}  // namespace ndops::cuda::generated
