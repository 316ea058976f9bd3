#include <filesystem>

#include "app/load/resume.hpp"
#include "app/output_formats.hpp"
#include "cli/command.hpp"
#include "cli/commands/load_plan.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/ranks.hpp"
#include "cli/result_name.hpp"
#include "compat/export_image_ab.hpp"
#include "judge/gates.hpp"
#include "load/apis/api.hpp"

namespace infermeter {
namespace {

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
       {"--server-url", "URL", "The same, as a flag", true},
       {"--api", join(load::api_names(), "|"), "The endpoint (images)"},
       {"--vary", "FIELD=V1,V2", "One contender for each value of a request field", true},
       {"--set", "FIELD=V", "Set a field for all; paths are dotted, values JSON or text", true},
       {"--unset", "FIELD", "Leave a field out", true},
       {"-H,--header", "'NAME: VALUE'", "Add a header", true},
       {"--api-key-env", "NAME", "The variable with the key (INFERMETER_API_KEY, OPENAI_API_KEY)"},
       {"--cacert", "FILE", "Trust these certificates instead of the system's"}}};
  const FlagGroup requests{
      "Requests",
      {{"--prompt-file", "FILE", "One prompt a line, or .jsonl, .json or .csv (prompt.txt)"},
       {"--prompt", "TEXT", "A prompt", true},
       {"--prompt-column", "NAME", "The column or field that holds the prompt (prompt)"},
       {"--encoding", "NAME", "Of the prompt file (detected)"},
       {"--unique-prompts", "", "Start each prompt with its own number, to defeat prefix caches"},
       {"--model", "NAME", "For text, the server's first by default"},
       {"--seed", "N", "The request's seed (43 for images)"},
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
  FlagGroup judging = judging_flags();
  judging.flags.push_back({"--slo", "METRIC=TIME[,...]",
                           "Report goodput within limits on latency, ttft and tpot", true});
  judging.flags.push_back(
      {"--max-error-rate", "PERCENT", "Exit with 1 if more requests fail (0%)"});
  // Replies are checked, but not compared.
  const FlagGroup gates = without(gate_flags(), "--require-agreement");
  FlagGroup output = without(output_flags(), "--verbose");
  output.flags.push_back(
      {"--save-images", "DIR", "Keep the images, in a folder for each contender"});
  output.flags.push_back({"--resume", "", "Continue this same command after an interruption"});
  return {"load",
          "Compare inference servers or their settings; the first contender is the baseline",
          {servers, requests, traffic, judging, gates, output},
          R"(Examples:
  infermeter load http://localhost:8842 --prompt-file prompt.txt --vary use_pe=false,true
  infermeter load http://a:8000 http://b:8000 --api chat --concurrency 1,16 --requests 2000
  infermeter load http://localhost:8000 --api chat --rate 5,10 --duration 1m --slo ttft=200ms
  infermeter load http://localhost:8080/predict --api raw --body request.json --duration 10s)",
          execute_load,
          [](const Arguments& arguments) -> Plan { return read_load_plan(arguments); }};
}

}  // namespace infermeter
