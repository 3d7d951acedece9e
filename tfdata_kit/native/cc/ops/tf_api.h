// The few functions of TensorFlow's stable C API that the ops use.
//
// They are looked up in the running process instead of linked, so one build, made without
// TensorFlow, serves every version.
#pragma once

#include "common/base.h"

namespace tdk::tf {

struct Status;
struct Tensor;
struct OpBuilder;
struct KernelBuilder;
struct Construction;
struct Context;
struct ShapeContext;

struct String {
  alignas(8) char opaque[24];
};

enum DataType : int { kFloat = 1, kDouble = 2, kInt32 = 3, kString = 7, kInt64 = 9, kBool = 10 };
enum Code : int {
  kOk = 0,
  kCancelled = 1,
  kInvalidArgument = 3,
  kResourceExhausted = 8,
  kInternal = 13,
  kDataLoss = 15
};

// clang-format off
#define TDK_TF_FUNCTIONS(X)                                                                        \
  X(NewStatus, Status*, ())                                                                        \
  X(DeleteStatus, void, (Status*))                                                                 \
  X(SetStatus, void, (Status*, Code, const char*))                                                 \
  X(GetCode, Code, (const Status*))                                                                \
  X(Message, const char*, (const Status*))                                                         \
  X(NewOpDefinitionBuilder, OpBuilder*, (const char*))                                             \
  X(OpDefinitionBuilderAddInput, void, (OpBuilder*, const char*))                                  \
  X(OpDefinitionBuilderAddOutput, void, (OpBuilder*, const char*))                                 \
  X(OpDefinitionBuilderAddAttr, void, (OpBuilder*, const char*))                                   \
  X(OpDefinitionBuilderSetIsStateful, void, (OpBuilder*, bool))                                    \
  X(OpDefinitionBuilderSetShapeInferenceFunction, void,                                            \
    (OpBuilder*, void (*)(ShapeContext*, Status*)))                                                \
  X(ShapeInferenceContextSetUnknownShape, void, (ShapeContext*, Status*))                          \
  X(RegisterOpDefinition, void, (OpBuilder*, Status*))                                             \
  X(NewKernelBuilder, KernelBuilder*,                                                              \
    (const char*, const char*, void* (*)(Construction*), void (*)(void*, Context*),                \
     void (*)(void*)))                                                                             \
  X(RegisterKernelBuilder, void, (const char*, KernelBuilder*, Status*))                           \
  X(OpKernelConstruction_GetAttrSize, void,                                                        \
    (Construction*, const char*, int32_t*, int32_t*, Status*))                                     \
  X(OpKernelConstruction_GetAttrString, void, (Construction*, const char*, char*, size_t, Status*))\
  X(OpKernelConstruction_Failure, void, (Construction*, Status*))                                  \
  X(OpKernelContext_Failure, void, (Context*, Status*))                                            \
  X(GetInput, void, (Context*, int, Tensor**, Status*))                                            \
  X(SetOutput, void, (Context*, int, const Tensor*, Status*))                                      \
  X(AllocateOutput, Tensor*, (Context*, int, DataType, const int64_t*, int, size_t, Status*))      \
  X(NewTensor, Tensor*,                                                                            \
    (DataType, const int64_t*, int, void*, size_t, void (*)(void*, size_t, void*), void*))         \
  X(DeleteTensor, void, (Tensor*))                                                                 \
  X(TensorData, void*, (const Tensor*))                                                            \
  X(TensorElementCount, int64_t, (const Tensor*))                                                  \
  X(StringCopy, void, (String*, const char*, size_t))                                              \
  X(StringGetDataPointer, const char*, (const String*))                                            \
  X(StringGetSize, size_t, (const String*))
// clang-format on

#define TDK_DECLARE(name, Result, arguments) inline Result(*name) arguments = nullptr;
TDK_TF_FUNCTIONS(TDK_DECLARE)
#undef TDK_DECLARE

// A short string lies inside its `String`, as TensorFlow's ctstring_internal.h has it: four times
// its size, its bytes and a zero. `Resolve` tries that, and only then does this spare a call.
inline size_t inline_string_limit = 0;

inline void SetShortString(String& string, const char* data, size_t size) {
  string.opaque[0] = char(size << 2);
  *Copy(string.opaque + 1, data, size) = 0;
}

// Finds every function above. Returns the name of one that is missing, or null.
const char* Resolve();

}  // namespace tdk::tf
