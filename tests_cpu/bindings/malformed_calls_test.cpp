// Sequences of calls of any function in symbols.txt, each with arguments drawn by their types.

#include <cstring>
#include <thread>

#include "c_support.h"
#include "stock.h"
#include "support/seeded_trials.h"
#include "support/support.h"

namespace ndops::test {
namespace {

template <class T>
concept IsTensor = std::is_same_v<T, DLManagedTensor> || std::is_same_v<T, DLManagedTensorVersioned>;

/// One call's arguments, and what they oblige the function to do.
class Arguments {
 public:
  Arguments(Stock& stock, checks::Dice& dice, std::string_view function, bool releases)
      : stock_(stock), dice_(dice), function_(function), releases_(releases) {
    stock.begin(function);
  }

  template <class T>
  T draw() {
    T value{};
    if constexpr (std::is_same_v<T, std::size_t>) {
      value = stock_.count(room_);
    } else if constexpr (!std::is_pointer_v<T> || std::is_same_v<T, const char*>) {
      stock_.fill(value);
    } else if (!dice_.one_in(24)) {
      value = pointer<std::remove_pointer_t<T>>();
    }
    words_ += words_.empty() ? "" : ", ";
    if constexpr (std::is_arithmetic_v<T>) words_ += text(value);
    if constexpr (std::is_pointer_v<T>) words_ += value == nullptr ? "null" : std::exchange(note_, "...");
    if constexpr (std::is_same_v<T, const char*>)
      words_ += std::string_view(value != nullptr ? value : "").substr(0, 20);
    return value;
  }

  std::string call() const { return text(function_, "(", words_, ")"); }

  /// Takes over what the call made, and says what it did wrong.
  std::string finish(ndops_status status) {
    for (const auto& step : afterwards_) step(status == NDOPS_OK);
    if (status == NDOPS_OK) return has_bad_handle_ && !releases_ ? "it took a bad handle" : "";
    if (function_ == "ndops_fail") return "";
    if (status == NDOPS_OTHER_ERROR) return text("something other than an Error was thrown: ", ndops_last_error());
    if (*ndops_last_error() == '\0') return "it failed without a message";
    const auto is_untouched = [](const void* output) {
      return std::ranges::count(std::span(static_cast<const char*>(output), Stock::kBytes), kUntouched) ==
             Stock::kBytes;
    };
    return std::ranges::all_of(outputs_, is_untouched) ? ""
                                                       : text("it wrote an output and failed: ", ndops_last_error());
  }

 private:
  static constexpr char kUntouched = 0x55;

  template <class T>
  T* pointer() {
    using Bare = std::remove_const_t<T>;
    if constexpr (std::is_function_v<T>) {
      T* callback = nullptr;
      stock_.fill(callback);
      return callback;
    } else if constexpr (IsTensor<Bare>) {
      return tensor<Bare>();
    } else if constexpr (IsOpaque<Bare>) {
      return static_cast<T*>(handle(typeid(Bare*)));
    } else if constexpr (std::is_const_v<T> && !std::is_void_v<T>) {
      return stock_.items<Bare>();
    } else {
      if (std::is_void_v<T>) room_ = Stock::kBytes;
      auto* const output =
          static_cast<T*>(outputs_.emplace_back(std::memset(stock_.bytes(), kUntouched, Stock::kBytes)));
      using Made = std::remove_pointer_t<Bare>;
      if constexpr (IsOpaque<Made> && !std::is_const_v<Made>) {
        afterwards_.emplace_back([this, output](bool succeeded) {
          if (succeeded) take_over(*output);
        });
      }
      return output;
    }
  }

  template <class T>
  void take_over(T* made) {
    // Nothing says that the borrowed memory is as large as the shape that was drawn.
    if (IsTensor<T> || function_ == "ndops_array_borrow") {
      Stock::release(typeid(T*), made);
    } else {
      stock_.keep(made);
    }
  }

