#include "array/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "array/file_error.h"
#include "ndops/array/save_text.h"

namespace ndops {
namespace {

/// Makes a rename durable. Some file systems can't do this, and the file is in place either way.
void sync_folder(const std::filesystem::path& folder) {
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
}

std::filesystem::path temporary_beside(const std::filesystem::path& target) {
  static std::atomic<std::uint64_t> serial{0};
  return target.parent_path() / text(".ndops-", ::getpid(), "-", serial.fetch_add(1), ".tmp");
}

}  // namespace

AtomicFile::AtomicFile(const std::filesystem::path& path) : path_(path) {
  struct stat status{};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) fail_with_errno();
  // Renaming over a device or a pipe would replace it instead of writing to it.
  if (exists && !S_ISREG(status.st_mode)) {
    fail_on_file("write", path, S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file");
  }
  if (!path.has_filename()) fail_on_file("write", path, "the path has no file name");
  std::error_code error;
  target_ = exists ? std::filesystem::canonical(path, error) : std::filesystem::absolute(path, error);
  if (error) fail_on_errno("write", path, error.value());
  folder_ = target_.parent_path();
  const mode_t mode = exists ? status.st_mode & 0777U : 0666U;

  // A file without a name leaves nothing behind if the process is killed. Naming it later takes /proc.
  if (::access("/proc/self/fd", X_OK) == 0) {
    descriptor_ = ::open(folder_.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
  }
  // mkstemp would make the file private, and the umask can't be read without changing it.
  while (descriptor_ < 0) {
    temporary_ = temporary_beside(target_);
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor_ < 0 && errno != EEXIST && errno != EINTR) fail_with_errno();
  }
  if (exists) ::fchmod(descriptor_, mode);  // undoes the umask, where the file system has permissions
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::fail_with_errno() const { fail_on_errno("write", path_, errno); }

void AtomicFile::write_at(std::uint64_t offset, const void* data, std::size_t bytes) {
  const auto* const first = static_cast<const std::byte*>(data);
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t written = ::pwrite(descriptor_, first + done, bytes - done, static_cast<off_t>(offset + done));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_with_errno();
    done += written;
    size_ = std::max<std::uint64_t>(size_, offset + done);
  }
}

void AtomicFile::commit() {
  if (::fsync(descriptor_) != 0) fail_with_errno();
  while (temporary_.empty()) {
    std::filesystem::path name = temporary_beside(target_);
    if (::linkat(AT_FDCWD, text("/proc/self/fd/", descriptor_).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) ==
        0) {
      temporary_ = std::move(name);  // a copy could throw, and the name would stay
    } else if (errno != EEXIST && errno != EINTR) {
      fail_with_errno();
    }
  }
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_with_errno();
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_with_errno();
  temporary_.clear();
  sync_folder(folder_);
}

void save_text(const std::filesystem::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents.data(), contents.size());
  file.commit();
}

}  // namespace ndops
