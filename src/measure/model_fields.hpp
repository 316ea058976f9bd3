#pragma once

#include "formats/archive.hpp"
#include "measure/backend.hpp"

// These values pass between the scheduler, a worker and a Python adapter.
namespace infermeter {

constexpr auto spellings(Content /*tag*/) { return std::array{"numbers", "text", "unreadable"}; }

INFERMETER_FIELDS(Tensor, info, data, content, path)
INFERMETER_FIELDS(Axis, size, fixed, symbol)
INFERMETER_FIELDS(InputSpec, name, dtype, float_type, float_type_is_forced, axes, required,
                  index_bound, example, is_drawn, follows_others)
INFERMETER_FIELDS(ModelInfo, inputs, compiles, weights_digest, versions, load_time, borrows_outputs)
INFERMETER_FIELDS(Workload, params, inputs, outputs)
INFERMETER_FIELDS(Task, name, output, shapes, inputs)
INFERMETER_FIELDS(Revision, commit, work_tree, tree, folder)
INFERMETER_FIELDS(BackendSpec, backend, target, settings, gpu, timing, seed, library, paths,
                  opens_gpu_at_start, source_model, revision)
INFERMETER_FIELDS(LayerRequest, inputs, calls, only)
INFERMETER_FIELDS(LayerOutput, key, layer, shape, sample, peak, nans, infinities)
INFERMETER_FIELDS(LayerReport, layers, outputs)
INFERMETER_FIELDS(BackendStatus, precision, details, placement, compilations, gpu_allocated_bytes,
                  warnings, check, imports, changed_inputs, met_changed_inputs)

}  // namespace infermeter
