#include "data/csv/text_file.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "array/file_error.h"
#include "array/per_thread.h"

namespace ndops::csv {
namespace {

using namespace std::string_view_literals;
using Signature = std::pair<std::string_view, const char*>;

// UTF-32LE's mark starts with UTF-16LE's.
constexpr std::array<Signature, 5> kByteOrderMarks = {{{"\xEF\xBB\xBF", "UTF-8"},
                                                       {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                                       {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                                       {"\xFF\xFE", "UTF-16LE"},
                                                       {"\xFE\xFF", "UTF-16BE"}}};
constexpr std::array<Signature, 4> kOtherFormats = {{{"PK\3\4", "a workbook or a zip archive; save the sheet as CSV"},
                                                     {"\xD0\xCF\x11\xE0", "a workbook; save the sheet as CSV"},
                                                     {"\x1F\x8B", "compressed with gzip; unpack it"},
                                                     {"\x93NUM", "a .npy file, not CSV"}}};
constexpr std::size_t kMostBytesPerCharacter = 4;

std::unique_ptr<void, int (*)(iconv_t)> converter(const char* to, const char* from) {
  iconv_t handle = iconv_open(to, from);
  const bool has_failed = reinterpret_cast<std::intptr_t>(handle) == -1;
  if (has_failed && errno == ENOMEM) throw std::bad_alloc();
  return {has_failed ? nullptr : handle, iconv_close};
}

struct Utf8Checker {
  Utf8Checker() { require(handle != nullptr, "iconv can't convert UTF-8 to UTF-16"); }
  std::unique_ptr<void, int (*)(iconv_t)> handle = converter("UTF-16LE", "UTF-8");
};

/// Appends what it can convert, takes that off `bytes`, and returns why it stopped, or 0.
int convert_into(std::string& text, iconv_t handle, std::string& bytes) {
  const std::size_t start = text.size();
  std::size_t room = (bytes.size() + 1) * kMostBytesPerCharacter;
  text.resize(start + room);
  char* from = bytes.data();
  char* to = text.data() + start;
  std::size_t left = bytes.size();
  const int error = iconv(handle, &from, &left, &to, &room) == static_cast<std::size_t>(-1) ? errno : 0;
  text.resize(text.size() - room);
  bytes.erase(0, bytes.size() - left);
  return error;
}

}  // namespace

void refuse(const std::filesystem::path& path, const std::string& cause) { fail_on_file("read", path, cause); }

bool is_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return true;
  std::string bytes(text);
  std::string converted;
  return convert_into(converted, per_thread<Utf8Checker>().handle.get(), bytes) == 0;
}

std::string shown(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  std::size_t length = std::min(text.size(), kLongest);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  std::string start(text.substr(0, length));
  const bool is_valid = is_utf8(start);
  std::ranges::replace_if(start, [&](unsigned char byte) { return byte < ' ' || (byte >= 0x80 && !is_valid); }, '?');
  return "'" + start + (length < text.size() ? "...'" : "'");
}

TextFile::TextFile(std::filesystem::path path, std::string encoding)
    : path_(std::move(path)),
      encoding_(std::move(encoding)),
      file_(nullptr, [](std::FILE* file) { return std::fclose(file); }),
      converter_(nullptr, iconv_close) {
  // A pipe could be read only once, and opening it might wait for ever.
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path_, error);
  if (error) refuse(path_, error.message());
  if (!is_regular_file(status)) refuse(path_, is_directory(status) ? "it is a directory" : "it is not a regular file");
  file_.reset(std::fopen(path_.c_str(), "rbe"));
  if (!file_) fail_on_errno("read", path_, errno);

  std::string start;
  append_bytes(start, kMostBytesPerCharacter);
  const auto starts_it = [&](const Signature& signature) { return start.starts_with(signature.first); };
  if (const auto* other = std::ranges::find_if(kOtherFormats, starts_it); other != kOtherFormats.end()) {
    refuse(path_, text("it is ", other->second));
  }
  const auto* const mark = std::ranges::find_if(kByteOrderMarks, starts_it);
  const bool is_marked = mark != kByteOrderMarks.end();
  if (is_marked) encoding_ = mark->second;
  if (encoding_.empty() && start.find('\0') != std::string::npos) {
    refuse(path_, text("line 1, column 1: there are zero bytes, so this isn't UTF-8 text; for UTF-16 without a "
                       "byte-order mark, set encoding=UTF-16",
                       start[0] == '\0' ? "BE" : "LE"));
  }
  if (encoding_.empty()) encoding_ = "UTF-8";
  if (std::fseek(file_.get(), is_marked ? std::ssize(mark->first) : 0, SEEK_SET) != 0) refuse(path_, errno_text(errno));
  if (encoding_ == "UTF-8") return;
  converter_ = converter("UTF-8", encoding_.c_str());
  require(converter_ != nullptr, "there is no encoding ", shown(encoding_), "; 'iconv -l' lists them");
}

bool TextFile::append_bytes(std::string& bytes, std::size_t count) {
  const std::size_t start = bytes.size();
  bytes.resize(start + count);
  bytes.resize(start + std::fread(bytes.data() + start, 1, count, file_.get()));
  if (std::ferror(file_.get()) != 0) refuse(path_, errno_text(errno));
  return bytes.size() > start;
}

bool TextFile::append_to(std::string& text, std::size_t bytes) {
  if (!converter_) return append_bytes(text, bytes);
  const std::size_t start = text.size();
  while (text.size() == start && !is_undecodable_) {
    const bool has_more = append_bytes(undecoded_, bytes);
    if (undecoded_.empty()) break;
    const int error = convert_into(text, converter_.get(), undecoded_);
    is_undecodable_ = error == EILSEQ || (error == EINVAL && !has_more);
  }
  return text.size() > start;
}

}  // namespace ndops::csv
