#include "faults/failing_heap.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>

#if defined(HEAP_IS_SANITIZED)
#define REAL(name) __interceptor_##name
#else
#define REAL(name) __libc_##name
#endif

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
void* REAL(malloc)(std::size_t bytes);
void* REAL(calloc)(std::size_t count, std::size_t bytes);
void* REAL(realloc)(void* block, std::size_t bytes);
void* REAL(memalign)(std::size_t alignment, std::size_t bytes);
void REAL(free)(void* block);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace ndops::test::heap {
namespace {

struct Code {
  std::uintptr_t start;
  std::uintptr_t bytes;
};

constinit std::atomic<bool> is_watching{false};
constinit thread_local bool is_paused = false;
constinit bool shows_callers = false;
constinit std::array<Code, 16> spared{};

constinit std::atomic<std::int64_t> asked{0};
constinit std::atomic<std::int64_t> first_failing{0};
constinit std::atomic<std::int64_t> last_failing{-1};

constinit std::atomic<std::int64_t> blocks{0};

int note_if_spared(dl_phdr_info* library, std::size_t /*size*/, void* next) {
  for (const char* const name : {"/libgomp", "/libomp", "/libopenblas", "/libgfortran", "/ld-"}) {
    if (std::strstr(library->dlpi_name, name) == nullptr) continue;
    for (int k = 0; k < library->dlpi_phnum; ++k) {
      const auto& part = library->dlpi_phdr[k];
      if (part.p_type == PT_LOAD && (part.p_flags & PF_X) != 0)
        spared.at((*static_cast<std::size_t*>(next))++) = {library->dlpi_addr + part.p_vaddr, part.p_memsz};
    }
  }
  return 0;
}

bool counts(const void* caller) {
  return is_watching && !is_paused && std::ranges::none_of(spared, [&](const Code& code) {
           return reinterpret_cast<std::uintptr_t>(caller) - code.start < code.bytes;
         });
}

void forget(const void* caller, const void* block) {
  if (block != nullptr && counts(caller)) --blocks;
}

template <class Allocate>
void* allocate_for(const void* caller, const Allocate& allocate) {
  if (!counts(caller)) return allocate();
  if (const std::int64_t number = asked++; number >= first_failing && number <= last_failing) {
    std::array<void*, 16> callers{};
    if (shows_callers && number == first_failing)
      backtrace_symbols_fd(callers.data(), backtrace(callers.data(), callers.size()), STDERR_FILENO);
    errno = ENOMEM;
    return nullptr;
  }
  void* const block = allocate();
  if (block != nullptr) ++blocks;
  return block;
}

}  // namespace

void watch() {
  std::size_t next = 0;
  dl_iterate_phdr(note_if_spared, &next);
  is_watching = true;
}

std::int64_t watched_blocks() { return blocks; }

void show_callers() {
  void* caller = nullptr;
  backtrace(&caller, 1);  // the first call allocates
  shows_callers = true;
}

void fail(std::int64_t first, std::int64_t last) {
  asked = 0;
  first_failing = first;
  last_failing = last;
}

std::int64_t stop_failing() {
  last_failing = -1;
  return asked;
}

}  // namespace ndops::test::heap

using ndops::test::heap::allocate_for;
using ndops::test::heap::forget;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

void* malloc(std::size_t bytes) noexcept {
  return allocate_for(__builtin_return_address(0), [&] { return REAL(malloc)(bytes); });
}

void* calloc(std::size_t count, std::size_t bytes) noexcept {
  return allocate_for(__builtin_return_address(0), [&] { return REAL(calloc)(count, bytes); });
}

void* realloc(void* block, std::size_t bytes) noexcept {
  const void* const caller = __builtin_return_address(0);
  return allocate_for(caller, [&] {
    forget(caller, block);
    return REAL(realloc)(block, bytes);
  });
}

void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return allocate_for(__builtin_return_address(0), [&] { return REAL(memalign)(alignment, bytes); });
}

int posix_memalign(void** result, std::size_t alignment, std::size_t bytes) noexcept {
  void* const block = allocate_for(__builtin_return_address(0), [&] { return REAL(memalign)(alignment, bytes); });
  if (block == nullptr) return ENOMEM;
  *result = block;
  return 0;
}

void free(void* block) noexcept {
  forget(__builtin_return_address(0), block);
  REAL(free)(block);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#if defined(HEAP_IS_SANITIZED)
// The sanitizer calls this as a thread starts, and aborts if it gets no memory.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int pthread_getattr_np(pthread_t thread, pthread_attr_t* attributes) noexcept {
  ndops::test::heap::is_paused = true;
  const auto real = reinterpret_cast<decltype(&pthread_getattr_np)>(dlsym(RTLD_NEXT, "pthread_getattr_np"));
  const int status = real(thread, attributes);
  ndops::test::heap::is_paused = false;
  return status;
}

// The sanitizer's own operators don't call malloc.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return std::malloc(bytes); }
void* operator new(std::size_t bytes) {
  void* const block = std::malloc(bytes);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }
#endif
