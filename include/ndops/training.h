/* The C API of data readers, layers and training. The rules at the top of ndops.h hold here too, with two more:
 *
 * - A function that takes a context with a deleter keeps the context. The deleter, if any, runs once, on the thread
 *   that lets go of its last use; if the call fails, it doesn't run.
 * - One thread at a time may use a loader, a trainer or a set of layers. A second gets NDOPS_INVALID_ARGUMENT.
 */
#ifndef NDOPS_TRAINING_H
#define NDOPS_TRAINING_H

#include "ndops/ndops.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming): C has its own conventions. */

typedef struct ndops_reader ndops_reader; /* Samples, each a datum and perhaps a label or a response. */
typedef struct ndops_layout ndops_layout; /* What a batch's arrays hold. */
typedef struct ndops_loader ndops_loader;
typedef struct ndops_layers ndops_layers;
typedef struct ndops_trainer ndops_trainer;

/* Lists are apart by commas, and flags are "true" or "false". An unknown name is NDOPS_NOT_FOUND. */
typedef struct ndops_option {
  const char* name;
  const char* value;
} ndops_option;

/* ---- Readers. Making one reads and checks its source. One that is made of others may outlive their handles. */

/* Sample i is data[i]. Each array may be null. They are shared, and must not change from then on. The labels are whole
 * numbers from 0 up, of any type. The options are "class_count", by default the greatest label plus 1, and "scale",
 * which multiplies each datum. */
NDOPS_C_API ndops_status ndops_reader_from_arrays(const ndops_array* data, const ndops_array* labels,
                                                  const ndops_array* responses, const ndops_option* options,
                                                  size_t count, ndops_reader** result);
/* The same from .npy, .npz and IDX files (plain or gzip); the path may be "". It also takes the files "labels" and
 * "responses", and "key", "label_key" and "response_key", which name arrays in .npz files. .npy and plain IDX files
 * of over 8 MiB are mapped, and so must be replaced by renaming, never by writing into them. */
NDOPS_C_API ndops_status ndops_reader_from_array_file(const char* path, const ndops_option* options, size_t count,
                                                      ndops_reader** result);
NDOPS_C_API ndops_status ndops_reader_from_csv(const char* path, const ndops_option* options, size_t count,
                                               ndops_reader** result);
/* The options of that function, each with what it means in place of a value. They live as long as the process. */
NDOPS_C_API ndops_status ndops_csv_options(const ndops_option** options, size_t* count);

typedef int32_t ndops_source;
enum {
  NDOPS_SOURCE_NONE = 0,
  NDOPS_SOURCE_DATUM = 1,
  NDOPS_SOURCE_LABEL = 2,         /* A class's number. */
  NDOPS_SOURCE_ONE_HOT_LABEL = 3, /* A 1 among as many 0s as there are other classes. */
  NDOPS_SOURCE_RESPONSE = 4
};
/* Appends one array to `result`: the sample's DATUM, LABEL or RESPONSE. Several threads may call it at once. */
typedef ndops_status (*ndops_fetch_function)(void* context, int64_t index, ndops_source part, ndops_list* result);
/* A reader of your own. Every sample has the shapes of sample 0, which is fetched at once. With a class count of 0
 * there are no labels. */
NDOPS_C_API ndops_status ndops_reader_from_function(int64_t sample_count, int64_t class_count, int32_t has_responses,
                                                    ndops_fetch_function fetch, void* context, ndops_deleter deleter,
                                                    ndops_reader** result);

/* Datum i is a vector: each child's datum i, flattened, in order. Labels and responses are those of `labels` alone,
 * which may be null. */
NDOPS_C_API ndops_status ndops_reader_merge_features(const ndops_reader* const* children, size_t count,
                                                     const ndops_reader* labels, ndops_reader** result);
/* The children's samples end to end. Classes that have names are matched by name. */
NDOPS_C_API ndops_status ndops_reader_merge_samples(const ndops_reader* const* children, size_t count,
                                                    ndops_reader** result);
NDOPS_C_API ndops_status ndops_reader_subset(const ndops_reader* reader, const int64_t* indices, size_t count,
                                             ndops_reader** result);
/* Deals out the samples by the seed. The share is at least 0, which leaves `validation` empty, and below 1. */
NDOPS_C_API ndops_status ndops_reader_split(const ndops_reader* reader, double validation_share, uint64_t seed,
                                            ndops_reader** training, ndops_reader** validation);
NDOPS_C_API void ndops_reader_release(ndops_reader* reader);

/* It may gain fields at its end. */
typedef struct ndops_reader_info {
  int64_t sample_count;
  ndops_dtype dtype; /* Of a datum. */
  size_t rank;
  const int64_t* shape;
  int32_t has_responses;
  size_t response_rank;
  const int64_t* response_shape;
  int64_t class_count;            /* 0 if there are no labels. */
  const char* const* class_names; /* None if the labels are only numbers. */
  size_t class_name_count;
  const char* const* feature_names; /* These two are a CSV reader's. */
  size_t feature_name_count;
  const char* const* notes; /* What was skipped or assumed unasked. */
  size_t note_count;
} ndops_reader_info;
/* Valid until the reader is released. */
NDOPS_C_API ndops_status ndops_reader_describe(const ndops_reader* reader, const ndops_reader_info** info);

