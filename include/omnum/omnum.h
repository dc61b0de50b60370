/* omnum's C interface: tensors, streams and kernels on any GPU or the CPU. docs/c.md is its manual.
 *
 * - A function that can fail returns a status. It then sets any handle that it would have made to NULL, and
 *   om_last_error says why. Nothing is thrown across this boundary.
 * - Handles are counted. Whoever is given one releases it, in any order and at any time: the work that is in flight
 *   keeps what it needs. Releasing NULL does nothing.
 * - Any thread may call any function.
 * - A device is a name: "cpu", "gpu", "cuda:0", "hip:0", "opencl:0". A NULL stream is the device's default one.
 * - The numbers in the enumerations, and each function's parameters, never change. */
#ifndef OMNUM_OMNUM_H
#define OMNUM_OMNUM_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(OM_BUILDING_LIBRARY)
#define OM_API __declspec(dllexport)
#elif defined(__GNUC__)
#define OM_API __attribute__((visibility("default")))
#else
#define OM_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t om_status;
enum {
  OM_OK = 0,
  OM_INVALID_ARGUMENT = 1, /* a null handle, a bad shape, two devices... Nothing has changed. */
  OM_INVALID_TYPE = 2,     /* dtypes that don't suit each other or the operation */
  OM_OUT_OF_MEMORY = 3,
  OM_UNAVAILABLE = 4, /* a device is absent, or refused the work */
  OM_UNSUPPORTED = 5,
  OM_COMPILE_ERROR = 6,
  OM_DEVICE_LOST = 7,
  OM_INTERNAL_ERROR = 8
};

typedef int32_t om_dtype;
enum {
  OM_BOOL = 0,
  OM_INT8 = 1,
  OM_UINT8 = 2,
  OM_INT16 = 3,
  OM_UINT16 = 4,
  OM_INT32 = 5,
  OM_UINT32 = 6,
  OM_INT64 = 7,
  OM_UINT64 = 8,
  OM_FLOAT16 = 9,
  OM_FLOAT32 = 10,
  OM_FLOAT64 = 11,
  OM_COMPLEX64 = 12,
  OM_COMPLEX128 = 13
};

typedef struct om_array om_array; /* a tensor, or a number */
typedef struct om_stream om_stream;
typedef struct om_event om_event;
typedef struct om_kernel om_kernel;
typedef struct om_loan om_loan;

/* ---- The library */

OM_API const char* om_version(void);
/* Of this thread's last call that failed. It lasts until the next one that does. */
OM_API const char* om_last_error(void);
/* For trouble that omnum got around, such as a kernel that ran on the CPU instead. By default, and with NULL, it is
 * written to stderr. */
OM_API void om_set_warning_handler(void (*handler)(const char* message));

/* ---- Devices. Texts last as long as the process. */

OM_API om_status om_device_count(int32_t* count);
/* The first is "cpu". */
OM_API om_status om_device_name(int32_t index, const char** name);
OM_API om_status om_device_description(const char* device, const char** description);
/* Waits for all work on all devices. */
OM_API om_status om_synchronize(void);

/* ---- Arrays. `shape` may be NULL if `rank` is 0. */

/* One value of the dtype, copied. It serves as an operand, a fill or a kernel's argument, and is converted to the
 * dtype of the arrays that it meets. */
OM_API om_status om_number(om_dtype dtype, const void* value, om_array** out);
OM_API om_status om_array_empty(const char* device, om_dtype dtype, int32_t rank, const int64_t* shape,
                                om_array** out);
OM_API om_status om_array_full(const char* device, om_dtype dtype, int32_t rank, const int64_t* shape,
                               const om_array* number, om_stream* stream, om_array** out);
/* first + i * step */
OM_API om_status om_array_arange(const char* device, om_dtype dtype, int64_t count, const om_array* first,
                                 const om_array* step, om_stream* stream, om_array** out);
/* These copy elements in C's order. `bytes` must be the array's. */
OM_API om_status om_array_from_host(const char* device, om_dtype dtype, int32_t rank, const int64_t* shape,
                                    const void* elements, size_t bytes, om_stream* stream, om_array** out);
OM_API om_status om_array_to_host(const om_array* array, void* elements, size_t bytes);
OM_API om_status om_array_retain(om_array* array);
OM_API void om_array_release(om_array* array);

OM_API om_status om_array_dtype(const om_array* array, om_dtype* dtype);
OM_API om_status om_array_rank(const om_array* array, int32_t* rank);
OM_API om_status om_array_size(const om_array* array, int64_t* elements);
/* These last as long as the handle. Strides count elements. */
OM_API om_status om_array_shape(const om_array* array, const int64_t** shape);
OM_API om_status om_array_strides(const om_array* array, const int64_t** strides);
OM_API om_status om_array_device(const om_array* array, const char** device);

