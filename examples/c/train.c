/* Trains a classifier of points by the product of their signs, and then a new head on its frozen features.
 *
 * Usage: train CHECKPOINT MODEL [EPOCH]
 * With EPOCH it stops after that one. Run again, it goes on from the checkpoint. */
#include <ndops/training.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 400 };

static void check(ndops_status status) {
  if (status == NDOPS_OK) return;
  fprintf(stderr, "%s\n", ndops_last_error());
  exit(1);
}

/* The sample's class is whether x, or else x * y, is positive. */
static ndops_reader* points(int by_x_alone) {
  static float data[COUNT][2];
  static int32_t classes[COUNT];
  for (int k = 0; k < COUNT; ++k) {
    const int row = k / 20;
    data[k][0] = ((float)(k % 20) - 9.5F) / 5;
    data[k][1] = ((float)row - 9.5F) / 5;
    classes[k] = data[k][0] * (by_x_alone ? 1 : data[k][1]) > 0;
  }
  const int64_t shape[] = {COUNT, 2};
  ndops_array* x = NULL;
  ndops_array* labels = NULL;
  ndops_reader* reader = NULL;
  check(ndops_array_from_data(NDOPS_FLOAT32, shape, 2, data, sizeof data, &x));
  check(ndops_array_from_data(NDOPS_INT32, shape, 1, classes, sizeof classes, &labels));
  check(ndops_reader_from_arrays(x, labels, NULL, NULL, 0, &reader));
  ndops_array_release(x);
  ndops_array_release(labels);
  return reader;
}

/* These two release what they are given. */
static ndops_array* first_of(ndops_list* list) {
  ndops_array* first = NULL;
  check(ndops_list_get(list, 0, &first));
  ndops_list_release(list);
  return first;
}

static ndops_array* dense(ndops_layers* layers, const char* name, ndops_array* x, int64_t outputs) {
  const ndops_array* input = x;
  const ndops_keyword size = {"outputs", {NDOPS_KIND_INT, outputs, 0, NULL}};
  ndops_list* results = NULL;
  check(ndops_layers_apply(layers, "dense", name, &input, 1, &size, 1, &results));
  ndops_array_release(x);
  return first_of(results);
}

/* The context is a graph whose features get a new head, or null to start from nothing. */
static ndops_status network(void* base, const ndops_list* inputs, ndops_list* outputs) {
  ndops_layers* layers = NULL;
  ndops_array* features = NULL;
  check(ndops_layers_create(0, &layers));
  if (base != NULL) {
    const char* const wanted = "features";
    ndops_list* results = NULL;
    check(ndops_graph_run(base, inputs, &wanted, 1, &results));
    features = first_of(results);
  } else {
    ndops_array* x = NULL;
    check(ndops_list_get(inputs, 0, &x));
    ndops_array* hidden = dense(layers, "hidden", x, 32);
    const ndops_value operands[] = {{NDOPS_KIND_ARRAY, 0, 0, hidden}, {NDOPS_KIND_INT, 0, 0, NULL}};
    check(ndops_apply(NDOPS_MAXIMUM, &operands[0], &operands[1], &features));
    ndops_array_release(hidden);
  }
  check(ndops_list_append(outputs, "features", features));
  ndops_array* logits = dense(layers, base != NULL ? "head" : "out", features, 2);
  check(ndops_list_append(outputs, "logits", logits));
  ndops_array_release(logits);
  ndops_layers_release(layers);
  return NDOPS_OK;
}

static ndops_status show(void* last_epoch, const ndops_progress* progress, int32_t* stop) {
  if (!progress->ends_epoch) return NDOPS_OK;
  puts(progress->text);
  *stop = progress->result->epoch == *(const long*)last_epoch;
  return NDOPS_OK;
}

static ndops_graph* train(ndops_graph* base, ndops_option option, long last_epoch) {
  const int64_t shape[] = {-1, 2};
  const ndops_port input = {"x", NDOPS_FLOAT32, 2, shape, NULL};
  const ndops_option options[] = {
      {"loss", "cross_entropy"}, {"output", "logits"}, {"learning_rate", "0.02"}, {"epochs", "6"}, option};
  ndops_graph* model = NULL;
  ndops_trainer* trainer = NULL;
  check(ndops_graph_trace(&input, 1, network, base, NULL, &model));
  check(ndops_trainer_create(model, options, sizeof options / sizeof *options, NULL, NULL, NULL, NULL, &trainer));
  ndops_graph_release(model);

  ndops_reader* reader = points(base != NULL);
  const ndops_epoch_result* const* results = NULL;
  size_t epochs = 0;
  check(ndops_trainer_fit(trainer, reader, NULL, NULL, show, &last_epoch, &results, &epochs));
  check(ndops_trainer_model(trainer, &model));
  ndops_reader_release(reader);
  ndops_trainer_release(trainer);
  return model;
}

int main(int argc, char** argv) {
  if (argc != 3 && argc != 4) {
    fputs("usage: train CHECKPOINT MODEL [EPOCH]\n", stderr);
    return 2;
  }
  ndops_graph* model = train(NULL, (ndops_option){"checkpoint", argv[1]}, argc == 4 ? strtol(argv[3], NULL, 10) : 0);
  check(ndops_graph_save(model, argv[2]));
  ndops_graph_release(model);
  if (argc == 4) return 0;

  puts("A new head:");
  check(ndops_graph_load(argv[2], &model));
  ndops_graph_release(train(model, (ndops_option){"frozen", "hidden.*"}, 0));
  ndops_graph_release(model);
  return 0;
}
