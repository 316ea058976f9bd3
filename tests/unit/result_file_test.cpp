#include "formats/result_file.hpp"

#include <filesystem>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "report/render/terminal.hpp"
#include "report/render/terminal_text.hpp"
#include "support.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

TEST(ResultFile, EveryReleasedFixtureOpensWholeAndFitsAHundredColumns) {
  int fixtures = 0;
  for (const auto& file : std::filesystem::directory_iterator(FIXTURES)) {
    if (!file.path().filename().string().starts_with("result-v")) continue;
    ++fixtures;
    const std::string text = read_or_empty(file.path());
    const Result result = parse_result(text, file.path());
    for (const auto& change : nlohmann::json::diff(nlohmann::json::parse(text),
                                                   nlohmann::json::parse(format_result(result)))) {
      EXPECT_EQ(change["op"], "add") << file.path() << change;
    }
    for (const std::string& line : split(render_tables(result) + render_warnings(result), '\n')) {
      EXPECT_LE(display_width(line), 100) << line;
    }
  }
  EXPECT_GT(fixtures, 0);
}

TEST(ResultFile, OtherFilesAreRefused) {
  const auto message = [](const std::string& text) {
    return refusal([&] { return parse_result(text, "r.json"); });
  };
  EXPECT_THAT(message(R"({"format": "infermeter", "version": 1, "cas)"), HasSubstr("cut short"));
  EXPECT_THAT(message("[1]"), HasSubstr("not an infermeter result"));
  EXPECT_THAT(message(R"({"format": "infermeter", "version": 99})"), HasSubstr("upgrade"));
  EXPECT_THAT(message(std::string(100'000, '[')), HasSubstr("too deeply"));
}

}  // namespace
}  // namespace infermeter