/* The same memory if it is there already. */
OM_API om_status om_array_to(const om_array* array, const char* device, om_stream* stream, om_array** out);
/* In C's order, and cast to the dtype. */
OM_API om_status om_array_copy(const om_array* array, om_dtype dtype, om_stream* stream, om_array** out);
/* A view if it can be. One extent may be -1. */
OM_API om_status om_array_reshape(const om_array* array, int32_t rank, const int64_t* shape,
                                  om_stream* stream, om_array** out);
/* These are views. A slice is Python's start:stop:step, and om_array_select drops its axis. */
OM_API om_status om_array_permute(const om_array* array, int32_t rank, const int64_t* axes, om_array** out);
OM_API om_status om_array_slice(const om_array* array, int32_t axis, int64_t start, int64_t stop,
                                int64_t step, om_array** out);
OM_API om_status om_array_select(const om_array* array, int32_t axis, int64_t index, om_array** out);
/* The source, an array or a number, is broadcast. The two may overlap. */
OM_API om_status om_array_assign(om_array* target, const om_array* source, om_stream* stream);

/* ---- Operations */

/* The elementwise operations: "add", "exp", "less", "where", "relu"... */
OM_API om_status om_operation_count(int32_t* count);
OM_API om_status om_operation(int32_t index, const char** name, int32_t* arity);
/* Shapes broadcast, and dtypes must be equal. */
OM_API om_status om_apply(const char* operation, int32_t count, const om_array* const* operands,
                          om_stream* stream, om_array** out);
OM_API om_status om_apply_into(const char* operation, int32_t count, const om_array* const* operands,
                               om_stream* stream, om_array* target);
/* "sum", "prod", "mean", "min", "max", "argmin", "argmax", "any" or "all". NULL axes are all of them. */
OM_API om_status om_reduce(const char* reduction, const om_array* array, int32_t count, const int64_t* axes,
                           om_stream* stream, om_array** out);
OM_API om_status om_matmul(const om_array* a, const om_array* b, om_stream* stream, om_array** out);

/* ---- Streams and events. The use of an array across streams is ordered for you. */

/* With a NULL device, it has a queue on each device that it is used with. */
OM_API om_status om_stream_create(const char* device, om_stream** out);
OM_API om_status om_stream_retain(om_stream* stream);
OM_API void om_stream_release(om_stream* stream);
OM_API om_status om_stream_synchronize(om_stream* stream);
OM_API om_status om_stream_is_idle(om_stream* stream, int32_t* is_idle);
/* The stream's later work comes after the event. */
OM_API om_status om_stream_wait(om_stream* stream, const om_event* event);

/* After the work that is on the stream, or if that is NULL, on the device's default one. */
OM_API om_status om_event_record(const char* device, om_stream* stream, om_event** out);
OM_API om_status om_event_retain(om_event* event);
OM_API void om_event_release(om_event* event);
OM_API om_status om_event_synchronize(const om_event* event);
/* Waits for both. */
OM_API om_status om_event_elapsed(const om_event* start, const om_event* end, double* seconds);

/* ---- Your own kernels: see docs/kernels.md */

/* `name` may be NULL if the source has one kernel. `language` is "opencl", "cuda", "hip", or NULL for the portable
 * dialect. It is compiled at its first launch on each device. */
OM_API om_status om_kernel_create(const char* source, const char* name, const char* language,
                                  om_kernel** out);
OM_API om_status om_kernel_retain(om_kernel* kernel);
OM_API void om_kernel_release(om_kernel* kernel);
/* `grid` counts work-items along one to three axes, and is rounded up to whole groups. `group` may be NULL. */
OM_API om_status om_kernel_launch(om_kernel* kernel, int32_t count, const om_array* const* arguments,
                                  int32_t axes, const int64_t* grid, const int64_t* group, om_stream* stream);

/* ---- The driver's own objects */

/* A cl_context, a cl_device_id and a cl_command_queue; or a CUcontext (0 in HIP), a device's number and a stream. */
OM_API om_status om_native_handles(const char* device, om_stream* stream, uintptr_t* context,
                                   uintptr_t* device_handle, uintptr_t* queue);
/* A cl_mem or a pointer, and the byte in it of the first element. No work of omnum's is pending on it. Releasing the
 * loan waits for the device, after which omnum sees what was written. */
OM_API om_status om_array_lend(om_array* array, uintptr_t* buffer, int64_t* offset, om_loan** out);
OM_API void om_loan_release(om_loan* loan);

#ifdef __cplusplus
}
#endif

#endif /* OMNUM_OMNUM_H */
