#include "train/progress.h"

#include <fmt/format.h>

#include <ostream>

#include "ndops/array/save_text.h"

namespace ndops {
namespace {

std::string cells_of(const std::optional<Metrics>& metrics) {
  return metrics ? text(metrics->loss, ",", metrics->accuracy ? text(*metrics->accuracy) : "") : ",";
}

}  // namespace

std::string to_string(const Metrics& metrics) {
  return fmt::format("loss {:.4g}", metrics.loss) +
         (metrics.accuracy ? fmt::format(", accuracy {:.2f}%", 100 * *metrics.accuracy) : "");
}

std::string to_string(const Progress& progress) {
  constexpr int64_t kWidth = 20;
  const auto filled = static_cast<std::size_t>(
      std::clamp<int64_t>(kWidth * progress.batches_done / std::max<int64_t>(progress.batches, 1), 0, kWidth));
  const EpochResult& result = progress.result;
  return fmt::format("epoch {}/{} [{:<{}}] {:.1f} s, {}{}", progress.epoch, progress.epochs, std::string(filled, '#'),
                     kWidth, result.seconds, to_string(result.training),
                     result.validation ? "; validation " + to_string(*result.validation) : "");
}

ProgressFunction progress_bar(std::ostream& stream, bool redraws) {
  return [&stream, redraws](const Progress& progress) {
    if (redraws) stream << "\r\033[K";
    if (redraws || progress.ends_epoch)
      stream << to_string(progress) << (progress.ends_epoch ? "\n" : "") << std::flush;
    return true;
  };
}

void write_metrics(const std::filesystem::path& path, std::span<const EpochResult> epochs) {
  std::string table =
      "epoch,loss,accuracy,validation_loss,validation_accuracy,learning_rate,seconds,seconds_waiting_for_data\n";
  for (const EpochResult& epoch : epochs) {
    table +=
        fmt::format("{},{},{},{},{:.3f},{:.3f}\n", epoch.epoch, cells_of(epoch.training), cells_of(epoch.validation),
                    epoch.learning_rate, epoch.seconds, epoch.seconds_waiting_for_data);
  }
  save_text(path, table);
}

}  // namespace ndops
