// These tests read conversations and traces, and look at the bodies that they become.
#include "formats/prompts.hpp"
#include "formats/trace_file.hpp"
#include "load/apis/body_template.hpp"
#include "support.hpp"

namespace infermeter::load {
namespace {

/// Gives each row as the texts of its messages, with a bar after each turn.
std::string outline_of_rows(std::string_view bytes, std::optional<std::int64_t> turns = {}) {
  std::vector<std::string> rows;
  for (const PromptRow& row : parse_prompts(bytes, {.file = "c.json", .turns = turns}).rows) {
    std::string& text = rows.emplace_back();
    for (std::size_t i = 0; i < row.messages.size(); ++i) {
      text += row.messages[i].form == ChatMessage::Form::unrecorded ? "?" : row.messages[i].content;
      if (std::ranges::count(row.turns, i + 1, &ChatTurn::messages) > 0) text += '|';
    }
  }
  return join(rows, " ");
}

constexpr std::string_view share_gpt = R"([
  {"id": 1, "conversations": []},
  {"conversations": [{"from": "gpt", "value": "x"}, {"from": "human", "value": "a"},
                     {"from": "gpt", "value": "12345678"}, {"from": "human", "value": "c"},
                     {"from": "gpt", "value": "d"}]},
  {"conversations": [{"from": "gpt", "value": "x"}]},  // a comment with a "quote
  {"conversations": [{"from": "system", "value": "s"}, {"from": "human", "value": "]\\"},]},
])";

TEST(Conversations, ShareGptGivesItsFirstTurnsAndCountsTheEmptyOnes) {
  EXPECT_EQ(outline_of_rows(share_gpt), R"(a| s]\\|)");
  EXPECT_EQ(outline_of_rows(share_gpt, 5), R"(a|12345678c| s]\\|)");
  const Prompts prompts = parse_prompts(share_gpt, {"c.json"});
  EXPECT_EQ(prompts.rows[0].turns[0].reply_tokens, 2);
  EXPECT_EQ(prompts.rows[1].place, "line 7");
  EXPECT_THAT(prompts.notes, ElementsAre(HasSubstr("skipped 2 empty conversations, from line 2")));
}

TEST(Conversations, MessagesAreOneRequestUnlessTurnsAreAskedFor) {
  const char* line =
      R"({"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"},
      {"role": "user", "content": "c"}, {"role": "assistant", "content": "d"}]})";
  EXPECT_EQ(outline_of_rows(line), "abc|");
  EXPECT_EQ(outline_of_rows(line, 1), "a|");
  EXPECT_EQ(outline_of_rows(line, 9), "a|bc|");
  EXPECT_EQ(outline_of_rows(R"({"turns": ["a", "b"]})"), "a|");
  EXPECT_EQ(outline_of_rows(R"({"turns": ["a", "b"]})", 2), "a|?b|");
}

TEST(Conversations, ARowWithAPromptStaysPlain) {
  const Prompts prompts =
      parse_prompts(R"({"prompt": "a", "messages": [], "max_tokens": 3})", {"c.jsonl"});
  EXPECT_THAT(prompts.texts, ElementsAre("a"));
  EXPECT_THAT(prompts.notes, ElementsAre(HasSubstr("--row-fields max_tokens")));
}

TEST(Conversations, ABadRowIsNamedByItsLine) {
  const std::string good = "{\"turns\": [\"a\"]}\n\n";
  for (const auto& [row, words] :
       {std::pair{R"({"turns": [1]})", "not text"},
        {R"({"messages": [{"content": "a"}]})", "no 'role'"},
        {R"({"conversations": [{"from": "cat", "value": "a"}]})", "unknown role 'cat'"},
        {R"({"messages": [{"role": "user", "content": 5}]})", "no text"},
        {R"({"messages": [{"role": "user", "content": "a"}], "max_tokens": -1})", "whole number"},
        {R"({"url": "/v1/embeddings", "body": {"input": "a"}})", "/v1/embeddings"},
        {R"({"turns": ["a")", "cut short"},
        {R"({"text": "a"})", "no 'messages'"}}) {
    EXPECT_THAT(refusal([&, text = row] { return parse_prompts(good + text, {"c.jsonl"}); }),
                testing::AllOf(HasSubstr("'c.jsonl', line 3"), HasSubstr(words)));
  }
  EXPECT_THAT(refusal([] { return parse_prompts(R"([{"turns": ["a"]},)", {"c.json"}); }),
              HasSubstr("cut short"));
}

Json body_with(const RequestContent& content, const Settings& fields = {},
               const std::vector<std::string>& unset = {}) {
  std::string text;
  BodyTemplate(find_api("chat"), {}, fields, unset).append(content, text);
  return parse_trusted_json(text);
}

TEST(BodyTemplate, TheUsersFieldsComeBeforeARowsAndThoseBeforeTheUsualOnes) {
  const Settings row{{"max_completion_tokens", "7"}, {"top_p", "0.5"}, {"seed", "1"}};
  const RequestContent content{.texts = {"a"}, .row_fields = &row};
  const Json body = body_with(content, {{"top_p", "1"}});
  EXPECT_EQ(body["max_completion_tokens"], 7);
  EXPECT_FALSE(body.contains("max_tokens"));
  EXPECT_EQ(body["top_p"], 1);
  EXPECT_EQ(body["messages"][0]["content"], "a");
  const Json overruled = body_with(content, {{"max_tokens", "3"}, {"seed", "2"}}, {"seed"});
  EXPECT_EQ(overruled["max_tokens"], 3);
  EXPECT_FALSE(overruled.contains("max_completion_tokens") || overruled.contains("seed"));
  EXPECT_EQ(
      body_with({.texts = {"a"}, .output_tokens = 5}, {}, {"max_tokens"})["max_completion_tokens"],
      5);
}

