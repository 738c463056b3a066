#include <fcntl.h>
#include <unistd.h>
#include <zip.h>

#include <array>
#include <exception>
#include <memory>

#include "array/atomic_file.h"
#include "array/deflate.h"
#include "array/file_error.h"
#include "array/npy_format.h"
#include "array/open_file.h"
#include "array/zip_cause.h"
#include "ndops/array/npy.h"

namespace ndops {
namespace {

constexpr std::string_view kSuffix = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

struct ZipError : zip_error_t {
  ZipError() : zip_error_t{} {
    zip_error_init(this);
    errno = 0;  // for zip_cause
  }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(this); }
};

/// Takes over the source, which may be null after a failure. On failure the result is null and `error` says why.
Archive open_archive(zip_source_t* source, int flags, ZipError& error) {
  Archive archive(source == nullptr ? nullptr : zip_open_from_source(source, flags, &error), zip_discard);
  if (!archive) zip_source_free(source);
  return archive;
}

/// Null after a failure of libzip's. It reads rather than maps, so a file that shrinks meanwhile is only an error.
zip_source_t* source_of(const OpenFile& file, const std::filesystem::path& path, ZipError& error) {
  const int descriptor = ::fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
  std::FILE* const stream = descriptor < 0 ? nullptr : ::fdopen(descriptor, "rb");
  if (stream == nullptr) {
    const int cause = errno;
    if (descriptor >= 0) ::close(descriptor);
    fail_on_errno("read", path, cause);
  }
  zip_source_t* const source = zip_source_filep_create(stream, 0, -1, &error);
  if (source == nullptr) std::fclose(stream);
  return source;
}

NDArray read_member(zip_t* archive, const zip_stat_t& member) {
  const bool is_stored = member.comp_method == ZIP_CM_STORE;
  if (!is_stored && member.comp_method != ZIP_CM_DEFLATE) {
    fail_with(ErrorCode::kFile, "compression method ", member.comp_method, " is not supported");
  }
  if (member.size > member.comp_size * (is_stored ? 1 : kBestDeflateRatio)) {
    fail_with(ErrorCode::kFile, "it claims ", member.size, " bytes, which its ", member.comp_size, " can't hold");
  }
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (!file) fail_with(ErrorCode::kFile, zip_cause(archive));
  const auto read_some = [&](void* destination, std::size_t bytes) {
    // libzip hands the count to zlib as 32 bits.
    const zip_int64_t count = zip_fread(file.get(), destination, std::min(bytes, std::size_t{1} << 30U));
    if (count < 0) fail_with(ErrorCode::kFile, zip_cause(file.get()));
    return static_cast<std::size_t>(count);
  };
  NDArray array = decode_npy(member.size, [&](void* destination, std::size_t bytes) {
    for (std::size_t done = 0; done < bytes;) {
      const std::size_t count = read_some(static_cast<std::byte*>(destination) + done, bytes - done);
      if (count == 0) fail_with(ErrorCode::kFile, "it is truncated");
      done += count;
    }
  });
  // libzip checks the CRC only on reaching the end.
  std::array<std::byte, 4096> rest{};
  while (read_some(rest.data(), rest.size()) > 0) {
  }
  return array;
}

/// Lets libzip write a new archive to an AtomicFile. Its own way of replacing a file doesn't sync it to the disk.
class ArchiveSink {
 public:
  explicit ArchiveSink(AtomicFile& file) : file_(file) {}

  static zip_int64_t call(void* sink, void* data, zip_uint64_t bytes, zip_source_cmd_t command) noexcept {
    auto& self = *static_cast<ArchiveSink*>(sink);
    try {
      return self.run(data, bytes, command);
    } catch (...) {  // An exception mustn't cross libzip's C frames.
      self.failure_ = std::current_exception();
      zip_error_set(&self.error_, ZIP_ER_WRITE, 0);
      return -1;
    }
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  zip_int64_t run(void* data, zip_uint64_t bytes, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&error_, data, bytes);
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = 0;
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_WRITE:
        file_.write_at(position_, data, bytes);
        position_ += bytes;
        return static_cast<zip_int64_t>(bytes);
      case ZIP_SOURCE_SEEK_WRITE: {
        const zip_int64_t target = zip_source_seek_compute_offset(position_, file_.size(), data, bytes, &error_);
        if (target < 0) return -1;
        position_ = target;
        return 0;
      }
      case ZIP_SOURCE_TELL_WRITE:
        return static_cast<zip_int64_t>(position_);
      default:  // There is no old archive to read, and committing or dropping the file is up to its owner.
        return 0;
    }
  }

  AtomicFile& file_;
  std::uint64_t position_ = 0;
  ZipError error_;
  std::exception_ptr failure_;
};

struct Member {
  std::string name;
  EncodedNpy contents;
};

