#include "ops/kernel.h"

namespace tdk {
namespace {

// What has kept an op from being registered, if anything has.
std::string& Failure() {
  static std::string failure = [] {
    const char* missing = tf::Resolve();
    return missing ? std::string("it lacks the C function ") + missing : std::string();
  }();
  return failure;
}

}  // namespace

TDK_EXPORT const char* tdk_registration_failure() { return Failure().c_str(); }

void DescribeException(tf::Status* status) {
  try {
    throw;
  } catch (const OpError& error) {
    tf::SetStatus(status, error.code, error.what());
  } catch (const BadInput& error) {
    tf::SetStatus(status, tf::kInvalidArgument, error.what());
  } catch (const std::bad_alloc&) {
    tf::SetStatus(status, tf::kResourceExhausted, "out of memory");
  } catch (const std::exception& error) {
    tf::SetStatus(status, tf::kInternal, error.what());
  }
}

std::string ReadConfig(tf::Construction* construction) {
  Status status;
  int32_t list_size, size;
  tf::OpKernelConstruction_GetAttrSize(construction, "config", &list_size, &size, status);
  status.Check();
  std::string config(size, 0);
  tf::OpKernelConstruction_GetAttrString(construction, "config", config.data(), size, status);
  status.Check();
  return config;
}

void RegisterOp(const OpDefinition& op, void* (*create)(tf::Construction*),
                void (*compute)(void*, tf::Context*), void (*destroy)(void*)) {
  if (!Failure().empty()) return;
  tf::OpBuilder* builder = tf::NewOpDefinitionBuilder(op.name);
  for (const char* input : op.inputs) tf::OpDefinitionBuilderAddInput(builder, input);
  for (const char* output : op.outputs) tf::OpDefinitionBuilderAddOutput(builder, output);
  for (const char* attribute : op.attributes) tf::OpDefinitionBuilderAddAttr(builder, attribute);
  tf::OpDefinitionBuilderAddAttr(builder, "config: string");
  // TensorFlow 2.16 marks an op stateful whichever value is passed.
  if (op.stateful) tf::OpDefinitionBuilderSetIsStateful(builder, true);
  tf::OpDefinitionBuilderSetShapeInferenceFunction(builder,
                                                   tf::ShapeInferenceContextSetUnknownShape);
  Status status;
  tf::RegisterOpDefinition(builder, status);
  if (tf::GetCode(status) == tf::kOk) {
    const auto kernel = tf::NewKernelBuilder(op.name, "CPU", create, compute, destroy);
    tf::RegisterKernelBuilder(op.name, kernel, status);
  }
  if (tf::GetCode(status) != tf::kOk)
    Failure() = std::string("it refuses ") + op.name + ": " + tf::Message(status);
}

}  // namespace tdk