/* The mean and the standard deviation of each element over all samples. Elements along the pooled axes of a datum share
 * theirs. What is constant gets a deviation of 1. */
NDOPS_C_API ndops_status ndops_reader_fit_standardization(const ndops_reader* reader, const int64_t* pooled_axes,
                                                          size_t count, ndops_array** mean, ndops_array** deviation);
/* Each datum x becomes (x - mean) / deviation. */
NDOPS_C_API ndops_status ndops_reader_standardized(const ndops_reader* reader, const ndops_array* mean,
                                                   const ndops_array* deviation, ndops_reader** result);
/* The model, taking raw data: it first standardises the named input, or with null its first. */
NDOPS_C_API ndops_status ndops_graph_with_standardization(const ndops_graph* graph, const ndops_array* mean,
                                                          const ndops_array* deviation, const char* input,
                                                          ndops_graph** result);

/* ---- Batches. One is a list of the arrays "input", "decoder" and "target", without those that have no source. */

/* All zeros but for the source gives the defaults. */
typedef struct ndops_slot {
  ndops_source source;
  ndops_dtype dtype;      /* By default the datum's own type, int64 for a label, and else float32. */
  const int64_t* columns; /* Positions in the flattened datum or response. By default all. */
  size_t column_count;
  const int64_t* shape; /* Of one sample, if has_shape. By default the source's own, or a vector of the columns. */
  size_t rank;
  int32_t has_shape;
  int32_t holds_ids; /* Marks ids that the reader stores as floats, so that they are never staged as bfloat16. */
} ndops_slot;

/* At first the input is the datum, and the target follows the trainer's loss, or else is the reader's label or
 * response. A null layout stands for that. Whatever takes a layout copies it. */
NDOPS_C_API ndops_status ndops_layout_create(ndops_layout** result);
/* The name is "input", "decoder" or "target". */
NDOPS_C_API ndops_status ndops_layout_set_slot(ndops_layout* layout, const char* name, const ndops_slot* slot);
/* Changes one sample's input in place, in batches for training only. The key depends only on the seed, the epoch and
 * the sample, as do the numbers of the random ops that it calls. Several threads may call it at once. */
typedef ndops_status (*ndops_transform)(void* context, const ndops_array* sample, uint64_t key);
NDOPS_C_API ndops_status ndops_layout_add_transform(ndops_layout* layout, ndops_transform transform, void* context,
                                                    ndops_deleter deleter);
NDOPS_C_API void ndops_layout_release(ndops_layout* layout);

/* A batch of those samples. */
NDOPS_C_API ndops_status ndops_reader_batch(const ndops_reader* reader, const ndops_layout* layout,
                                            const int64_t* indices, size_t count, int32_t is_training, uint64_t seed,
                                            ndops_list** batch);

/* Goes through a reader in batches, from epoch 0. The options, with their defaults, are batch_size (32), shuffle
 * (false), seed (0), last_batch (keep; or drop or refuse), is_training (false), threads (1), device (cpu),
 * bfloat16_inputs (false), rank (0), processes (1) and copy (true). Without `copy`, a batch's arrays are the loader's
 * own, which it fills again from the next call on. */
NDOPS_C_API ndops_status ndops_loader_create(const ndops_reader* reader, const ndops_layout* layout,
                                             const ndops_option* options, size_t count, ndops_loader** result);
NDOPS_C_API ndops_status ndops_loader_batches_per_epoch(const ndops_loader* loader, int64_t* count);
/* Goes to a batch of an epoch, from anywhere. */
NDOPS_C_API ndops_status ndops_loader_start(ndops_loader* loader, int64_t epoch, int64_t first_batch);
/* Gives null at the end of the epoch. `global_rows` counts the rows of all processes. If filling the batch failed, so
 * does this, and the next call goes on with the batch after it. */
NDOPS_C_API ndops_status ndops_loader_next(ndops_loader* loader, ndops_list** batch, int64_t* global_rows);
/* How long ndops_loader_next has blocked, in all. */
NDOPS_C_API ndops_status ndops_loader_seconds_waited(ndops_loader* loader, double* seconds);
/* Waits for the transforms that are under way. */
NDOPS_C_API void ndops_loader_release(ndops_loader* loader);

/* ---- Layers: ops with weights of their own */

/* A layer's weights are made when its name is first used, from the seed and their names, and are shared when it is used
 * again. Inside ndops_graph_trace they become the graph's parameters, "<name>.weight", "<name>.bias" and so on. */
NDOPS_C_API ndops_status ndops_layers_create(uint64_t seed, ndops_layers** result);
/* Inputs and keywords are given as to ndops_op_call. An initialiser is text, such as "he_normal" or "normal(0, 0.02)".
 */
