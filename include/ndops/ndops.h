/* The C API of ndops. It is C99, and its ABI only grows. ndops/training.h has the part for data and training.
 *
 * - A function that can fail returns a status. On failure it has changed none of its outputs, and ndops_last_error()
 *   says why. No exception leaves a function.
 * - A handle that comes through a pointer to a non-const handle is the caller's, to pass to its `_release` function,
 *   which accepts null. Handles may be released in any order, on any thread.
 * - No function keeps a pointer that it is given, unless it says so. A pointer with a count of 0 may be null.
 * - Text is UTF-8 and ends with a zero byte.
 * - Any number of threads may use a handle at once through functions that take it as const. Writing to an array's
 *   elements needs them to itself.
 */
#ifndef NDOPS_NDOPS_H
#define NDOPS_NDOPS_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define NDOPS_C_API __attribute__((visibility("default")))
#else
#define NDOPS_C_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming): C has its own conventions. */

/* ---- Versions and errors */

/* Rises when something is added. A program needs a library whose number is at least that of its header. */
#define NDOPS_ABI_VERSION 1
NDOPS_C_API int32_t ndops_abi_version(void);
/* "major.minor.patch". */
NDOPS_C_API const char* ndops_version(void);

typedef int32_t ndops_status;
enum {
  NDOPS_OK = 0,
  NDOPS_INVALID_ARGUMENT = 1, /* A bad shape, type, axis, index, argument or handle. */
  NDOPS_NOT_FOUND = 2,        /* No op, input or output of that name. */
  NDOPS_OUT_OF_MEMORY = 3,
  NDOPS_FILE_ERROR = 4,   /* A file that can't be read or written, or is malformed. */
  NDOPS_DEVICE_ERROR = 5, /* A missing or failing device. */
  NDOPS_OTHER_ERROR = 6,  /* For a callback to return; also whatever a user's kernel throws. */
  NDOPS_CANCELLED = 7,    /* The run's ndops_run_control was cancelled. */
  NDOPS_LOOP_BOUND = 8    /* The run's loops would have passed its bound. */
};
/* The message of the calling thread's latest failure, or "". Valid until that thread's next failure. */
NDOPS_C_API const char* ndops_last_error(void);

typedef void (*ndops_deleter)(void* context);
/* For a callback to return: it gives NDOPS_OTHER_ERROR, and the call that the callback ends fails with this message,
 * on whichever thread that is. The cause, such as another language's exception, may be null. It goes along with the
 * message, and is passed to the deleter, if any, when that is dropped or replaced. */
NDOPS_C_API ndops_status ndops_fail(const char* message, void* cause, ndops_deleter deleter);
/* The cause of the calling thread's latest failure if it came with that deleter, and else null. It is then yours. */
NDOPS_C_API void* ndops_take_cause(ndops_deleter deleter);

/* ---- Handles and plain values */

typedef struct ndops_array ndops_array; /* Shares its elements with its views. */
typedef struct ndops_list ndops_list;   /* Arrays in order, each with an optional name. */
typedef struct ndops_op ndops_op;       /* Lives as long as the process. */
typedef struct ndops_args ndops_args;   /* A call in libnd4j's form: arrays and positional lists. */
typedef struct ndops_tape ndops_tape;
typedef struct ndops_graph ndops_graph;
typedef struct ndops_profile ndops_profile; /* The times of one run of a graph. */

/* The numbers are libnd4j's. */
typedef int32_t ndops_dtype;
enum {
  NDOPS_BOOL = 1, /* One byte, which must be 0 or 1. */
  NDOPS_FLOAT16 = 3,
  NDOPS_FLOAT32 = 5,
  NDOPS_FLOAT64 = 6,
  NDOPS_INT8 = 7,
  NDOPS_INT16 = 8,
  NDOPS_INT32 = 9,
  NDOPS_INT64 = 10,
  NDOPS_UINT8 = 11,
  NDOPS_UINT16 = 12,
  NDOPS_UINT32 = 13,
  NDOPS_UINT64 = 14,
  NDOPS_BFLOAT16 = 17
};
/* Names are NumPy's, and live as long as the process. */
NDOPS_C_API ndops_status ndops_dtype_name(ndops_dtype dtype, const char** name);
NDOPS_C_API ndops_status ndops_dtype_parse(const char* name, ndops_dtype* dtype);
NDOPS_C_API ndops_status ndops_dtype_size(ndops_dtype dtype, size_t* bytes);

