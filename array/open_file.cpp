#include "array/open_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "array/file_error.h"

namespace ndops {

// Without O_NONBLOCK, opening a pipe would wait for a writer.
OpenFile::OpenFile(const std::filesystem::path& path)
    : descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (descriptor_ < 0) fail_on_errno("read", path, errno);
  const int cause = ::fstat(descriptor_, &status) == 0 ? 0 : errno;
  if (cause != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    if (cause != 0) fail_on_errno("read", path, cause);
    fail_on_file("read", path, S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file");
  }
  size_ = static_cast<std::uint64_t>(status.st_size);
}

OpenFile::~OpenFile() { ::close(descriptor_); }

void OpenFile::read(std::uint64_t offset, std::span<std::byte> to) const {
  while (!to.empty()) {
    const ssize_t count = ::pread(descriptor_, to.data(), to.size(), static_cast<off_t>(offset));
    if (count == 0) fail_with(ErrorCode::kFile, "it has become shorter since it was opened");
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with(ErrorCode::kFile, errno_text(errno));
    to = to.subspan(count);
    offset += count;
  }
}

}  // namespace ndops
