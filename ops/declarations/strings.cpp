#include "ndops/ops/strings.h"

#include <cstdio>

#include "array/fork_guard.h"
#include "array/memory_ceiling.h"
#include "ops/built_in_ops.h"

namespace ndops {
namespace {

using Strings = std::vector<std::string>;

void check_strings(const NDArray& array) {
  require(array.dtype() == kUInt8 && array.rank() > 0, "strings are a uint8 array with a last axis of bytes, not ",
          array.spec());
}

IntSpan shape_of_strings(const NDArray& array) { return array.shape().first(array.rank() - 1); }

/// Each string's pieces. Two delimiters in a row have an empty piece between them.
std::vector<Strings> pieces_of(const NDArray& strings, const NDArray& delimiter) {
  const Strings marks = array_to_strings(delimiter);
  require(marks.size() == 1 && !marks[0].empty(), "the delimiter must be one string that isn't empty");
  const Strings wholes = array_to_strings(strings);
  // One byte can make a piece, which has a string and coordinates that the allocator doesn't see.
  const auto bytes_per_piece = static_cast<double>(sizeof(std::string) + (sizeof(int64_t) * strings.shape().size()));
  constexpr int64_t kPiecesBetweenChecks = 4096;
  int64_t count = 0;
  std::vector<Strings> all;
  for (const std::string& whole : wholes) {
    Strings& pieces = all.emplace_back();
    for (std::size_t start = 0; start <= whole.size();) {
      const std::size_t end = std::min(whole.find(marks[0], start), whole.size());
      if (++count % kPiecesBetweenChecks == 0) require_host_memory(bytes_per_piece * static_cast<double>(count));
      pieces.push_back(whole.substr(start, end - start));
      start = end + marks[0].size();
    }
  }
  return all;
}

void splits_strings(OpBuilder& op) {
  op.input("strings", kInteger).input("delimiter", kInteger).reads_values().on_host().not_differentiable();
  op.sample("uint8[2,4]=97,32,98,99,100,0,0,0 uint8[1]=32");
}

NDOPS_OP(compat_string_split)
    .doc(
        "Splits each string at the delimiter, into a sparse array with one more axis: the pieces in order, and each "
        "one's coordinates, all in one vector. Strings are uint8 arrays whose last axis holds UTF-8 bytes and then "
        "zeros.")
    .with(splits_strings)
    .outputs({"indices", "values"})
    .composite([](const NDArray& strings, const NDArray& delimiter) {
      const std::vector<Strings> all = pieces_of(strings, delimiter);
      const IntSpan shape = shape_of_strings(strings);
      std::vector<int64_t> indices;
      Strings values;
      Dims place = Dims::filled(shape.size());
      for (const Strings& pieces : all) {
        for (int64_t k = 0; k < std::ssize(pieces); ++k) {
          indices.insert(indices.end(), place.begin(), place.end());
          indices.push_back(k);
          values.push_back(pieces[k]);
        }
        for (std::size_t axis = place.size(); axis-- > 0 && ++place[axis] == shape[axis];) place[axis] = 0;
      }
      return Arrays{NDArray::vector(indices), strings_to_array(values)};
    });

NDOPS_OP(split_string)
    .doc(
        "Splits each string at the delimiter, along a new last axis of strings that empty ones fill up. Strings are "
        "uint8 arrays whose last axis holds UTF-8 bytes and then zeros.")
    .with(splits_strings)
    .composite([](const NDArray& strings, const NDArray& delimiter) {
      const std::vector<Strings> all = pieces_of(strings, delimiter);
      int64_t most = 0;
      int64_t longest = 0;
      for (const Strings& pieces : all) {
        most = std::max(most, std::ssize(pieces));
        for (const std::string& piece : pieces) longest = std::max(longest, std::ssize(piece));
      }
      NDArray result = NDArray::zeros(join({shape_of_strings(strings), {most, longest}}), kUInt8);
      auto* row = result.mutable_data<std::uint8_t>();
      for (const Strings& pieces : all) {
        for (int64_t k = 0; k < std::ssize(pieces); ++k) std::ranges::copy(pieces[k], row + (k * longest));
        row += most * longest;
      }
      result.freeze();
      return result;
    });

struct Printer {
  ForkSafeMutex mutex;
  std::function<void(const std::string&)> handler;
};

Printer& printer() {
  static auto* const instance = new Printer;
  return *instance;
}

NDArray borrowed(const ArrayView& view) { return NDArray::wrap_read_only(view.data, *view.info); }

void print(const KernelCall& call) {
  std::string line;
  if (call.inputs[1].defined()) line = array_to_strings(borrowed(call.inputs[1])).front() + ": ";
  line += to_string(borrowed(call.inputs[0]));
  std::unique_lock lock(printer().mutex);
  const auto handler = printer().handler;
  lock.unlock();
  if (handler) {
    handler(line);
  } else {
    std::puts(line.c_str());
    std::fflush(stdout);
  }
  *call.outputs[0].as<std::int32_t>() = 0;
}

NDOPS_OP(print_variable)
    .doc(
        "Prints the message, a string, and then x, and gives an int32 0. A graph prints only if it needs that result. "
        "The text goes to standard output, or to the function given to set_print_handler.")
    .input("x")
    .optional_input("message", kInteger)
    .stateful()
    .shapes([](const NDArray& /*x*/, const NDArray& message) {
      if (message.defined()) {
        check_strings(message);
        require(element_count(shape_of_strings(message)) == 1, "the message must be one string, not ", message.spec());
      }
      return ArraySpec{kInt32, {}};
    })
    .kernel(DeviceKind::kCpu, {.run = print, .strided_inputs = true, .takes_halves = true})
    .not_differentiable()
    .sample("[2,3] uint8[2]=104,105");

}  // namespace

NDArray strings_to_array(const std::vector<std::string>& strings) {
  int64_t longest = 0;
  for (const std::string& string : strings) {
    require(!string.ends_with('\0'), "a string can't end with a zero byte");
    longest = std::max(longest, std::ssize(string));
  }
  NDArray result = NDArray::zeros({std::ssize(strings), longest}, kUInt8);
  auto* const bytes = result.mutable_data<std::uint8_t>();
  for (int64_t k = 0; k < std::ssize(strings); ++k) std::ranges::copy(strings[k], bytes + (k * longest));
  result.freeze();
  return result;
}

std::vector<std::string> array_to_strings(const NDArray& array) {
  check_strings(array);
  // An array without bytes can stand for any number of empty strings.
  const int64_t count = element_count(shape_of_strings(array));
  require_host_memory((static_cast<double>(count) * sizeof(std::string)) + static_cast<double>(array.size()));
  std::string bytes(array.size(), '\0');
  array.read(bytes.data(), bytes.size());
  const auto width = static_cast<std::size_t>(array.extent(-1));
  Strings strings(count);
  for (std::size_t k = 0; k < strings.size(); ++k) {
    strings[k] = bytes.substr(k * width, width);
    strings[k].resize(strings[k].find_last_not_of('\0') + 1);
  }
  return strings;
}

void set_print_handler(std::function<void(const std::string&)> handler) {
  const std::lock_guard lock(printer().mutex);
  printer().handler.swap(handler);
}

}  // namespace ndops
