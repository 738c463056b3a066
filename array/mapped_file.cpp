#include "array/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "array/address_sanitizer.h"
#include "array/file_error.h"

namespace ndops {
namespace {

struct Descriptor {
  ~Descriptor() {
    if (number >= 0) ::close(number);
  }
  int number;
};

/// Why the file couldn't be read in full, or nothing.
std::string read_into(int file, std::byte* memory, std::size_t size) {
  while (size > 0) {
    const ssize_t count = ::read(file, memory, size);
    if (count == 0) return "it became shorter while it was being read";
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return errno_text(errno);
    memory += count;
    size -= count;
  }
  return {};
}

std::size_t in_whole_pages(std::size_t size) {
  const auto page = static_cast<std::size_t>(::getpagesize());
  return (size + page - 1) / page * page;
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path, std::size_t largest_copied) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  if (file.number < 0 || ::fstat(file.number, &status) != 0) fail_on_file("read", path, errno_text(errno));
  if (!S_ISREG(status.st_mode)) {
    fail_on_file("read", path, S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file");
  }
  size_ = static_cast<std::size_t>(status.st_size);
  if (size_ == 0) return;  // mmap refuses a length of 0
  const bool is_copied = size_ <= largest_copied;
  memory_ = is_copied ? ::mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                      : ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (memory_ == MAP_FAILED) fail_on_errno("read", path, errno);
  if (is_copied) {
    ::madvise(memory_, size_, MADV_HUGEPAGE);
    if (const std::string problem = read_into(file.number, static_cast<std::byte*>(memory_), size_); !problem.empty()) {
      ::munmap(memory_, size_);
      fail_on_file("read", path, problem);
    }
  }
  guard_slack(memory_, size_, in_whole_pages(size_), true);
}

MappedFile::~MappedFile() {
  if (memory_ == nullptr) return;
  guard_slack(memory_, size_, in_whole_pages(size_), false);
  ::munmap(memory_, size_);
}

}  // namespace ndops
