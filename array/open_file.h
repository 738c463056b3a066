#pragma once

#include <cstdint>
#include <filesystem>
#include <span>

namespace ndops {

/// A file that is read piece by piece, from any thread. It stays the same file if its name is given to another. Unlike
/// with a mapping, nothing that is written to it can crash the reader.
class OpenFile {
 public:
  /// Throws a file Error unless the path names a regular file that can be read.
  explicit OpenFile(const std::filesystem::path& path);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  int descriptor() const { return descriptor_; }
  /// As it was when the file was opened.
  std::uint64_t size() const { return size_; }
  /// Throws a file Error, without the file's name, unless it can fill `to`.
  void read(std::uint64_t offset, std::span<std::byte> to) const;

 private:
  int descriptor_;
  std::uint64_t size_ = 0;
};

}  // namespace ndops
