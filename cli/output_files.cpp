#include "output_files.h"

#include <sys/stat.h>

#include <optional>

#include "ndops/array/error.h"
#include "wording.h"

namespace ndops::cli {
namespace {

/// File systems take 255 bytes, of which the number and the extension need some.
constexpr std::size_t kLongestStem = 230;

std::optional<std::pair<dev_t, ino_t>> identity_of(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

/// No name is written with "%~", so this is no other result's file.
std::string numbered(std::string stem, std::size_t position) {
  std::size_t length = std::min(stem.size(), kLongestStem);
  while ((stem[length] & 0xC0) == 0x80) --length;  // it is UTF-8, and a character stays whole
  return text(stem.erase(length), "%~", position, ".npy");
}

}  // namespace

OutputFiles::OutputFiles(const std::string& folder, const Texts& names, const ModelOptions& model) : folder_(folder) {
  std::set read = {identity_of(model.path)};
  for (const std::string& input : model.inputs) {
    // The file is all of "name=file", or what follows any of its equals signs.
    read.insert(identity_of(input));
    for (std::size_t at = input.find('='); at != std::string::npos; at = input.find('=', at + 1))
      read.insert(identity_of(input.substr(at + 1)));
  }
  read.erase(std::nullopt);
  for (const std::string& name : names) {
    const std::filesystem::path path = folder_ / (file_name_for(name) + ".npy");
    require(!read.contains(identity_of(path)), "writing '", path.string(),
            "' would replace an input; choose another --output-dir");
  }
  std::error_code failure;
  std::filesystem::create_directories(folder_, failure);
  require(!failure, "can't make the folder '", folder, "': ", failure.message());
}

std::filesystem::path OutputFiles::path_for(const std::string& name, std::size_t position) {
  if (const auto written = identity_of(last_)) written_.insert(*written);
  const std::string stem = file_name_for(name);
  last_ = folder_ / (stem + ".npy");
  // Where case doesn't count, "Y" and "y" are one file.
  const auto existing = identity_of(last_);
  if (stem.size() > kLongestStem || (existing && written_.contains(*existing)))
    last_ = folder_ / numbered(stem, position);
  return last_;
}

}  // namespace ndops::cli
