#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <typeindex>
#include <vector>

#include "ndops/testing/dice.h"
#include "ndops/training.h"

namespace ndops::test {

/// The header only declares those.
template <class T>
concept IsOpaque = std::is_class_v<T> && !requires { sizeof(T); };

/// Live handles of every kind, with files in the working folder, and values to call the C API with. It releases the
/// handles when it goes.
class Stock {
 public:
  /// How many items lie behind a pointer to items. No function can tell that a count is a little too high.
  static constexpr std::size_t kItems = 6;
  static constexpr std::size_t kBytes = 256;

  explicit Stock(checks::Dice& dice);
  Stock(const Stock&) = delete;
  Stock& operator=(const Stock&) = delete;
  ~Stock();

  template <class T>
  T* keep(T* handle) {
    if (handle != nullptr) handles_[typeid(T*)].push_back(handle);
    return handle;
  }
  /// Null if none is left.
  void* any(std::type_index kind);
  void* any_but(std::type_index kind);
  /// Takes it out of the stock without releasing it.
  void forget(std::type_index kind, void* handle);
  /// False for a kind that is never released.
  static bool release(std::type_index kind, void* handle);

  /// Starts a call. The memory of the values drawn so far stays, since ndops may have borrowed it.
  void begin(std::string_view function);
  void* bytes();

  template <class T>
  const T* items() {
    if (dice_.one_in(16)) return nullptr;
    const auto made = std::make_shared<std::array<T, kItems>>();
    for (T& item : *made) fill(item);
    memory_.push_back(made);
    return made->data();
  }

  void fill(std::uint8_t& value);
  void fill(std::int32_t& value);
  void fill(std::uint32_t& value);
  void fill(std::int64_t& value);
  void fill(double& value);
  void fill(const char*& value);
  void fill(ndops_device& value);
  void fill(ndops_value& value);
  void fill(ndops_keyword& value);
  void fill(ndops_option& value);
  void fill(ndops_index& value);
  void fill(ndops_port& value);
  void fill(ndops_slot& value);
  template <IsOpaque T>
  void fill(const T*& value) {
    value = static_cast<T*>(dice_.one_in(24) ? nullptr : dice_.one_in(24) ? any_but(typeid(T*)) : any(typeid(T*)));
  }

  // Callbacks that behave, fail, or give something else than they should.
  void fill(ndops_function& value);
  void fill(ndops_fetch_function& value);
  void fill(ndops_transform& value);
  void fill(ndops_rate_function& value);
  void fill(ndops_progress_function& value);
  template <class Result, class... Parameters>
  void fill(Result (*&value)(Parameters...)) {
    value = [](Parameters...) { return Result(); };
  }

  /// One that lies within `room`, or that is far too high to be meant.
  std::size_t count(std::size_t room);

 private:
  void make_handles();

  checks::Dice& dice_;
  std::string function_;
  std::map<std::type_index, std::vector<void*>> handles_;
  std::vector<std::shared_ptr<void>> memory_;
};

}  // namespace ndops::test
