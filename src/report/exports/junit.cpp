#include <algorithm>

#include "base/error.hpp"
#include "base/spelling.hpp"
#include "report/phrases.hpp"
#include "report/render/markup.hpp"
#include "report/sources.hpp"

namespace infermeter {
namespace {

struct JunitTest {
  std::string group;
  std::string name;
  std::string_view
      outcome;  ///< This names the element that says why it did not pass, if it did not.
  std::string message;
  Seconds time{};
};

JunitTest row_test(const CaseResult& one, const ContenderResult& row) {
  JunitTest test{one.name, row.name, "", "", one.measuring_time / one.contenders.size()};
  std::vector<std::string> findings;
  for (const MetricInfo& info : metrics_of(row)) {
    // Latency stands for all the times, and a metric in any other unit has a finding of its own.
    std::optional<double> level;
    if (info.is_latency()) level = judged_latency(one, row);
    if (!info.is_time()) level = judged_figure(one, row, std::string(info.name));
    if (!level) continue;
    findings.push_back(fmt::format("{} {} {}", name_of(info.statistic(judged_statistic(one))),
                                   info.name, format_figure(info.unit, *level)));
  }
  for (const Comparison& comparison : one.comparisons) {
    if (comparison.contender != row.name) continue;
    findings.push_back(fmt::format("{} against {}: {}", comparison.metric, comparison.baseline,
                                   describe_speedup(comparison)));
    if (speaks_for_outputs(comparison) && (comparison.outputs || comparison.not_compared))
      findings.push_back("outputs " + describe_outputs(comparison));
    if (speaks_for_outputs(comparison) && comparison.outputs && comparison.outputs->accuracy)
      findings.push_back("accuracy " + describe_accuracy(*comparison.outputs));
  }
  if (row.requests) {
    for (const FailureCount& failure : row.requests->failures)
      findings.push_back(describe_failure(failure));
  }
  test.message = join(findings, "; ");
  if (row.status == Status::failed) {
    test.outcome = "error";
    test.message = row.error.value_or("it could not be measured");
  } else if (row.soak && row.soak->changed_passes > 0 && !one.gates) {
    // Where a result has gates, one of them says this.
    test.outcome = "failure";
    test.message =
        fmt::format("{} passes gave another result than the first", row.soak->changed_passes);
  } else if (row.status == Status::interrupted) {
    test.outcome = "skipped";
    test.message = "unfinished" + (findings.empty() ? "" : "; " + test.message);
  }
  return test;
}

std::vector<JunitTest> tests_of(const Result& result) {
  std::vector<JunitTest> tests;
  // A partial result is an error, so that a run which was killed cannot show as green.
  if (!result.complete) tests.push_back({"infermeter", "complete", "error", partial_notice});
  for (const CaseResult& one : result.cases) {
    for (const ContenderResult& row : one.contenders) tests.push_back(row_test(one, row));
    if (!one.gates) continue;
    for (const GateResult& gate : *one.gates) {
      const char* outcome = gate.outcome == Outcome::fail        ? "failure"
                            : gate.outcome == Outcome::undecided ? "skipped"
                                                                 : "";
      tests.push_back(
          {one.name, std::string(trim(gate.contender + " " + gate.gate)), outcome, gate.message});
    }
  }
  return tests;
}

std::string junit_totals(const std::vector<JunitTest>& tests) {
  const auto with = [&](std::string_view outcome) {
    return std::ranges::count(tests, outcome, &JunitTest::outcome);
  };
  Seconds time{};
  for (const JunitTest& test : tests) time += test.time;
  return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")",
                     tests.size(), with("failure"), with("error"), with("skipped"), time.count());
}

std::string junit_case(const JunitTest& test, const std::string& prefix) {
  const std::string message = escape_xml(test.message);
  return fmt::format(
      "    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">\n      {}\n    </testcase>\n",
      escape_xml(prefix + test.group), escape_xml(test.name), test.time.count(),
      test.outcome.empty() ? fmt::format("<system-out>{}</system-out>", message)
                           : fmt::format(R"(<{0} message="{1}">{1}</{0}>)", test.outcome, message));
}

}  // namespace

std::string render_junit(Sources sources) {
  std::vector<JunitTest> all;
  std::string suites;
  for (const auto& [label, result] : sources) {
    const std::vector<JunitTest> tests = tests_of(*result);
    all.insert(all.end(), tests.begin(), tests.end());
    // Readers join tests by class and name, whichever suite they are in.
    const bool several = sources.size() > 1;
    suites += fmt::format("  <testsuite name=\"{}\" {}>\n    <properties>\n",
                          escape_xml(several ? label : "infermeter"), junit_totals(tests));
    Facts facts = environment_facts(*result);
    facts.emplace_back("command", command_text(*result));
    facts.emplace_back("complete", result->complete ? "true" : "false");
    for (const auto& [name, value] : facts) {
      suites += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", escape_xml(name),
                            escape_xml(value));
    }
    suites += "    </properties>\n";
    for (const JunitTest& test : tests) suites += junit_case(test, several ? label + ": " : "");
    std::string notes;
    for (const SharedWarning& shared : gather_warnings(*result))
      notes += escape_xml(shared.sentence() + " [" + shared.warning->code.word() + "]") + '\n';
    if (!notes.empty()) suites += "    <system-err>" + notes + "</system-err>\n";
    suites += "  </testsuite>\n";
  }
  if (all.empty()) reject("junit holds a test for each contender, and there is none");
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"infermeter\" "
      "{}>\n{}</testsuites>\n",
      junit_totals(all), suites);
}

}  // namespace infermeter
