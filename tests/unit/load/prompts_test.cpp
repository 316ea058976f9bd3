#include "formats/prompts.hpp"

#include "base/text.hpp"
#include "formats/text_file.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

using namespace std::string_literals;

std::string prompts_of(const PromptSource& source, const std::string& bytes) {
  return join(parse_prompts(bytes, source).texts, "|");
}

std::string notes_on(const PromptSource& source, const std::string& bytes) {
  return join(parse_prompts(bytes, source).notes, "\n");
}

std::string refusal_of(const PromptSource& source, const std::string& bytes) {
  return refusal([&] { return parse_prompts(bytes, source); });
}

std::string as_utf16(std::string_view ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

TEST(Prompts, AStrayQuoteSwallowsNoRows) {
  for (const char* end : {"a 12\" record\tx\n", "a record, 12\"\tx\n", "a dog\tx\n"}) {
    EXPECT_THAT(refusal_of({"p.tsv"}, "prompt\tkind\n\"a sign\tx\na cat\tx\n"s + end),
                HasSubstr("line 2: a quote"));
  }
  EXPECT_EQ(prompts_of({"p.csv"}, "id,prompt\n1,\"Open\" on a sign\n2,a 12\" record\n"),
            "\"Open\" on a sign|a 12\" record");
  const std::string two_lines = "id,prompt\n1,\"a \"\"cat\"\"\nasleep,warm\"\n2,a dog\n";
  EXPECT_EQ(prompts_of({"p.csv"}, two_lines), "a \"cat\"\nasleep,warm|a dog");
  EXPECT_THAT(notes_on({"p.csv"}, two_lines), HasSubstr("line 2: quotes join"));
}

TEST(Prompts, OddRowsAreNamed) {
  EXPECT_THAT(notes_on({"p.csv"}, "id,prompt\n1,a\nb\n3,\n4,c\n"),
              HasSubstr("line 3 and 1 more: left out"));
  EXPECT_THAT(notes_on({"p.csv"}, "id,prompt,kind\n1,a,x\nb,y\n"), HasSubstr("line 3: fewer"));
  EXPECT_EQ(notes_on({"p.csv"}, "id,prompt,\n1,a\n\n,,\n"), "");
  EXPECT_THAT(notes_on({"p.json"}, R"(["a", " "])"), HasSubstr("item 2: left out"));
}

TEST(Prompts, TheHeaderIsNeitherATitleNorData) {
  EXPECT_EQ(prompts_of({"p.csv"}, "Prompt,,\nid,prompt,kind\n1,a,x\n2,b,y\n"), "a|b");
  EXPECT_EQ(prompts_of({"p.csv"}, "Prompt\n\nid;prompt\n1;a\n"), "a");
  EXPECT_EQ(prompts_of({"p.csv"}, ",prompt,kind\n0,a,prompt\n1,b,x\n"), "a|b");
}

TEST(Prompts, OneColumnMayHaveAnyHeading) {
  EXPECT_EQ(prompts_of({"p.csv"}, "提示词\n猫\n狗\n"), "猫|狗");
  EXPECT_THAT(notes_on({"p.csv"}, "a cat\na dog\n"), HasSubstr("line 1: taken for the heading"));
  EXPECT_EQ(prompts_of({"p.csv"}, "prompt\na cat, asleep\n"), "a cat, asleep");
  EXPECT_THAT(refusal_of({"p.csv"}, "Title\nid;text\n1;a\n"), HasSubstr("--prompt-column"));
}

TEST(Prompts, UnicodeTextIsATable) {
  EXPECT_EQ(prompts_of({"p.txt"}, as_utf16("id\tprompt\r\n1\t\"a, b\"\r\n2\tc\r\n")), "a, b|c");
  EXPECT_EQ(prompts_of({"p.txt"}, as_utf16("prompt\r\na\r\n")), "a");
  EXPECT_THAT(refusal_of({"p.txt"}, as_utf16("id\ttext\r\n1\ta\r\n")),
              HasSubstr("--prompt-column"));
  EXPECT_EQ(prompts_of({"p.txt"}, "a\tb\n\"c\n"), "a\tb|\"c");
}

TEST(Prompts, JsonFieldsMayBeNested) {
  const std::string record = R"({"a.b": "flat", "a": {"b": "deep"}, "m": [{"Text": "first"}]})";
  EXPECT_EQ(prompts_of({"p.jsonl", "", "a.b"}, record), "flat");
  EXPECT_EQ(prompts_of({"p.jsonl", "", "m.0.text"}, record), "first");
  EXPECT_THAT(refusal_of({"p.jsonl", "", "m.1.text"}, record), HasSubstr("line 1"));
}

TEST(Prompts, LooseJsonKeepsItsText) {
  EXPECT_EQ(prompts_of({"p.json"}, "// x\n[{\"prompt\": \"NaN \\\" // ,]\", \"w\": -Infinity,},]"),
            "NaN \" // ,]");
  EXPECT_THAT(refusal_of({"p.jsonl"}, R"({"prompt": NaN})"), HasSubstr("no text"));
}

TEST(Prompts, APipeGoesByItsContent) {
  for (const char* text : {"a\n", "{\"prompt\": \"a\"}\n", "[\"a\"]", "id,prompt\n1,a\n"})
    EXPECT_EQ(prompts_of({"/dev/stdin"}, text), "a");
  EXPECT_EQ(prompts_of({"/dev/stdin"}, "[INST] a\n"), "[INST] a");
}

TEST(Prompts, GzipIsUnpackedWithinALimit) {
  const std::string letter = "\x1F\x8B\x08\0\0\0\0\0\x02\x03\x4B\x04\0\x43\xBE\xB7\xE8\x01\0\0\0"s;
  EXPECT_EQ(prompts_of({"p.txt.gz"}, letter + letter), "aa");
  EXPECT_THAT(refusal_of({"p.gz"}, letter.substr(0, 15)), HasSubstr("cut short"));
  const std::string many =
      "\x1F\x8B\x08\0\0\0\0\0\x02\x03\x4B\x4C\xA4\x3D\x00\x00\x64\x7A\x70\xAF\x64\x00\x00\x00"s;
  EXPECT_THAT(refusal([&] { return unpack_gzip(many, 99, "p.gz"); }), HasSubstr("unpacks to more"));
}

TEST(Prompts, AGuessedEncodingIsNamed) {
  const std::vector<std::pair<std::string, std::string>> files{
      {"海辺を歩く犬の写真です",
       "\x8A\x43\x95\xD3\x82\xF0\x95\xE0\x82\xAD\x8C\xA2\x82\xCC\x8E\xCA\x90\x5E\x82\xC5\x82\xB7"},
      {"바다 위를 나는 새", "\xB9\xD9\xB4\xD9\x20\xC0\xA7\xB8\xA6\x20\xB3\xAA\xB4\xC2\x20\xBB\xF5"},
      {"Straße", "\x53\x74\x72\x61\xDF\x65"},
      {"中文", "\xD6\xD0\xCE\xC4"},
      {"蝴蝶", "\xBA\xFB\xB5\xFB"},
      {"赛博朋克", "\xC8\xFC\xB2\xA9\xC5\xF3\xBF\xCB"}};
  for (const auto& [text, bytes] : files) {
    EXPECT_EQ(prompts_of({"p.txt"}, bytes), text);
    EXPECT_THAT(notes_on({"p.txt"}, bytes), HasSubstr("--encoding"));
  }
  EXPECT_EQ(notes_on({"p.txt"}, "猫"), "");
}

TEST(Prompts, EncodingsTakePythonsSpellings) {
  for (const char* name : {"latin-1", "latin_1", "iso8859_15", "cp1252", "cp1258"})
    EXPECT_EQ(prompts_of({"p.txt", name}, "\xE9"), "é");
  EXPECT_EQ(prompts_of({"p.txt", "utf-8-sig"}, "\xEF\xBB\xBFz"), "z");
  EXPECT_EQ(prompts_of({"p.txt", "utf_16_le"}, "a\0"s), "a");
  EXPECT_EQ(prompts_of({"p.txt", "shift_jis"}, "a\\~"), "a\\~");
  EXPECT_THAT(refusal_of({"p.txt", "klingon"}, "a"), HasSubstr("unknown encoding"));
}

}  // namespace
}  // namespace infermeter
