#include "support/support.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <sstream>
#include <stdexcept>

#include "ndops/array/parallel.h"
#include "support/seeds.h"

namespace ndops::test {
namespace {

testing::AssertionResult check_error(const std::function<void()>& call, std::optional<ErrorCode> code,
                                     std::initializer_list<std::string_view> parts) {
  try {
    call();
  } catch (const Error& error) {
    const std::string message = error.what();
    if (code && error.code() != *code) {
      return testing::AssertionFailure() << text("'", message, "' has code ", static_cast<int>(error.code()), ", not ",
                                                 static_cast<int>(*code));
    }
    for (const std::string_view part : parts) {
      if (message.find(part) != std::string::npos) continue;
      return testing::AssertionFailure() << text("'", message, "' lacks '", part, "'");
    }
    return testing::AssertionSuccess() << text("it threw '", message, "'");
  } catch (const std::exception& other) {
    return testing::AssertionFailure() << "it threw something other than an ndops::Error: " << other.what();
  }
  return testing::AssertionFailure() << "it threw nothing";
}

class ArrayMatcher final : public testing::MatcherInterface<const NDArray&> {
 public:
  ArrayMatcher(NDArray expected, double tolerance) : expected_(std::move(expected)), tolerance_(tolerance) {}

  void DescribeTo(std::ostream* stream) const override {
    *stream << (tolerance_ == 0 ? "is" : text("is within ", tolerance_, " of")) << "\n" << expected_;
  }

  bool MatchAndExplain(const NDArray& actual, testing::MatchResultListener* listener) const override {
    if (!actual.defined() || actual.is_traced() || actual.spec() != expected_.spec()) {
      *listener << "which is not an array of " << to_string(expected_.spec());
      return false;
    }
    if (is_floating(actual.dtype()) || tolerance_ != 0) return compare<double>(actual, *listener);
    return actual.dtype() == kUInt64 ? compare<std::uint64_t>(actual, *listener) : compare<int64_t>(actual, *listener);
  }

 private:
  template <class T>
  bool agree(T actual, T expected) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(expected)) return std::isnan(actual);
      if (std::isfinite(expected)) return std::abs(actual - expected) <= tolerance_ * std::max(1.0, std::abs(expected));
    }
    return actual == expected;
  }

  template <class T>
  bool compare(const NDArray& array, testing::MatchResultListener& listener) const {
    const std::vector<T> actual = array.to_vector<T>();
    const std::vector<T> expected = expected_.to_vector<T>();
    for (std::size_t k = 0; k < actual.size(); ++k) {
      if (agree(actual[k], expected[k])) continue;
      listener << text("whose element ", k, " in row-major order is ", actual[k], ", not ", expected[k]);
      return false;
    }
    return true;
  }

  NDArray expected_;
  double tolerance_;
};

}  // namespace

TempDir::TempDir() {
  std::string name = std::filesystem::temp_directory_path() / "ndops-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("can't make the folder " + name);
  path_ = name;
}

TempDir::~TempDir() {
  offer_files_as_seeds(path_);
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::vector<std::string> TempDir::entries() const {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path_)) names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

std::string read_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("can't read " + path.string());
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) {
    throw std::runtime_error("can't write " + path.string());
  }
  offer_as_seed(bytes);
}

ScopedThreadCount::ScopedThreadCount(int count) : previous_(thread_count()) { set_thread_count(count); }
ScopedThreadCount::~ScopedThreadCount() { set_thread_count(previous_); }

testing::AssertionResult throws_error(const std::function<void()>& call,
                                      std::initializer_list<std::string_view> parts) {
  return check_error(call, std::nullopt, parts);
}

testing::AssertionResult throws_error(const std::function<void()>& call, ErrorCode code,
                                      std::initializer_list<std::string_view> parts) {
  return check_error(call, code, parts);
}

testing::Matcher<const NDArray&> near_array(const NDArray& expected, double tolerance) {
  return testing::MakeMatcher(new ArrayMatcher(expected, tolerance));
}

testing::Matcher<const NDArray&> equals_array(const NDArray& expected) { return near_array(expected, 0); }

testing::Matcher<const NDArray&> is_array(DataType dtype, IntSpan shape, const std::vector<double>& values) {
  return is_array_near(dtype, shape, values, 0);
}

testing::Matcher<const NDArray&> is_array_near(DataType dtype, IntSpan shape, const std::vector<double>& values,
                                               double tolerance) {
  return near_array(array_of(dtype, shape, values), tolerance);
}

NDArray array_of(DataType dtype, IntSpan shape, const std::vector<double>& values, Order order) {
  NDArray result = NDArray::empty(shape, dtype, order);
  visit_type(dtype, [&]<class T>() {
    const NDArray dense = NDArray::of<T>(shape, NDArray::vector(values).to_vector<T>());
    result.write(dense.data<T>(), dense.byte_size());
  });
  return result;
}

}  // namespace ndops::test

/// LLVM's OpenMP loses blocks of its own, as in a forked child. The loader's are excused by their caller, unless a test
/// has replaced malloc.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): LeakSanitizer looks for this name
extern "C" const char* __lsan_default_suppressions() { return "leak:libomp.so\nleak:ld-linux"; }

/// LLVM's OpenMP doesn't join all its workers.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): ThreadSanitizer looks for this name
extern "C" const char* __tsan_default_suppressions() { return "thread:libomp.so"; }
