#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace ndops {

/// A whole file, mapped read-only. Replacing the file by a rename, as AtomicFile does, leaves the mapping intact;
/// truncating it in place doesn't.
class MappedFile {
 public:
  /// Throws a file Error unless the path names a regular file that can be read. One of at most `largest_copied` bytes
  /// is read into memory of its own instead, which nothing that happens to the file can touch.
  explicit MappedFile(const std::filesystem::path& path, std::size_t largest_copied = 0);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  /// Aligned to a page, or empty for an empty file.
  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(memory_), size_}; }

 private:
  void* memory_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace ndops
