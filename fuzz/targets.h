#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

// Each target does with a file's bytes what a user would. It returns, or throws an Error; anything else is a finding.

namespace ndops::fuzz {

/// An .ndg, ONNX or SameDiff file.
void use_model(std::string_view bytes);
/// A checkpoint, or one of the JSON texts that training reads from a model.
void use_checkpoint(std::string_view bytes);
/// A .npy or .npz file.
void use_numpy_file(std::string_view bytes);
/// The same or an IDX file, through a reader.
void use_sample_file(std::string_view bytes);
/// The file ends at the first byte 1. After that, and after each further one, comes a "name=value" for CsvOptions, a
/// "target=column" for a TableTrainer, or a "repeat=count" for the lines below the first.
void use_csv(std::string_view bytes);

/// A path in a folder of this process's own.
std::filesystem::path scratch_path(std::string_view name);
/// Replaces that file.
std::filesystem::path scratch_file(std::string_view name, std::string_view bytes);
/// False if the step threw an Error.
bool succeeds(const std::function<void()>& step);
/// Ends the process, so that the fuzzer keeps the input.
[[noreturn]] void report_finding(std::string_view what);

}  // namespace ndops::fuzz
