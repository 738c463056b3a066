// ONNX Runtime's Python package holds its C library, which ONNXRUNTIME_LIBRARY must name, but no header. The C API is
// one table of functions that only ever grows, so this program calls them by their places.

#include <dlfcn.h>

#include <cstdlib>

#include "job.h"

namespace ndops::bench {
namespace {

enum Function : std::uint8_t {
  kGetErrorMessage = 2,
  kCreateEnv = 3,
  kCreateSession = 7,
  kRun = 9,
  kCreateSessionOptions = 10,
  kSetIntraOpNumThreads = 24,
  kSessionGetOutputCount = 31,
  kSessionGetOutputName = 37,
  kCreateTensorWithDataAsOrtValue = 49,
  kGetTensorMutableData = 51,
  kGetTensorShapeElementCount = 64,
  kGetTensorTypeAndShape = 65,
  kCreateCpuMemoryInfo = 69,
  kGetAllocatorWithDefaultOptions = 78,
};
constexpr std::uint32_t kApiVersion = 17;
constexpr int kLogErrorsOnly = 3;
constexpr int kFloat = 1;
constexpr int kInt64 = 7;

class Api {
 public:
  Api() {
    struct Base {
      void* const* (*get_api)(std::uint32_t version);
    };
    const char* const path = std::getenv("ONNXRUNTIME_LIBRARY");
    void* const library = path != nullptr ? dlopen(path, RTLD_LAZY) : nullptr;
    void* const entry = library != nullptr ? dlsym(library, "OrtGetApiBase") : nullptr;
    if (entry != nullptr) table_ = reinterpret_cast<const Base* (*)()>(entry)()->get_api(kApiVersion);
    if (table_ == nullptr) throw std::runtime_error("ONNXRUNTIME_LIBRARY doesn't name ONNX Runtime's library");
  }

  template <class... Arguments>
  void call(Function function, Arguments... arguments) const {
    void* const status = reinterpret_cast<void* (*)(Arguments...)>(table_[function])(arguments...);
    if (status == nullptr) return;
    throw std::runtime_error(reinterpret_cast<const char* (*)(void*)>(table_[kGetErrorMessage])(status));
  }

  /// For a function whose last parameter receives its result.
  template <class Result = void*, class... Arguments>
  Result get(Function function, Arguments... arguments) const {
    Result result{};
    call(function, arguments..., &result);
    return result;
  }

 private:
  void* const* table_ = nullptr;
};

/// It releases nothing, as the process is about to end.
void run(Job& job) {
  const Api api;
  void* const environment = api.get(kCreateEnv, kLogErrorsOnly, "bench");
  void* const options = api.get(kCreateSessionOptions);
  api.call(kSetIntraOpNumThreads, options, job.threads);
  void* const session = api.get(kCreateSession, environment, job.model.c_str(), options);

  void* const host = api.get(kCreateCpuMemoryInfo, 0, 0);
  std::vector<const char*> input_names;
  std::vector<void*> inputs;
  for (Input& input : job.inputs) {
    input_names.push_back(input.name.c_str());
    inputs.push_back(api.get(kCreateTensorWithDataAsOrtValue, host, input.bytes.data(), input.bytes.size(),
                             input.shape.data(), input.shape.size(), input.is_float ? kFloat : kInt64));
  }
  std::vector<void*> outputs(api.get<std::size_t>(kSessionGetOutputCount, session));
  std::vector<const char*> output_names(outputs.size());
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    output_names[k] = api.get<char*>(kSessionGetOutputName, session, k, api.get(kGetAllocatorWithDefaultOptions));
  }
  api.call(kRun, session, nullptr, input_names.data(), inputs.data(), inputs.size(), output_names.data(),
           outputs.size(), outputs.data());
  job.finish({api.get<float*>(kGetTensorMutableData, outputs[0]),
              api.get<std::size_t>(kGetTensorShapeElementCount, api.get(kGetTensorTypeAndShape, outputs[0]))});
}

}  // namespace
}  // namespace ndops::bench

int main(int argc, char** argv) { return ndops::bench::run_job(argc, argv, ndops::bench::run); }
