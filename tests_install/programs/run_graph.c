/* Runs a graph on one input, and prints a line "OUTPUT VALUE" for each element of its results. */

#include <ndops/ndops.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(NDEBUG) || defined(__OPTIMIZE__) || defined(_OPENMP)
#error "ndops's own compiler flags have reached its user"
#endif

static void check(ndops_status status) {
  if (status == NDOPS_OK) return;
  fprintf(stderr, "%s\n", ndops_last_error());
  exit(1);
}

static void print(const char* name, const ndops_array* array) {
  ndops_array_info info;
  check(ndops_array_describe(array, &info));
  const size_t bytes = (size_t)info.size * sizeof(double);
  double* values = malloc(bytes);
  check(ndops_array_read(array, NDOPS_FLOAT64, values, bytes));
  for (int64_t k = 0; k < info.size; ++k) printf("%s %.9g\n", name, values[k]);
  free(values);
}

int main(int argc, char** argv) {
  if (argc != 4) {
    fprintf(stderr, "usage: run_graph GRAPH INPUT_NAME FILE.npy\n");
    return 2;
  }
  ndops_graph* graph = NULL;
  ndops_array* input = NULL;
  ndops_list* inputs = NULL;
  ndops_list* results = NULL;
  size_t count = 0;
  check(ndops_graph_load(argv[1], &graph));
  check(ndops_npy_load(argv[3], &input));
  check(ndops_list_create(&inputs));
  check(ndops_list_append(inputs, argv[2], input));
  check(ndops_graph_run(graph, inputs, NULL, 0, &results));

  check(ndops_list_size(results, &count));
  for (size_t k = 0; k < count; ++k) {
    const char* name = NULL;
    ndops_array* result = NULL;
    check(ndops_list_name(results, k, &name));
    check(ndops_list_get(results, k, &result));
    print(name, result);
    ndops_array_release(result);
  }
  ndops_list_release(results);
  ndops_list_release(inputs);
  ndops_array_release(input);
  ndops_graph_release(graph);
  return 0;
}
