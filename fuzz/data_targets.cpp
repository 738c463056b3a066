#include <charconv>

#include "fuzz/targets.h"
#include "ndops/array/npy.h"
#include "ndops/data/readers.h"
#include "ndops/train/table.h"

namespace ndops::fuzz {
namespace {

/// The first and the last sample.
void fetch_from(const ReaderPtr& reader) {
  reader->load();
  const int64_t count = reader->sample_count();
  if (count == 0) return;
  BatchLayout layout;
  if (reader->class_count() > 0) layout.target.source = Slot::Source::kLabel;
  if (reader->response_shape()) layout.decoder.source = Slot::Source::kResponse;
  Batch(*reader, layout, 2).fill(*reader, {0, count - 1});
  reader->class_names();
}

/// Long files take other ways through the reader than those that a fuzzer can afford to mutate.
std::string with_rows_repeated(const std::string& contents, std::string_view digits) {
  constexpr std::size_t kLongest = std::size_t{200} << 10U;
  std::size_t count = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), count);
  const std::string rows = contents.substr(contents.find('\n') + 1);
  std::string repeated = contents;
  for (; count > 1 && !rows.empty() && repeated.size() < kLongest; --count) repeated += rows;
  return repeated;
}

}  // namespace

void use_sample_file(std::string_view bytes) {
  const std::filesystem::path path = scratch_file("samples", bytes);
  succeeds([&] { fetch_from(array_file_reader(path, {.key = "x", .label_key = "y"})); });
  fetch_from(array_file_reader(path));
  fetch_from(array_file_reader(path, {.responses = path, .scale = 0.5}));
  fetch_from(array_file_reader({}, {.labels = path}));
}

void use_numpy_file(std::string_view bytes) {
  succeeds([&] { use_sample_file(bytes); });
  const std::filesystem::path path = scratch_path("samples");
  for (const auto& [name, array] : bytes.starts_with("PK") ? load_npz(path) : NamedArrays{{"", load_npy(path)}}) {
    to_string(array);
  }
}

void use_csv(std::string_view bytes) {
  const auto next_part = [&] {
    const std::string_view part = bytes.substr(0, bytes.find('\1'));
    bytes.remove_prefix(std::min(part.size() + 1, bytes.size()));
    return part;
  };
  std::string contents(next_part());
  TableOptions options{.hidden = {}};
  while (!bytes.empty()) {
    const std::string_view setting = next_part();
    const std::string_view name = setting.substr(0, setting.find('='));
    const std::string_view value = setting.substr(std::min(name.size() + 1, setting.size()));
    if (name == "repeat") {
      contents = with_rows_repeated(contents, value);
    } else if (name == "target") {
      options.target = value;
    } else {
      succeeds([&] { options.csv.set(name, value); });
    }
  }

  const std::filesystem::path path = scratch_file("table.csv", contents);
  if (!options.target.empty()) succeeds([&] { TableTrainer(path, options).summary(); });
  const CsvTable table = CsvTable::read(path, options.csv);
  for (int64_t column = 0; column < std::ssize(table.columns()); ++column) {
    table.find(table.columns()[column].name);
    succeeds([&] { table.values(column); });
    if (table.row_count() > 0) table.place(table.row_count() - 1, column);
  }
  fetch_from(csv_reader(path, options.csv));
}

}  // namespace ndops::fuzz