TEST(BodyTemplate, AConversationTakesThePlaceOfThePromptsMessage) {
  const std::vector<ChatMessage> messages{
      {.content = "a"}, {ChatMessage::Role::assistant, {}, "b"}, {.content = "c"}};
  const Settings system{
      {"messages", R"([{"role":"system","content":"s"},{"role":"user","content":"Q: {prompt}"}])"}};
  EXPECT_EQ(
      to_text(body_with({{"tag "}, messages, "url"}, system)["messages"]),
      R"([{"role":"system","content":"s"},{"role":"user","content":[{"type":"text","text":"tag a"},)"
      R"({"type":"image_url","image_url":{"url":"url"}}]},{"role":"assistant","content":"b"},)"
      R"({"role":"user","content":"c"}])");
  EXPECT_EQ(body_with({{"a"}, {}, "url"}, system)["messages"][1]["content"][0]["text"], "Q: a");
}

std::string outline_of_trace(std::string_view bytes) {
  std::vector<std::string> rows;
  for (const TracedRequest& one : parse_trace(bytes, "t", "").requests)
    rows.push_back(
        fmt::format("{:.3f}:{}>{}", one.time.count(), one.input_tokens, one.output_tokens));
  return join(rows, " ");
}

TEST(Traces, EveryUsualFormGivesTheSameRequests) {
  for (const char* bytes :
       {R"({"timestamp": 100, "input_length": 10, "output_length": 2, "hash_ids": [1]}
           {"timestamp": 1600, "input_length": 20, "output_length": 3})",
        "time,input_tokens,output_tokens\n0,10,2\n1.5,20,3\n", "0,10,2\r\n1.5,20.0,3\r\n",
        "output;time_ms;input\n3;1500;20\n2;0;10\n0;7;5\n",
        "My trace\n\nTimestamp;Model;Request tokens;Response tokens\n5;m;10;2\n6,5;m;20;3\n",
        "time,input,output\n1700000000000,10,2\n1700000001500,20,3\n",
        ("TIMESTAMP,ContextTokens,GeneratedTokens\n2023-11-16 "
         "23:59:59.25,10,2\n2023-11-17T01:00:00.75+01:00,20,3\n")})
    EXPECT_EQ(outline_of_trace(bytes), "0.000:10>2 1.500:20>3") << bytes;
}

TEST(Traces, ABadRowIsNamedByItsLine) {
  for (const char* bytes :
       {"time,input,output\nsoon,1,1\n", "time;input;output\n0;2.000;1\n", "0,1,1\n1,1.5,1\n",
        "0,1,1\n1,1\n", "\n{\"timestamp\": 0, \"input_length\": 1}"})
    EXPECT_THAT(refusal([&] { return parse_trace(bytes, "t", ""); }), HasSubstr("'t', line 2"))
        << bytes;
}

Reply reply_of(const char* api, std::string_view body, std::int64_t batch = 1) {
  Reply reply;
  const auto reader = find_api(api).readers(Json::object(), {}, batch)();
  reader->feed(body, {}, reply);
  reader->finish(reply);
  return reply;
}

TEST(Embeddings, TheCountSizeAndFinitenessOfVectorsAreChecked) {
  const auto message_on = [](const std::string& second) {
    return reply_of("embeddings", R"({"data": [{"embedding": [1]})" + second + "]}", 2).message;
  };
  EXPECT_EQ(message_on(R"(, {"embedding": "AACAPw=="})"), "");
  EXPECT_THAT(message_on(""), HasSubstr("1 vectors, not 2"));
  EXPECT_THAT(message_on(R"(, {"embedding": [1, 2]})"), HasSubstr("2 values, not 1"));
  EXPECT_THAT(message_on(R"(, {"embedding": []})"), HasSubstr("no vector"));
  for (const std::string vector : {"[null]", "[NaN]", "[1e39]", R"("AADAfw==")"})
    EXPECT_THAT(message_on(R"(, {"embedding": )" + vector + "}"), HasSubstr("finite")) << vector;
}

TEST(KServe, AReplyMustHoldAsManyValuesAsItsShapes) {
  const auto message_on = [](const std::string& rest) {
    return reply_of("kserve",
                    R"({"outputs": [{"name": "y", "shape": [2, 1], "datatype": "INT16", )" + rest)
        .message;
  };
  EXPECT_EQ(message_on(R"("data": [[1], [2]]}]})"), "");
  EXPECT_EQ(message_on(R"("parameters": {"binary_data_size": 4}}]} "}{)"), "");
  EXPECT_THAT(message_on(R"("data": [1]}]})"), HasSubstr("1 values, and its shape 2"));
  EXPECT_THAT(message_on(R"("parameters": {"binary_data_size": 4}}]}123)"),
              HasSubstr("3 bytes of tensors, not 4"));
  EXPECT_THAT(message_on(R"("parameters": {"binary_data_size": 2}}]}12)"), HasSubstr("1 values"));
  EXPECT_THAT(reply_of("kserve", R"({"outputs": []})").message, HasSubstr("no outputs"));
}

}  // namespace
}  // namespace infermeter::load
