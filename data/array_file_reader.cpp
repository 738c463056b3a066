#include <unistd.h>

#include <array>
#include <cstring>

#include "array/file_error.h"
#include "array/npy_format.h"
#include "array/open_file.h"
#include "data/idx_file.h"
#include "data/reader_parts.h"
#include "ndops/data/readers.h"

namespace ndops {
namespace {

namespace fs = std::filesystem;

/// Writing into a mapped file can kill its reader, which a small one needn't risk.
constexpr std::size_t kLargestCopied = std::size_t{8} << 20U;

bool is_archive(const fs::path& path) {
  std::array<char, 2> start{};
  const OpenFile file(path);
  return ::pread(file.descriptor(), start.data(), start.size(), 0) == 2 && start == std::array{'P', 'K'};
}

StoredSamples map_npy(std::string name, const std::shared_ptr<const MappedFile>& file) {
  const std::byte* next = file->bytes().data();
  const NpyLayout layout = decode_npy_header(file->bytes().size(), [&](void* destination, std::size_t bytes) {
    std::memcpy(destination, std::exchange(next, next + bytes), bytes);
  });
  return {std::move(name), layout.info, next, layout.is_swapped, file};
}

StoredSamples read_array(std::string_view role, const fs::path& path, const std::string& key) {
  const std::string name = text("the ", role, key.empty() ? "" : text(" '", key, "'"), " in '", path.string(), "'");
  if (is_archive(path)) return {name, load_npz_array(path, key)};
  const auto file = std::make_shared<const MappedFile>(path, kLargestCopied);
  const std::string_view contents(reinterpret_cast<const char*>(file->bytes().data()), file->bytes().size());
  if (contents.empty()) fail_on_file("read", path, "it is empty");
  const bool is_npy = contents.starts_with("\x93NUMPY");
  if (!is_npy && !may_be_idx(file->bytes())) fail_on_file("read", path, "it is not a .npy, .npz or IDX file");
  if (!key.empty()) fail_on_file("read", path, "it is no .npz archive, and so has no array '", key, "'");
  try {
    return is_npy ? map_npy(name, file) : read_idx(name, file);
  } catch (const Error& error) {
    rethrow_on_file("read", path, error);
  }
}

/// Nothing for an empty path.
std::optional<StoredSamples> open_array(std::string_view role, const fs::path& path, const std::string& key) {
  if (path.empty()) {
    require(key.empty(), "the ", role, " have the key '", key, "', but no file");
    return std::nullopt;
  }
  StoredSamples samples = read_array(role, path, key);
  // A few bytes could claim any number of those.
  if (samples.count() > 0 && element_count(samples.sample_spec().shape) == 0)
    fail_on_file("read", path, "its ", samples.count(), " samples are empty (", samples.sample_spec(), ")");
  return samples;
}

}  // namespace

ReaderPtr array_file_reader(const fs::path& path, const ArrayFileOptions& options) {
  return deferred_reader([path, options] {
    const auto open_target = [&](std::string_view role, const fs::path& own_path, const std::string& key) {
      return open_array(role, own_path.empty() && !key.empty() ? path : own_path, key);
    };
    return stored_reader(
        {open_array("data", path, options.key), open_target("labels", options.labels, options.label_key),
         open_target("responses", options.responses, options.response_key), options.class_count, options.scale});
  });
}

}  // namespace ndops
