#include "backends/onnxruntime/session_keys.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "sys/files.hpp"

namespace infermeter::ort {
namespace {

constexpr std::string_view session_family = "session.";

/// These are the configuration entries of version 1.24, as they are typed after "session.".
std::vector<std::string> documented_entries() {
  return {"allow_released_opsets_only",
          "collect_node_memory_stats_to_file",
          "debug_layout_transformation",
          "disable_aot_function_inlining",
          "disable_cpu_ep_fallback",
          "disable_double_qdq_remover",
          "disable_model_compile",
          "disable_prepacking",
          "disable_quant_qdq",
          "dynamic_block_base",
          "enable_quant_qdq_cleanup",
          "ep.context_embed_mode",
          "ep.context_enable",
          "ep.context_file_path",
          "ep.context_model_external_initializers_file_name",
          "ep.context_node_name_prefix",
          "ep.dynamic.qnn_htp_performance_mode",
          "ep.dynamic.workload_type",
          "ep.nnapi.partitioning_stop_ops",
          "ep.share_ep_contexts",
          "ep.stop_share_ep_contexts",
          "fail_on_suboptimal_compiled_model",
          "force_spinning_stop",
          "graph_optimizations_loop_level",
          "inter_op.allow_spinning",
          "intra_op.allow_spinning",
          "intra_op_thread_affinities",
          "load_model_format",
          "mlas.enable_gemm_fastmath_arm64_bfloat16",
          "mlas.use_lut_gemm",
          "model_external_initializers_file_folder_path",
          "node_partition_config_file",
          "optimization.disable_specified_optimizers",
          "optimization.enable_cast_chain_elimination",
          "optimization.enable_gelu_approximation",
          "optimization.enable_memory_probe_recompute_config",
          "optimization.memory_optimizer_config",
          "optimization.minimal_build_optimizations",
          "optimized_model_external_initializers_file_name",
          "optimized_model_external_initializers_min_size_in_bytes",
          "qdq_matmulnbits_accuracy_level",
          "qdqisint8allowed",
          "record_ep_graph_assignment_info",
          "resource_cuda_partitioning_settings",
          "save_external_prepacked_constant_initializers",
          "save_model_format",
          "set_denormal_as_zero",
          "strict_shape_type_inference",
          "use_device_allocator_for_initializers",
          "use_env_allocators",
          "use_ort_model_bytes_directly",
          "use_ort_model_bytes_for_initializers",
          "x64quantprecision"};
}

/// The API cannot list the entries, but a later version's library holds the names of its new ones.
bool library_names(const std::string& library, const std::string& entry) {
  const bool own_family =
      entry.starts_with("optimization.") || entry.starts_with("mlas.") || entry.starts_with("ep.");
  const std::string whole = (own_family ? entry : std::string(session_family) + entry) + '\0';
  return contains(MappedFile(library, "the ONNX Runtime library").bytes(), whole);
}

}  // namespace

std::vector<Warning> check_session_keys(const BackendSpec& spec) {
  const std::vector<std::string> documented = documented_entries();
  std::vector<Warning> warnings;
  for (const auto& [key, value] : spec.settings) {
    if (!key.starts_with(session_family)) continue;
    const std::string entry = key.substr(session_family.size());
    if (std::ranges::count(documented, entry) > 0 || library_names(spec.library, entry)) continue;
    // A provider reads entries such as "ep.NAME.OPTION" in a library of its own.
    const bool for_provider = entry.starts_with("ep.") && std::ranges::count(entry, '.') > 1;
    if (const auto near = nearest(entry, documented); near && !for_provider) {
      reject("ONNX Runtime would ignore the unknown key '{}'; did you mean '{}{}'?", key,
             session_family, *near);
    }
    warnings.push_back({WarningCode::unknown_key,
                        fmt::format("sets {}, which ONNX Runtime's library does not name and may "
                                    "ignore. Check its spelling and the runtime's version.",
                                    key)});
  }
  return warnings;
}

}  // namespace infermeter::ort
