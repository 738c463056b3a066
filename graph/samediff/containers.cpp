// The .sdnb container, its shards, and the .sdz archive of those.

#include <zip.h>

#include <charconv>

#include "array/deflate.h"
#include "array/mapped_file.h"
#include "array/zip_cause.h"
#include "graph/samediff/source.h"

namespace ndops::samediff {
namespace {

constexpr std::size_t kHeaderBytes = 32;

bool starts_with(Bytes bytes, std::string_view magic) {
  return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()).starts_with(magic);
}

Bytes part_of(Bytes bytes, std::uint64_t offset, std::uint64_t length, std::string_view what) {
  require(offset <= bytes.size() && length <= bytes.size() - offset, "it is truncated or damaged: ", what, " has ",
          length, " bytes from byte ", offset, " on, but there are ", bytes.size(), " in all");
  return bytes.subspan(offset, length);
}

Source read_container(Bytes bytes) {
  require(starts_with(bytes, "SDNB"), "it isn't an .sdnb container");
  const Bytes header = part_of(bytes, 0, kHeaderBytes, "its header");
  const auto field = [&](std::size_t offset, std::size_t width) {
    return number_in(header.subspan(offset, width), true);
  };
  require(field(4, 4) == 1, "it is an .sdnb container of version ", field(4, 4), ", and only version 1 is supported");
  const Bytes manifest = part_of(bytes, field(8, 8), field(16, 8), "its manifest");
  const Bytes graph = bytes.subspan(part_of(bytes, field(24, 8), 0, "its graph").data() - bytes.data());

  Allowance allowance(bytes.size());
  Source source = read_flat_graph(graph, true, allowance);
  auto blobs = manifest.empty() ? decltype(read_manifest(manifest))() : read_manifest(manifest);
  for (SourceVariable& variable : source.variables) {
    const auto blob = blobs.extract(variable.name);
    const bool is_empty = variable.shape && std::ranges::count(*variable.shape, 0) > 0 && !variable.array.defined() &&
                          variable.kind <= VariableKind::kConstant;
    if ((!blob && !is_empty) || !held_as(variable.type)) continue;
    try {
      StoredArray stored;
      stored.type = variable.type;
      if (!variable.shape) fail("its elements are stored, but not its shape");
      if (blob) stored.bytes = part_of(bytes, blob.mapped().first, blob.mapped().second, "its array");
      lay_out_densely(stored, *variable.shape, Order::kC);
      variable.array = decode_array(stored, allowance);
    } catch (const Error& error) {
      fail_with(error.code(), "variable '", variable.name, "': ", error.cause());
    }
  }
  if (!blobs.empty()) fail("its manifest lists '", blobs.begin()->first, "', which is none of its variables");
  return source;
}

/// BASE.shardK-of-N.sdnb
struct ShardName {
  static std::optional<ShardName> of(std::string_view name) {
    const std::size_t mark = name.rfind(".shard");
    const std::size_t middle = name.rfind("-of-");
    if (mark == std::string_view::npos || middle == std::string_view::npos || middle < mark) return std::nullopt;
    ShardName parsed{std::string(name.substr(0, mark))};
    int index = -1;
    std::from_chars(name.data() + mark + std::size(".shard") - 1, name.data() + middle, index);
    std::from_chars(name.data() + middle + std::size("-of-") - 1, name.data() + name.size(), parsed.count);
    if (index < 0 || index >= parsed.count || parsed.at(index) != name) return std::nullopt;
    return parsed;
  }
  std::string at(int index) const { return text(base, ".shard", index, "-of-", count, ".sdnb"); }

