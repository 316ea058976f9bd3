// The object that image_ab.py saves: the request's fields, and totals for each value of use_pe.
#include "base/secrets.hpp"
#include "formats/importers.hpp"

namespace infermeter {
namespace {

/// The request as the script sends it, without its prompt.
std::string image_ab_body(const ForeignRecord& params, bool use_pe) {
  Json body{{"prompt", ""}, {"negative_prompt", " "}, {"response_format", "b64_json"}, {"n", 1}};
  body["use_pe"] = use_pe;
  if (params.has("steps")) body["num_inference_steps"] = params.field("steps");
  for (const char* name : {"size", "guidance_scale", "seed"}) {
    if (params.has(name)) body[name] = params.field(name);
  }
  return to_text(body);
}

ContenderResult image_ab_row(const ForeignRecord& params, const ForeignRecord& totals,
                             bool use_pe) {
  constexpr Seconds second{1};
  ContenderResult row;
  row.name = fmt::format("use_pe={}", use_pe);
  row.settings["use_pe"] = fmt::format("{}", use_pe);
  row.backend = "images";
  row.device = "server";
  const std::array url{params.text("server_url")};
  row.target = Secrets(url).scrub(url[0]);
  row.details = Params{{"source", "image_ab.py"}, {"body", image_ab_body(params, use_pe)}};

  Requests& requests = row.requests.emplace();
  requests.ok = totals.count("success", 0);
  requests.failed = totals.count("fail", 0);
  requests.wall_time = totals.time("wall_time", second);
  // The script then writes 0 for every time.
  if (requests.ok == 0) {
    row.status = Status::failed;
    row.error = fmt::format("none of its {} requests succeeded", requests.failed);
    return row;
  }
  row.status = Status::ok;
  row.averages = totals.averages(requests.ok, "min_time", "avg_success_time", "max_time", second);
  if (requests.wall_time > Seconds{})
    row.throughput = static_cast<double>(requests.ok) / requests.wall_time.count();
  return row;
}

}  // namespace

std::vector<CaseResult> import_image_ab(const Json& document, const std::string& path) {
  const ForeignRecord record(document, fmt::format("'{}'", path));
  const ForeignRecord params = record.record("params");
  const std::int64_t concurrency = params.count("concurrency", 1);
  CaseResult result{
      fmt::format("concurrency={}", concurrency), {{"concurrency", concurrency}}, CaseKind::load};
  for (const bool use_pe : {false, true}) {
    const char* name = use_pe ? "use_pe_true" : "use_pe_false";
    if (record.has(name))
      result.contenders.push_back(image_ab_row(params, record.record(name), use_pe));
  }
  return {result};
}

}  // namespace infermeter
