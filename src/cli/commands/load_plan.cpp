#include "cli/commands/load_plan.hpp"

#include <filesystem>
#include <random>

#include "base/spelling.hpp"
#include "cli/common_flags.hpp"
#include "load/endpoint.hpp"

namespace infermeter {
namespace {

std::vector<LoadCase> read_load_cases(const Arguments& arguments) {
  constexpr std::int64_t connections_at_a_rate = 4096;
  std::vector<LoadCase> by_concurrency;
  for (const std::string& item : arguments.list("--concurrency")) {
    const std::int64_t count = parse_count(item, "--concurrency");
    if (std::cmp_greater(count, limits::connections))
      reject_at({"--concurrency"}, "--concurrency: {} is more than {}", count, limits::connections);
    by_concurrency.push_back(
        {count, {}, fmt::format("concurrency={}", count), {{"concurrency", count}}});
  }
  const std::vector<std::string> rates = arguments.list("--rate");
  if (std::max<std::size_t>(by_concurrency.size(), 1) * std::max<std::size_t>(rates.size(), 1) >
      limits::cases)
    reject("more than {} cases", limits::cases);
  if (rates.empty()) {
    if (arguments.has("--arrivals")) reject_at({"--arrivals"}, "--arrivals needs --rate");
    if (by_concurrency.empty())
      by_concurrency.push_back({1, {}, "concurrency=1", {{"concurrency", 1}}});
    return by_concurrency;
  }
  if (by_concurrency.empty()) by_concurrency.push_back({connections_at_a_rate, {}, {}, {}});
  std::vector<LoadCase> cases;
  for (const std::string& item : rates) {
    const double rate = to_number(item).value_or(0);
    if (rate < limits::lowest_rate || rate > limits::highest_rate) {
      reject_at({"--rate"},
                "--rate: '{}' is not a positive number of requests a second, from {:g} to {:g}",
                item, limits::lowest_rate, limits::highest_rate);
    }
    for (LoadCase one : by_concurrency) {
      one.rate = rate;
      one.params["rate"] = rate;
      one.name = std::string(trim(fmt::format("rate={} {}", rate, one.name)));
      cases.push_back(std::move(one));
    }
  }
  return cases;
}

void refuse_flags_of_other_apis(const Arguments& arguments, const load::ServerApi& chosen) {
  const auto refuse_unless = [&](const std::string& flag, auto takes_it) {
    if (!arguments.has(flag) || takes_it(chosen)) return;
    std::vector<std::string> names;
    for (const load::ServerApi& api : load::server_apis()) {
      if (takes_it(api)) names.push_back(api.name);
    }
    const std::string others = join(std::span(names).first(names.size() - 1), ", ");
    reject_at({flag}, "{} is for --api {}{}, not {}", flag, others.empty() ? "" : others + " and ",
              names.back(), chosen.name);
  };
  for (const load::ServerApi& other : load::server_apis()) {
    for (const std::string& flag : other.flags)
      refuse_unless(flag, [&](const auto& api) { return std::ranges::count(api.flags, flag) > 0; });
  }
  for (const char* flag : {"--prompt-file", "--prompt", "--unique-prompts", "--model", "--seed"})
    refuse_unless(flag, std::mem_fn(&load::ServerApi::takes_prompts));
}

Settings read_fields(const Arguments& arguments) {
  Settings fields;
  const auto count = [&](const char* flag, std::int64_t usual) {
    return arguments.has(flag) ? parse_count(*arguments.last(flag), flag) : usual;
  };
  if (arguments.has("--width") || arguments.has("--height"))
    fields["size"] = fmt::format("{}x{}", count("--width", 1024), count("--height", 1024));
  if (arguments.has("--steps")) fields["num_inference_steps"] = std::to_string(count("--steps", 0));
  if (arguments.has("--max-tokens"))
    fields["max_tokens"] = std::to_string(count("--max-tokens", 0));
  if (const auto seed = arguments.last("--seed"))
    fields["seed"] = std::to_string(parse_count(*seed, "--seed", -1));
  if (const auto text = arguments.last("--guidance-scale")) {
    const auto scale = to_number(*text);
    if (!scale) reject_at({"--guidance-scale"}, "--guidance-scale: '{}' is not a number", *text);
    fields["guidance_scale"] = fmt::format(
        "{}{}", *scale, *scale == std::floor(*scale) && std::abs(*scale) < 1e15 ? ".0" : "");
  }
  if (const auto model = arguments.last("--model"))
    fields["model"] = '"' + load::escape_prompt(*model) + '"';
  if (arguments.has("--no-stream")) fields["stream"] = "false";
  return fields;
}

PromptSource read_prompt_source(const Arguments& arguments, const load::ServerApi& api) {
  PromptSource source{arguments.last("--prompt-file").value_or(""),
                      arguments.last("--encoding").value_or(""),
                      arguments.last("--prompt-column").value_or(""), arguments.all("--prompt")};
  if (!api.takes_prompts() || !source.file.empty() || !source.typed.empty()) return source;
  source.file = "prompt.txt";
  if (std::error_code ignored; !std::filesystem::exists(source.file, ignored)) {
    reject("there is no prompt.txt here; give prompts with --prompt-file FILE or --prompt TEXT");
  }
  return source;
}

std::map<std::string, Seconds> read_objectives(const Arguments& arguments,
                                               const load::ServerApi& api) {
  std::map<std::string, Seconds> objectives;
  const bool streams = api.generates_text && !arguments.has("--no-stream");
  for (const std::string& item : arguments.list("--slo")) {
    const std::vector<std::string> parts = split(item, '=');
    if (parts.size() != 2 || (parts[0] != "latency" && parts[0] != "ttft" && parts[0] != "tpot")) {
      reject_at({"--slo"}, "--slo: '{}' is not latency=TIME, ttft=TIME or tpot=TIME", item);
    }
    if (parts[0] != "latency" && !streams)
      reject_at({"--slo"}, "--slo {} needs streamed text", parts[0]);
    objectives[parts[0]] = parse_duration(parts[1], "--slo");
  }
  return objectives;
}

}  // namespace

LoadPlan read_load_plan(const Arguments& arguments) {
  std::vector<std::string> urls = arguments.all("--server-url");
  std::ranges::copy(arguments.all("URL"), std::back_inserter(urls));
  if (urls.empty()) reject("name a server, as in: infermeter load http://localhost:8000");
  LoadPlan plan;
  plan.contenders = expand_contenders(
      read_contender_flags(arguments, urls),
      [](const std::string& /*url*/) { return std::vector<Key>{{"*", Key::Type::text, {}}}; });
  plan.cases = read_load_cases(arguments);
  const load::ServerApi& api =
      load::find_api(arguments.last("--api").value_or(arguments.has("--body") ? "raw" : plan.api));
  plan.api = api.name;
  refuse_flags_of_other_apis(arguments, api);
  plan.fields = read_fields(arguments);
  plan.unset = arguments.list("--unset");
  plan.body_file = arguments.last("--body").value_or("");
  plan.prompts = read_prompt_source(arguments, api);
  plan.unique_prompts = arguments.has("--unique-prompts");

  plan.headers = arguments.all("--header");
  plan.key_variable = arguments.last("--api-key-env").value_or("");
  plan.ca_file = arguments.last("--cacert").value_or("");
  const auto read = [&](const char* flag, auto& field, auto parse) {
    if (const auto text = arguments.last(flag)) field = parse(*text, flag);
  };
  const auto at_least = [](std::int64_t least) {
    return [least](const std::string& text, const char* flag) {
      return parse_count(text, flag, least);
    };
  };
  read("--timeout", plan.timeout, parse_duration);
  read("--max-reply-size", plan.reply_limit, parse_size);
  read("--threads", plan.threads, at_least(1));
  read("--requests", plan.requests, at_least(1));
  read("--duration", plan.duration, parse_duration);
  read("--max-time", plan.max_time, parse_duration);
  read("--ci-width", plan.ci_width, parse_percent);
  read("--warmup", plan.warmup, at_least(0));
  read("--arrivals", plan.arrivals, parse_name<Arrivals>);
  if (plan.threads > limits::client_threads)
    reject_at({"--threads"}, "--threads: {} is more than {}", *plan.threads,
              limits::client_threads);
  if (plan.requests > limits::requests)
    reject_at({"--requests"}, "--requests: {} is more than {}", *plan.requests, limits::requests);
  plan.order_seed = read_seed(arguments, "--order-seed", std::random_device{}());
  plan.judging = read_judging(arguments);
  read("--max-error-rate", plan.max_error_rate, parse_share);
  if (plan.max_error_rate > 1)
    reject_at({"--max-error-rate"}, "--max-error-rate: '{}' is more than all",
              *arguments.last("--max-error-rate"));
  // With only a time to go by, the prompts are repeated until the gate is decided.
  plan.until_decided = plan.judging.gates.slowdown && plan.max_time && !plan.requests &&
                       !plan.duration && plan.contenders.size() > 1;
  if (plan.until_decided) plan.duration = plan.max_time;
  plan.objectives = read_objectives(arguments, api);
  plan.image_folder = arguments.last("--save-images").value_or("");
  plan.resume = arguments.has("--resume");
  return plan;
}

}  // namespace infermeter
