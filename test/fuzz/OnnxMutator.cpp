// Changes one field of a model at a time. Changed bytes would seldom get past protobuf's parser.

#include <onnx/onnx_pb.h>

#include <cstring>
#include <limits>
#include <random>

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size,
                                   size_t capacity); // NOLINT(readability-identifier-naming)

namespace tilewright {
namespace {

using Field = google::protobuf::FieldDescriptor;
using google::protobuf::Message;

bool holdsNumbers(const Field &field) {
  bool isWide = field.cpp_type() == Field::CPPTYPE_INT64 || field.cpp_type() == Field::CPPTYPE_FLOAT;
  return field.name() == "raw_data" || (isWide && field.name() != "ir_version" && field.name() != "model_version");
}

class Mutator {
public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void mutate(Message &model) {
    collect(model);
    // A changed name or structure is soon refused, while a changed number reaches the operators' arithmetic.
    if (below(4) != 0)
      std::erase_if(places_, [](const auto &place) { return !holdsNumbers(*place.second); });
    if (places_.empty())
      return;
    auto [message, field] = places_[below(places_.size())];
    const google::protobuf::Reflection &access = *message->GetReflection();
    int count = field->is_repeated() ? access.FieldSize(*message, field) : 0, at = count ? below(count) : -1;
    bool appends = count && below(4) == 0;
    if (below(8) == 0 || (field->message_type() && !appends)) {
      if (!count)
        return access.ClearField(message, field);
      access.SwapElements(message, field, at, count - 1);
      return below(2) ? access.RemoveLast(message, field) : void();
    }
    auto put = [&](auto set, auto setRepeated, auto add, auto value) {
      appends ? (access.*add)(message, field, value)
      : count ? (access.*setRepeated)(message, field, at, value)
              : (access.*set)(message, field, value);
    };
    using Access = google::protobuf::Reflection;
    switch (field->cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return access.AddMessage(message, field)->CopyFrom(access.GetRepeatedMessage(*message, field, at));
    case Field::CPPTYPE_INT32:
      return put(&Access::SetInt32, &Access::SetRepeatedInt32, &Access::AddInt32, static_cast<int32_t>(integer()));
    case Field::CPPTYPE_INT64:
      return put(&Access::SetInt64, &Access::SetRepeatedInt64, &Access::AddInt64, integer());
    case Field::CPPTYPE_ENUM:
      return put(&Access::SetEnumValue, &Access::SetRepeatedEnumValue, &Access::AddEnumValue, below(10));
    case Field::CPPTYPE_FLOAT:
      return put(&Access::SetFloat, &Access::SetRepeatedFloat, &Access::AddFloat, real());
    case Field::CPPTYPE_STRING:
      return put(&Access::SetString, &Access::SetRepeatedString, &Access::AddString,
                 text(*message, *field, count ? access.GetRepeatedString(*message, field, at) : ""));
    default:
      return;
    }
  }

private:
  int below(size_t bound) { return static_cast<int>(random_() % bound); }

  void collect(Message &message) {
    const google::protobuf::Reflection &access = *message.GetReflection();
    std::vector<const Field *> fields;
    access.ListFields(message, &fields);
    for (const Field *field : fields) {
      places_.emplace_back(&message, field);
      if (field->name() == "name" && field->message_type() == nullptr)
        names_.push_back(access.GetString(message, field));
      if (field->message_type() && !field->is_repeated())
        collect(*access.MutableMessage(&message, field));
      else if (field->message_type())
        for (int i = 0; i < access.FieldSize(message, field); ++i)
          collect(*access.MutableRepeatedMessage(&message, field, i));
    }
  }

  /// Small, or next to a power of two.
  int64_t integer() {
    constexpr int kShifts[] = {5, 10, 16, 20, 24, 30, 31, 32, 40, 62, 63, 63};
    uint64_t large = (uint64_t{1} << kShifts[below(std::size(kShifts))]) + below(3) - 1;
    return below(3) ? below(below(2) ? 8 : 32) - 3 : static_cast<int64_t>(below(3) ? large : -large);
  }

  float real() {
    using Limits = std::numeric_limits<float>;
    constexpr float kOdd[] = {
        Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(), Limits::max(), 1e-30F, 0.5F};
    return below(2) ? kOdd[below(std::size(kOdd))] : static_cast<float>(integer());
  }

  template <typename Number>
  void overwrite(std::string &bytes, Number number) {
    if (bytes.size() >= sizeof number)
      std::memcpy(&bytes[below(bytes.size() / sizeof number) * sizeof number], &number, sizeof number);
  }

  std::string text(const Message &message, const Field &field, std::string bytes) {
    if (!field.is_repeated())
      bytes = message.GetReflection()->GetString(message, &field);
    if (field.name() == "raw_data") {
      below(2) ? overwrite(bytes, integer()) : overwrite(bytes, real());
      return bytes;
    }
    if (!names_.empty() && below(3))
      return below(4) ? names_[below(names_.size())] : "";
    size_t size = bytes.size();
    bytes.resize(size + 32);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t *>(bytes.data()), std::max<size_t>(size, 1), bytes.size()));
    return bytes;
  }

  std::minstd_rand random_;
  std::vector<std::pair<Message *, const Field *>> places_;
  std::vector<std::string> names_;
};

} // namespace
} // namespace tilewright

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  onnx::ModelProto model;
  if (seed % 16 == 0 || !model.ParseFromArray(data, static_cast<int>(size)))
    return LLVMFuzzerMutate(data, size, capacity);
  tilewright::Mutator(seed).mutate(model);
  return model.SerializeToArray(data, static_cast<int>(capacity)) ? model.ByteSizeLong() : size;
}