  std::string base;
  int count = 0;
};

/// Shard 0 has the graph. Ids are local to a shard, so the others' arrays are matched by name.
Source read_shards(const ShardName& names, const std::function<Source(const std::string&)>& read_named) {
  const auto read = [&](int index) {
    try {
      return read_named(names.at(index));
    } catch (const Error& error) {
      fail_with(error.code(), "its shard '", names.at(index), "': ", error.cause());
    }
  };
  Source source = read(0);
  std::map<std::string_view, SourceVariable*> variables;
  for (SourceVariable& variable : source.variables) variables.emplace(variable.name, &variable);
  for (int index = 1; index < names.count; ++index) {
    Source shard = read(index);
    for (const SourceVariable& stored : shard.variables) {
      if (!stored.array.defined()) continue;
      const auto found = variables.find(stored.name);
      require(found != variables.end(), "its shard '", names.at(index), "' holds '", stored.name,
              "', which is none of the graph's variables");
      found->second->array = stored.array;
    }
    source.updater_state.merge(shard.updater_state);
    source.lacks.add(shard.lacks);
  }
  return source;
}

class Archive {
 public:
  explicit Archive(Bytes bytes) : unread_(bytes.size()) {
    zip_error_t error;
    zip_error_init(&error);
    errno = 0;  // for zip_cause
    const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> cleanup(&error, zip_error_fini);
    zip_source_t* const source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
    if (source != nullptr) archive_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
    if (archive_) return;
    zip_source_free(source);
    fail("it is a truncated or damaged ZIP archive: ", zip_cause(&error));
  }

  bool has(const std::string& name) const { return zip_name_locate(archive_.get(), name.c_str(), 0) >= 0; }

  std::optional<ShardName> shards() const {
    for (zip_int64_t k = 0; k < zip_get_num_entries(archive_.get(), 0); ++k) {
      const char* name = zip_get_name(archive_.get(), k, 0);
      if (auto parsed = ShardName::of(name == nullptr ? "" : name)) return parsed;
    }
    return std::nullopt;
  }

  Source read(const std::string& name) {
    zip_stat_t member;
    require(zip_stat(archive_.get(), name.c_str(), 0, &member) == 0, "the archive doesn't hold it");
    require(member.comp_method == ZIP_CM_STORE || member.comp_method == ZIP_CM_DEFLATE, "compression method ",
            member.comp_method, " is not supported");
    // Members could overlap, so all of them together get only the archive's bytes.
    require(member.comp_size <= unread_ && member.size <= member.comp_size * kBestDeflateRatio, "'", name, "' claims ",
            member.size, " bytes, which the archive can't hold");
    unread_ -= member.comp_size;

    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive_.get(), member.index, 0),
                                                                  zip_fclose);
    if (!file) fail("'", name, "': ", zip_cause(archive_.get()));
    // libzip checks the CRC on reaching the end, so there is room for one more byte.
    const NDArray memory = NDArray::empty({static_cast<int64_t>(member.size + 1)}, kUInt8);
    auto* const first = static_cast<std::byte*>(memory.mutable_strided_data());
    std::uint64_t size = 0;
    for (zip_int64_t count = 1; count > 0; size += count) {
      // libzip hands the count to zlib as 32 bits.
      count = zip_fread(file.get(), first + size, std::min<std::uint64_t>(member.size + 1 - size, 1U << 30U));
      if (count < 0) fail("'", name, "': ", zip_cause(file.get()));
    }
    require(size == member.size, "'", name, "' doesn't have the ", member.size, " bytes that the archive says");
    return read_container({first, size});
  }

 private:
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_{nullptr, zip_discard};
  std::uint64_t unread_;
};

Source read_archive(Bytes bytes) {
  Archive archive(bytes);
  for (const char* name : {"model", "model.sdnb"}) {
    if (archive.has(name)) return archive.read(name);
  }
  if (const std::optional<ShardName> shards = archive.shards()) {
    return read_shards(*shards, [&](const std::string& name) { return archive.read(name); });
  }
  require(!archive.has("configuration.json"),
          "it is a network from Deeplearning4j's ModelSerializer, which isn't supported; only SameDiff graphs are");
  fail("it is a ZIP archive, but holds no SameDiff model: none of its members is 'model', 'model.sdnb' or a shard");
}

}  // namespace

Source read_source(const ModelFile& file) {
  if (starts_with(file.bytes, "PK")) return read_archive(file.bytes);
  if (!starts_with(file.bytes, "SDNB")) {
    Allowance allowance(file.bytes.size());
    return read_flat_graph(file.bytes, false, allowance);
  }
  const std::optional<ShardName> shards = ShardName::of(file.path.filename().string());
  if (!shards) return read_container(file.bytes);
  return read_shards(*shards, [&](const std::string& name) {
    if (name == file.path.filename()) return read_container(file.bytes);
    return read_container(MappedFile(file.path.parent_path() / name, kLargestCopiedModel).bytes());
  });
}

}  // namespace ndops::samediff