enum { NDOPS_DEVICE_CPU = 0, NDOPS_DEVICE_CUDA = 1, NDOPS_DEVICE_CUSTOM = 2 };
/* All zeros is the CPU. */
typedef struct ndops_device {
  int32_t kind;
  int32_t index;
} ndops_device;

typedef int32_t ndops_kind;
enum {
  NDOPS_KIND_NONE = 0,   /* No value: an argument's default applies. */
  NDOPS_KIND_BOOL = 1,   /* `integer` */
  NDOPS_KIND_INT = 2,    /* `integer` */
  NDOPS_KIND_FLOAT = 3,  /* `real` */
  NDOPS_KIND_DTYPE = 4,  /* `integer` */
  NDOPS_KIND_STRING = 5, /* `data` points to text. */
  NDOPS_KIND_INTS = 6,   /* `data` points to `integer` values of int64_t. */
  NDOPS_KIND_FLOATS = 7, /* `data` points to `integer` values of double. */
  NDOPS_KIND_UINT = 8,   /* `integer` holds the bits of a uint64_t. */
  NDOPS_KIND_ARRAY = 9   /* `data` is a const ndops_array*. */
};
/* An argument, an operand or an element. The kind says which fields count. A number is a BOOL, INT, UINT or FLOAT. */
typedef struct ndops_value {
  ndops_kind kind;
  int64_t integer;
  double real;
  const void* data;
} ndops_value;

/* ---- Arrays */

/* New arrays are row-major and on the host. `fill` is a number, or null to leave the elements uninitialised. */
NDOPS_C_API ndops_status ndops_array_create(ndops_dtype dtype, const int64_t* shape, size_t rank,
                                            const ndops_value* fill, ndops_array** result);
/* Copies row-major elements, of which there must be exactly `bytes`. */
NDOPS_C_API ndops_status ndops_array_from_data(ndops_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                                               size_t bytes, ndops_array** result);

enum { NDOPS_BORROW_READ_ONLY = 1 };
/* Uses the caller's memory, whose first element is at `data`, aligned to the element's size. Strides count elements and
 * may be 0 or negative; null means row-major. The deleter, if any, runs once, on the thread that lets go of the last
 * use of the memory; if this call fails, it doesn't run. The array is volatile: see ndops_array_freeze. */
NDOPS_C_API ndops_status ndops_array_borrow(ndops_dtype dtype, const int64_t* shape, const int64_t* strides,
                                            size_t rank, void* data, uint32_t flags, ndops_deleter deleter,
                                            void* context, ndops_array** result);
/* An array without elements, for ndops_op_infer and ndops_graph_prepare. */
NDOPS_C_API ndops_status ndops_array_placeholder(ndops_dtype dtype, const int64_t* shape, size_t rank,
                                                 ndops_array** result);
/* Another handle to the same array. */
NDOPS_C_API ndops_status ndops_array_share(const ndops_array* array, ndops_array** result);
NDOPS_C_API void ndops_array_release(ndops_array* array);

enum {
  NDOPS_ARRAY_CONTIGUOUS = 1, /* Row-major without gaps. */
  NDOPS_ARRAY_WRITABLE = 2,   /* Not traced, taped, read-only, or a view whose elements overlap. */
  NDOPS_ARRAY_VOLATILE = 4,
  NDOPS_ARRAY_TRACED = 8, /* It has no elements: a placeholder, or a value of a graph that is being traced. */
  NDOPS_ARRAY_TAPED = 16  /* An open gradient tape follows it. */
};
/* The pointers are valid until the handle is released. A traced array has -1 for an unknown extent, and then a size
 * of -1 and null strides. */
typedef struct ndops_array_info {
  ndops_dtype dtype;
  uint32_t flags;
  size_t rank;
  const int64_t* shape;
  const int64_t* strides; /* In elements. */
  int64_t size;
  ndops_device device;
} ndops_array_info;
NDOPS_C_API ndops_status ndops_array_describe(const ndops_array* array, ndops_array_info* info);
/* libnd4j's shape-info buffer of 2 * rank + 4 words, valid until the handle is released. */
NDOPS_C_API ndops_status ndops_array_shape_info(const ndops_array* array, const int64_t** words, size_t* count);
/* The values, type and shape, for people. Valid until this thread calls the function again. */
NDOPS_C_API ndops_status ndops_array_format(const ndops_array* array, const char** text);

/* Copy all elements out or in, in row-major order, converting to or from `dtype`. `bytes` must be their exact size. */
NDOPS_C_API ndops_status ndops_array_read(const ndops_array* array, ndops_dtype dtype, void* destination, size_t bytes);
NDOPS_C_API ndops_status ndops_array_write(const ndops_array* array, ndops_dtype dtype, const void* source,
                                           size_t bytes);
