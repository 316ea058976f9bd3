#include <filesystem>
#include <random>

#include "app/load/resume.hpp"
#include "app/output_formats.hpp"
#include "base/spelling.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/job.hpp"
#include "cli/server_flags.hpp"
#include "cli/workload_flags.hpp"
#include "compat/flags.hpp"
#include "judge/gates.hpp"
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
  if (arguments.has("--replay") || arguments.has("--find-capacity"))
    return by_concurrency.empty() ? std::vector<LoadCase>{{connections_at_a_rate}} : by_concurrency;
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
  for (const char* flag : {"--prompt-file", "--prompt", "--unique-prompts", "--row-fields"})
    refuse_unless(flag, std::mem_fn(&load::ServerApi::takes_prompts));
  for (const char* flag : {"--model", "--seed"})
    refuse_unless(flag, [](const auto& api) { return api.takes_prompts() || api.takes_tensors; });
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
    fields["model"] = '"' + escape_prompt(*model) + '"';
  if (arguments.has("--no-stream")) fields["stream"] = "false";
  return fields;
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

void read_judged_metric(const Arguments& arguments, const load::ServerApi& api, LoadPlan& plan) {
  plan.names_metric = arguments.has("--metric");
  if (!plan.names_metric) return;
  const std::vector<std::string> names{"latency", "ttft", "tpot", "throughput", "goodput"};
  const std::string& metric = plan.judging.metric = lower(*arguments.last("--metric"));
  if (std::ranges::count(names, metric) == 0) reject_choice("--metric", metric, names);
  if ((metric == "ttft" || metric == "tpot") &&
      (!api.generates_text || arguments.has("--no-stream")))
    reject_at({"--metric"}, "--metric {} needs streamed text", metric);
  if (metric == "goodput" && plan.objectives.empty())
    reject_at({"--metric"}, "--metric goodput needs limits, as in --slo latency=500ms");
  if (plan.judges_a_rate() && percentile_of(plan.judging.statistic)) {
    reject_at({"--statistic"}, "--statistic {} is for times, and {} is one figure for all of a run",
              name_of(plan.judging.statistic), metric);
  }
}

/// Reads everything but the name of the result file.
Plan read_load_plan(const Arguments& arguments) {
  LoadPlan plan;
  read_servers(arguments, plan);
  plan.cases = read_load_cases(arguments);
  if (asks_for_text(arguments)) plan.api = "chat";
  if (arguments.has("--body")) plan.api = "raw";
  const load::ServerApi& api = load::find_api(arguments.last("--api").value_or(plan.api));
  plan.api = api.name;
  refuse_flags_of_other_apis(arguments, api);
  plan.fields = read_fields(arguments);
  plan.unset = arguments.list("--unset");
  plan.body_file = arguments.last("--body").value_or("");
  read_workload_flags(arguments, api, plan);

  plan.headers = arguments.all("--header");
  plan.key_variable = arguments.last("--api-key-env").value_or("");
  plan.ca_file = arguments.last("--cacert").value_or("");
  arguments.read("--timeout", plan.timeout, parse_duration);
  arguments.read("--max-reply-size", plan.reply_limit, parse_size);
  arguments.read("--threads", plan.threads, parse_count, 1);
  arguments.read("--requests", plan.requests, parse_count, 1);
  arguments.read("--duration", plan.duration, parse_duration);
  arguments.read("--max-time", plan.max_time, parse_duration);
  arguments.read("--ci-width", plan.ci_width, parse_percent);
  arguments.read("--warmup", plan.warmup, parse_count, 0);
  arguments.read("--arrivals", plan.arrivals, parse_name<Arrivals>);
  if (plan.threads > limits::client_threads)
    reject_at({"--threads"}, "--threads: {} is more than {}", *plan.threads,
              limits::client_threads);
  if (plan.requests > limits::requests)
    reject_at({"--requests"}, "--requests: {} is more than {}", *plan.requests, limits::requests);
  plan.order_seed = read_seed(arguments, "--order-seed", std::random_device{}());
  plan.judging = read_judging(arguments, Tails::judged);
  arguments.read("--max-error-rate", plan.max_error_rate, parse_share);
  if (plan.max_error_rate > 1)
    reject_at({"--max-error-rate"}, "--max-error-rate: '{}' is more than all",
              *arguments.last("--max-error-rate"));
  // With only a time to go by, the prompts are repeated until the gate is decided.
  plan.until_decided = plan.judging.gates.slowdown && plan.max_time && !plan.requests &&
                       !plan.duration && plan.contenders.size() > 1;
  if (plan.until_decided) plan.duration = plan.max_time;
  plan.objectives = read_objectives(arguments, api);
  read_judged_metric(arguments, api, plan);
  read_capacity_flags(arguments, plan);
  read_answer_flags(arguments, api, plan);
  plan.reads_server_metrics = api.needs_model && !arguments.has("--no-server-metrics");
  for (LoadCase& one : plan.cases) {
    if (one.name.empty()) one.name = "capacity";
  }
  plan.image_folder = arguments.last("--save-images").value_or("");
  plan.resume = arguments.has("--resume");
  return plan;
}

