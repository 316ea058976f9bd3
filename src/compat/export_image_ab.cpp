#include <algorithm>
#include <cmath>

#include "compat/flags.hpp"
#include "formats/archive.hpp"
#include "report/sources.hpp"

namespace infermeter {
namespace {

[[noreturn]] void reject_image_ab(std::string_view reason) {
  reject(
      "image-ab holds one image server at one --concurrency, with --vary use_pe=false,true; here "
      "{}",
      reason);
}

/// Returns the contender without `use_pe`, then the one with it. `Contender` is a plan or a result.
template <class Contender>
std::array<const Contender*, 2> image_ab_pair(const std::vector<Contender>& contenders, bool images,
                                              std::size_t cases, bool at_a_rate) {
  if (!images) reject_image_ab("the API is not images");
  if (cases != 1) reject_image_ab(fmt::format("there are {} cases", cases));
  if (at_a_rate) reject_image_ab("requests go at a --rate");
  const auto with = [&](std::string_view value) {
    const auto found = std::ranges::find(contenders, value, [](const Contender& one) {
      return lower(setting(one.settings, "use_pe"));
    });
    if (found == contenders.end() || contenders.size() != 2)
      reject_image_ab("the contenders are others");
    return &*found;
  };
  const std::array pair{with("false"), with("true")};
  Settings others = pair[0]->settings;
  others["use_pe"] = pair[1]->settings.at("use_pe");
  if (pair[0]->target != pair[1]->target || others != pair[1]->settings)
    reject_image_ab("the contenders differ in more than use_pe");
  return pair;
}

/// Returns null if the result does not have the fact.
Json image_ab_fact(const Params& params, const std::string& name) {
  const auto found = params.find(name);
  return found == params.end() ? Json() : to_document(found->second);
}

Json image_ab_params(const CaseResult& one, const ContenderResult& row) {
  const Params details = row.details.value_or(Params{});
  const Json text = image_ab_fact(details, "body");
  const Json body =
      text.is_string() ? parse_json(text.get<std::string>(), "the saved request") : Json();
  if (!body.is_object()) reject_image_ab("the request was not saved");
  Json timeout = image_ab_fact(details, "timeout");
  if (timeout.is_number() && std::fmod(timeout.get<double>(), 1) == 0)
    timeout = std::llround(timeout.get<double>());
  return {{"server_url", row.target},
          {"steps", body.value("num_inference_steps", Json())},
          {"size", body.value("size", Json())},
          {"guidance_scale", body.value("guidance_scale", Json())},
          {"seed", body.value("seed", Json())},
          {"timeout", timeout},
          {"concurrency", image_ab_fact(one.params, "concurrency")}};
}

/// Without a success, the script writes zeros.
Json image_ab_totals(const ContenderResult& row, bool use_pe) {
  const Requests requests = row.requests.value_or(Requests{});
  const auto seconds = [](std::optional<Seconds> time) {
    return time ? Json(time->count()) : Json(0);
  };
  return {{"label", use_pe ? "use_pe=True" : "use_pe=False"},
          {"use_pe", use_pe},
          {"total_prompts", requests.ok + requests.failed},
          {"success", requests.ok},
          {"fail", requests.failed},
          {"wall_time", requests.wall_time.count()},
          {"avg_success_time",
           requests.sum && requests.ok > 0 ? seconds(*requests.sum / requests.timed()) : Json(0)},
          {"min_time", seconds(requests.fastest)},
          {"max_time", seconds(requests.slowest)},
          {"sum_request_time", seconds(requests.sum)}};
}

}  // namespace

void require_image_ab_plan(const LoadPlan& plan) {
  const bool at_a_rate = !plan.cases.empty() && plan.cases[0].rate;
  image_ab_pair(plan.contenders, plan.api == "images", plan.cases.size(), at_a_rate);
}

/// Writes the object that `image_ab.py` writes.
std::string render_image_ab(Sources sources) {
  if (sources.size() != 1) reject_image_ab("there are several results");
  const Result& result = *sources[0].result;
  const CaseResult& one = result.cases.at(0);
  const bool images =
      std::ranges::all_of(one.contenders, [](auto& row) { return row.backend == "images"; });
  const auto [without, with] = image_ab_pair(one.contenders, images || result.cases.size() > 1,
                                             result.cases.size(), one.params.contains("rate"));
  Json document{{"params", image_ab_params(one, *without)},
                {"use_pe_false", image_ab_totals(*without, false)},
                {"use_pe_true", image_ab_totals(*with, true)}};
  if (!result.complete) document["partial"] = true;
  return to_indented_text(document);
}

}  // namespace infermeter
