#pragma once

#include "array/open_file.h"
#include "graph/program.h"

// The files that graphs come from. A reader throws an Error that says what is wrong; its caller adds the file's name,
// and turns an invalid-argument code into a file one.

namespace ndops {

/// Copying a new model over a mapped one kills the process, so only what might not fit into memory is mapped.
inline constexpr std::size_t kLargestCopiedModel = std::size_t{1} << 30U;

struct ModelFile {
  struct Piece {
    std::span<const std::byte> bytes;
    std::shared_ptr<const void> owner;
  };

  std::uint64_t size() const { return unread ? unread->size() : bytes.size(); }
  /// Bytes that lie within the size, aligned as their offset is.
  Piece piece(std::uint64_t offset, std::size_t count) const;

  std::span<const std::byte> bytes;   ///< Aligned to kAlignment.
  std::shared_ptr<const void> owner;  ///< Keeps the bytes alive.
  std::filesystem::path path;         ///< Empty for a model that came from memory.
  /// Whether the bytes are mapped, so that reading them is costly and the file could change under them.
  bool is_mapped = false;
  /// Set in place of the bytes for an .ndg file that is read as it is needed.
  std::shared_ptr<const OpenFile> unread = nullptr;
};

/// Tells the format from the first bytes.
Program load_model(const std::filesystem::path& path);
Program load_model(std::span<const std::byte> bytes);

Program read_ndg(const ModelFile& file);
void write_ndg(const Program& program, const std::filesystem::path& path);

Program import_onnx(const ModelFile& file);
/// A bare FlatGraph, an .sdnb container or an .sdz archive.
Program import_samediff(const ModelFile& file);

}  // namespace ndops
