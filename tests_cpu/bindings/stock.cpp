#include "stock.h"

#include <atomic>
#include <limits>

#include "c_support.h"
#include "support/support.h"

namespace ndops::test {
namespace {

constexpr int64_t kHuge = int64_t{1} << 40;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// A loop or a reader of many samples would go on for as long as its callbacks succeed.
std::atomic<int> callbacks_left = 0;
bool may_go_on() { return --callbacks_left >= 0; }
ndops_status give_up() { return NDOPS_INVALID_ARGUMENT; }

void must(ndops_status status) { require(status == NDOPS_OK, "can't make the stock: ", ndops_last_error()); }

/// Calls a function whose last parameter takes the handle that it makes.
template <class T, class Function, class... Arguments>
T* made(Function function, Arguments... arguments) {
  T* handle = nullptr;
  must(function(arguments..., &handle));
  return handle;
}

ndops_status append_ones(ndops_list* list, const Longs& shape, ndops_dtype dtype) {
  const ndops_value one = integer(1);
  Array array;
  const ndops_status status = ndops_array_create(dtype, shape.data(), shape.size(), &one, &array);
  return status != NDOPS_OK ? status : ndops_list_append(list, nullptr, array);
}

/// The first input, or its product with the context.
template <bool kScales>
ndops_status pass_on(void* factor, const ndops_list* inputs, ndops_list* outputs) {
  Array array;
  if (!may_go_on() || ndops_list_get(inputs, 0, &array) != NDOPS_OK) return give_up();
  if (!kScales) return ndops_list_append(outputs, "y", array);
  return ndops_list_append(outputs, "y",
                           applied(NDOPS_MULTIPLY, operand(array), operand(static_cast<ndops_array*>(factor))));
}

std::vector<const char*> option_names(std::string_view function) {
  if (function == "ndops_loader_create") {
    return {"batch_size", "shuffle", "seed", "last_batch", "is_training",
            "threads",    "device",  "rank", "processes",  "copy"};
  }
  if (function == "ndops_reader_from_arrays") return {"class_count", "scale"};
  if (function == "ndops_reader_from_array_file") return {"class_count", "scale", "labels", "responses", "key"};
  const ndops_option* options = nullptr;
  size_t count = 0;
  must((function == "ndops_reader_from_csv" ? ndops_csv_options : ndops_trainer_options)(&options, &count));
  std::vector<const char*> names;
  for (const ndops_option& option : std::span(options, count)) names.push_back(option.name);
  return names;
}

/// Texts that the function can use. All are relative, since any may be taken for a path.
std::vector<const char*> fitting_texts(std::string_view function) {
  const auto has = [&](std::string_view part) { return function.find(part) != std::string_view::npos; };
  if (has("csv")) return {"t.csv"};
  if (has("checkpoint")) return {"c.ndg"};
  if (has("npy") || has("npz") || has("array_file")) return {"a.npy", "a.npz"};
  if (has("graph_load") || has("graph_save")) return {"g.ndg"};
  if (has("slot")) return {"input", "decoder", "target"};
  if (has("layers")) return {"dense", "conv", "lstm", "embedding", "batch_norm", "units", "size", "window"};
  if (has("op_")) return {"axes", "axis", "keep_dims", "count", "shape", "relu"};
  if (has("with_options")) return {"check_nan", "reuse_memory", "fuse_layers"};
  if (has("parse")) return {"cpu", "cuda:99999999999", "float32"};
  return {"x", "y", "w", "target"};
}

}  // namespace

Stock::Stock(checks::Dice& dice) : dice_(dice) {
  begin("");
  make_handles();
}

Stock::~Stock() {
  for (const auto& [kind, handles] : handles_) {
    for (void* const handle : handles) release(kind, handle);
  }
}

void Stock::make_handles() {
  const auto array = [&](const Longs& shape, const Values& values, ndops_dtype dtype = NDOPS_FLOAT32) {
    return keep(made<ndops_array>(ndops_array_share, static_cast<ndops_array*>(make(shape, values, dtype))));
  };
  ndops_array* const x = array({2, 3}, {1, 2, 3, 4, 5, 6});
  ndops_array* const w = array({3}, {1, -1, 2});
  ndops_array* const labels = array({2}, {0, 2}, NDOPS_INT64);
  ndops_array* const one = array({}, {1});
  array({}, {0}, NDOPS_BOOL);
  array({0, 3}, {}, NDOPS_FLOAT16);
  keep(made<ndops_array>(ndops_array_permute, x, nullptr, 0));
  keep(made<ndops_array>(ndops_array_broadcast_to, one, Longs{kHuge, 3}.data(), 2));
  keep(made<ndops_array>(ndops_array_placeholder, NDOPS_FLOAT32, Longs{2, 3}.data(), 2));

  const auto list = [&](std::initializer_list<std::pair<const char*, ndops_array*>> entries) {
    ndops_list* const result = keep(made<ndops_list>(ndops_list_create));
    for (const auto& [name, entry] : entries) must(ndops_list_append(result, name, entry));
    return result;
  };
  list({});
  list({{"x", x}, {"target", x}});
  ndops_list* const inputs = list({{nullptr, x}});
  ndops_list* const weights = list({{"w", w}});

  for (const char* const name : {"add", "exp", "matmul", "concat", "reduce_sum", "split", "reshape", "multiply_bp"}) {
    keep(const_cast<ndops_op*>(op_named(name)));
  }
  must(ndops_args_add_inputs(keep(made<ndops_args>(ndops_args_create)), &x, 1));
  keep(made<ndops_array>(ndops_tape_watch, keep(made<ndops_tape>(ndops_tape_create)), x));

  const Longs rows = {-1, 3};
  const ndops_port port{"x", NDOPS_FLOAT32, 2, rows.data(), nullptr};
  ndops_graph* const graph = keep(made<ndops_graph>(ndops_graph_trace, &port, 1, pass_on<true>, w, weights));
  keep(made<ndops_profile>(ndops_graph_profile, graph, inputs, nullptr, 0));
  keep(made<ndops_run_control>(ndops_run_control_create, 3));

  ndops_reader* const reader = keep(made<ndops_reader>(ndops_reader_from_arrays, x, labels, nullptr, nullptr, 0));
  keep(made<ndops_reader>(ndops_reader_from_arrays, x, nullptr, x, nullptr, 0));
  keep(made<ndops_layout>(ndops_layout_create));
  keep(made<ndops_loader>(ndops_loader_create, reader, nullptr, nullptr, 0));
  keep(made<ndops_layers>(ndops_layers_create, 1));
  const ndops_option loss{"loss", "mse"};
  keep(made<ndops_trainer>(ndops_trainer_create, graph, &loss, 1, nullptr, nullptr, nullptr, nullptr));

  must(ndops_npy_save("a.npy", x));
  must(ndops_graph_save(graph, "g.ndg"));
  write_file("t.csv", "a,b,c\n1,2,x\n3,4,y\n");
}

void* Stock::any(std::type_index kind) {
  const std::vector<void*>& handles = handles_[kind];
  return handles.empty() ? nullptr : dice_.pick(handles);
}

void* Stock::any_but(std::type_index kind) {
  const std::array<std::type_index, 5> kinds = {typeid(ndops_array*), typeid(ndops_list*), typeid(ndops_op*),
                                                typeid(ndops_graph*), typeid(ndops_reader*)};
  const std::type_index other = dice_.pick(kinds);
  void* const handle = other == kind ? nullptr : any(other);
  return handle != nullptr ? handle : bytes();
}

void Stock::forget(std::type_index kind, void* handle) { std::erase(handles_[kind], handle); }

bool Stock::release(std::type_index kind, void* handle) {
  static const auto kReleasers = [] {
    std::map<std::type_index, std::function<void(void*)>> releasers;
    const auto note = [&]<class Result, class... Parameters>(Result (*function)(Parameters...)) {
      if constexpr (std::is_void_v<Result> && sizeof...(Parameters) == 1 && (std::is_pointer_v<Parameters> && ...)) {
        using Pointer = std::common_type_t<Parameters...>;
        releasers[typeid(Pointer)] = [function](void* own) { function(static_cast<Pointer>(own)); };
      }
    };
#define NDOPS_FUNCTION(name) note(name);
#include "c_functions.inc"
#undef NDOPS_FUNCTION
    return releasers;
  }();
  const auto found = kReleasers.find(kind);
  if (found != kReleasers.end()) found->second(handle);
  return found != kReleasers.end();
}

void Stock::begin(std::string_view function) {
  function_ = function;
  callbacks_left = 50;
}

void* Stock::bytes() { return memory_.emplace_back(std::make_shared<std::array<int64_t, kBytes / 8>>()).get(); }

std::size_t Stock::count(std::size_t room) {
  if (dice_.one_in(12)) return dice_.pick<std::size_t>({SIZE_MAX, SIZE_MAX / 2, (SIZE_MAX / 8) + 2, (kHuge << 9U) + 1});
  return room == kBytes ? dice_.pick({0, 4, 12, 16, 24, 24, 48})
                        : dice_.pick<std::size_t>({0, 0, 1, 1, 1, 2, 2, 3, room});
}

void Stock::fill(std::uint8_t& value) { value = dice_.pick({0, 1, 255}); }
void Stock::fill(std::uint32_t& value) { value = dice_.pick({0U, 0U, 1U, 1U, 2U, UINT32_MAX}); }

void Stock::fill(std::int32_t& value) {
  value = dice_.one_in(8)   ? dice_.pick({-1, 99, 256 + NDOPS_FLOAT32, INT32_MAX, INT32_MIN})
          : dice_.one_in(2) ? NDOPS_FLOAT32
                            : static_cast<std::int32_t>(dice_.below(18));
}

void Stock::fill(std::int64_t& value) {
  value = dice_.one_in(8) ? dice_.pick<int64_t>({-3, kHuge, -kHuge, INT64_MAX, INT64_MIN}) : dice_.below(5) - 1;
}

void Stock::fill(double& value) { value = dice_.pick({0.0, 0.5, 0.5, 1.0, -1.0, 1e300, kNan, -HUGE_VAL}); }

void Stock::fill(const char*& value) {
  static const std::string kLong(5000, 'n');
  value = dice_.one_in(5)
              ? dice_.pick<const char*>({nullptr, "", ".", "no/such", "%s%n", "\xff\xfe", "t.csv", kLong.c_str()})
              : dice_.pick(fitting_texts(function_));
}

void Stock::fill(ndops_device& value) {
  value = dice_.pick<ndops_device>(
      {{}, {}, {}, {0, 1}, {NDOPS_DEVICE_CUSTOM, 0}, {NDOPS_DEVICE_CUSTOM, INT32_MAX}, {3, 0}, {-1, -1}});
}

void Stock::fill(ndops_value& value) {
  value.kind = dice_.one_in(2) ? dice_.pick({NDOPS_KIND_INT, NDOPS_KIND_ARRAY}) : static_cast<int>(dice_.below(12)) - 1;
  fill(value.integer);
  fill(value.real);
  const ndops_array* array = nullptr;
  const char* words = nullptr;
  if (value.kind == NDOPS_KIND_ARRAY) fill(array);
  if (value.kind == NDOPS_KIND_STRING) fill(words);
  value.data = array != nullptr ? static_cast<const void*>(array) : words;
  if (value.kind == NDOPS_KIND_INTS) value.data = items<int64_t>();
  if (value.kind == NDOPS_KIND_FLOATS) value.data = items<double>();
  if (value.kind == NDOPS_KIND_INTS || value.kind == NDOPS_KIND_FLOATS)
    value.integer = static_cast<int64_t>(count(kItems));
}

void Stock::fill(ndops_keyword& value) {
  fill(value.name);
  fill(value.value);
}

void Stock::fill(ndops_option& value) {
  value.name = dice_.pick(option_names(function_));
  value.value = dice_.pick({"0",
                            "1",
                            "2",
                            "3",
                            "-1",
                            "0.5",
                            "true",
                            "false",
                            "nan",
                            "1e999",
                            "mse",
                            "adam",
                            "cosine",
                            "a",
                            "x",
                            "w",
                            "c",
                            "a.npy",
                            "1,2",
                            ",",
                            "",
                            "2147483647",
                            "1099511627776",
                            "9223372036854775807"});
  // So many epochs are no fault, and take as long as they take.
  if (std::string_view(value.name) == "epochs") value.value = dice_.pick({"0", "2", "-1", "x"});
  if (dice_.one_in(16)) fill(dice_.one_in(2) ? value.name : value.value);
}

void Stock::fill(ndops_index& value) {
  value.kind = dice_.one_in(16) ? -1 : static_cast<int>(dice_.below(4));
  for (int64_t* const field : {&value.start, &value.stop, &value.step}) fill(*field);
}

void Stock::fill(ndops_port& value) {
  fill(value.name);
  fill(value.dtype);
  value.rank = dice_.pick({-2, -1, 0, 1, 2, 2, 3, 33, INT32_MAX});
  value.shape = items<int64_t>();
  value.axis_names = dice_.one_in(4) ? items<const char*>() : nullptr;
}

void Stock::fill(ndops_slot& value) {
  value = {static_cast<int>(dice_.below(7)) - 1,
           0,
           items<int64_t>(),
           count(kItems),
           items<int64_t>(),
           count(kItems),
           dice_.one_in(3) ? 1 : 0,
           dice_.one_in(3) ? 1 : 0};
  if (dice_.one_in(2)) fill(value.dtype);
}

void Stock::fill(ndops_function& value) {
  value = dice_.pick<ndops_function>({pass_on<false>, pass_on<false>,
                                      [](void*, const ndops_list*, ndops_list*) { return give_up(); },
                                      [](void*, const ndops_list*, ndops_list*) -> ndops_status { return NDOPS_OK; },
                                      [](void*, const ndops_list*, ndops_list* outputs) {
                                        return may_go_on() ? append_ones(outputs, {}, NDOPS_BOOL) : give_up();
                                      }});
}

void Stock::fill(ndops_fetch_function& value) {
  value = dice_.pick<ndops_fetch_function>(
      {[](void*, int64_t, ndops_source part, ndops_list* result) {
         return may_go_on() ? append_ones(result, {part == NDOPS_SOURCE_LABEL ? 1 : 3}, NDOPS_FLOAT32) : give_up();
       },
       [](void*, int64_t index, ndops_source, ndops_list* result) {
         return may_go_on() ? append_ones(result, {index % 3}, NDOPS_INT8) : give_up();
       },
       [](void*, int64_t, ndops_source, ndops_list*) -> ndops_status { return NDOPS_OK; }});
}

void Stock::fill(ndops_transform& value) {
  value = dice_.pick<ndops_transform>({[](void*, const ndops_array*, uint64_t) { return give_up(); },
                                       [](void*, const ndops_array* sample, uint64_t) {
                                         const ndops_value number = real(kNan);
                                         return ndops_array_assign(sample, &number);
                                       }});
}

void Stock::fill(ndops_rate_function& value) {
  value = [](void*, int64_t step, int64_t, double* rate) -> ndops_status {
    *rate = step < 2 ? 0.5 : kNan;
    return NDOPS_OK;
  };
}

void Stock::fill(ndops_progress_function& value) {
  value = dice_.pick<ndops_progress_function>({[](void*, const ndops_progress*, int32_t*) { return give_up(); },
                                               [](void*, const ndops_progress*, int32_t* stop) -> ndops_status {
                                                 *stop = 1;
                                                 return NDOPS_OK;
                                               }});
}

}  // namespace ndops::test