/* One element, as a number. The index has an entry for each axis; without any, `get` takes the only element. */
NDOPS_C_API ndops_status ndops_array_get(const ndops_array* array, const int64_t* index, size_t count,
                                         ndops_value* element);
NDOPS_C_API ndops_status ndops_array_set(const ndops_array* array, const int64_t* index, size_t count,
                                         const ndops_value* element);
/* Overwrites the elements with a number or an array, broadcasting and converting it. */
NDOPS_C_API ndops_status ndops_array_assign(const ndops_array* array, const ndops_value* source);

/* The first element in host memory, to be used with the strides. Valid while any handle to the elements is. ndops
 * can't see writes through the mutable pointer, so asking for it makes the array volatile. */
NDOPS_C_API ndops_status ndops_array_data(const ndops_array* array, const void** first);
NDOPS_C_API ndops_status ndops_array_mutable_data(const ndops_array* array, void** first);
/* Nothing derived from a volatile array is cached, and tapes copy it. This ends that, by promising that its memory
 * won't change unseen from now on. */
NDOPS_C_API ndops_status ndops_array_freeze(const ndops_array* array);

/* A view where the strides allow one, else a copy. One extent may be -1. */
NDOPS_C_API ndops_status ndops_array_reshape(const ndops_array* array, const int64_t* shape, size_t rank,
                                             ndops_array** result);
/* Without axes, it reverses them. */
NDOPS_C_API ndops_status ndops_array_permute(const ndops_array* array, const int64_t* axes, size_t count,
                                             ndops_array** view);
NDOPS_C_API ndops_status ndops_array_broadcast_to(const ndops_array* array, const int64_t* shape, size_t rank,
                                                  ndops_array** view);

enum { NDOPS_INDEX_SLICE = 0, NDOPS_INDEX_POSITION = 1, NDOPS_INDEX_NEW_AXIS = 2, NDOPS_INDEX_ELLIPSIS = 3 };
/* Stands for a start, stop or step that is left out. */
#define NDOPS_OMITTED INT64_MIN
/* One entry of a Python index: `start:stop:step`, the position `start`, `None` or `...`. */
typedef struct ndops_index {
  int32_t kind;
  int64_t start;
  int64_t stop;
  int64_t step;
} ndops_index;
NDOPS_C_API ndops_status ndops_array_index(const ndops_array* array, const ndops_index* indices, size_t count,
                                           ndops_array** view);
/* A row-major copy, in that type. */
NDOPS_C_API ndops_status ndops_array_copy(const ndops_array* array, ndops_dtype dtype, ndops_array** result);
/* A copy on that device, or another handle if the array is there already. */
NDOPS_C_API ndops_status ndops_array_to_device(const ndops_array* array, ndops_device device, ndops_array** result);

typedef int32_t ndops_operator;
enum {
  NDOPS_ADD = 0,
  NDOPS_SUBTRACT = 1,
  NDOPS_MULTIPLY = 2,
  NDOPS_DIVIDE = 3,      /* Integers truncate. */
  NDOPS_TRUE_DIVIDE = 4, /* Integers give float32. */
  NDOPS_FLOOR_DIVIDE = 5,
  NDOPS_MODULO = 6,
  NDOPS_POWER = 7,
  NDOPS_MAXIMUM = 8,
  NDOPS_MINIMUM = 9,
  NDOPS_EQUAL = 10,
  NDOPS_NOT_EQUAL = 11,
  NDOPS_LESS = 12,
  NDOPS_LESS_EQUAL = 13,
  NDOPS_GREATER = 14,
  NDOPS_GREATER_EQUAL = 15
};
/* Each operand is an array or a number. A number doesn't widen the array that it meets. */
NDOPS_C_API ndops_status ndops_apply(ndops_operator operation, const ndops_value* x, const ndops_value* y,
                                     ndops_array** result);
/* The result must have x's shape and x's kind of type (bool, integer or float). */
NDOPS_C_API ndops_status ndops_apply_in_place(ndops_operator operation, const ndops_array* x, const ndops_value* y);

/* DLPack 1.x, and the older form without a version, which can't carry a read-only array. Host memory is shared, and
 * becomes volatile unless it is exported read-only. CUDA memory is copied, and the copy is complete on return. An
 * import that succeeds takes the tensor over, and calls its deleter when done with it. */
