#include "app/doctor.hpp"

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

std::string devices(const Environment& environment, const PythonEnvironment* python,
                    std::size_t width) {
  Table table;
  add(table, "cpu",
      fmt::format("{}, {} cores, {}", environment.cpu.model, environment.cpu.cores,
                  format_bytes(static_cast<double>(environment.cpu.memory_bytes))));
  if (environment.gpus.empty()) {
    add(table, "cuda", "none: " + survey_gpus().why_none);
    return terminal_layout(table, width);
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
      can_trace(python != nullptr ? python->paths : std::vector<std::string>{})
          ? "found"
          : fmt::format("missing, so there are no kernel times; run `pip install {}`",
                        nvidia_requirement("nvidia-cuda-cupti")));
  return terminal_layout(table, width);
}

std::string runtimes(const PythonEnvironment* python, bool has_gpu, std::size_t width) {
  Table table;
  add(table, "python",
      python != nullptr ? fmt::format("{} at {}", python->version, python->executable)
                        : "missing; name one with --python");
  for (const BackendKind& kind : backend_kinds()) {
    try {
      const Runtime runtime = kind.locate({}, python);
      const std::string advice =
          has_gpu && !runtime.has_cuda ? "; to use the GPU, " + runtime.how_to_get_cuda : "";
      const char* reach = runtime.has_cuda ? "CPU and CUDA" : "CPU only";
      if (kind.wants_gpu({}) == true) reach = "CUDA only";
      add(table, kind.name,
          fmt::format("{} ({}) at {}{}", runtime.version, reach, runtime.location, advice));
    } catch (const Error& error) {
      add(table, kind.name, fmt::format("missing: {}", error.what()));
    }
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
  return terminal_layout(table, width);
}

std::string kernel_libraries(const PythonEnvironment* python, bool has_gpu, std::size_t width) {
  Table table;
  const auto add_blas = [&](const char* name, bool for_gpu) {
    try {
      add(table, name,
          ops::load_blas(for_gpu, python != nullptr ? python->paths : std::vector<std::string>{})
              .description);
    } catch (const Error& error) {
      add(table, name, fmt::format("missing: {}", error.what()));
    }
  };
  add_blas("CPU matmul", false);
  if (has_gpu) {
    add_blas("GPU matmul", true);
    add(table, "GPU kernels",
        ops::has_gpu_kernels() ? "built" : "missing: build infermeter again with nvcc on PATH");
  }
  return terminal_layout(table, width);
}

}  // namespace

std::string examine_machine(const std::string& python, std::size_t width) {
  const PythonEnvironment* found = find_python(python);
  const Environment environment = begin_result(true).environment;
  return fmt::format("infermeter {} on {}\n\nDevices\n{}\nRuntimes\n{}\nOperations\n{}",
                     environment.infermeter, printable(environment.os),
                     devices(environment, found, width),
                     runtimes(found, !environment.gpus.empty(), width),
                     kernel_libraries(found, !environment.gpus.empty(), width));
}

}  // namespace infermeter
