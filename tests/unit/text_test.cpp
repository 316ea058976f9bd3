#include "base/text.hpp"

#include <rapidcheck/gtest.h>

#include "base/secrets.hpp"
#include "base/units.hpp"
#include "formats/suite_file.hpp"
#include "report/render/terminal_text.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

TEST(Text, ListsSplitOutsideQuotesAndBrackets) {
  EXPECT_THAT(split_list(R"(a, [1,2],"x,y",k={"a":1,"b":2},it's)"),
              ElementsAre("a", "[1,2]", R"("x,y")", R"(k={"a":1,"b":2})", "it's"));
  EXPECT_THAT(refusal([] { return split_list("a,[1,2"); }), HasSubstr("unclosed bracket"));
}

TEST(Text, SuggestsOnlyWhatIsNear) {
  const std::vector<std::string> keys{"compile", "threads", "dtype"};
  EXPECT_EQ(nearest("compiel", keys), "compile");
  EXPECT_EQ(nearest("num_threads", keys), "threads");
  EXPECT_EQ(nearest("banana", keys), std::nullopt);
}

TEST(Text, ASuiteMayBeCopiedFromAWebPage) {
  const SuiteFile suite = parse_suite(
      "```toml\nversion = '1' # it's\n[[load]]\nprompt\u00A0= '''a'\u00A0b'''\u00A0\n```\n", "s");
  EXPECT_THAT(suite.entries.at(0).fields.at(0).values, ElementsAre("a'\u00A0b"));
  EXPECT_EQ(suite.entries.at(0).line, 3);
}

TEST(Units, ParsesDurationsAndPercentages) {
  EXPECT_DOUBLE_EQ(parse_duration("250ms", "x").count(), 0.25);
  EXPECT_DOUBLE_EQ(parse_duration("2", "x").count(), 2);
  EXPECT_DOUBLE_EQ(parse_duration("1.5m", "x").count(), 90);
  EXPECT_DOUBLE_EQ(parse_duration("5e-324us", "x").count(), 1e-9);
  EXPECT_DOUBLE_EQ(parse_percent("0.5%", "x"), 0.005);
  for (const char* bad : {"", "0", "-1s", "nan", "1e400", "10 parsecs", "ms"}) {
    EXPECT_THAT(refusal([&] { return parse_duration(bad, "--max-time"); }),
                HasSubstr("--max-time"));
  }
  EXPECT_THAT(refusal([] { return parse_percent("0.5", "--ci-width"); }), HasSubstr("0.5%"));
}

TEST(Units, FormatsThreeDigits) {
  EXPECT_EQ(format_duration(Seconds{0.00281}), "2.81 ms");
  EXPECT_EQ(format_duration(Seconds{0.00099996}), "1.00 ms");
  EXPECT_EQ(format_duration(Seconds{52e-9}), "52.0 ns");
  EXPECT_EQ(format_quantity(1234567.8), "1,234,568");
  EXPECT_EQ(format_bytes(3 << 20), "3.00 MiB");
}

TEST(Secrets, MasksCredentialsButNotSettings) {
  const std::vector<std::string> command{"m.py:M@init.token=hf_abcdef,init.class_token=false",
                                         "arg.max_tokens=4096", "http://me:hunter22@localhost/v1"};
  EXPECT_EQ(Secrets(command).scrub(join(command, " ")),
            "m.py:M@init.token=***,init.class_token=false arg.max_tokens=4096 "
            "http://me:***@localhost/v1");
}

TEST(Secrets, AreFoundInJsonQueriesAndHeaders) {
  const std::vector<std::string> command{R"(x={"api_key": "first-one"})",
                                         "http://h/?sig=second&v=2024", "-H", "X-Job: load"};
  EXPECT_EQ(Secrets(command).scrub("first-one second 2024 load"), "*** *** 2024 load");
}

TEST(TerminalText, KeepsControlCharactersOut) {
  EXPECT_EQ(printable("a\x1b[2Jb\n\xff"), "a\uFFFD[2Jb \uFFFD");
  EXPECT_EQ(display_width("模型a"), 5);
}

RC_GTEST_PROP(TerminalText, WrappedTextFits, (const std::string& text)) {
  for (const std::string& line : split(wrap("note: ", text, 40), '\n'))
    RC_ASSERT(display_width(line) <= 40U);
}

}  // namespace
}  // namespace infermeter