  void* handle(std::type_index kind) {
    const int64_t way = dice_.below(32);
    if (way < 2) {
      has_bad_handle_ = true;
      note_ = "a handle of another kind";
      return stock_.any_but(kind);
    }
    void* const live = stock_.any(kind);
    if (live != nullptr && way == 2 && Stock::release(kind, live)) {
      has_bad_handle_ = true;
      note_ = "a released handle";
      stock_.forget(kind, live);
    }
    if (releases_) stock_.forget(kind, live);
    return live;
  }

  /// A tensor has no tag, so it must be a real one. An import that succeeds takes it over.
  template <class T>
  T* tensor() {
    const auto* const array = static_cast<ndops_array*>(stock_.any(typeid(ndops_array*)));
    T* exported = nullptr;
    if constexpr (std::is_same_v<T, DLManagedTensor>) {
      ndops_array_to_dlpack_unversioned(array, &exported);
    } else {
      ndops_array_to_dlpack(array, &exported);
    }
    afterwards_.emplace_back([exported](bool succeeded) {
      if (!succeeded) Stock::release(typeid(T*), exported);
    });
    return exported;
  }

  Stock& stock_;
  checks::Dice& dice_;
  std::string_view function_;
  bool releases_;
  bool has_bad_handle_ = false;
  std::size_t room_ = Stock::kItems;  // behind the latest pointer
  std::string words_;
  const char* note_ = "...";
  std::vector<void*> outputs_;
  std::vector<std::function<void(bool)>> afterwards_;
};

using Caller = std::function<std::string(Stock&, checks::Dice&, TrialLog&)>;

template <class Result, class... Parameters>
Caller caller_of(const char* name, Result (*function)(Parameters...)) {
  return [=](Stock& stock, checks::Dice& dice, TrialLog& log) {
    Arguments arguments(stock, dice, name, std::string_view(name).ends_with("_release"));
    const std::tuple<Parameters...> values{arguments.draw<Parameters>()...};
    log.announce(arguments.call());
    ndops_status status = NDOPS_OK;
    if constexpr (std::is_same_v<Result, ndops_status> && sizeof...(Parameters) > 0) {
      status = std::apply(function, values);
    } else {
      std::apply(function, values);
    }
    ++log.calls;
    log.refusals += status != NDOPS_OK ? 1 : 0;
    return arguments.finish(status);
  };
}

std::string make_calls(const std::vector<Caller>& callers, std::uint64_t seed, TrialLog& log) {
  constexpr int kCallsInARow = 100;
  const auto restore_settings = [] {
    ndops_memory_set_limit({}, std::uint64_t{16} << 20U);
    ndops_memory_set_cache_limit({}, 0);
  };
  restore_settings();
  checks::Dice dice(seed);
  Stock stock(dice);
  for (int k = 0; k < kCallsInARow; ++k) {
    if (std::string problem = dice.pick(callers)(stock, dice, log); !problem.empty()) return problem;
    restore_settings();
  }
  log.announce("releasing every handle");
  return "";
}

TEST(MalformedCalls, OfTheCApiGiveAStatusAndLeaveTheOutputsOfAFailureAlone) {
  const std::vector<Caller> callers = {
#define NDOPS_FUNCTION(name) caller_of(#name, name),
#include "c_functions.inc"
#undef NDOPS_FUNCTION
  };
  const TrialLog total = run_seeded_trials(100, [&](std::uint64_t seed, TrialLog& log) {
    // A folder and a thread of its own keep a seed from depending on those before it.
    const std::filesystem::path outer = std::filesystem::current_path();
    const std::filesystem::path own = outer / text(seed);
    std::filesystem::create_directory(own);
    std::filesystem::current_path(own);
    std::string problem;
    std::thread([&] { problem = make_calls(callers, seed, log); }).join();
    std::filesystem::current_path(outer);
    std::filesystem::remove_all(own);
    return problem;
  });
  EXPECT_GT(total.refusals, total.calls / 10);
  EXPECT_LT(total.refusals, total.calls * 9 / 10);
}

}  // namespace
}  // namespace ndops::test