struct DLManagedTensor;
struct DLManagedTensorVersioned;
NDOPS_C_API ndops_status ndops_array_to_dlpack(const ndops_array* array, struct DLManagedTensorVersioned** tensor);
NDOPS_C_API ndops_status ndops_array_from_dlpack(struct DLManagedTensorVersioned* tensor, ndops_array** result);
NDOPS_C_API ndops_status ndops_array_to_dlpack_unversioned(const ndops_array* array, struct DLManagedTensor** tensor);
NDOPS_C_API ndops_status ndops_array_from_dlpack_unversioned(struct DLManagedTensor* tensor, ndops_array** result);
/* For a consumer that doesn't have dlpack.h: these call the tensor's deleter. */
NDOPS_C_API void ndops_dlpack_release(struct DLManagedTensorVersioned* tensor);
NDOPS_C_API void ndops_dlpack_unversioned_release(struct DLManagedTensor* tensor);

/* ---- Lists of arrays */

NDOPS_C_API ndops_status ndops_list_create(ndops_list** result);
NDOPS_C_API void ndops_list_release(ndops_list* list);
/* The list gets a handle of its own. The name may be null. */
NDOPS_C_API ndops_status ndops_list_append(ndops_list* list, const char* name, const ndops_array* array);
NDOPS_C_API ndops_status ndops_list_size(const ndops_list* list, size_t* size);
NDOPS_C_API ndops_status ndops_list_get(const ndops_list* list, size_t position, ndops_array** result);
NDOPS_C_API ndops_status ndops_list_find(const ndops_list* list, const char* name, ndops_array** result);
/* "" for an array without a name. Valid until the list is changed or released. */
NDOPS_C_API ndops_status ndops_list_name(const ndops_list* list, size_t position, const char** name);

/* ---- NumPy's files */

NDOPS_C_API ndops_status ndops_npy_load(const char* path, ndops_array** result);
NDOPS_C_API ndops_status ndops_npy_save(const char* path, const ndops_array* array);
NDOPS_C_API ndops_status ndops_npz_load(const char* path, ndops_list** result);
NDOPS_C_API ndops_status ndops_npz_save(const char* path, const ndops_list* arrays, int32_t compress);

/* ---- The registry. What it returns lives as long as the process. Its structs may gain fields at their ends. */

/* By name or alias. */
NDOPS_C_API ndops_status ndops_op_find(const char* name, const ndops_op** op);
/* All ops, sorted by name. Loading an op library makes a new list, and leaves the old one valid. */
NDOPS_C_API ndops_status ndops_op_list(const ndops_op* const** ops, size_t* count);
/* Loads a shared library that declares ops with the C++ API. It stays loaded, and loading it again does nothing. */
NDOPS_C_API ndops_status ndops_load_ops_library(const char* path);

typedef struct ndops_argument_schema {
  const char* name;
  ndops_kind kind;
  int32_t is_required;
  ndops_value fallback;       /* The default; of kind NONE if the op has none or works it out. */
  const char* list;           /* Which list of ndops_args carries it: "t", "i", "b", "d", "s", or "" for none. */
  int32_t position;           /* Its place among that list's arguments. */
  const char* const* choices; /* The names of the values 0, 1, ... of an integer. */
  size_t choice_count;
} ndops_argument_schema;

enum { NDOPS_ARITY_ONE = 0, NDOPS_ARITY_OPTIONAL = 1, NDOPS_ARITY_MANY = 2 };
typedef struct ndops_input_schema {
  const char* name;
  const char* types; /* "any", "numeric", "floating", "integer" or "bool". */
  int32_t arity;
  /* Set for a number, such as a learning rate, that may be given as this argument, and left null. */
  const ndops_argument_schema* argument;
} ndops_input_schema;

typedef struct ndops_schema {
  const char* name;
  const char* doc;
  const char* tier;         /* "primitive", "composite" or "derived". */
  const char* derived_from; /* The forward op of a derived one, which has the same arguments; else "". */
  int64_t hash;             /* libnd4j's number for the op. */
  int32_t is_differentiable;
  int32_t returns_view;
  int32_t is_random;        /* Its input "key" is then drawn for it if it is left out. */
  int32_t has_many_outputs; /* Whether the number of results depends on the call. Otherwise it is output_count. */
  const char* const* aliases;
  size_t alias_count;
  const ndops_input_schema* const* inputs;
  size_t input_count;
  const ndops_argument_schema* const* arguments; /* Those that stand for inputs come first. */
  size_t argument_count;
  const char* const* outputs;
  size_t output_count;
} ndops_schema;
NDOPS_C_API ndops_status ndops_op_schema(const ndops_op* op, const ndops_schema** schema);

