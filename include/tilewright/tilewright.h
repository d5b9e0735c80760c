// The stable interface of Tilewright's runtime (docs/c-api.md). Releases add to it, and change nothing in it.
//
// A function that can fail returns null on success, and else an error that the caller frees. A device or a model may be
// used from several threads at once, and a call from one at a time. Handles may be freed in any order.

#ifndef TILEWRIGHT_TILEWRIGHT_H
#define TILEWRIGHT_TILEWRIGHT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using, readability-identifier-naming): this is C.

typedef struct tw_error tw_error;
typedef struct tw_device tw_device;
typedef struct tw_model tw_model;
typedef struct tw_call tw_call;

typedef enum tw_type {
  TW_F32,
  TW_F16,
  TW_BF16,
  TW_F64,
  /// One byte, 0 or 1.
  TW_BOOL,
  TW_I8,
  TW_I16,
  TW_I32,
  TW_I64,
  TW_U8,
  TW_U16,
  TW_U32,
  TW_U64,
  /// No type: it keeps the enumeration 32 bits wide.
  TW_TYPE_WIDTH = INT32_MAX
} tw_type;

/// A view of a tensor, whose elements lie in row-major order without gaps.
typedef struct tw_tensor {
  const char *name;
  tw_type type;
  size_t rank;
  const int64_t *shape;
  const void *data;
} tw_tensor;

/// The signature of an entry point. Its tensors have no data, and -1 for each extent that may vary from call to call.
typedef struct tw_entry {
  const char *name;
  const tw_tensor *inputs;
  size_t input_count;
  const tw_tensor *outputs;
  size_t output_count;
} tw_entry;

/// An axis of an input whose extent may vary, from `lowest` to `highest`. Those of one name must agree in each call.
typedef struct tw_dimension {
  const char *name;
  size_t input, axis;
  int64_t lowest, highest;
} tw_dimension;

/// Such as "0.1.0".
const char *tw_version(void);

/// Such as "f32", and the bytes of an element; null and 0 for a number that is no type.
const char *tw_type_name(tw_type type);
size_t tw_type_size(tw_type type);

/// Valid until the error is freed.
const char *tw_error_message(const tw_error *error);
void tw_error_free(tw_error *error);

/// `name` is "sim", "ttsim:PATH" or "pcie:N". The first model to be loaded opens the device, as the mesh that it needs.
/// A wait fails if nothing completes for `timeout_seconds`; 0 stands for 600.
tw_error *tw_device_create(const char *name, double timeout_seconds, tw_device **device);
void tw_device_free(tw_device *device);

/// Returns once the code and weights of a .ttb file are on the device.
tw_error *tw_model_load(tw_device *device, const char *path, tw_model **model);
/// The same for the bytes of one, which are not needed afterwards.
tw_error *tw_model_load_bytes(tw_device *device, const void *bytes, size_t size, tw_model **model);
void tw_model_free(tw_model *model);

/// Valid as long as the model.
const tw_entry *tw_model_entries(const tw_model *model, size_t *count);
/// Those of the entry point with this number. Valid as long as the model.
const tw_dimension *tw_model_dimensions(const tw_model *model, size_t entry, size_t *count);

/// Gives the input of that name a value for all later calls that do not pass it.
tw_error *tw_model_set(tw_model *model, const tw_tensor *input);

/// Starts a call, after all earlier ones. `entry` may be null if the model has only one.
///
/// Inputs without a name are taken in order. One that has been set, or that an earlier call feeds, may be left out.
/// Another type is converted if every value stays the same. The data is not needed afterwards.
///
/// Only the outputs that `outputs` names leave the device; if it is null, all do. A call that fails feeds nothing.
tw_error *tw_model_enqueue(tw_model *model, const char *entry, const tw_tensor *inputs, size_t input_count,
                           const char *const *outputs, size_t output_count, tw_call **call);

/// Waits for the call. The outputs have their true shapes, and are valid until it is freed.
tw_error *tw_call_wait(tw_call *call, const tw_tensor **outputs, size_t *count);
/// The cycles of the launch, once it has been waited for. 0 on a device without timing.
uint64_t tw_call_cycles(const tw_call *call);
/// Of a binary from `tt-compile --watch`, once the call has been waited for: lines that name the first nodes with a NaN
/// or an infinity. Otherwise empty. Valid until the call is freed.
const char *tw_call_warning(const tw_call *call);
/// A call that has not been waited for still runs.
void tw_call_free(tw_call *call);

// NOLINTEND(modernize-use-using, readability-identifier-naming)

#ifdef __cplusplus
}
#endif

#endif
