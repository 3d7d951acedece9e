// What all ops share: registration, tensor access, and exceptions turned into statuses.
//
// A kernel is a class with a constructor from `const Config&` and a thread-safe `Compute(Call&)`.
#pragma once

#include <memory>
#include <vector>

#include "common/config.h"
#include "ops/tf_api.h"

namespace tdk {

struct OpError : std::runtime_error {
  OpError(tf::Code code, const std::string& message) : std::runtime_error(message), code(code) {}
  tf::Code code;
};

class Status {
 public:
  operator tf::Status*() const { return status_.get(); }
  void Check() const {
    if (tf::GetCode(*this) != tf::kOk) throw OpError(tf::GetCode(*this), tf::Message(*this));
  }

 private:
  std::unique_ptr<tf::Status, void (*)(tf::Status*)> status_{tf::NewStatus(), tf::DeleteStatus};
};

template <class T>
struct Span {
  T* data;
  int64_t size;
  T& operator[](int64_t i) const { return data[i]; }
};

TDK_INLINE Bytes View(const tf::String& string) {
  return {tf::StringGetDataPointer(&string), tf::StringGetSize(&string)};
}

// To a string of a new tensor, which is empty.
TDK_INLINE void Assign(tf::String& string, Bytes bytes) {
  if (bytes.size() < tf::inline_string_limit) {
    tf::SetShortString(string, bytes.data(), bytes.size());
  } else {
    tf::StringCopy(&string, bytes.data(), bytes.size());
  }
}

template <class T>
constexpr tf::DataType kDataType = std::is_same_v<T, float>     ? tf::kFloat
                                   : std::is_same_v<T, double>  ? tf::kDouble
                                   : std::is_same_v<T, int32_t> ? tf::kInt32
                                   : std::is_same_v<T, int64_t> ? tf::kInt64
                                   : std::is_same_v<T, bool>    ? tf::kBool
                                                                : tf::kString;

// One run of a kernel. The op's definition guarantees the types, and shapes are flattened.
class Call {
 public:
  explicit Call(tf::Context* context) : context_(context) {}

  template <class T>
  Span<const T> Input(int index) {
    tf::Tensor* tensor = nullptr;
    tf::GetInput(context_, index, &tensor, status_);
    return {static_cast<const T*>(Hold(tensor)), tf::TensorElementCount(tensor)};
  }

  template <class T>
  T* Output(int index, std::initializer_list<int64_t> shape) {
    size_t bytes = sizeof(T);
    for (const int64_t size : shape) {
      if (__builtin_mul_overflow(bytes, size, &bytes)) throw std::bad_alloc();
    }
    return static_cast<T*>(Hold(tf::AllocateOutput(context_, index, kDataType<T>, shape.begin(),
                                                   int(shape.size()), bytes, status_)));
  }

  // Takes ownership of `tensor`.
  void SetOutput(int index, tf::Tensor* tensor) {
    tf::SetOutput(context_, index, tensor, status_);
    Hold(tensor);
  }

 private:
  void* Hold(tf::Tensor* tensor) {
    if (tensor) tensors_.emplace_back(tensor, tf::DeleteTensor);
    status_.Check();
    return tf::TensorData(tensor);
  }

  tf::Context* context_;
  Status status_;
  std::vector<std::unique_ptr<tf::Tensor, void (*)(tf::Tensor*)>> tensors_;
};

struct OpDefinition {
  const char* name;
  std::vector<const char*> inputs, outputs;
  std::vector<const char*> attributes = {};  // Besides `config`, which every op has.
  bool stateful = false;
};

// Sets `status` from the exception being handled.
void DescribeException(tf::Status* status);
std::string ReadConfig(tf::Construction* construction);
void RegisterOp(const OpDefinition& op, void* (*create)(tf::Construction*),
                void (*compute)(void*, tf::Context*), void (*destroy)(void*));

// Define one at namespace scope: ops must register while `tf.load_op_library` loads the file.
template <class Kernel>
struct Registration {
  explicit Registration(const OpDefinition& op) {
    RegisterOp(op, Create, Compute, [](void* kernel) { delete static_cast<Kernel*>(kernel); });
  }

  static void* Create(tf::Construction* construction) {
    try {
      const std::string packed = ReadConfig(construction);
      Config config(packed);
      return new Kernel(config);
    } catch (...) {
      Status status;
      DescribeException(status);
      tf::OpKernelConstruction_Failure(construction, status);
      return nullptr;
    }
  }

  static void Compute(void* kernel, tf::Context* context) {
    try {
      Call call(context);
      static_cast<Kernel*>(kernel)->Compute(call);
    } catch (...) {
      Status status;
      DescribeException(status);
      tf::OpKernelContext_Failure(context, status);
    }
  }
};

}  // namespace tdk
