#include "backends/tensorrt/precision.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "formats/archive.hpp"

namespace infermeter::trt {
namespace {

/// Each row has our name, and TensorRT's words for it in lower case.
constexpr std::array<std::array<std::string_view, 2>, 7> lowest_first{{{"fp4e2m1", "fp4"},
                                                                       {"int4", "int4"},
                                                                       {"int8", "int8"},
                                                                       {"fp8e4m3", "fp8"},
                                                                       {"bf16", "bf16 bfloat16"},
                                                                       {"fp16", "fp16 half"},
                                                                       {"fp32", "fp32 float"}}};

std::string text_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? lower(found->get<std::string>()) : "";
}

const Json& list_at(const Json& object, const char* key) {
  static const Json none = Json::array();
  const auto found = object.find(key);
  return found != object.end() && found->is_array() ? *found : none;
}

bool mentions_any(std::string_view text, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words, [&](const char* word) { return contains(text, word); });
}

/// Says whether a layer multiplies matrices with a kernel whose name does not say that it is plain
/// fp32. TensorRT for RTX gives every such kernel one name, and uses TF32 in them.
bool may_hide_tf32(const std::string& type, const std::string& tactic) {
  const std::string kernel = tactic.substr(0, tactic.find("_0x"));  // The name ends in a hash.
  const bool multiplies =
      mentions_any(type, {"conv", "correlation", "gemm", "matrix", "fullyconn", "fusion"}) ||
      mentions_any(kernel, {"stub", "gemm", "mha", "fc"});
  return multiplies && !contains(type, "depthwise") &&
         !mentions_any(kernel, {"f32f32_f32f32", "sgemm", "scudnn", "ffma"});
}

class Survey {
 public:
  explicit Survey(const Json& engine) {
    for (const char* list : {"Bindings", "I/O Tensors"}) {
      for (const Json& port : list_at(engine, list))
        ports_.insert(port.is_string() ? lower(port.get<std::string>()) : text_at(port, "Name"));
    }
    for (const Json& layer : list_at(engine, "Layers")) add_layer(layer);
  }

  [[nodiscard]] Precision conclude(bool gpu_has_tf32) const {
    Precision precision;
    if (words_.empty()) return precision;
    if (tf32_ || !gpu_has_tf32 || (!hides_types_ && !hides_tf32_)) precision.tf32 = tf32_;
    for (const auto& [name, spellings] : lowest_first) {
      const auto seen = [&](const std::string& word) { return words_.contains(word); };
      if (std::ranges::none_of(split(spellings, ' '), seen)) continue;
      if (name != "fp32") {
        precision.lowest = name;
      } else if (!hides_types_) {
        precision.lowest = precision.tf32.value_or(true) ? "tf32" : "fp32";
      }
      break;
    }
    return precision;
  }

 private:
  void add_layer(const Json& layer) {
    const std::string type = text_at(layer, "LayerType");
    const std::string tactic = text_at(layer, "TacticName");
    tf32_ = tf32_ || contains(tactic, "tf32");
    // Such a layer is a bare name, or a fused subgraph that shows only its edges.
    hides_types_ = hides_types_ || type.empty() || type == "myelin";
    hides_tf32_ = hides_tf32_ || may_hide_tf32(type, tactic);
    for (const char* list : {"Inputs", "Outputs", "Constants"}) {
      for (const Json& tensor : list_at(layer, list)) add_tensor(tensor);
    }
    if (const auto weights = layer.find("Weights"); weights != layer.end())
      add_words(text_at(*weights, "Type"), true);
  }

  void add_tensor(const Json& tensor) {
    // Bytes that are the model's own input or output, or a kernel's flat scratch, are no sign of
    // quantisation.
    const std::string name = text_at(tensor, "Name");
    const bool may_be_quantised = !ports_.contains(name.substr(0, name.find(" [profile "))) &&
                                  list_at(tensor, "Dimensions").size() > 1;
    add_words(text_at(tensor, "Format/Datatype"), may_be_quantised);
    add_words(text_at(tensor, "Datatype"), may_be_quantised);
  }

  void add_words(const std::string& description, bool may_be_quantised) {
    for (std::string& word : split(description, ' ')) {
      if (!word.empty() && (may_be_quantised || word != "int8")) words_.insert(std::move(word));
    }
  }

  std::set<std::string> ports_;
  std::set<std::string> words_;
  bool tf32_ = false;
  bool hides_types_ = false;
  bool hides_tf32_ = false;
};

}  // namespace

Precision read_precision(std::string_view inspection, bool gpu_has_tf32) {
  return Survey(parse_trusted_json(inspection, false)).conclude(gpu_has_tf32);
}

}  // namespace infermeter::trt
