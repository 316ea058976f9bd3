#include "cli/common_flags.hpp"

#include <algorithm>
#include <random>

#include "base/spelling.hpp"
#include "judge/agreement/rules.hpp"

namespace infermeter {

std::vector<Flag> contender_flags() {
  return {{"--vary", "KEY=V1,V2", "One contender for each value; repeat it for a product", true},
          {"--set", "KEY=V", "Set a key for all contenders; TARGET@KEY=V sets it for one", true},
          names_flag()};
}

Flag names_flag() { return {"--names", "NAME,NAME", "Call the contenders this, in order", true}; }

ContenderFlags read_contender_flags(const Arguments& arguments, std::vector<std::string> targets) {
  return {std::move(targets), arguments.all("--vary"), arguments.all("--set")};
}

FlagGroup schedule_flags() {
  return {
      "Measuring",
      {{"--warmup", "N", "Calls after the first and before timing (default: until stable)"},
       {"--iterations", "N", "An exact count of timed calls for each contender"},
       {"--ci-width", "PERCENT",
        "Measure until the interval has this half-width (default: until the verdict is plain)"},
       {"--max-time", "TIME", "Or after this much measuring (10s)"},
       {"--repeats", "N", "Sets of fresh workers (default: as many as the verdict needs)"},
       {"--no-interleave", "", "Load one contender at a time; comparisons are unpaired"},
       {"--no-fork", "", "Start every PyTorch worker afresh, which takes seconds"},
       {"--no-trace", "", "Leave out kernel times and forks, so that another profiler can attach"},
       {"--timeout", "TIME", "For one call (10m); a bare number is seconds"},
       {"--load-timeout", "TIME", "For loading and compiling (30m)"},
       {"--order-seed", "N", "For the order of turns (default: random, and recorded)"}}};
}

void read_worker_flags(const Arguments& arguments, WorkerPlan& plan) {
  plan.device = arguments.last("--device").value_or("auto");
  plan.python = arguments.last("--python").value_or("");
  plan.seed = read_seed(arguments, "--seed", 0);
  plan.judging = read_judging(arguments);
  arguments.read("--agree", plan.judging.agree, parse_rule);
  Schedule& schedule = plan.schedule;
  arguments.read("--warmup", schedule.warmup, parse_count, 0);
  arguments.read("--iterations", schedule.iterations, parse_count, 1);
  arguments.read("--repeats", schedule.repeats, parse_count, 1);
  arguments.read("--max-time", schedule.max_time, parse_duration);
  arguments.read("--timeout", schedule.timeout, parse_duration);
  arguments.read("--load-timeout", schedule.load_timeout, parse_duration);
  arguments.read("--ci-width", schedule.ci_width, parse_percent);
  schedule.ci_width_is_typed = arguments.has("--ci-width");
  schedule.max_time_is_strict = arguments.has("--max-time");
  schedule.trace = !arguments.has("--no-trace");
  // Profilers follow a program that is started, but seldom a fork.
  schedule.fork = schedule.trace && !arguments.has("--no-fork");
  schedule.interleave = !arguments.has("--no-interleave");
  // Someone who types only --timeout expects it to catch a first call that hangs. Lazy set-up gets
  // a few seconds all the same.
  const bool only_call_timeout = arguments.has("--timeout") && !arguments.has("--load-timeout");
  schedule.first_call_timeout =
      only_call_timeout ? std::max(schedule.timeout, Seconds{5}) : schedule.load_timeout;
  schedule.order_seed = read_seed(arguments, "--order-seed", std::random_device{}());
}

FlagGroup judging_flags() {
  return {"Judging",
          {{"--statistic", "median|mean", "What is compared in each round (median)"},
           {"--threshold", "PERCENT", "Differences within this count as the same (1%)"}}};
}

Judging read_judging(const Arguments& arguments, Tails tails) {
  Judging judging;
  arguments.read("--statistic", judging.statistic, parse_name<Statistic>);
  if (tails == Tails::refused && percentile_of(judging.statistic)) {
    reject_at(
        {"--statistic"},
        "--statistic {0} is for load; use median or mean, or set a limit with --assert '{0}<20ms'",
        name_of(judging.statistic));
  }
  arguments.read("--threshold", judging.threshold, parse_percent);
  arguments.read("--tolerance", judging.tolerance, parse_share);
  arguments.read("--min-agreement", judging.min_agreement, parse_share);
  if (const auto share = judging.min_agreement; share && (*share <= 0 || *share > 1)) {
    reject_value("--min-agreement", *arguments.last("--min-agreement"),
                 "is not a share above 0% and up to 100%, such as 98%");
  }
  Gates& gates = judging.gates;
  arguments.read("--fail-if-slower", gates.slowdown, parse_percent);
  gates.conclusive = arguments.has("--fail-if-inconclusive");
  gates.agreement = arguments.has("--require-agreement");
  for (const std::string& text : arguments.list("--assert"))
    gates.assertions.push_back(blaming({"--assert"}, [&] { return parse_assertion(text); }));
  return judging;
}

FlagGroup gate_flags() {
  return {
      "Gates (exit status 3)",
      {{"--fail-if-slower", "PERCENT", "Fail if a contender is surely slower by more than this"},
       {"--fail-if-inconclusive", "",
        "Fail if --fail-if-slower is undecided or, without it, any verdict is"},
       {"--require-agreement", "", "Fail unless all outputs agree with the baseline's"},
       {"--assert", "LIMIT", "Such as 'p95<20ms', 'ttft.p99<1s' or 'throughput>100'", true}}};
}

FlagGroup output_flags() {
  return {
      "Output",
      {{"-o,--output", "[FORMAT:]FILE", "Save the result; the extension picks the format", true},
       {"-q,--quiet", "", "Print the tables and errors only"},
       {"-v,--verbose", "", "Show what models print, and their tracebacks"}}};
}

FlagGroup without(FlagGroup group, const std::string& long_name) {
  std::erase_if(group.flags, [&](const Flag& flag) { return flag.long_name() == long_name; });
  return group;
}

Flag python_flag() {
  return {"--python", "PATH", "The Python environment whose runtimes are used"};
}

std::uint64_t read_seed(const Arguments& arguments, const std::string& flag,
                        std::uint64_t fallback) {
  const auto text = arguments.last(flag);
  return text ? static_cast<std::uint64_t>(parse_count(*text, flag, 0)) : fallback;
}

}  // namespace infermeter