/* ---- Calling an op by its schema */

typedef struct ndops_keyword {
  const char* name;
  ndops_value value; /* Converted to the argument's kind where that loses nothing. A choice may be given by name. */
} ndops_keyword;

/* The inputs are in the schema's order, with null for one that is left out, and all the arrays of a MANY in a row. */
NDOPS_C_API ndops_status ndops_op_call(const ndops_op* op, const ndops_array* const* inputs, size_t input_count,
                                       const ndops_keyword* keywords, size_t keyword_count, ndops_list** results);
/* The same for a call that has one result. */
NDOPS_C_API ndops_status ndops_op_call_single(const ndops_op* op, const ndops_array* const* inputs, size_t input_count,
                                              const ndops_keyword* keywords, size_t keyword_count,
                                              ndops_array** result);
/* Writes into arrays of the results' types and shapes, which may have any strides and may be among the inputs. */
NDOPS_C_API ndops_status ndops_op_call_into(const ndops_op* op, const ndops_array* const* inputs, size_t input_count,
                                            const ndops_keyword* keywords, size_t keyword_count,
                                            const ndops_array* const* outputs, size_t output_count);

/* ---- Calling an op as libnd4j does */

NDOPS_C_API ndops_status ndops_args_create(ndops_args** result);
NDOPS_C_API void ndops_args_release(ndops_args* args);
/* Each appends to one list. A null array is an optional input that is left out. */
NDOPS_C_API ndops_status ndops_args_add_inputs(ndops_args* args, const ndops_array* const* arrays, size_t count);
NDOPS_C_API ndops_status ndops_args_add_t(ndops_args* args, const double* values, size_t count);
NDOPS_C_API ndops_status ndops_args_add_i(ndops_args* args, const int64_t* values, size_t count);
NDOPS_C_API ndops_status ndops_args_add_b(ndops_args* args, const uint8_t* values, size_t count);
NDOPS_C_API ndops_status ndops_args_add_d(ndops_args* args, const ndops_dtype* values, size_t count);
NDOPS_C_API ndops_status ndops_args_add_s(ndops_args* args, const char* const* values, size_t count);
/* The call of the op's `_bp`: the same inputs and lists, and the gradients of its results. */
NDOPS_C_API ndops_status ndops_args_for_bp(const ndops_args* args, const ndops_array* const* gradients, size_t count,
                                           ndops_args** result);

NDOPS_C_API ndops_status ndops_op_evaluate(const ndops_op* op, const ndops_args* args, ndops_list** results);
NDOPS_C_API ndops_status ndops_op_execute(const ndops_op* op, const ndops_args* args, const ndops_array* const* outputs,
                                          size_t output_count);
/* Placeholders of the results' types and shapes. The inputs may be placeholders too. */
NDOPS_C_API ndops_status ndops_op_infer(const ndops_op* op, const ndops_args* args, ndops_list** results);

/* ---- Gradients */

/* Until it is released, a tape records the ops that depend on the arrays it watches. Only the thread that made it may
 * compute with those. Nest tapes for higher derivatives. */
NDOPS_C_API ndops_status ndops_tape_create(ndops_tape** result);
NDOPS_C_API void ndops_tape_release(ndops_tape* tape);
/* A handle to the same elements that the tape follows. Compute with it, not with the original. */
NDOPS_C_API ndops_status ndops_tape_watch(ndops_tape* tape, const ndops_array* array, ndops_array** watched);
/* The gradient, by each source, of the sum of the targets' elements. `incoming` is null, or weights each target. */
NDOPS_C_API ndops_status ndops_tape_gradients(ndops_tape* tape, const ndops_array* const* targets,
                                              const ndops_array* const* incoming, size_t target_count,
                                              const ndops_array* const* sources, size_t source_count,
                                              ndops_list** gradients);

/* ---- Graphs */

/* An input or output of a graph. An extent of -1 is known only when it runs, and a rank of -1 is unknown. */
typedef struct ndops_port {
  const char* name;
  ndops_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  const char* const* axis_names; /* Null, or for each axis "" or a name such as "batch". They constrain nothing. */
} ndops_port;

/* Appends its results to `outputs`. Both lists belong to ndops. Any status but NDOPS_OK ends the call that was given
 * the function with that status. */
