#include "app/devices.hpp"
#include "app/run/race.hpp"
#include "backends/python/bridge.hpp"
#include "cli/common_flags.hpp"
#include "cli/entry_points.hpp"
#include "formats/result_file.hpp"
#include "measure/model_fields.hpp"

namespace infermeter {

INFERMETER_FIELDS(RacedFunction, name, outputs, precision)

namespace {

/// Python's error is set, and stays so for the caller.
struct PythonRaised : std::exception {};

Result race_callables(const Json& request, python::Object* const* callables) {
  const python::Api api;
  Arguments arguments;
  from_document(request.at("flags"), arguments.values);
  RacePlan plan;
  read_worker_flags(arguments, plan);
  plan.gpu = require_device(plan.device, "device").gpu;
  plan.timing = parse_name<Timing>(arguments.last("--timing").value_or("compute"), "timing");
  if (plan.timing == Timing::end_to_end)
    reject("timing: a race cannot add copies; put them in the functions");
  plan.items = parse_count(arguments.last("--items").value_or("1"), "items");
  from_document(request.at("versions"), plan.versions);

  python::Addresses addresses;
  std::vector<RacedFunction> functions;
  from_document(request.at("functions"), functions, &addresses);
  set_comparisons(plan.judging.gates, std::ssize(functions) - 1);
  for (RacedFunction& function : functions) {
    function.call = [&api, callable = *callables++] {
      python::Object* result = api.call(callable);
      if (result == nullptr) throw PythonRaised();
      api.release(result);
    };
  }
  // Functions written in C never look for Ctrl-C themselves.
  auto* check_signals = api.library.get<int()>("PyErr_CheckSignals");
  return race(plan, functions, [&] {
    if (check_signals() != 0) throw PythonRaised();
  });
}

}  // namespace
}  // namespace infermeter

const char* infermeter_race(const char* request, void* const* callables) {
  using namespace infermeter;
  thread_local std::string answer;
  try {
    answer = format_result(race_callables(parse_trusted_json(request),
                                          reinterpret_cast<python::Object* const*>(callables)));
  } catch (const PythonRaised&) {
    return nullptr;
  } catch (const std::exception& error) {
    answer = to_text({{"error", error.what()}, {"cause", name_of(cause_of(error))}});
  }
  return answer.c_str();
}
