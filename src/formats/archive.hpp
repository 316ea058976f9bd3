#pragma once

#include <array>
#include <concepts>
#include <cstring>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/uncopyable.hpp"
#include "model/result.hpp"

// These turn plain structs into JSON and back, from one list of their fields. Empty optionals are
// left out, and fields that a document lacks keep their defaults.
namespace infermeter {

using Json = nlohmann::ordered_json;

#define INFERMETER_VISIT_FIELD(field) visit(#field, value.field);
#define INFERMETER_FIELDS(Type, ...)                                               \
  template <class Self, class Visit>                                               \
    requires std::same_as<std::remove_const_t<Self>, Type>                         \
  void visit_fields(Self& value, Visit visit) {                                    \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(INFERMETER_VISIT_FIELD, __VA_ARGS__)) \
  }

/// Carries bulk data beside a document, which holds only a reference to it.
class Attachments : public Interface {
 public:
  virtual Json attach(std::span<const std::byte> data) = 0;
  virtual Bytes detach(const Json& reference) = 0;
};

namespace archive_detail {

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <class... Args, template <class...> class Template>
inline constexpr bool is_a<Template<Args...>, Template> = true;

template <class T>
concept Record = requires(T& value) { visit_fields(value, [](const char*, auto&) {}); };
template <class T>
concept Pair = std::same_as<T, std::array<typename T::value_type, 2>>;

}  // namespace archive_detail

template <class T>
[[nodiscard]] Json to_document(const T& value, Attachments* attachments = nullptr) {
  using namespace archive_detail;
  if constexpr (Record<T>) {
    Json object = Json::object();
    visit_fields(value, [&]<class Field>(const char* name, const Field& field) {
      if constexpr (is_a<Field, std::optional>) {
        if (field) object[name] = to_document(*field, attachments);
      } else {
        object[name] = to_document(field, attachments);
      }
    });
    return object;
  } else if constexpr (std::same_as<T, Bytes>) {
    return attachments->attach(value);
  } else if constexpr (is_a<T, std::vector> || Pair<T>) {
    if constexpr (std::same_as<T, std::vector<double>>) {
      if (attachments != nullptr) return attachments->attach(std::as_bytes(std::span(value)));
    }
    Json array = Json::array();
    for (const auto& item : value) array.push_back(to_document(item, attachments));
    return array;
  } else if constexpr (is_a<T, std::map>) {
    Json object = Json::object();
    for (const auto& [key, item] : value) object[key] = to_document(item, attachments);
    return object;
  } else if constexpr (std::same_as<T, Value>) {
    return std::visit([](const auto& item) { return Json(item); }, value);
  } else if constexpr (std::same_as<T, Seconds>) {
    return value.count();
  } else if constexpr (is_a<T, OpenEnum>) {
    return value.word();
  } else if constexpr (Spelled<T> || std::same_as<T, DType>) {
    return std::string(name_of(value));
  } else {
    return value;
  }
}

template <class T>
void from_document(const Json& json, T& value, Attachments* attachments = nullptr) {
  using namespace archive_detail;
  if constexpr (Record<T>) {
    const auto& object = json.get_ref<const Json::object_t&>();
    visit_fields(value, [&](const char* name, auto& field) {
      if (const auto found = object.find(name); found != object.end() && !found->second.is_null()) {
        from_document(found->second, field, attachments);
      }
    });
  } else if constexpr (is_a<T, std::optional>) {
    from_document(json, value.emplace(), attachments);
  } else if constexpr (std::same_as<T, Bytes>) {
    value = attachments->detach(json);
  } else if constexpr (Pair<T>) {
    from_document(json.at(0), value[0]);
    from_document(json.at(1), value[1]);
  } else if constexpr (is_a<T, std::vector>) {
    if constexpr (std::same_as<T, std::vector<double>>) {
      if (attachments != nullptr) {
        const Bytes data = attachments->detach(json);
        value.resize(data.size() / sizeof(double));
        std::ranges::copy(data, std::as_writable_bytes(std::span(value)).begin());
        return;
      }
    }
    for (const Json& item : json.get_ref<const Json::array_t&>()) {
      from_document(item, value.emplace_back(), attachments);
    }
  } else if constexpr (is_a<T, std::map>) {
    for (const auto& [key, item] : json.get_ref<const Json::object_t&>()) {
      from_document(item, value[key], attachments);
    }
  } else if constexpr (std::same_as<T, Value>) {
    if (json.is_boolean()) {
      value = json.get<bool>();
    } else if (json.is_number_integer()) {
      value = json.get<std::int64_t>();
    } else if (json.is_number()) {
      value = json.get<double>();
    } else {
      value = json.get<std::string>();
    }
  } else if constexpr (std::same_as<T, Seconds>) {
    value = Seconds{json.get<double>()};
  } else if constexpr (std::same_as<T, DType>) {
    value = parse_dtype(json.get<std::string>());
  } else if constexpr (is_a<T, OpenEnum>) {
    value = T::from_word(json.get<std::string>());
  } else if constexpr (Spelled<T>) {
    value = parse_name<T>(json.get<std::string>(), "field");
  } else {
    value = json.get<T>();
  }
}

// The parser and the printer are large templates, so they are compiled once, behind these.

/// Returns one line of JSON. Bytes that are not UTF-8 are replaced, since users' text can hold any.
[[nodiscard]] std::string to_text(const Json& json);
/// Returns the same as a whole file, indented.
[[nodiscard]] std::string to_indented_text(const Json& json);
/// Parses what a program wrote, without the limits for users' text. If it is not JSON, this throws
/// or, where `throws` is false, returns a discarded value.
[[nodiscard]] Json parse_trusted_json(std::string_view text, bool throws = true);
[[nodiscard]] bool is_valid_json(std::string_view text);
/// Refuses what is not JSON, or is nested beyond `limits::json_depth`. `where` starts the message.
[[nodiscard]] Json parse_json(std::string_view text, const std::string& where);

// These values appear in more than one kind of document.
INFERMETER_FIELDS(TensorInfo, name, dtype, shape)
INFERMETER_FIELDS(Warning, code, message)
INFERMETER_FIELDS(Memory, host_peak_bytes, gpu_peak_bytes, gpu_allocated_bytes, server_peak_bytes)
INFERMETER_FIELDS(KernelUse, name, launches, time)
INFERMETER_FIELDS(Layer, name, kind, time, share, sources, kernels)
INFERMETER_FIELDS(WorstElement, output, index, baseline, contender, row)
INFERMETER_FIELDS(RateTrial, rate, requests, misses, grew, client_busy, throughput, latency,
                  percentiles)
INFERMETER_FIELDS(ShownReply, text, picture)
INFERMETER_FIELDS(WorstRow, row, name, reason, baseline, contender)
INFERMETER_FIELDS(Accuracy, rows, baseline, contender, ci95)
INFERMETER_FIELDS(Agreement, agree, max_abs, rel_l2, cosine, tolerance, reason, rule, calls, rows,
                  rows_agreeing, generated, min_agreement, floor, worst, worst_rows, accuracy)

}  // namespace infermeter
