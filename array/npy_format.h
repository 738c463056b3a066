#pragma once

// One array in NumPy's format, whether it is a file or a member of an archive. The errors name no file; callers
// add it.

#include <filesystem>
#include <functional>
#include <span>
#include <string>

#include "ndops/array/ndarray.h"

namespace ndops {

/// Fills the memory with the next bytes of a source, or throws.
using ReadBytes = std::function<void(void* destination, std::size_t bytes)>;

struct NpyLayout {
  ShapeInfo info;
  bool is_swapped;
};
/// Reads only the header from a source of `available` bytes, and checks that the elements can follow it.
NpyLayout decode_npy_header(std::uint64_t available, const ReadBytes& read);

/// Reads an array from a source of `available` bytes. It allocates no more than that, whatever the header claims.
NDArray decode_npy(std::uint64_t available, const ReadBytes& read);

/// An array's file, in two parts so that a contiguous array needn't be copied.
struct EncodedNpy {
  std::string header;
  std::span<const std::byte> data;
  NDArray owner;  ///< Keeps `data` alive.
};
EncodedNpy encode_npy(const NDArray& array);

/// One array of an archive, whose others may be of any type. An empty name stands for the only one. Its errors do name
/// the file.
NDArray load_npz_array(const std::filesystem::path& path, std::string_view name);

}  // namespace ndops
