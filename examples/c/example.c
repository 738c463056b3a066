/* Calls an op and its backprop op, then runs the graph that `make demo` saves.
 * Usage: c_example digits.ndg images.npy */

#include <ndops/ndops.h>
#include <stdio.h>
#include <stdlib.h>

static void check(ndops_status status) {
  if (status == NDOPS_OK) return;
  fprintf(stderr, "%s\n", ndops_last_error());
  exit(1);
}

static void print_and_release(const char* label, ndops_array* array) {
  const char* text = NULL;
  check(ndops_array_format(array, &text));
  printf("%s: %s\n", label, text);
  ndops_array_release(array);
}

static void call_an_op(void) {
  const int64_t shape[] = {4};
  const float values[] = {-2, -1, 1, 2};
  const ndops_value one = {.kind = NDOPS_KIND_INT, .integer = 1};
  ndops_array* x = NULL;
  ndops_array* dy = NULL;
  check(ndops_array_from_data(NDOPS_FLOAT32, shape, 1, values, sizeof values, &x));
  check(ndops_array_create(NDOPS_FLOAT32, shape, 1, &one, &dy));

  const ndops_array* inputs[] = {x, dy};
  const ndops_keyword alpha = {"alpha", {.kind = NDOPS_KIND_FLOAT, .real = 0.25}};
  const ndops_op* op = NULL;
  ndops_array* result = NULL;
  check(ndops_op_find("lrelu", &op));
  check(ndops_op_call_single(op, inputs, 1, &alpha, 1, &result));
  print_and_release("lrelu", result);
  check(ndops_op_find("lrelu_bp", &op));
  check(ndops_op_call_single(op, inputs, 2, &alpha, 1, &result));
  print_and_release("lrelu_bp", result);

  ndops_array_release(x);
  ndops_array_release(dy);
}

static void run_a_graph(const char* graph_path, const char* images_path) {
  ndops_graph* graph = NULL;
  ndops_array* images = NULL;
  ndops_list* inputs = NULL;
  check(ndops_graph_load(graph_path, &graph));
  check(ndops_npy_load(images_path, &images));
  check(ndops_list_create(&inputs));
  check(ndops_list_append(inputs, "images", images));

  ndops_list* outputs = NULL;
  ndops_array* digits = NULL;
  check(ndops_graph_run(graph, inputs, NULL, 0, &outputs));
  check(ndops_list_find(outputs, "digits", &digits));
  check(ndops_npy_save("digits_from_c.npy", digits));
  print_and_release("digits", digits);

  ndops_list_release(outputs);
  ndops_list_release(inputs);
  ndops_array_release(images);
  ndops_graph_release(graph);
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: c_example digits.ndg images.npy\n");
    return 2;
  }
  call_an_op();
  run_a_graph(argv[1], argv[2]);
  return 0;
}