typedef ndops_status (*ndops_function)(void* context, const ndops_list* inputs, ndops_list* outputs);
/* Calls the function once, on this thread, with arrays that have no elements, and records the ops that its results
 * depend on. Results without a name are called "output", "output_1", ... by position. Other arrays that the ops use
 * become the graph's weights, under their names in `weight_names` if that isn't null; the floating ones in it are the
 * graph's parameters. They are shared, so a run sees later writes to them. */
NDOPS_C_API ndops_status ndops_graph_trace(const ndops_port* inputs, size_t input_count, ndops_function function,
                                           void* context, const ndops_list* weight_names, ndops_graph** result);
/* Opens an .ndg, ONNX or SameDiff file, whatever its extension. An .ndg file of over 8 MiB stays open, and its weights
 * are read and checked when first needed: replace it by renaming, never by writing into it. */
NDOPS_C_API ndops_status ndops_graph_load(const char* path, ndops_graph** result);
/* The bytes are copied. The model can't refer to other files. */
NDOPS_C_API ndops_status ndops_graph_load_bytes(const void* bytes, size_t count, ndops_graph** result);
/* Writes an .ndg file. */
NDOPS_C_API ndops_status ndops_graph_save(const ndops_graph* graph, const char* path);
NDOPS_C_API void ndops_graph_release(ndops_graph* graph);

/* The inputs all have names, or have none and are the graph's first ones. One that has a default, or that the results
 * don't need, may be left out. The results have names, and are the values asked for in that order, or with a count of
 * 0 all the outputs. */
NDOPS_C_API ndops_status ndops_graph_run(const ndops_graph* graph, const ndops_list* inputs,
                                         const char* const* output_names, size_t output_count, ndops_list** results);

/* ---- Branches and loops that a graph can hold
 *
 * Outside a trace they are C's own `if` and `while`. Inside one the functions are traced, perhaps more than once,
 * before the call returns. They may use any array around them, except that one which a tape follows must come in as an
 * operand. The arrays' names are ignored. */

/* Calls `if_true` on the operands, which may be null, if the predicate's one element is true or not 0, and else
 * `if_false`. The two give arrays of the same types. */
NDOPS_C_API ndops_status ndops_cond(const ndops_array* predicate, ndops_function if_true, ndops_function if_false,
                                    void* context, const ndops_list* operands, ndops_list** results);
/* Replaces the state by what `body` gives for as long as `condition`, which gives one array of one element, holds. The
 * types must stay, and the shapes may change. */
NDOPS_C_API ndops_status ndops_while_loop(ndops_function condition, ndops_function body, void* context,
                                          const ndops_list* state, ndops_list** results);

/* ---- Bounding and cancelling runs
 *
 * A run is one run of a graph, one step of a trainer, or an ndops_while_loop outside those. It obeys every control that
 * its thread has entered. Whichever way it ends, graphs and trainers stay usable. */

typedef struct ndops_run_control ndops_run_control;
#define NDOPS_UNBOUNDED INT64_MAX
/* A run fails with NDOPS_LOOP_BOUND before its loops, nested ones included, would make more than `max_rounds` rounds
 * together. */
NDOPS_C_API ndops_status ndops_run_control_create(int64_t max_rounds, ndops_run_control** result);
/* A thread that hasn't left it stays under it. */
NDOPS_C_API void ndops_run_control_release(ndops_run_control* control);
/* These two concern the calling thread. It must leave as often as it has entered, in any order. */
NDOPS_C_API ndops_status ndops_run_control_enter(const ndops_run_control* control);
NDOPS_C_API ndops_status ndops_run_control_leave(const ndops_run_control* control);
/* Makes the runs under it fail with NDOPS_CANCELLED at their next kernel or round, and all later ones at once. It
 * doesn't wait for them. Any thread, or a signal handler, may call it. */
NDOPS_C_API ndops_status ndops_run_control_cancel(const ndops_run_control* control);
NDOPS_C_API ndops_status ndops_run_control_is_cancelled(const ndops_run_control* control, int32_t* is_cancelled);

typedef ndops_status (*ndops_poll)(void* context);
/* Has this thread call the function between its loops' rounds, at most ten times a second, or with null no longer. Any
 * status but NDOPS_OK ends the run. It is for hosts that must be asked about interrupts. It keeps both pointers. */
NDOPS_C_API void ndops_set_loop_poll(ndops_poll poll, void* context);

/* ---- What a graph holds. What these point to is valid until the graph is released. */

