#include "convert/converter.hpp"

#include "backends/kind.hpp"
#include "backends/onnxruntime/model_file.hpp"
#include "base/limits.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "convert/compile.hpp"
#include "convert/revision.hpp"
#include "device/gpu.hpp"
#include "measure/model_fields.hpp"
#include "sys/files.hpp"
#include "sys/installation.hpp"

namespace infermeter::convert {
namespace {

ort::ModelFacts facts_of(const std::string& path) {
  return ort::scan_model(MappedFile(path, "model").bytes(), path);
}

std::string content_of(const std::string& target) {
  std::string digests;
  for (const std::string& file : backend_for(target).check(target))
    digests += sha256(MappedFile(file, "model").bytes());
  return digests;
}

/// Returns the versions of the packages that a step needs, all of which must be there.
std::string versions_of(const PythonEnvironment& python, std::initializer_list<const char*> modules,
                        std::string_view purpose) {
  std::string versions;
  for (const std::string module : modules) {
    const PythonPackage* package = python.package(module);
    if (package == nullptr)
      reject("{} needs {}; run `{}`", purpose, module, python.install_command(module));
    versions += fmt::format("{} {}\n", module, package->version);
  }
  return versions;
}

std::string source_of_adapter(const BackendSpec& spec) {
  return read_or_empty(fmt::format("{}/_adapters/{}.py", installation().python_package,
                                   spec.backend.substr(adapter_prefix.size())));
}

std::string stem_for(const std::string& target) {
  std::string stem = short_name(target);
  if (has_extension(stem, ".onnx")) stem.resize(stem.size() - 5);
  std::ranges::replace_if(
      stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  return stem.substr(0, 60);
}

template <class Keep>
BackendSpec spec_for(const char* module, BackendSpec spec, Keep keep) {
  spec.backend = std::string(adapter_prefix) + module;
  spec.timing = Timing::compute;
  spec.library.clear();
  std::erase_if(spec.settings, [&](const auto& entry) { return !keep(entry.first); });
  return spec;
}

BackendSpec narrowing_spec(const char* module, const BackendSpec& spec, const Route& route,
                           const ort::ModelFacts& facts) {
  BackendSpec narrowing =
      spec_for(module, spec, [](auto& key) { return key == "dtype" || key == "wide"; });
  narrowing.gpu.reset();
  if (route.precision != "int8") return narrowing;
  narrowing.settings["backend"] = route.backend;
  // A transformer's activations have outliers that come and go, so fixed scales suit it badly.
  // Only ONNX Runtime on the CPU has quick operators that find them in each call.
  narrowing.settings["quantize"] = name_of(route.quantization.value_or(
      facts.is_transformer && !spec.gpu && route.backend == "onnxruntime"
          ? Quantization::dynamic
          : Quantization::calibrated));
  if (facts.is_transformer) narrowing.settings["transformer"] = "on";
  return narrowing;
}

/// Another contender's tokenizer may fill inputs that this model lacks, such as the token types.
void drop_data_for_others(CasePlan& plan, const ModelInfo& model) {
  const auto is_taken = [&](const InputRequest& request) {
    return request.from_data &&
           std::ranges::count(model.inputs, request.name, &InputSpec::name) > 0;
  };
  if (std::ranges::none_of(plan.inputs, is_taken)) return;
  std::erase_if(plan.inputs, [&](const InputRequest& request) {
    return request.from_data && !is_taken(request);
  });
}

/// An engine holds the choices that were quickest on one kind of GPU.
std::string engine_recipe(const BackendSpec& spec, const PythonEnvironment& python) {
  const GpuInfo& gpu = survey_gpus().gpus.at(static_cast<std::size_t>(spec.gpu.value_or(0)));
  const Runtime runtime = backend_named("tensorrt").locate(spec.settings, &python);
  std::string recipe =
      join(std::vector{runtime.version, runtime.location, gpu.name, gpu.compute_capability}, "\n");
  for (const std::string& plugin : split_list(unquote(setting(spec.settings, "plugins"))))
    recipe += sha256(read_or_empty(plugin));
  return recipe;
}

}  // namespace

Converter::Converter(Context context) : context_(std::move(context)) {
  for (const ContenderPlan& contender : context_.plan.contenders) {
    if (has_extension(contender.target, ".onnx"))
      onnx_targets_.push_back({facts_of(source_of(contender).target).inputs});
  }
}

std::vector<ResolvedInputs> Converter::resolve_cases(const ModelInfo& model) const {
  std::vector<const ModelInfo*> models{&model};
  for (const ModelInfo& other : onnx_targets_) models.push_back(&other);
  std::vector<ResolvedInputs> cases;
  std::optional<Error> refusal;
  for (CasePlan plan : context_.plan.cases) {
    drop_data_for_others(plan, model);
    try {
      cases.push_back(resolve_inputs(plan, context_.files, models, 0));
    } catch (const Error& error) {
      if (!refusal) refusal = error;  // That case fails by itself when its turn comes.
    }
  }
  if (refusal && cases.empty()) throw Error(*refusal);
  return cases;
}

Task Converter::describe_cases(const ModelInfo& model) const {
  Task task;
  for (const ResolvedInputs& inputs : resolve_cases(model)) {
    const bool first = task.shapes.empty();
    auto& shapes = task.shapes.emplace_back();
    for (const InputRecipe& recipe : inputs.recipes) {
      shapes.push_back(recipe.info);
      if (first) task.inputs.push_back(make_input(recipe, context_.plan.seed));
    }
  }
  return task;
}

Task Converter::describe_calibration(const ModelInfo& model, Converted& result) const {
  const std::vector<ResolvedInputs> cases = resolve_cases(model);
  result.calibration = choose_calibration(cases);
  result.calibrated_on_noise =
      context_.files.empty() &&
      std::ranges::none_of(model.inputs, [](auto& input) { return input.example.has_value(); });
  Task task;
  auto& shapes = task.shapes.emplace_back();
  for (const InputRecipe& recipe : cases[0].recipes) {
    shapes.push_back(recipe.info);
    task.inputs.push_back(calibration_input(recipe, result.calibration, context_.plan.seed));
  }
  return task;
}

Converter::Export Converter::export_model(const BackendSpec& spec, const PythonEnvironment& python,
                                          const std::string& extension) {
  const bool to_onnx = extension == ".onnx";
  const std::string versions =
      to_onnx ? versions_of(python, {"torch", "onnx", "onnxscript"}, "exporting to ONNX")
              : versions_of(python, {"torch"}, "exporting");
  context_.progress("loading " + short_name(spec.target) + " to export it");
  const std::unique_ptr<Worker> worker = context_.start(python, spec);
  worker->await_start(limit());
  Export made{{}, worker->load(limit())};
  Task task = describe_cases(made.model);
  task.name = "fingerprint";
  const std::string recipe = versions + spec.revision.value_or(Revision{}).commit + spec.target +
                             content_of(spec.target) + source_of_adapter(spec) +
                             to_text(to_document(spec.settings)) +
                             to_text(to_document(task.shapes)) + worker->perform(task, limit());
  made.artefact =
      cache_.get(recipe, stem_for(spec.target) + extension, [&](const std::string& path) {
        context_.progress("exporting " + short_name(spec.target));
        task.name = to_onnx ? "convert" : "save_program";
        task.output = path;
        return worker->perform(task, limit());
      });
  made.artefact.conversion.imports = worker->status(limit()).backend.imports;
  return made;
}

const Converter::Export& Converter::exported(BackendSpec spec, const PythonEnvironment& python) {
  spec = spec_for("torch_export", std::move(spec),
                  [](const std::string& key) { return defines_model(key) || key == "rev"; });
  // The export runs on the contender's own device where it can, so that weights drawn there are the
  // same.
  if (!backend_named("torch").locate({}, &python).has_cuda) spec.gpu.reset();
  const std::string key = python.executable + to_text(to_document(spec));
  if (!exports_.contains(key)) {
    try {
      exports_.emplace(key, export_model(spec, python, ".onnx"));
    } catch (const Error& error) {
      exports_.emplace(key, error);
    }
  }
  if (const Error* error = std::get_if<Error>(&exports_.at(key))) throw Error(*error);
  return std::get<Export>(exports_.at(key));
}

Artefact Converter::make(const BackendSpec& spec, const PythonEnvironment& python, Task task,
                         const std::string& recipe, const std::string& name) {
  std::string whole = recipe + source_of_adapter(spec) + content_of(spec.target) +
                      to_text(to_document(spec.settings)) + to_text(to_document(task.shapes));
  for (const Tensor& input : task.inputs)
    whole += sha256({reinterpret_cast<const char*>(input.data.data()), input.data.size()});
  if (const auto known = made_.find(whole); known != made_.end()) return known->second;
  return made_[whole] = cache_.get(whole, name, [&](const std::string& path) {
    context_.progress("making " + name);
    const std::unique_ptr<Worker> worker = context_.start(python, spec);
    worker->await_start(limit());
    std::ignore = worker->load(limit());
    task.name = "convert";
    task.output = path;
    return worker->perform(task, limit());
  });
}

std::vector<std::vector<std::string>> Converter::rank_layers(const Route& route,
                                                             const BackendSpec& spec,
                                                             const PythonEnvironment& python) {
  const Export* made = route.exports ? &exported(spec, python) : nullptr;
  BackendSpec source = spec;
  if (made != nullptr) source.target = made->artefact.file;
  const ort::ModelFacts facts = facts_of(source.target);
  Converted unused;
  Task task = describe_calibration(made != nullptr ? made->model : ModelInfo{facts.inputs}, unused);
  task.name = "rank";
  context_.progress("finding the layers that " + route.precision + " harms");
  const std::unique_ptr<Worker> worker =
      context_.start(python, narrowing_spec("onnx_sensitivity", source, route, facts));
  worker->await_start(limit());
  std::ignore = worker->load(limit());
  std::vector<std::vector<std::string>> groups;
  from_document(parse_trusted_json(worker->perform(task, limit())), groups);
  return groups;
}

Artefact Converter::save_program(BackendSpec spec, const PythonEnvironment& python) {
  spec = spec_for("torch_export", std::move(spec), [](const std::string& key) {
    return defines_model(key) || key == "dtype" || key == "layout" || key == "rev";
  });
  return export_model(spec, python, ".pt2").artefact;
}

Converted Converter::convert(const Route& route, const BackendSpec& spec,
                             const PythonEnvironment* python) {
  const auto interpreter = [&]() -> const PythonEnvironment& {
    if (python == nullptr)
      reject("converting a model needs Python 3.10 or later; name one with --python");
    return *python;
  };
  Converted result;
  BackendSpec current = spec;
  const auto add = [&](Artefact artefact, const std::string& step) {
    artefact.conversion.step = step;
    current.target = artefact.file;
    result.steps.push_back(std::move(artefact));
  };
  if (route.compiles) {
    const auto show_progress = [&] { context_.progress("compiling " + short_name(spec.target)); };
    add(compile_kernel(spec, cache_, limit().time, show_progress), "compile");
    return result;
  }
  if (route.exports) {
    const Export& made = exported(spec, interpreter());
    result.source = made.model;
    add(made.artefact, "export");
  }
  const ort::ModelFacts facts = facts_of(current.target);
  const ModelInfo model = result.source.value_or(ModelInfo{facts.inputs});
  std::string stem = stem_for(spec.target);

  // A file that is narrow already is measured as it is, and its row says in what precision.
  const std::string has = facts.precision.value_or("fp32");
  if (!route.precision.empty() && has != route.precision &&
      (has == "fp32" || (has == "fp16" && route.precision == "int8"))) {
    const BackendSpec narrowing = narrowing_spec("onnx_precision", current, route, facts);
    Task task;
    if (setting(narrowing.settings, "quantize") == name_of(Quantization::calibrated))
      task = describe_calibration(model, result);
    stem += "-" + route.precision;
    add(make(narrowing, interpreter(), std::move(task),
             versions_of(interpreter(), {"onnx", "onnxruntime"}, "dtype=" + route.precision),
             stem + ".onnx"),
        route.precision);
  }
  if (route.builds) {
    const BackendSpec building = spec_for("tensorrt_build", current, [](const std::string& key) {
      return key.starts_with("build.") || key == "plugins" || key == "dtype";
    });
    Task task = describe_cases(model);
    // Only the values of shape tensors matter to the builder.
    std::erase_if(task.inputs, [](const Tensor& input) {
      return is_float(input.info.dtype) || input.info.elements() > limits::tensor_rank;
    });
    add(make(building, interpreter(), std::move(task), engine_recipe(building, interpreter()),
             stem + ".engine"),
        "engine");
  }
  return result;
}

}  // namespace infermeter::convert
