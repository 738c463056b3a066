// The calls behind ndops.ops: Python's arguments, bound to an op's schema.
#include <algorithm>
#include <array>
#include <span>

#include "buffers.h"
#include "inputs.h"
#include "schemas.h"

namespace ndops_python {
namespace {

/// An input, an argument, or a number that may be either.
struct Parameter {
  const char* name;
  const ndops_input_schema* input;
  const ndops_argument_schema* argument;
  std::string label;  // for errors

  bool is_required_input() const { return input != nullptr && !is_optional(*input); }
};

/// The keywords of one call, and the memory that they point to.
class Keywords {
 public:
  explicit Keywords(std::pmr::memory_resource* memory) : keywords_(memory), memory_(memory) {}

  void add(const Parameter& parameter, nb::handle value) {
    keywords_.push_back({parameter.name, converted(*parameter.argument, parameter.label.c_str(), value)});
  }
  const ndops_keyword* data() const { return keywords_.data(); }
  size_t size() const { return keywords_.size(); }

 private:
  template <class Number>
  ndops_value stored(ndops_kind kind, const std::vector<Number>& numbers) {
    auto* const copy = std::pmr::polymorphic_allocator<Number>(memory_).allocate(numbers.size());
    std::ranges::copy(numbers, copy);
    return {kind, std::ssize(numbers), 0, copy};
  }

  ndops_value converted(const ndops_argument_schema& argument, const char* label, nb::handle value) {
    if (argument.kind == NDOPS_KIND_DTYPE) return {NDOPS_KIND_DTYPE, to_dtype(value), 0, nullptr};
    if (argument.kind == NDOPS_KIND_STRING || PyUnicode_Check(value.ptr())) {
      return {NDOPS_KIND_STRING, 0, 0, to_text(value, label)};
    }
    switch (argument.kind) {
      case NDOPS_KIND_INTS:
        return stored(NDOPS_KIND_INTS, to_integers(value, label));
      case NDOPS_KIND_FLOATS:
        return stored(NDOPS_KIND_FLOATS, to_reals(value, label));
      case NDOPS_KIND_FLOAT:
        return {NDOPS_KIND_FLOAT, 0, to_real(value, label), nullptr};
      default:
        return {NDOPS_KIND_INT, to_integer(value, label), 0, nullptr};
    }
  }

  std::pmr::vector<ndops_keyword> keywords_;
  std::pmr::memory_resource* memory_;
};

class Op {
 public:
  /// `positions` gives the parameter of each keyword that Python code may use.
  Op(nb::handle name, const nb::dict& positions) : op_(find_op(name)), schema_(schema_of(op_)) {
    const std::span inputs(schema_.inputs, schema_.input_count);
    for (const auto* const input : inputs) add_parameter(input->name, input, input->argument);
    // The arguments that stand for inputs come first.
    const auto shared = std::ranges::count_if(inputs, [](const auto* input) { return input->argument != nullptr; });
    for (const auto* const argument : std::span(schema_.arguments, schema_.argument_count).subspan(shared)) {
      add_parameter(argument->name, nullptr, argument);
    }
    for (const auto [keyword, position] : positions) {
      spellings_.emplace_back(to_text(keyword, "a keyword"), nb::cast<size_t>(position));
      if (spellings_.back().second >= parameters_.size())
        refuse_call("has no parameter for " + spellings_.back().first);
    }
  }

  nb::object call(const nb::tuple& positional, const nb::dict& named, nb::handle out) const {
    std::array<std::byte, 2048> scratch;
    std::pmr::monotonic_buffer_resource memory(scratch.data(), scratch.size());
    std::pmr::vector<nb::object> values(parameters_.size(), &memory);
    bind(positional, named, values);

    Inputs inputs(&memory);
    Keywords keywords(&memory);
    for (size_t k = 0; k < values.size(); ++k) distribute(parameters_[k], values[k], inputs, keywords);
    inputs.give_numbers_types();
    return out.is_none() ? evaluate(inputs, keywords) : execute(inputs, keywords, out);
  }

 private:
  void add_parameter(const char* name, const ndops_input_schema* input, const ndops_argument_schema* argument) {
    const char* const role = input != nullptr ? ": input '" : ": argument '";
    parameters_.push_back({name, input, argument, std::string(schema_.name) + role + name + "'"});
  }

  [[noreturn]] void refuse_call(const std::string& problem) const {
    refuse(std::string(schema_.name) + ": " + problem, Also::kTypeError);
  }

  size_t position_of_keyword(std::string_view keyword) const {
    for (const auto& [spelling, position] : spellings_) {
      if (spelling == keyword) return position;
    }
    std::string known;
    for (const Parameter& parameter : parameters_) known += std::string(parameter.name) + ", ";
    refuse_call("has no input or argument '" + std::string(keyword) + "'; it has " + known + "out");
  }

  void bind(const nb::tuple& positional, const nb::dict& named, std::span<nb::object> values) const {
    const size_t count = positional.size();
    if (count > values.size()) {
      refuse_call("takes at most " + std::to_string(values.size()) + " positional values, not " +
                  std::to_string(count));
    }
    for (const auto [keyword, value] : named) set(values, position_of_keyword(to_text(keyword, "a keyword")), value);
    const size_t skipping = count_after_skipped_inputs(count, values.first(schema_.input_count));
    for (size_t k = 0; k < count; ++k) {
      set(values, k < count - skipping ? k : schema_.input_count - (count - k), positional[k]);
    }
  }

