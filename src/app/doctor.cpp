#include "app/environment.hpp"
#include "backends/kind.hpp"
#include "device/gpu.hpp"
#include "device/packages.hpp"
#include "ops/libraries.hpp"
#include "report/render/layouts.hpp"
#include "report/render/terminal_text.hpp"

namespace infermeter {
namespace {

void add(Table& table, const std::string& name, const std::string& finding) {
  table.rows.push_back({{name}, finding});
}

/// Adds what `find` returns, or else why it failed.
void add_found(Table& table, const std::string& name, const std::function<std::string()>& find) {
  try {
    add(table, name, find());
  } catch (const Error& error) {
    add(table, name, fmt::format("missing: {}", error.what()));
  }
}

Table devices(const Environment& environment, const std::vector<std::string>& paths) {
  Table table;
  add(table, "cpu",
      fmt::format("{}, {} cores, {}", environment.cpu.model, environment.cpu.cores,
                  format_bytes(static_cast<double>(environment.cpu.memory_bytes))));
  if (environment.gpus.empty()) {
    add(table, "cuda", "none: " + survey_gpus().why_none);
    return table;
  }
  for (const GpuInfo& gpu : environment.gpus) {
    add(table, gpu.device,
        fmt::format("{}, {}, compute capability {}, CUDA {}{}", gpu.name,
                    format_bytes(static_cast<double>(gpu.memory_bytes)), gpu.compute_capability,
                    gpu.cuda,
                    gpu.exclusive ? "; admits one process, so comparisons are unpaired" : ""));
  }
  const auto& driver = environment.gpus[0].driver;
  add(table, "NVML",
      driver ? "driver " + *driver
             : "missing, so there are no clocks, power or GPU memory; it comes with the driver");
  add(table, "CUPTI",
      can_trace(paths) ? "found"
                       : fmt::format("missing, so there are no kernel times; run `pip install {}`",
                                     nvidia_requirement("nvidia-cuda-cupti")));
  return table;
}

Table runtimes(const PythonEnvironment* python, bool has_gpu) {
  Table table;
  add(table, "python",
      python != nullptr ? fmt::format("{} at {}", python->version, python->executable)
                        : "missing; name one with --python");
  for (const BackendKind& kind : backend_kinds()) {
    add_found(table, kind.name, [&] {
      const Runtime runtime = kind.locate({}, python);
      const std::string advice =
          has_gpu && !runtime.has_cuda ? "; to use the GPU, " + runtime.how_to_get_cuda : "";
      const char* reach = runtime.has_cuda ? "CPU and CUDA" : "CPU only";
      if (kind.wants_gpu({}) == true) reach = "CUDA only";
      return fmt::format("{} ({}) at {}{}", runtime.version, reach, runtime.location, advice);
    });
  }
  if (python != nullptr) {
    for (const auto& [module, name] :
         {std::pair{"timm", "timm"}, {"transformers", "transformers"}, {"PIL", "pillow"}}) {
      const PythonPackage* package = python->package(module);
      add(table, name,
          package != nullptr ? package->version
                             : fmt::format("missing: run `{}`", python->install_command(name)));
    }
  }
  return table;
}

Table kernel_libraries(const std::vector<std::string>& paths, bool has_gpu) {
  Table table;
  add_found(table, "CPU matmul", [&] { return ops::load_blas(false, paths).description; });
  if (has_gpu) {
    add_found(table, "GPU matmul", [&] { return ops::load_blas(true, paths).description; });
    add(table, "GPU kernels",
        ops::has_gpu_kernels() ? "built" : "missing: build infermeter again with nvcc on PATH");
  }
  return table;
}

}  // namespace

std::string examine_machine(const std::string& python, std::size_t width) {
  const PythonEnvironment* found = find_python(python);
  const Environment environment = begin_result(true).environment;
  const auto paths = found != nullptr ? found->paths : std::vector<std::string>{};
  const bool has_gpu = !environment.gpus.empty();
  return fmt::format("infermeter {} on {}\n\nDevices\n{}\nRuntimes\n{}\nOperations\n{}",
                     environment.infermeter, printable(environment.os),
                     terminal_layout(devices(environment, paths), width),
                     terminal_layout(runtimes(found, has_gpu), width),
                     terminal_layout(kernel_libraries(paths, has_gpu), width));
}

}  // namespace infermeter
