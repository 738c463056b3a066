#include "graph/formats.h"

#include "array/file_error.h"
#include "array/mapped_file.h"
#include "ndops/ops/kernel.h"

namespace ndops {
namespace {

enum class Format : std::uint8_t { kNdg, kOnnx, kSameDiff, kUnknown };

Format format_of(const ModelFile& file) {
  const ModelFile::Piece first = file.piece(0, std::min<std::uint64_t>(file.size(), 8));
  const std::string_view start(reinterpret_cast<const char*>(first.bytes.data()), first.bytes.size());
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
    const Format format = file.unread ? Format::kNdg : format_of(file);
    if (format == Format::kNdg) return read_ndg(file);
    if (format == Format::kOnnx) return import_onnx(file);
    if (format == Format::kSameDiff) return import_samediff(file);
    fail("it is not an .ndg, ONNX or SameDiff file");
  } catch (const Error& error) {
    throw Error(error.code() == ErrorCode::kInvalidArgument ? ErrorCode::kFile : error.code(), error.what());
  }
}

ModelFile open_model(const std::filesystem::path& path) {
  // Reading a small file whole costs little time and memory, and holds no descriptor.
  constexpr std::size_t kLargestReadWhole = std::size_t{8} << 20U;
  std::error_code unknown;
  if (const std::uintmax_t size = std::filesystem::file_size(path, unknown);
      !unknown && size > kLargestReadWhole && size <= kLargestCopiedModel) {
    ModelFile file{{}, nullptr, path, false, std::make_shared<const OpenFile>(path)};
    try {
      if (format_of(file) == Format::kNdg) return file;
    } catch (const Error& error) {
      rethrow_on_file("read", path, error);
    }
  }
  const auto whole = std::make_shared<const MappedFile>(path, kLargestCopiedModel);
  return {whole->bytes(), whole, path, whole->bytes().size() > kLargestCopiedModel};
}

}  // namespace

ModelFile::Piece ModelFile::piece(std::uint64_t offset, std::size_t count) const {
  if (!unread) return {bytes.subspan(offset, count), owner};
  const auto copy = std::make_shared<const Scratch>(count);
  unread->read(offset, {copy->as<std::byte>(), count});
  return {{copy->as<std::byte>(), count}, copy};
}

Program load_model(const std::filesystem::path& path) {
  const ModelFile file = open_model(path);
  try {
    return read_model(file);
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
