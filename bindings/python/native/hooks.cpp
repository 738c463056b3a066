#include "hooks.h"

#include <new>
#include <span>

namespace ndops_python {
namespace {

/// Takes Python's exception as the failure's cause.
ndops_status fail_as_raised() {
  try {
    const nb::python_error error;
    return ndops_fail(error.what(), hook_of(error.value()).release(), end_loan);
  } catch (const std::bad_alloc&) {  // if it left with_gil, this thread would keep the GIL
    return NDOPS_OUT_OF_MEMORY;
  }
}

ndops_status run_with_gil(const std::function<void()>& body) {
  try {
    body();
    return NDOPS_OK;
  } catch (const std::exception&) {
    restore_exception();
  }
  return fail_as_raised();
}

}  // namespace

ndops_status run_hook(const std::function<void()>& body) {
  ndops_status status = NDOPS_OK;
  const bool has_run = with_gil([&] { status = run_with_gil(body); });
  return has_run ? status : ndops_fail("Python is exiting", nullptr, nullptr);
}

Options::Options(nb::handle options) : pairs_(items_of(options)) {
  for (const nb::handle item : pairs_) {
    const auto pair = nb::cast<nb::tuple>(item);
    options_.push_back({to_text(pair[0], "an option's name"), nb::cast<nb::bytes>(pair[1]).c_str()});
  }
}

nb::dict described_options(ndops_status (*list)(const ndops_option**, size_t*)) {
  const ndops_option* options = nullptr;
  size_t count = 0;
  check(list(&options, &count));
  nb::dict result;
  for (const auto& [name, meaning] : std::span(options, count)) result[name] = python_text(meaning);
  return result;
}

uint64_t to_seed(nb::handle seed) {
  const int64_t value = to_integer(seed, "the seed");
  if (value < 0) refuse("the seed can't be negative, but is " + std::to_string(value));
  return value;
}

}  // namespace ndops_python