NDOPS_C_API ndops_status ndops_graph_inputs(const ndops_graph* graph, const ndops_port** ports, size_t* count);
NDOPS_C_API ndops_status ndops_graph_outputs(const ndops_graph* graph, const ndops_port** ports, size_t* count);
/* Sets a flag for each of the graph's inputs: whether it must be given for the named values, or with a count of 0 for
 * all the outputs. */
NDOPS_C_API ndops_status ndops_graph_required_inputs(const ndops_graph* graph, const char* const* output_names,
                                                     size_t output_count, uint8_t* is_required, size_t input_count);
/* Everything that a run can be asked for, sorted. */
NDOPS_C_API ndops_status ndops_graph_value_names(const ndops_graph* graph, const char* const** names, size_t* count);
/* The values that the model was trained to minimise. */
NDOPS_C_API ndops_status ndops_graph_loss_names(const ndops_graph* graph, const char* const** names, size_t* count);
/* Texts that came with the model, such as its producer, as values of kind STRING. */
NDOPS_C_API ndops_status ndops_graph_metadata(const ndops_graph* graph, const ndops_keyword** entries, size_t* count);
/* How often each op is called, in branches and loops too, as values of kind INT. */
NDOPS_C_API ndops_status ndops_graph_op_counts(const ndops_graph* graph, const ndops_keyword** entries, size_t* count);
/* Every option that ndops_graph_with_options takes, with its value. */
NDOPS_C_API ndops_status ndops_graph_options(const ndops_graph* graph, const ndops_keyword** entries, size_t* count);
/* A picture, in Graphviz's language. */
NDOPS_C_API ndops_status ndops_graph_to_dot(const ndops_graph* graph, const char** text);

enum {
  NDOPS_WEIGHT_CONSTANT = 0,  /* Training leaves it alone: a shape, a mask. */
  NDOPS_WEIGHT_PARAMETER = 1, /* Training changes it. */
  NDOPS_WEIGHT_STATE = 2,     /* No op uses it: an updater's moments. */
  NDOPS_WEIGHT_STATISTIC = 3  /* Training changes it without a gradient: a running mean. */
};
/* It may gain fields at its end. */
typedef struct ndops_weight_info {
  const char* name;
  ndops_dtype dtype;
  int32_t role;
  size_t rank;
  const int64_t* shape;
} ndops_weight_info;
/* Unlike ndops_graph_weights, this reads none of the weights. */
NDOPS_C_API ndops_status ndops_graph_weight_infos(const ndops_graph* graph, const ndops_weight_info* const** infos,
                                                  size_t* count);
/* The list is the caller's. */
NDOPS_C_API ndops_status ndops_graph_weights(const ndops_graph* graph, ndops_list** weights);

/* ---- Other graphs made of one. They share its weights, but no plans, and may outlive it. */

/* Changes the named options, and keeps the others. Each is a BOOL, or the INT 0 or 1. The passes, all on at first, are
 * "fold_constants", "merge_repeats", "drop_unused", "reuse_memory", "run_in_place", "keep_weight_results",
 * "prepare_weights", "fuse_elementwise", "fuse_layers", "use_winograd" and "replay_on_device". With "check_nan", a run
 * fails at the first node that gives a NaN. */
NDOPS_C_API ndops_status ndops_graph_with_options(const ndops_graph* graph, const ndops_keyword* options, size_t count,
                                                  ndops_graph** result);
/* Replaces the named weights by arrays of the same types and shapes, which are shared as in a trace. */
NDOPS_C_API ndops_status ndops_graph_with_weights(const ndops_graph* graph, const ndops_list* weights,
                                                  ndops_graph** result);
/* Changes what training does with the named weights. Each role is an INT. A parameter or statistic must be floating. */
NDOPS_C_API ndops_status ndops_graph_with_roles(const ndops_graph* graph, const ndops_keyword* roles, size_t count,
                                                ndops_graph** result);
/* Adds or replaces texts, each a STRING. */
NDOPS_C_API ndops_status ndops_graph_with_metadata(const ndops_graph* graph, const ndops_keyword* texts, size_t count,
                                                   ndops_graph** result);
/* A graph with the same inputs. It gives the target value and then, as "<source>.grad", the gradient of its sum by each
 * source: an input or a weight, and with a count of 0 every parameter. */
NDOPS_C_API ndops_status ndops_graph_gradients(const ndops_graph* graph, const char* target, const char* const* sources,
                                               size_t source_count, ndops_graph** result);

/* ---- Plans and profiles. Inputs are given as to ndops_graph_run. The structs may gain fields at their ends. */

