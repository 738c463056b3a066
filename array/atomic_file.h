#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

namespace ndops {

/// Writes a file so that readers, and the disk after a crash, hold either all of the old one or all of the new one.
/// The bytes go to a temporary file in the same folder, which is removed unless `commit` succeeds. Every failure is
/// a file Error.
class AtomicFile {
 public:
  /// A symbolic link to a file is followed. Folders, devices and pipes are refused. An older file's permissions stay.
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Appends.
  void write(const void* data, std::size_t bytes) { write_at(size_, data, bytes); }
  /// For formats that fill in a header afterwards.
  void write_at(std::uint64_t offset, const void* data, std::size_t bytes);
  std::uint64_t size() const { return size_; }
  /// Flushes the bytes to the disk and gives them the file's name.
  void commit();

 private:
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path path_;
  std::filesystem::path target_;  // path_ with its links resolved
  std::filesystem::path folder_;
  std::filesystem::path temporary_;
  std::uint64_t size_ = 0;
  int descriptor_ = -1;
};

}  // namespace ndops