NDOPS_C_API ndops_status ndops_layers_apply(ndops_layers* layers, const char* kind, const char* name,
                                            const ndops_array* const* inputs, size_t input_count,
                                            const ndops_keyword* keywords, size_t keyword_count, ndops_list** results);
NDOPS_C_API void ndops_layers_release(ndops_layers* layers);
/* The inputs and arguments of "dense", "conv", "lstm" and the rest. They live as long as the process. */
NDOPS_C_API ndops_status ndops_layer_kinds(const ndops_schema* const** kinds, size_t* count);

/* ---- Training */

/* The options of a trainer, each with what it means in place of a value. They live as long as the process. */
NDOPS_C_API ndops_status ndops_trainer_options(const ndops_option** options, size_t* count);

/* Both are counted from 0. */
typedef ndops_status (*ndops_rate_function)(void* context, int64_t step, int64_t epoch, double* learning_rate);
/* Trains a copy of the model's parameters. The options change the defaults, or a SameDiff model's own configuration.
 * Either function may be null. `rate` takes the place of the learning rate and its schedule. `loss` takes the place of
 * the option: it makes one array of "output" and "target", which have no elements, once for each shape of batch. */
NDOPS_C_API ndops_status ndops_trainer_create(const ndops_graph* model, const ndops_option* options, size_t count,
                                              ndops_rate_function rate, ndops_function loss, void* context,
                                              ndops_deleter deleter, ndops_trainer** result);
NDOPS_C_API void ndops_trainer_release(ndops_trainer* trainer);

/* Means over rows. */
typedef struct ndops_metrics {
  double loss;
  double accuracy; /* The share of right classes, or NaN unless the target is one of classes. */
} ndops_metrics;
/* Forward, backward and update on one batch, whose arrays have the names of the model's inputs, and "target" for an
 * attached loss. The metrics are those before the update. A step that fails changes nothing. */
NDOPS_C_API ndops_status ndops_trainer_step(ndops_trainer* trainer, const ndops_list* batch, ndops_metrics* metrics);
/* Without dropout, and with running statistics. */
NDOPS_C_API ndops_status ndops_trainer_evaluate_batch(ndops_trainer* trainer, const ndops_list* batch,
                                                      ndops_metrics* metrics);
NDOPS_C_API ndops_status ndops_trainer_evaluate(ndops_trainer* trainer, const ndops_reader* reader,
                                                const ndops_layout* layout, ndops_metrics* metrics);

/* These two may gain fields at their ends. */
typedef struct ndops_epoch_result {
  int64_t epoch; /* From 1. */
  ndops_metrics training;
  int32_t has_validation;
  ndops_metrics validation;
  double learning_rate; /* Of its last step. */
  double seconds;
  double seconds_waiting_for_data;
} ndops_epoch_result;
typedef struct ndops_progress {
  const ndops_epoch_result* result; /* Of the epoch so far. Only its last report has the validation. */
  int64_t epochs;
  int64_t batches_done;
  int64_t batches;
  int32_t ends_epoch;
  const char* text; /* One line, with a bar and the metrics, and no line end. */
} ndops_progress;
/* Called about ten times a second and after each epoch, in the first process only. It may set `stop`. Of the trainer's
 * functions, it may call all but _step, _fit, _load_checkpoint and _release. */
typedef ndops_status (*ndops_progress_function)(void* context, const ndops_progress* progress, int32_t* stop);
/* Trains for the option's epochs, or for those that remain of a call that was stopped or left a checkpoint. The
 * validation reader, the layout and the function may be null. The results are those of all epochs so far, and are valid
 * until this thread calls the function again. */
NDOPS_C_API ndops_status ndops_trainer_fit(ndops_trainer* trainer, const ndops_reader* training,
                                           const ndops_reader* validation, const ndops_layout* layout,
                                           ndops_progress_function progress, void* context,
                                           const ndops_epoch_result* const** results, size_t* count);

/* The model with the weights that it has now. Later steps don't change it. */
NDOPS_C_API ndops_status ndops_trainer_model(ndops_trainer* trainer, ndops_graph** result);
NDOPS_C_API ndops_status ndops_trainer_steps_done(ndops_trainer* trainer, int64_t* steps);
/* An .ndg file of the model that also holds the updater's state, the seed and the place in the data. It replaces an
 * older one only once it is complete. */
NDOPS_C_API ndops_status ndops_trainer_save_checkpoint(ndops_trainer* trainer, const char* path);
/* Fails, and changes nothing, unless the file is of the same weights and updater. */
NDOPS_C_API ndops_status ndops_trainer_load_checkpoint(ndops_trainer* trainer, const char* path);

/* How many processes train together: those that `mpirun` or `srun` started, or else 1. Each must make the same calls of
 * its trainer, and so none but _model and _steps_done from the progress function. Print and save where the rank is 0.
 */
NDOPS_C_API ndops_status ndops_process_count(int32_t* count);
NDOPS_C_API ndops_status ndops_process_rank(int32_t* rank);

/* NOLINTEND(readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
