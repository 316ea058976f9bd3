// Tensors for a model behind KServe's protocol, made as `run` makes them.
#include <algorithm>

#include "formats/npy.hpp"
#include "load/apis/kserve.hpp"
#include "load/apis/reply_json.hpp"
#include "load/workload/workload.hpp"
#include "plan/inputs.hpp"
#include "sys/files.hpp"

namespace infermeter::load {
namespace {

/// Generated inputs are drawn so many times, and the requests take them in turn.
constexpr std::int64_t different_draws = 16;

/// The members of a body that say how to send it, and so are not sent.
constexpr std::array own_keys{"model", "binary", "seed"};

std::string key_of(const Endpoint& endpoint, const char* name) {
  const Json& body = endpoint.body().json();
  const Json value = body.is_object() ? body.value(name, Json()) : Json();
  return value.is_null() ? "" : value.is_string() ? value.get<std::string>() : to_text(value);
}

std::string first_ready_model(const Endpoint& endpoint, Client& client, const std::string& root) {
  const Reply reply = endpoint.ask(client, root + "/repository/index", R"({"ready":true})");
  const auto name =
      reply.ok() ? as<std::string_view>(parse_reply(reply.body).at(0)["name"]) : std::nullopt;
  if (!name)
    fail(Cause::runtime, "{}/repository/index lists no model; name one with --model", root);
  return std::string(*name);
}

bool takes_binary_tensors(const Endpoint& endpoint, Client& client, const std::string& root) {
  const Reply reply = endpoint.ask(client, root);
  const auto extensions =
      reply.ok() ? as<simdjson::dom::array>(parse_reply(reply.body)["extensions"]) : std::nullopt;
  if (!extensions) return false;
  bool found = false;
  for (Element name : *extensions)
    found = found || as<std::string_view>(Found(Element{name})) == "binary_tensor_data";
  return found;
}

class TensorWorkload final : public Workload {
 public:
  TensorWorkload(const LoadPlan& load_plan, std::span<const Endpoint> all,
                 WorkloadListener listener)
      : Workload(load_plan, all), listener_(std::move(listener)), models_(all.size()) {
    for (const Endpoint& endpoint : all) {
      if (const std::string binary = key_of(endpoint, "binary");
          !binary.empty() && binary != "true" && binary != "false")
        reject_value("binary", binary, "is not true or false");
      if (!key_of(endpoint, "inputs").empty())
        reject("--api kserve makes the inputs itself; give them with --shape or --input");
    }
    for (const InputRequest& input : load_plan.cases[0].inputs.inputs) {
      if (input.file.empty() || files_.contains(input.file)) continue;
      listener_.reads(input.file);
      files_[input.file] = open_npy(input.file);
      digest_ += input.name + sha256(MappedFile(input.file, "the input").bytes());
    }
    for (const LoadCase& one : load_plan.cases) {
      for (const InputRequest& input : one.inputs.inputs)
        digest_ += fmt::format("{} {} {}\n", input.name, format_shape(input.shape),
                               input.dtype ? name_of(*input.dtype) : "");
    }
    for (const auto& [name, value] : load_plan.fields) digest_ += name + value;
  }

  [[nodiscard]] std::string digest() const override { return digest_; }

  void prepare(Json& known, const Preparation& preparation) override {
    Json& models = known["models"] = Json::array();
    for (std::size_t i = 0; i < endpoints().size(); ++i) {
      Json& found = models.emplace_back();
      preparation.attempt(i, [&] {
        found = ask_about_model(endpoints()[i], preparation.client, preparation.rows[i].name);
      });
    }
  }

  void adopt(const Json& known) override {
    std::vector<const ModelInfo*> infos;
    for (std::size_t i = 0; i < models_.size(); ++i) {
      const Json& found = known.at("models").at(i);
      if (!found.is_null()) {
        models_[i] = {found.at("path"), found.at("binary"),
                      parse_kserve_metadata(found.at("metadata").get<std::string>())};
        if (models_[i].info.inputs.empty()) models_[i].info.inputs = inputs_by_the_flags();
      }
      infos.push_back(found.is_null() ? nullptr : &models_[i].info);
    }
    for (std::size_t i = 0; i < models_.size(); ++i) {
      for (std::size_t point = 0; infos[i] != nullptr && point < plan().cases.size(); ++point) {
        ResolvedInputs& inputs = models_[i].cases.emplace_back(
            resolve_inputs(plan().cases[point].inputs, files_, infos, i));
        inputs.seed =
            static_cast<std::uint64_t>(to_integer(key_of(endpoints()[i], "seed")).value_or(0));
        double bytes = 0;
        for (const InputRecipe& recipe : inputs.recipes) bytes += recipe.info.bytes();
        if (bytes > limits::request_tensor_bytes)
          reject("the inputs of one request take {}, which is more than {}", format_bytes(bytes),
                 format_bytes(limits::request_tensor_bytes));
      }
    }
    // The first case is made now, so that a value which cannot be sent is refused in time.
    begin_block(0);
  }

  void describe(std::size_t case_index, std::size_t contender,
                ContenderResult& row) const override {
    const ServedModel& model = models_[contender];
    if (model.cases.empty()) return;
    row.items_per_call = model.cases[case_index].items;
    for (const InputRecipe& recipe : model.cases[case_index].recipes)
      row.inputs.push_back(recipe.info);
    Params& details = row.details.emplace(row.details.value_or(Params{}));
    details["url"] = endpoints()[contender].route().url.origin() + model.path + "/infer";
    details["binary"] = model.binary;
  }