/// The member must outlive the archive, which reads it only when it is closed.
bool add_member(zip_t* archive, const Member& member, bool compress) {
  const auto fragment = [](const auto& bytes) {
    return zip_buffer_fragment_t{static_cast<zip_uint8_t*>(const_cast<void*>(static_cast<const void*>(bytes.data()))),
                                 bytes.size()};
  };
  const std::array parts = {fragment(member.contents.header), fragment(member.contents.data)};
  zip_source_t* const source = zip_source_buffer_fragment(archive, parts.data(), parts[1].length == 0 ? 1 : 2, 0);
  const zip_int64_t index = source == nullptr ? -1 : zip_file_add(archive, member.name.c_str(), source, 0);
  if (index < 0) {
    zip_source_free(source);
    return false;
  }
  // A fixed date makes equal arrays give equal files. Level 6 is zlib's default; libzip's, 9, is far slower.
  constexpr zip_uint16_t kFirstOfJanuary1980 = (1U << 5U) | 1U;
  return zip_file_set_dostime(archive, index, 0, kFirstOfJanuary1980, 0) == 0 &&
         zip_set_file_compression(archive, index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE, compress ? 6 : 0) == 0;
}

void write_archive(const std::filesystem::path& path, AtomicFile& file, const std::vector<Member>& members,
                   bool compress) {
  if (members.empty()) {
    // libzip won't write an archive without members, which is just its end record.
    constexpr std::array<char, 22> kEndRecord = {'P', 'K', 5, 6};
    file.write(kEndRecord.data(), kEndRecord.size());
    return;
  }
  ArchiveSink sink(file);
  ZipError error;
  Archive archive =
      open_archive(zip_source_function_create(ArchiveSink::call, &sink, &error), ZIP_CREATE | ZIP_TRUNCATE, error);
  if (!archive) fail_on_file("write", path, zip_cause(&error));
  for (const Member& member : members) {
    if (!add_member(archive.get(), member, compress)) fail_on_file("write", path, zip_cause(archive.get()));
  }
  if (zip_close(archive.get()) != 0) {
    sink.rethrow_failure();
    fail_on_file("write", path, zip_cause(archive.get()));
  }
  [[maybe_unused]] const zip_t* const freed_by_closing = archive.release();
}

/// Unpacks the arrays whose names `is_wanted`.
NamedArrays read_archive(const std::filesystem::path& path, const std::function<bool(std::string_view)>& is_wanted) {
  const OpenFile file(path);
  if (file.size() == 0) fail_on_file("read", path, "it is empty");
  ZipError error;
  const Archive archive = open_archive(source_of(file, path, error), ZIP_RDONLY, error);
  if (!archive) fail_on_file("read", path, "it is not a whole .npz archive (", zip_cause(&error), ")");

  NamedArrays arrays;
  // Counting down across members also catches those that share their bytes to make a small file unpack to a huge one.
  std::uint64_t unclaimed = file.size();
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t member;
    if (zip_stat_index(archive.get(), index, ZIP_FL_ENC_RAW, &member) != 0) {
      fail_on_file("read", path, zip_cause(archive.get()));
    }
    std::string_view name = member.name;
    if (name.ends_with('/') && member.size == 0) continue;  // a folder, as the zip command adds
    if (name.ends_with(kSuffix)) name.remove_suffix(kSuffix.size());
    if (!is_wanted(name)) continue;
    try {
      if (arrays.contains(name)) fail_with(ErrorCode::kFile, "there are two arrays of that name");
      if (member.comp_size > unclaimed) fail_with(ErrorCode::kFile, "it claims more bytes than the file holds");
      unclaimed -= member.comp_size;
      arrays.emplace(name, read_member(archive.get(), member));
    } catch (const Error& cause) {
      rethrow_on_file("read", path, cause, "array '", name, "': ");
    }
  }
  return arrays;
}

}  // namespace

NamedArrays load_npz(const std::filesystem::path& path) {
  return read_archive(path, [](std::string_view) { return true; });
}

NDArray load_npz_array(const std::filesystem::path& path, std::string_view name) {
  constexpr std::size_t kMostShown = 20;
  std::size_t count = 0;
  std::string names;
  std::string wanted(name);
  read_archive(path, [&](std::string_view member) {
    if (name.empty()) wanted = member;
    if (++count <= kMostShown) names += text(count > 1 ? ", '" : "'", member.substr(0, 200), "'");
    return false;
  });
  if (count > kMostShown) names += ", ...";
  if (count == 0) fail_on_file("read", path, "it holds no arrays");
  if (name.empty() && count > 1) fail_on_file("read", path, "it holds ", count, " arrays, so name one of ", names);
  const NamedArrays found = read_archive(path, [&](std::string_view member) { return member == wanted; });
  if (found.empty()) fail_on_file("read", path, "it has no array '", name, "', only ", names);
  return found.begin()->second;
}

void save_npz(const std::filesystem::path& path, const NamedArrays& arrays, bool compress) {
  std::vector<Member> members;
  for (const auto& [name, array] : arrays) {
    const std::string_view shown = std::string_view(name).substr(0, std::min<std::size_t>(name.find('\0'), 200));
    try {
      require(name.find('\0') == std::string::npos, "a name can't hold a null character");
      require(name.size() + kSuffix.size() <= 0xffffU, "a name of ", name.size(), " bytes is too long");
      members.push_back({text(name, kSuffix), encode_npy(array)});
    } catch (const Error& error) {
      rethrow_on_file("write", path, error, "array '", shown, "': ");
    }
  }
  AtomicFile file(path);
  write_archive(path, file, members, compress);
  file.commit();
}

}  // namespace ndops
