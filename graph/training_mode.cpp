#include "graph/training_mode.h"

namespace ndops {
namespace {

constinit thread_local const TrainingMode* current_mode = nullptr;

}  // namespace

TrainingMode::TrainingMode(Update update) : update_(std::move(update)), outer_(std::exchange(current_mode, this)) {}
TrainingMode::~TrainingMode() { current_mode = outer_; }
const TrainingMode* TrainingMode::current() { return current_mode; }

}  // namespace ndops
