#include "load/apis/kserve.hpp"

#include <cmath>

#include "base/limits.hpp"
#include "formats/json_records.hpp"
#include "load/apis/api.hpp"
#include "load/apis/reply_json.hpp"

namespace infermeter::load {
namespace {

constexpr auto kserve_types =
    std::to_array<std::pair<std::string_view, DType>>({{"BOOL", DType::boolean},
                                                       {"UINT8", DType::uint8},
                                                       {"UINT16", DType::uint16},
                                                       {"UINT32", DType::uint32},
                                                       {"UINT64", DType::uint64},
                                                       {"INT8", DType::int8},
                                                       {"INT16", DType::int16},
                                                       {"INT32", DType::int32},
                                                       {"INT64", DType::int64},
                                                       {"FP16", DType::fp16},
                                                       {"BF16", DType::bf16},
                                                       {"FP32", DType::fp32},
                                                       {"FP64", DType::fp64}});

std::optional<DType> type_named(Found name) {
  for (const auto& [word, type] : kserve_types) {
    if (as<std::string_view>(name) == word) return type;
  }
  return std::nullopt;
}

std::string_view kserve_name_of(const TensorInfo& info) {
  for (const auto& [word, type] : kserve_types) {
    if (type == info.dtype) return word;
  }
  reject("input '{}' is {}, for which KServe has no type", info.name, name_of(info.dtype));
}

void append_values(const Tensor& tensor, std::string& json) {
  const DType type = tensor.info.dtype;
  auto out = std::back_inserter(json);
  for (std::size_t i = 0; i < tensor.scalars(); ++i) {
    const double value = tensor.get(i);
    if (i > 0) json += ',';
    if (!std::isfinite(value))
      reject("input '{}' holds {}, which JSON cannot; add --set binary=true", tensor.info.name,
             value);
    if (type == DType::boolean) {
      json += value != 0 ? "true" : "false";
    } else if (type == DType::int64) {
      // A double cannot hold every one of these.
      fmt::format_to(out, "{}", reinterpret_cast<const std::int64_t*>(tensor.data.data())[i]);
    } else if (type == DType::uint64) {
      fmt::format_to(out, "{}", reinterpret_cast<const std::uint64_t*>(tensor.data.data())[i]);
    } else if (is_float(type) && type != DType::fp64) {
      fmt::format_to(out, "{}", static_cast<float>(value));
    } else {
      fmt::format_to(out, "{}", value);
    }
  }
}

/// Data may be flat, or nested as the shape is.
double count_values(simdjson::dom::array data) {
  double count = 0;
  for (const Element item : data)
    count += item.is_array() ? count_values(item.get_array().value_unsafe()) : 1;
  return count;
}

/// Returns a reply's JSON, and what follows it.
std::pair<std::string_view, std::string_view> split_reply(std::string_view body) {
  body.remove_prefix(std::min(body.find_first_not_of(" \t\r\n"), body.size()));
  const std::size_t length = body.starts_with('{') ? json_value_length(body) : body.size();
  return {body.substr(0, length), body.substr(length)};
}

class KServeReply final : public WholeReply {
  void read(std::string_view body, Reply& reply) override {
    const auto [json, rest] = split_reply(body);
    const auto document = parse_or_fail(json, reply);
    if (!document) return;
    const auto outputs = as<simdjson::dom::array>((*document)["outputs"]);
    if (!outputs || outputs->size() == 0)
      return reply.fail(cause::bad_reply, "the reply holds no outputs");
    double binary = 0;
    for (const Element output : *outputs) binary += check(output, reply);
    // Spaces may pad the JSON, so the tensors are the last bytes.
    if (binary > static_cast<double>(rest.size()) ||
        !trim(rest.substr(0, rest.size() - static_cast<std::size_t>(binary))).empty()) {
      reply.fail(cause::bad_reply,
                 fmt::format("the reply has {} bytes of tensors, not {}", rest.size(), binary));
    }
  }

