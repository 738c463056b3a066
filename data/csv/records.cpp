#include "data/csv/records.h"

#include <algorithm>
#include <utility>

#include "ndops/array/error.h"

namespace ndops::csv {
namespace {

/// Pieces grow, since finding the layout needs only the start of a file.
constexpr std::size_t kFirstPieceBytes = std::size_t{1} << 14U;
constexpr std::size_t kLargestPieceBytes = std::size_t{1} << 19U;
constexpr std::size_t kMostFields = std::size_t{1} << 20U;
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool is_space(char byte) { return static_cast<unsigned char>(byte) <= ' '; }
/// A space or a byte outside ASCII.
bool may_be_space(char byte) { return static_cast<signed char>(byte) <= ' '; }

}  // namespace

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && (is_space(text.front()) || text.starts_with(kNoBreakSpace))) {
    text.remove_prefix(is_space(text.front()) ? 1 : kNoBreakSpace.size());
  }
  while (!text.empty() && (is_space(text.back()) || text.ends_with(kNoBreakSpace))) {
    text.remove_suffix(is_space(text.back()) ? 1 : kNoBreakSpace.size());
  }
  return text;
}

Records::Records(const std::filesystem::path& path, const std::string& encoding, char separator, int64_t skipped_lines)
    : file_(path, encoding), separator_(separator), piece_bytes_(kFirstPieceBytes) {
  for (const char byte : {'\n', '\r', separator, separator == ' ' ? '\t' : separator}) {
    ends_field_[static_cast<unsigned char>(byte)] = true;
  }
  while (skipped_lines > 0 && advance(false)) --skipped_lines;
}

bool Records::next() { return advance(true); }

std::string_view Records::offer_text() {
  if (std::exchange(is_offered_, true)) return {};
  return std::string_view(text_).substr(start_, text_.size() - 1 - start_);
}

void Records::skip(std::size_t bytes, int64_t lines) {
  start_ += bytes;
  next_line_ += lines;
}

bool Records::is_blank() const {
  return std::ranges::all_of(fields_, &std::string_view::empty) && (fields_.size() > 1 || quoted_.empty());
}

bool Records::advance(bool heeds_quotes) {
  while (!is_whole_ || start_ + 1 < text_.size()) {
    if (split(heeds_quotes)) return true;
    read_more();
  }
  return false;
}

void Records::read_more() {
  text_.pop_back();
  text_.erase(0, start_);
  start_ = 0;
  // A record is split again from its start, so a long one must double the text each time.
  is_whole_ = !file_.append_to(text_, std::max(piece_bytes_, text_.size()));
  piece_bytes_ = std::min(2 * piece_bytes_, kLargestPieceBytes);
  is_offered_ = false;
  if (is_whole_ && file_.is_undecodable()) {
    refuse(file_.path(), text("line ", next_line_, ", after ", shown(text_), ": the bytes aren't ", encoding(),
                              "; set encoding to what the file was saved in"));
  }
  text_ += '\n';
}

const char* Records::skip_spaces(const char* at) const {
  while (*at == ' ' || (*at == '\t' && separator_ != '\t')) ++at;
  return at;
}

/// Returns the end of the field, which is the end of the text if more must be read, or null if it is badly quoted.
const char* Records::take_quoted(const char* quote) {
  const char* const end = &text_.back();
  const char* closing = std::find(quote + 1, end, '"');
  while (closing != end && closing[1] == '"') closing = std::find(closing + 2, end, '"');
  if (closing == end && !is_whole_) return end;
  if (closing != end) {
    const char* const after = separator_ == ' ' ? closing + 1 : skip_spaces(closing + 1);
    if (ends_field_[static_cast<unsigned char>(*after)]) {
      quoted_.push_back(fields_.size());
      fields_.emplace_back(quote + 1, closing);
      return after;
    }
  }
  if (badly_quoted_column_ == 0) badly_quoted_column_ = std::ssize(fields_) + 1;
  return nullptr;
}

/// Halves doubled quotes, and makes every line end a line feed. The text changes, so the record must be complete.
void Records::finish_quoted() {
  for (const std::size_t index : quoted_) {
    const std::string_view field = fields_[index];
    char* const first = text_.data() + (field.data() - text_.data());
    char* last = first;
    for (std::size_t at = 0; at < field.size(); ++at) {
      const char byte = field[at];
      if (byte == '"' || field.substr(at, 2) == "\r\n") ++at;
      *last = byte == '\r' ? '\n' : byte;
      if (*last++ == '\n') ++next_line_;
    }
    fields_[index] = trimmed({first, last});
  }
}

bool Records::split(bool heeds_quotes) {
  fields_.clear();
  quoted_.clear();
  badly_quoted_column_ = 0;
  const char* const end = &text_.back();
  const char* at = text_.data() + start_;
  while (true) {
    if (is_space(*at)) at = skip_spaces(at);
    if (const char* const after = *at == '"' && heeds_quotes ? take_quoted(at) : nullptr) {
      at = after;
    } else {
      const char* const first = at;
      while (!ends_field_[static_cast<unsigned char>(*at)]) ++at;
      const std::string_view field(first, at);
      fields_.push_back(at != first && (may_be_space(*first) || may_be_space(at[-1])) ? trimmed(field) : field);
    }
    if (separator_ == ' ') at = skip_spaces(at);
    if (*at == '\n' || *at == '\r') break;
    if (separator_ != ' ') ++at;
    if (fields_.size() == kMostFields) {
      refuse(file_.path(), text("line ", next_line_, " has more than ", kMostFields, " fields"));
    }
  }
  // A carriage return's line feed may be in the next piece.
  if (!is_whole_ && at + (*at == '\r' ? 1 : 0) >= end) return false;
  if (at != end) at += at[0] == '\r' && at[1] == '\n' && at + 1 != end ? 2 : 1;
  start_ = at - text_.data();
  line_ = next_line_++;
  finish_quoted();
  return true;
}

}  // namespace ndops::csv