  [[nodiscard]] std::optional<std::int64_t> distinct(std::size_t /*case_index*/) const override {
    return std::ssize(std::ranges::max_element(models_, {}, [](auto& model) {
                        return model.requests.size();
                      })->requests);
  }

  void begin_block(std::size_t case_index) override {
    if (std::exchange(made_for_, case_index) == case_index) return;
    std::int64_t count = 1;
    for (ServedModel& model : models_) {
      model.requests.clear();
      if (!model.cases.empty()) count = std::max(count, batches_of(model.cases[case_index]));
    }
    // All contenders get as many, so that a request's number means the same inputs for each.
    std::size_t largest = 0;
    std::int64_t made = 0;
    for (std::size_t taken = 0; made < count && taken + largest <= limits::tensor_request_bytes;
         ++made, taken += largest) {
      for (std::size_t i = 0; i < models_.size(); ++i) {
        if (models_[i].cases.empty()) continue;
        largest = std::max(
            largest, models_[i].requests.emplace_back(make_request(i, case_index, made)).size());
      }
    }
    if (made < count && !files_.empty())
      listener_.notice(
          fmt::format("only the first {} of the {} batches of --input are sent", made, count));
  }

  void write_request(const RequestId& id, std::string& text) const override {
    const std::vector<std::string>& requests = models_[id.contender].requests;
    text = requests[static_cast<std::size_t>(id.number) % requests.size()];
  }

 private:
  struct ServedModel {
    std::string path;
    bool binary = false;
    ModelInfo info;
    std::vector<ResolvedInputs> cases;
    std::vector<std::string> requests;  ///< These are of the case under way.
  };

  [[nodiscard]] static std::int64_t batches_of(const ResolvedInputs& inputs) {
    return inputs.rows > 0 && inputs.items > 0 ? (inputs.rows + inputs.items - 1) / inputs.items
                                               : different_draws;
  }

  /// The URL may end anywhere on the way to /v2/models/NAME/versions/N/infer.
  [[nodiscard]] Json ask_about_model(const Endpoint& endpoint, Client& client,
                                     const std::string& contender) const {
    std::string path = endpoint.route().url.path;
    while (path.ends_with('/')) path.pop_back();
    if (path.ends_with("/infer")) path.resize(path.rfind('/'));
    const std::string root = path.substr(0, (path + "/").rfind("/v2/")) + "/v2";
    std::string name = key_of(endpoint, "model");
    if (name.empty() && !path.starts_with(root + "/models/")) {
      name = first_ready_model(endpoint, client, root);
      listener_.notice(
          fmt::format("{}: using the model '{}'; --model picks another", contender, name));
    }
    if (!name.empty()) path = root + "/models/" + escape_path_segment(name);
    const Reply metadata = endpoint.ask(client, path);
    if (!metadata.ok())
      fail(Cause::runtime, "{} describes no model ({}: {})", path, metadata.cause,
           metadata.message.substr(0, 300));
    std::ignore = parse_kserve_metadata(metadata.body);
    const std::string binary = key_of(endpoint, "binary");
    return {{"path", path},
            {"binary",
             binary.empty() ? takes_binary_tensors(endpoint, client, root) : binary == "true"},
            {"metadata", metadata.body}};
  }

  /// MLServer lists no inputs unless the model's settings do.
  [[nodiscard]] std::vector<InputSpec> inputs_by_the_flags() const {
    std::vector<InputSpec> specs;
    for (const InputRequest& input : plan().cases[0].inputs.inputs) specs.push_back({input.name});
    if (specs.empty() || std::ranges::any_of(specs, &std::string::empty, &InputSpec::name))
      reject("the model's metadata lists no inputs; name each, as in --shape x=1x3x224x224:fp32");
    return specs;
  }

  [[nodiscard]] std::string make_request(std::size_t contender, std::size_t case_index,
                                         std::int64_t number) const {
    const ServedModel& model = models_[contender];
    const ResolvedInputs& inputs = model.cases[case_index];
    std::vector<Tensor> tensors;
    tensors.reserve(inputs.recipes.size());
    for (const InputRecipe& recipe : inputs.recipes)
      tensors.push_back(make_input(recipe, inputs.seed + static_cast<std::uint64_t>(number),
                                   recipe.has_rows ? number * inputs.items : 0));
    const Endpoint& endpoint = endpoints()[contender];
    Json fields = endpoint.body().json().is_object() ? endpoint.body().json() : Json::object();
    for (const char* key : own_keys) fields.erase(key);
    const KServeBody body = write_kserve_request(tensors, std::move(fields), model.binary);
    std::string head = endpoint.head("POST", model.path + "/infer");
    if (model.binary) {
      head = replace_all(head, "Content-Type: application/json",
                         "Content-Type: application/octet-stream") +
             fmt::format("Inference-Header-Content-Length: {}\r\n", body.json_length);
    }
    return fmt::format("{}Content-Length: {}\r\n\r\n{}", head, body.bytes.size(), body.bytes);
  }

  WorkloadListener listener_;
  InputFiles files_;
  std::string digest_;
  std::vector<ServedModel> models_;
  std::optional<std::size_t> made_for_;
};

}  // namespace

std::unique_ptr<Workload> make_tensor_workload(const LoadPlan& plan,
                                               std::span<const Endpoint> endpoints,
                                               const WorkloadListener& listener) {
  return std::make_unique<TensorWorkload>(plan, endpoints, listener);
}

}  // namespace infermeter::load