typedef struct ndops_plan_summary {
  int64_t kernel_calls;
  int64_t arena_bytes;      /* The one block that holds all intermediate results. */
  int64_t prepared_weights; /* Weights that the back end keeps in a faster form. */
  int64_t weight_calls;     /* Kernel calls that are made only when a weight has changed. */
  int32_t is_complete;      /* 0 if the plan ends at a node whose shapes or branches depend on data. */
} ndops_plan_summary;
/* Makes the plan for inputs of these shapes, which may be placeholders, and prepares the weights, so that the first run
 * needn't. The summary is valid until this thread calls this function or the next again. */
NDOPS_C_API ndops_status ndops_graph_prepare(const ndops_graph* graph, const ndops_list* inputs,
                                             const ndops_plan_summary** summary);
/* Only makes the plan, which reads no large weight. */
NDOPS_C_API ndops_status ndops_graph_plan(const ndops_graph* graph, const ndops_list* inputs,
                                          const ndops_plan_summary** summary);

/* One kernel call of a run, or one node that ran outside a plan. */
typedef struct ndops_step_time {
  const char* node; /* The node's name, or its op and number. */
  const char* op;   /* The node's op. */
  const char* kernel;
  double start; /* In seconds from the start of the run. */
  double seconds;
} ndops_step_time;
/* Runs the graph once, waiting for each kernel. */
NDOPS_C_API ndops_status ndops_graph_profile(const ndops_graph* graph, const ndops_list* inputs,
                                             const char* const* output_names, size_t output_count,
                                             ndops_profile** result);
/* Valid until the profile is released. */
NDOPS_C_API ndops_status ndops_profile_steps(const ndops_profile* profile, const ndops_step_time* const** steps,
                                             size_t* count);
NDOPS_C_API void ndops_profile_release(ndops_profile* profile);

/* ---- Threads, seeds, devices and memory */

/* The most threads that work on one call, for the whole process. 0 restores the default, the CPUs that it may use. */
NDOPS_C_API ndops_status ndops_set_thread_count(int32_t count);
NDOPS_C_API int32_t ndops_thread_count(void);
NDOPS_C_API ndops_status ndops_set_seed(int64_t seed);
NDOPS_C_API ndops_status ndops_get_seed(int64_t* seed);
/* The instruction set and BLAS in use, for people. Valid as long as the process. */
NDOPS_C_API ndops_status ndops_cpu_description(const char** text);

/* "cpu", "cuda" or "cuda:1". The name is valid until this thread calls that function again. */
NDOPS_C_API ndops_status ndops_device_parse(const char* name, ndops_device* device);
NDOPS_C_API ndops_status ndops_device_name(ndops_device device, const char** name);
/* Fails, saying why, if the device is missing. */
NDOPS_C_API ndops_status ndops_device_check(ndops_device device);
NDOPS_C_API ndops_status ndops_device_synchronize(ndops_device device);
/* The queue that ndops works on: for CUDA a cudaStream_t, and for the CPU null. */
NDOPS_C_API ndops_status ndops_device_stream(ndops_device device, void** stream);
/* Where this thread's ops and graphs run if all their inputs are on the host. At first, the CPU. */
NDOPS_C_API ndops_status ndops_set_current_device(ndops_device device);
NDOPS_C_API ndops_device ndops_current_device(void);
/* Lets float32 products and convolutions on CUDA round their inputs to 10 bits of mantissa. Off by default. */
NDOPS_C_API void ndops_set_allow_tf32(int32_t allow);

typedef struct ndops_memory_counters {
  uint64_t live_bytes;         /* Held by arrays and running kernels. */
  uint64_t cached_bytes;       /* Released, and kept for reuse. */
  uint64_t peak_bytes;         /* The most that has been live; on the host, with some small cached blocks. */
  uint64_t system_allocations; /* Requests that the cache couldn't serve. */
} ndops_memory_counters;
NDOPS_C_API ndops_status ndops_memory_stats(ndops_device device, ndops_memory_counters* counters);
NDOPS_C_API ndops_status ndops_memory_reset_peak(ndops_device device);
/* Caps live plus cached bytes; past it, calls fail with NDOPS_OUT_OF_MEMORY. 0, the default, sets no cap. */
NDOPS_C_API ndops_status ndops_memory_set_limit(ndops_device device, uint64_t bytes);
/* Caps cached bytes; 1 GiB by default. */
NDOPS_C_API ndops_status ndops_memory_set_cache_limit(ndops_device device, uint64_t bytes);
NDOPS_C_API ndops_status ndops_memory_release_cached(ndops_device device);

/* NOLINTEND(readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