  void set(std::span<nb::object> values, size_t position, nb::handle value) const {
    if (values[position].is_valid()) refuse(parameters_[position].label + " is given twice", Also::kTypeError);
    values[position] = nb::borrow(value);
  }

  /// How many of the positional values belong to the last inputs although optional ones before those are left out.
  /// As in libnd4j, `conv2d_bp(x, w, dy)` has no bias, since it would otherwise lack its gradient.
  size_t count_after_skipped_inputs(size_t count, std::span<const nb::object> named_inputs) const {
    size_t first = named_inputs.size();
    while (first > 0 && parameters_[first - 1].is_required_input()) {
      if (named_inputs[--first].is_valid()) return 0;
    }
    const size_t trailing = named_inputs.size() - first;
    if (count >= named_inputs.size() || count < trailing) return 0;
    for (size_t k = count - trailing; k < first; ++k) {
      if (parameters_[k].is_required_input()) return 0;
    }
    return trailing;
  }

  static void distribute(const Parameter& parameter, nb::handle value, Inputs& inputs, Keywords& keywords) {
    const bool is_given = value.is_valid() && !value.is_none();
    if (parameter.input == nullptr) {
      if (is_given) keywords.add(parameter, value);
    } else if (!value.is_valid() && parameter.is_required_input()) {
      refuse(parameter.label + " is missing", Also::kTypeError);
    } else if (parameter.input->arity == NDOPS_ARITY_MANY && is_given) {
      if (is_array(value) || is_numpy_value(value)) refuse_type(parameter.label, "a sequence of arrays", value);
      const nb::tuple arrays = items_of(value);
      for (const nb::handle array : arrays) inputs.add(array, parameter.input);
      if (arrays.empty()) inputs.add({}, parameter.input);
    } else if (is_given && parameter.argument != nullptr && is_number(value) &&
               parameter.argument->kind != NDOPS_KIND_FLOAT) {
      // As a keyword its bounds are checked. A float argument has none, and would round a large integer.
      inputs.add({}, parameter.input);
      keywords.add(parameter, value);
    } else {
      inputs.add(value, parameter.input);
    }
  }

  bool has_one_result() const { return schema_.output_count == 1 && schema_.has_many_outputs == 0; }

  /// An argument, such as a shape, can ask for much work on tiny inputs.
  static bool is_tiny(const Inputs& inputs, const Keywords& keywords) {
    return keywords.size() == 0 && inputs.are_tiny();
  }

  nb::list results_of(Inputs& inputs, const Keywords& keywords) const {
    return inputs.results_of(is_tiny(inputs, keywords), [&](ndops_list** results) {
      return ndops_op_call(op_, inputs.data(), inputs.size(), keywords.data(), keywords.size(), results);
    });
  }

  nb::object evaluate(Inputs& inputs, const Keywords& keywords) const {
    if (!has_one_result()) return nb::tuple(results_of(inputs, keywords));
    if (inputs.widens_halves()) return results_of(inputs, keywords)[0];
    return result_of(is_tiny(inputs, keywords), [&](ndops_array** result) {
      return ndops_op_call_single(op_, inputs.data(), inputs.size(), keywords.data(), keywords.size(), result);
    });
  }

  /// A destination must be shared: writing into a converted copy would be lost.
  nb::tuple destinations(nb::handle out) const {
    const bool is_sequence = PyTuple_Check(out.ptr()) || PyList_Check(out.ptr());
    nb::list arrays;
    for (const nb::handle item : is_sequence ? items_of(out) : nb::make_tuple(out)) {
      Array array;
      if (is_array(item)) array = nb::borrow<Array>(item);
      if (is_numpy_value(item) && PySequence_Check(item.ptr()) != 0) array = share_buffer(item);
      if (!array.is_valid()) {
        refuse_type(std::string(schema_.name) + ": out", "an ndops.Array, or a NumPy array that can be shared", item);
      }
      arrays.append(array);
    }
    return nb::tuple(arrays);
  }

  nb::object execute(Inputs& inputs, const Keywords& keywords, nb::handle out) const {
    nb::tuple arrays = destinations(out);
    const Handles outputs(arrays);
    if (inputs.widens_halves()) {
      copy_into(Handles(results_of(inputs, keywords)), outputs);
    } else {
      check(without_gil_unless(is_tiny(inputs, keywords), [&] {
        return ndops_op_call_into(op_, inputs.data(), inputs.size(), keywords.data(), keywords.size(), outputs.data(),
                                  outputs.size());
      }));
    }
    if (has_one_result()) return arrays[0];
    return arrays;
  }

  void copy_into(const Handles& results, const Handles& outputs) const {
    if (results.size() != outputs.size()) {
      refuse_call("has " + std::to_string(results.size()) + " results, but out has " + std::to_string(outputs.size()));
    }
    const ndops_op* const copy = find_op(nb::str("identity"));
    for (size_t k = 0; k < results.size(); ++k) {
      check(without_gil(
          [&] { return ndops_op_call_into(copy, results.data() + k, 1, nullptr, 0, outputs.data() + k, 1); }));
    }
  }

  const ndops_op* op_;
  const ndops_schema& schema_;
  std::vector<Parameter> parameters_;  // The inputs come first.
  std::vector<std::pair<std::string, size_t>> spellings_;
};

}  // namespace

void define_named_calls(nb::module_& module) {
  nb::class_<Op>(module, "Op", nb::is_final())
      .def(nb::init<nb::handle, const nb::dict&>(), nb::arg("name"), nb::arg("positions"))
      .def("call", &Op::call, nb::arg("positional"), nb::arg("named"), nb::arg("out").none());
}

}  // namespace ndops_python
