#include <tuple>

#include "hooks.h"

using namespace ndops::jni;

namespace {

ndops_trainer* trainer_of(jlong handle) { return pointer<ndops_trainer>(handle); }

Reply& write(Reply& reply, const ndops_metrics& metrics) { return reply.real(metrics.loss).real(metrics.accuracy); }

Reply& write(Reply& reply, const ndops_epoch_result& result) {
  write(reply.word(result.epoch), result.training).word(result.has_validation);
  if (result.has_validation != 0) write(reply, result.validation);
  return reply.real(result.learning_rate).real(result.seconds).real(result.seconds_waiting_for_data);
}

/// The whole of a function that returns metrics.
template <class Measure>
jlongArray send_metrics(JNIEnv* env, const Measure& measure) noexcept {
  return guarded(env, [&] {
    ndops_metrics metrics{};
    check(measure(&metrics));
    Reply reply;
    return write(reply, metrics).send(env);
  });
}

// A trainer's two functions share a hook, whose first word is the list for the loss, or 0.

ndops_status call_rate(void* hook, int64_t step, int64_t epoch, double* rate) {
  int64_t bits = 0;
  const ndops_status status = call_hook(hook, [&](Reply& reply) { reply.word(0).word(step).word(epoch); }, &bits);
  *rate = std::bit_cast<double>(bits);
  return status;
}

ndops_status call_loss(void* hook, const ndops_list* inputs, ndops_list* outputs) {
  return call_hook(hook, [&](Reply& reply) { reply.word(handle_of(outputs)).handles(inputs); });
}

ndops_status call_progress(void* hook, const ndops_progress* progress, int32_t* stop) {
  const auto describe = [&](Reply& reply) {
    write(reply, *progress->result).word(progress->epochs).word(progress->batches_done).word(progress->batches);
    reply.word(progress->ends_epoch).text(progress->text);
  };
  int64_t goes_on = 1;
  const ndops_status status = call_hook(hook, describe, &goes_on);
  *stop = goes_on == 0 ? 1 : 0;
  return status;
}

jint process_number(JNIEnv* env, ndops_status (*get)(int32_t*)) noexcept {
  return guarded(env, [&] {
    int32_t number = 0;
    check(get(&number));
    return number;
  });
}

}  // namespace

NDOPS_JNI(jlongArray, trainerOptions) { return send_options(env, ndops_trainer_options); }

NDOPS_JNI(jlong, createTrainer, jlong model, jlongArray words, jobject functions, jboolean has_rate,
          jboolean has_loss) {
  return new_handle<ndops_trainer>(env, [&](ndops_trainer** out) {
    Packet packet(env, words);
    const std::vector<ndops_option> options = options_in(packet);
    // The Trainer keeps the hook, and so can be collected even if its functions refer back to it.
    Hook hook = std::make_unique<Reference>(env, functions, Reference::Strength::kWeak);
    check(ndops_trainer_create(pointer<const ndops_graph>(model), options.data(), options.size(),
                               has_rate != JNI_FALSE ? call_rate : nullptr, has_loss != JNI_FALSE ? call_loss : nullptr,
                               hook.get(), Reference::let_go, out));
    std::ignore = hook.release();
    return NDOPS_OK;
  });
}

NDOPS_JNI(void, releaseTrainer, jlong trainer) { ndops_trainer_release(trainer_of(trainer)); }

NDOPS_JNI(jlongArray, measureBatch, jlong trainer, jlongArray words, jboolean updates) {
  return send_metrics(env, [&](ndops_metrics* out) {
    const auto measure = updates != JNI_FALSE ? ndops_trainer_step : ndops_trainer_evaluate_batch;
    return measure(trainer_of(trainer), Packet(env, words).list().get(), out);
  });
}

NDOPS_JNI(jlongArray, measureReader, jlong trainer, jlongArray words, jobjectArray transforms) {
  return send_metrics(env, [&](ndops_metrics* out) {
    Packet packet(env, words);
    const Layout layout = layout_in(env, packet, transforms);
    return ndops_trainer_evaluate(trainer_of(trainer), reader_of(packet.word()), layout.get(), out);
  });
}

NDOPS_JNI(jlongArray, fit, jlong trainer, jlongArray words, jobjectArray transforms, jobject progress) {
  return guarded(env, [&] {
    Packet packet(env, words);
    const Layout layout = layout_in(env, packet, transforms);
    const ndops_reader* const training = reader_of(packet.word());
    const ndops_reader* const validation = reader_of(packet.word());
    Reference hook(env, progress);
    const ndops_epoch_result* const* results = nullptr;
    std::size_t count = 0;
    check(ndops_trainer_fit(trainer_of(trainer), training, validation, layout.get(), call_progress, &hook, &results,
                            &count));
    Reply reply;
    reply.count(count);
    for (const ndops_epoch_result* const result : std::span(results, count)) write(reply, *result);
    return reply.send(env);
  });
}

NDOPS_JNI(jlong, trainedModel, jlong trainer) {
  return new_handle<ndops_graph>(env, [&](ndops_graph** out) { return ndops_trainer_model(trainer_of(trainer), out); });
}

NDOPS_JNI(jlong, stepsDone, jlong trainer) {
  return guarded(env, [&] {
    int64_t steps = 0;
    check(ndops_trainer_steps_done(trainer_of(trainer), &steps));
    return steps;
  });
}

NDOPS_JNI(void, saveCheckpoint, jlong trainer, jbyteArray path) {
  guarded(env, [&] {
    require_stack_room();
    check(ndops_trainer_save_checkpoint(trainer_of(trainer), bytes_of(env, path).c_str()));
  });
}

NDOPS_JNI(void, loadCheckpoint, jlong trainer, jbyteArray path) {
  guarded(env, [&] {
    require_stack_room();
    check(ndops_trainer_load_checkpoint(trainer_of(trainer), bytes_of(env, path).c_str()));
  });
}

NDOPS_JNI(jint, processCount) { return process_number(env, ndops_process_count); }
NDOPS_JNI(jint, processRank) { return process_number(env, ndops_process_rank); }
