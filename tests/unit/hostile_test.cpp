// Tests inputs at the edges of what the parsers take, and past the limits.
#include <filesystem>

#include "base/limits.hpp"
#include "base/secrets.hpp"
#include "compat/imports.hpp"
#include "formats/npy.hpp"
#include "formats/prompts.hpp"
#include "load/apis/base64.hpp"
#include "load/journal/load_state.hpp"
#include "plan/cases.hpp"
#include "plan/contenders.hpp"
#include "support.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

std::string repeated(std::string_view part, std::size_t times) {
  std::string text;
  for (std::size_t i = 0; i < times; ++i) text += part;
  return text;
}

load::Reply reply_in_one_read(load::ReplyReader& reader, const std::string& body) {
  load::Reply reply;
  reader.begin();
  reader.feed(body, 1s, reply);
  reader.finish(reply);
  return reply;
}

TEST(Hostile, Base64OfEveryLengthAroundItsBlocks) {
  for (std::size_t size = 0; size < 700; ++size)
    ASSERT_EQ(load::count_base64_digits(std::string(size, 'A')), size);
}

TEST(Hostile, AMalformedEscapeIsNoDigit) {
  using namespace std::string_literals;
  const std::string png = load::encode_base64("\x89PNG\r\n\x1A\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1"s);
  const auto reads = [&](const std::string& escape) {
    const std::string body = R"({"data":[{"b64_json":")" + png + "AAA" + escape + R"("}]})";
    return reply_in_one_read(*load::read_images({}), body).ok();
  };
  EXPECT_TRUE(reads("\\u0041"));
  EXPECT_FALSE(reads("\\u41zz"));
}

TEST(Hostile, ALongReplyThatWasNotStreamedSaysSo) {
  const std::string body = R"({"choices":[{"text":")" + std::string(5000, 'a') + R"("}]})";
  EXPECT_THAT(reply_in_one_read(*load::read_text(true), body).message, HasSubstr("--no-stream"));
}

TEST(Hostile, AJournalsNumbersNeitherOverflowNorTakeMemory) {
  const std::string path = fmt::format("{}/journal-{}", testing::TempDir(), ::getpid());
  LoadPlan plan;
  plan.cases.resize(1);
  const auto resume = [&](const char* number, const char* round, const char* extras = "") {
    write_atomically(
        path, fmt::format("h\nR\t0\t0\t{}\t{}\t0\t1\t0\t9\t9\t9{}\n", number, round, extras));
    load::LoadState state(plan, std::vector<ContenderResult>(1));
    state.resume(path, std::array{std::string()});
    return state.earlier[0].done[0];
  };
  const load::RequestNumbers done = resume("999999999999", "0");
  EXPECT_TRUE(done.has(999'999'999'999) && !done.has(999'999'999'998) && !done.has(0));
  EXPECT_THAT(refusal([&] { return resume("0", "9223372036854775807"); }), HasSubstr("line 2"));
  EXPECT_THAT(refusal([&] { return resume("0", "0", "\t\t9223372036854775807\t\t\t\t\t\t\t"); }),
              HasSubstr("line 2"));
  plan.requests = 10;
  EXPECT_THAT(refusal([&] { return resume("10", "0"); }), HasSubstr("damaged"));
  std::filesystem::remove(path);
}

TEST(Hostile, ANumberedNameIsNotTakenTwice) {
  const auto plans = expand_contenders({{"a", "a", "a #2"}},
                                       [](const std::string&) { return std::vector<Key>{}; });
  EXPECT_NE(plans.at(1).name, plans.at(2).name);
}

TEST(Limits, RefusalsNameTheLimit) {
  const auto prompts = [](const std::string& name, const std::string& text) {
    return refusal([&] { return parse_prompts(text, {name}); });
  };
  EXPECT_THAT(prompts("p.csv", "prompt\na" + std::string(limits::csv_columns, ',')),
              HasSubstr("line 2: more than 16384 cells"));
  EXPECT_THAT(prompts("p.json", "{" + repeated(R"("":1,)", limits::json_members + 1)),
              HasSubstr("more than 10000 members"));
  EXPECT_THAT(refusal([] { return expand_cases({{"1" + repeated(",1", limits::cases)}}); }),
              HasSubstr("more than 10000 cases"));
  EXPECT_THAT(refusal([] { return expand_cases({std::vector<std::string>(1001, "1")}); }),
              HasSubstr("more than 1000 inputs"));
  EXPECT_THAT(refusal([] { return parse_npy("\x93NUMPY\x02\x01\xFF\xFF\xFF\x7F{}", "x.npy"); }),
              HasSubstr("damaged .npy header"));
}

TEST(Limits, AHugeFileIsRefusedUnread) {
  const std::string path = fmt::format("{}/huge-{}", testing::TempDir(), ::getpid());
  write_atomically(path, "{");
  std::filesystem::resize_file(path,
                               std::max(limits::result_file_bytes, limits::prompt_file_bytes) + 1);
  EXPECT_THAT(
      refusal([&] { return import_result(MappedFile(path, "it").bytes(), path, script_formats); }),
      HasSubstr("larger than 1.00 GiB"));
  EXPECT_THAT(refusal([&] { return read_prompts({path}); }), HasSubstr("larger than 1.00 GiB"));
  std::filesystem::remove(path);
}

TEST(Limits, ACredentialIsFoundAtTheEndOfALongArgument) {
  const std::array arguments{repeated("a=b,", 2000) + repeated("x", 100) + "token=hunter22,y=1"};
  EXPECT_THAT(Secrets(arguments).scrub(arguments[0]), testing::EndsWith("token=***,y=1"));
}

}  // namespace
}  // namespace infermeter