FinishHook prepare_load(Arguments& arguments, Plan& any_plan) {
  auto& plan = std::get<LoadPlan>(any_plan);
  for (const std::string& output : arguments.all("--output")) {
    if (parse_destination(output).format->name == "image-ab") require_image_ab_plan(plan);
  }
  const std::size_t named = arguments.all("--output").size();
  plan.result_file = ensure_result_file(arguments, "load", ".journal");
  return [plan, named_by_us = named < arguments.all("--output").size()](const Result& result,
                                                                        bool saved) {
    if (saved && named_by_us) print_err(fmt::format("saved {}\n", plan.result_file));
    if (has_work_left(result.cases, plan) || (result.complete && !saved)) {
      print_err("to continue, run the same command with --resume\n");
    } else if (std::error_code ignored; result.complete) {
      std::filesystem::remove(journal_path(plan.result_file), ignored);
    }
    return check_error_rates(result.cases, plan.max_error_rate);
  };
}

int execute_load(const Arguments& arguments) {
  return carry_out_together(arguments, read_load_plan(arguments), prepare_load);
}

}  // namespace

Subcommand load_command() {
  const FlagGroup servers{
      "Servers",
      {{"URL", "", "With or without /v1; several are compared", true},
       {"--server-url", "URL", "A URL, as a flag", true},
       {"--api", join(load::api_names(), "|"), "The endpoint (images)"},
       {"--vary", "FIELD=V1,V2", "One contender for each value of a request field", true},
       {"--set", "FIELD=V", "Set a field for all; paths are dotted, values JSON or text", true},
       {"--unset", "FIELD", "Leave a field out", true},
       names_flag(),
       {"-H,--header", "'NAME: VALUE'", "Add a header", true},
       {"--api-key-env", "NAME", "The variable with the key (INFERMETER_API_KEY, OPENAI_API_KEY)"},
       {"--cacert", "FILE", "Trust these certificates instead of the system's"}}};
  const FlagGroup requests{
      "Requests",
      {{"--model", "NAME", "The server's first by default, but for images"},
       {"--seed", "N", "The request's seed (43 for images), or that of kserve's inputs"},
       {"--steps", "N", "images: inference steps (50)"},
       {"--width", "N", "images: (1024)"},
       {"--height", "N", "images: (1024)"},
       {"--guidance-scale", "X", "images: (5.0)"},
       {"--max-tokens", "N", "text: the longest reply (128)"},
       {"--no-stream", "", "text: ask for whole replies"},
       {"--body", "FILE", "raw: POST this to the exact URL; without it, GET"}}};
  const FlagGroup traffic{
      "Load",
      {{"--concurrency", "N[,N]", "Requests in flight, one case each (1)", true},
       {"--rate", "R[,R]", "Requests a second instead, one case each", true},
       {"--arrivals", "poisson|even", "At a fixed rate (poisson)"},
       {"--requests", "N", "For each contender, cycling through the prompts (each once)"},
       {"--duration", "TIME", "Or for this long in each case"},
       {"--warmup", "N", "Requests with other text first (one for each connection)"},
       {"--timeout", "TIME", "For one request (600s)"},
       {"--max-time", "TIME", "Stop a case early after this long"},
       {"--ci-width", "PERCENT", "Stop a case early at this half-width of its interval"},
       {"--threads", "N", "The client's (one for each 256 connections)"},
       {"--max-reply-size", "SIZE", "Larger replies fail (256MiB)"},
       {"--order-seed", "N", "For the order of turns and for arrivals"}}};
  FlagGroup judging = without(judging_flags(), "--statistic");
  judging.flags.insert(judging.flags.begin(), {{"--metric", "latency|ttft|tpot|throughput|goodput",
                                                "What the headline and the gates go by (latency)"},
                                               {"--statistic", "median|mean|p90|p95|p99",
                                                "The figure of a time that is compared (median)"}});
  judging.flags.push_back(
      {"--max-error-rate", "PERCENT", "Exit with 1 if more requests fail (0%)"});
  FlagGroup gates = gate_flags();
  for (Flag& flag : gates.flags) flag.only_from_entry = flag.long_name() == "--require-agreement";
  FlagGroup output = without(output_flags(), "--verbose");
  output.flags.push_back(
      {"--save-images", "DIR", "Keep the images, in a folder for each contender"});
  output.flags.push_back({"--resume", "", "Continue this same command after an interruption"});
  return {"load",
          "Compare inference servers or their settings; the first contender is the baseline",
          {servers, launch_flags(), workload_flags(), requests, traffic, capacity_flags(),
           answer_flags(), judging, gates, output},
          R"(Examples:
  infermeter load http://localhost:8842 --prompt-file prompt.txt --vary use_pe=false,true
  infermeter load http://a:8000 http://b:8000 --api chat --concurrency 1,16 --requests 2000
  infermeter load http://localhost:8000 --api chat --rate 5,10 --duration 1m --slo ttft=200ms
  infermeter load http://a:8000 http://b:8000 --input-tokens 512 --output-tokens 128 --metric ttft
  infermeter load --launch 'llama-server -m {file} --port {port}' --vary file=f16.gguf,q4.gguf \
      --input-tokens 512 --output-tokens 128 --find-capacity --slo ttft=500ms --check-answers
  infermeter load http://localhost:8000 --api kserve --model resnet --batch 1,8 --requests 1000
  infermeter load http://localhost:8080/predict --api raw --body request.json --duration 10s)",
          execute_load,
          read_load_plan,
          {"--api", "--launch", "--vary", "--prompt-file", "--input-tokens", "--output-tokens",
           "--concurrency", "--rate", "--requests", "--duration", "--slo", "--find-capacity",
           "--check-answers", "--output"}};
}

}  // namespace infermeter
