#include "graph/formats.h"

#include "array/file_error.h"
#include "array/mapped_file.h"
#include "ndops/ops/kernel.h"

namespace ndops {
namespace {

enum class Format : std::uint8_t { kNdg, kOnnx, kSameDiff, kUnknown };

Format format_of(const ModelFile& file) {
  const std::string_view start(reinterpret_cast<const char*>(file.bytes.data()),
                               std::min<std::size_t>(file.bytes.size(), 8));
  if (start.size() < 8) return Format::kUnknown;
  if (start.ends_with("NDG1")) return Format::kNdg;
  // A bare FlatBuffer starts with the small offset of its root. A protocol buffer starts with a field's tag, which is
  // that of the version in every known writer, and the tags of the fields that follow aren't 0.
  if (start.starts_with("PK") || start.starts_with("SDNB") || (start[2] == 0 && start[3] == 0))
    return Format::kSameDiff;
  return start[0] == 0x08 || file.path.extension() == ".onnx" ? Format::kOnnx : Format::kUnknown;
}

Program read_model(const ModelFile& file) {
  try {
    const Format format = format_of(file);
    if (format == Format::kNdg) return read_ndg(file);
    if (format == Format::kOnnx) return import_onnx(file);
    if (format == Format::kSameDiff) return import_samediff(file);
    fail("it is not an .ndg, ONNX or SameDiff file");
  } catch (const Error& error) {
    throw Error(error.code() == ErrorCode::kInvalidArgument ? ErrorCode::kFile : error.code(), error.what());
  }
}

}  // namespace

Program load_model(const std::filesystem::path& path) {
  // Copying a new model over a mapped one kills the process, so only what would be costly to read is mapped.
  constexpr std::size_t kLargestCopied = std::size_t{1} << 30U;
  const auto file = std::make_shared<const MappedFile>(path, kLargestCopied);
  try {
    return read_model({file->bytes(), file, path, file->bytes().size() > kLargestCopied});
  } catch (const Error& error) {
    rethrow_on_file("load", path, error);
  }
}

Program load_model(std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<const Scratch>(bytes.size());
  std::copy(bytes.begin(), bytes.end(), copy->as<std::byte>());
  return read_model({{copy->as<std::byte>(), bytes.size()}, copy, {}});
}

}  // namespace ndops