  /// Returns the bytes that the output has after the JSON.
  static double check(Element output, Reply& reply) {
    const std::string_view name = as<std::string_view>(output["name"]).value_or("");
    const auto shape = as<simdjson::dom::array>(output["shape"]);
    const auto bytes = as<std::uint64_t>(output["parameters"]["binary_data_size"]);
    const auto data = as<simdjson::dom::array>(output["data"]);
    if (!shape || (!bytes && !data)) {
      reply.fail(cause::bad_reply, fmt::format("the output '{}' has no shape or no data", name));
      return 0;
    }
    double elements = 1;
    for (Element size : *shape) elements *= as<double>(Found(Element{size})).value_or(-1);
    const std::optional<DType> type = type_named(output["datatype"]);
    // Strings in binary have lengths of their own.
    const double held = !bytes ? count_values(*data)
                        : type ? 8 * static_cast<double>(*bytes) / bits_of(*type)
                               : elements;
    if (held != elements) {
      reply.fail(cause::bad_reply, fmt::format("the output '{}' has {} values, and its shape {}",
                                               name, held, elements));
    }
    return static_cast<double>(bytes.value_or(0));
  }
};

void fill_from_list(Found data, Tensor& tensor, std::size_t& filled) {
  for (const Found& item : items_of(data)) {
    if (item.is_array()) {
      fill_from_list(item, tensor, filled);
    } else if (filled < tensor.scalars()) {
      const double other = item.is_bool() ? static_cast<double>(as<bool>(item) == true)
                           : is_float(tensor.info.dtype) ? std::nan("")
                                                         : 0;
      tensor.set(filled++, as<double>(item).value_or(other));
    }
  }
}

Answer read_tensors(std::string_view body, Reply& reply) {
  KServeReply reader;
  reader.feed(body, {}, reply);
  reader.finish(reply);
  if (!reply.ok()) return {};
  const std::vector<Found> outputs = items_of(parse_reply(split_reply(body).first)["outputs"]);
  const auto bytes_of = [](const Found& output) {
    return as<std::uint64_t>(output["parameters"]["binary_data_size"]);
  };
  std::size_t from_the_end = 0;
  for (const Found& output : outputs) from_the_end += bytes_of(output).value_or(0);
  Answer answer;
  for (const Found& output : outputs) {
    const std::string_view binary =
        body.substr(body.size() - from_the_end, bytes_of(output).value_or(0));
    from_the_end -= binary.size();
    TensorInfo info{std::string(as<std::string_view>(output["name"]).value_or("")),
                    type_named(output["datatype"]).value_or(DType::uint8)};
    for (const Found& size : items_of(output["shape"]))
      info.shape.push_back(as<std::int64_t>(size).value_or(0));
    const bool is_sound =
        std::ranges::all_of(info.shape,
                            [&](std::int64_t size) {
                              return size >= 0 && std::cmp_less_equal(size, body.size());
                            }) &&
        info.bytes() <= 8 * static_cast<double>(body.size());
    if (!type_named(output["datatype"]) || !is_sound) {
      const std::string text =
          bytes_of(output) ? std::string(binary) : simdjson::minify(output["data"].value_unsafe());
      answer.tensors.push_back(
          Tensor::of_bytes(info.name, Content::text, fmt::format("{}:{}", text.size(), text)));
      continue;
    }
    Tensor& tensor = answer.tensors.emplace_back(Tensor::zeros(info));
    std::ranges::copy(std::as_bytes(std::span(binary.substr(0, tensor.data.size()))),
                      tensor.data.begin());
    std::size_t filled = 0;
    fill_from_list(output["data"], tensor, filled);
  }
  return answer;
}

}  // namespace

ModelInfo parse_kserve_metadata(std::string_view text) {
  const Found document = parse_reply(text);
  if (!document.is_object()) fail(Cause::runtime, "the model's metadata is not a JSON object");
  ModelInfo model;
  const auto inputs = as<simdjson::dom::array>(document["inputs"]);
  if (!inputs) return model;
  if (inputs->size() > limits::inputs) reject("the model has more than {} inputs", limits::inputs);
  for (const Element input : *inputs) {
    InputSpec& spec = model.inputs.emplace_back();
    spec.name = as<std::string_view>(input["name"]).value_or("");
    spec.dtype = type_named(input["datatype"]);
    if (!spec.dtype) {
      reject(
          "input '{}' is {}, which is not a type of numbers; send its requests with --api raw and "
          "--body",
          spec.name, as<std::string_view>(input["datatype"]).value_or("of no type"));
    }
    const auto shape = as<simdjson::dom::array>(input["shape"]);
    if (!shape) continue;
    if (shape->size() > limits::tensor_rank)
      reject("input '{}' has more than {} axes", spec.name, limits::tensor_rank);
    std::vector<Axis>& axes = spec.axes.emplace();
    for (Element item : *shape) {
      const std::int64_t size = as<std::int64_t>(Found(Element{item})).value_or(-1);
      axes.push_back(size < 0 ? Axis{} : Axis{size, true});
    }
  }
  return model;
}

KServeBody write_kserve_request(std::span<const Tensor> inputs, Json fields, bool binary) {
  if (binary && !fields.contains("parameters")) fields["parameters"] = Json::object();
  if (binary && fields["parameters"].is_object())
    fields["parameters"].emplace("binary_data_output", true);
  KServeBody body{R"({"inputs":[)"};
  for (const Tensor& input : inputs) {
    body.bytes += fmt::format(R"({}{{"name":{},"shape":{},"datatype":"{}",)",
                              &input == inputs.data() ? "" : ",", to_text(input.info.name),
                              to_text(input.info.shape), kserve_name_of(input.info));
    if (binary) {
      body.bytes += fmt::format(R"("parameters":{{"binary_data_size":{}}}}})", input.data.size());
      continue;
    }
    body.bytes += R"("data":[)";
    append_values(input, body.bytes);
    body.bytes += "]}";
  }
  body.bytes += fields.empty() ? "]}" : "]," + to_text(fields).substr(1);
  body.json_length = body.bytes.size();
  for (const Tensor& input : binary ? inputs : inputs.first(0))
    body.bytes.append(reinterpret_cast<const char*>(input.data.data()), input.data.size());
  return body;
}

ServerApi kserve_api() {
  return {.name = "kserve",
          .flags = {"--batch", "--shape", "--input", "--image-size"},
          .takes_tensors = true,
          .readers = [](const auto&, const auto&, std::int64_t) -> MakeReader {
            return [] { return std::make_unique<KServeReply>(); };
          },
          .read_answer = read_tensors,
          .usual_rule = "close"};
}

}  // namespace infermeter::load
