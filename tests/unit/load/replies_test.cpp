#include "load/apis/base64.hpp"
#include "load/reply.hpp"
#include "support.hpp"

namespace infermeter::load {
namespace {

/// Feeds part i at i + 1 seconds.
Reply read_parts(ReplyReader& reader, const std::vector<std::string>& parts) {
  Reply reply;
  reader.begin();
  for (const std::string& part : parts) reader.feed(part, reply.latency += 1s, reply);
  reader.finish(reply);
  return reply;
}

std::string delta(const std::string& fields) {
  return R"(data: {"choices":[{"delta":{)" + fields + "}}]}\n\n";
}

TEST(StreamedText, OnlyTokensMoveTheClock) {
  const Reply reply = read_parts(
      *read_text(true),
      {delta(R"("role":"assistant","content":"")"), delta(R"("reasoning":"hm")"),
       ": keep-alive\n\n", delta(R"("content":"a b c")"),
       "data: {\"choices\":[],\"usage\":{\"completion_tokens\":4}}\n\n", "data: [DONE]\n\n"});
  EXPECT_TRUE(reply.ok()) << reply.message;
  EXPECT_EQ(reply.ttft, 2s);
  EXPECT_EQ(reply.latency, 4s);
  EXPECT_THAT(reply.gaps, ElementsAre(2s));
  EXPECT_EQ(reply.output_tokens, 4);
}

TEST(StreamedText, AnySplitOfAnyLegalSpellingReadsTheSame) {
  const std::string stream =
      "\xEF\xBB\xBF"
      "data:{\"choices\":[{\"text\":\"a\"}]}\r\n\r\n:c\rid: 1\rdata: {\"choices\":\r\ndata: "
      "[{\"delta\":"
      "{\"reasoning_content\":\"b\"}}]}\r\revent: ping\ndata: x\n\ndata: [DONE]";
  const auto reader = read_text(true);
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    const Reply reply = read_parts(*reader, {stream.substr(0, cut), stream.substr(cut)});
    ASSERT_TRUE(reply.ok()) << cut << reply.message;
    ASSERT_EQ(reply.gaps.size(), 1) << cut;
  }
}

TEST(StreamedText, FailuresHaveTheirCause) {
  const auto cause_of = [](const std::string& stream) {
    return read_parts(*read_text(true), {stream}).cause;
  };
  const std::string token = delta(R"("content":"a")");
  EXPECT_EQ(cause_of(token + "data: {\"error\":{\"message\":\"oom\"}}\n\ndata: [DONE]\n\n"),
            "server-error");
  for (std::size_t cut = 0; cut <= token.size(); ++cut)
    EXPECT_EQ(cause_of(token + token.substr(0, cut)), "cut-off") << cut;
  EXPECT_EQ(cause_of(token + token.substr(0, 20) + "\n\n"), "bad-reply");
  EXPECT_EQ(cause_of("data: [DONE]\n\n"), "bad-reply");
  EXPECT_EQ(cause_of(R"({"choices":[{"text":"whole"}]})"), "bad-reply");
}

std::string finish(const std::string& reason = "stop", int index = 0) {
  return fmt::format(R"(data: {{"choices":[{{"index":{},"delta":{{}},"finish_reason":"{}"}}]}})"
                     "\n\n",
                     index, reason);
}

std::string usage(int tokens, const std::string& more = "", const std::string& beside = "") {
  return fmt::format(
      R"(data: {{"choices":[],"usage":{{"prompt_tokens":9,"completion_tokens":{}{}}}{}}})"
      "\n\n",
      tokens, more, beside);
}

Reply read_stream(const std::vector<std::string>& parts) {
  return read_parts(*read_text(true), parts);
}

TEST(StreamedText, TokensWithoutTextTakeTheirTime) {
  const std::string text = delta(R"("content":"a")");
  const std::string blank = delta(R"("content":"")");
  EXPECT_EQ(read_stream({text, text, finish(), usage(3)}).tpot, 1s);
  EXPECT_EQ(read_stream({text, blank, blank, finish(), usage(4)}).tpot, 1s);
  EXPECT_EQ(read_stream({blank, blank, text, text + finish(), usage(4)}).tpot, 1s);
  EXPECT_EQ(read_stream({blank, blank, blank + finish(), usage(3)}).tpot, 1s);
  // Here the count leaves no token for the late finish reason, or for the early empty chunks.
  const Reply late = read_stream({blank, blank, text, text, "", "", finish(), usage(2)});
  EXPECT_EQ(late.tpot, 1s);
  EXPECT_EQ(late.latency, 4s);
}

TEST(StreamedText, ATokenWithoutTextHasManySpellings) {
  const std::string role = delta(R"("role":"assistant")");
  const std::string text = delta(R"("content":"a")");
  for (const char* fields : {"", R"("content":null)", R"("role":"assistant","content":"")",
                             R"("content":[{"type":"thinking"}])"}) {
    const std::string blank = delta(fields);
    EXPECT_EQ(read_stream({role, blank, blank, text, text + finish(), usage(4)}).tpot, 1s)
        << fields;
  }
  EXPECT_EQ(read_stream({text, delta(""), finish(), usage(30)}).tpot, std::nullopt);
}

TEST(StreamedText, TokensThatGotNoChunkAreTimedByTheServer) {
  // Each character takes three tokens, one a second, and is sent when it is whole.
  const std::string text = delta(R"("content":"猫")");
  const std::string end = finish() + usage(6, "", R"(,"timings":{"predicted_ms":5000})");
  EXPECT_EQ(read_stream({"", "", text, "", "", text + end}).tpot, 1s);
  // With a chunk for each token, only what the client saw counts.
  EXPECT_EQ(read_stream({text, text, text, text, text, text + end}).tpot, 1s);
  EXPECT_EQ(
      read_stream({text, text + finish() + usage(2, "", R"(,"timings":{"predicted_ms":5000})")})
          .tpot,
      1s);
}

TEST(StreamedText, ReasoningCountsOnlyAsFarAsItWasStreamed) {
  const std::string text = delta(R"("content":"a")");
  const std::string end =
      finish() + usage(43, R"(,"completion_tokens_details":{"reasoning_tokens":40})");
  EXPECT_EQ(read_stream({text, text, text + end}).tpot, 1s);
  const std::string summary = delta(R"("reasoning_details":[{"summary":"hm"}])");
  const Reply summarised = read_stream({summary, "", "", text, text, text + end});
  EXPECT_EQ(summarised.ttft, 1s);
  EXPECT_EQ(summarised.tpot, 1s);
  const std::string thought = delta(R"("reasoning_details":[{"text":"hm"}])");
  EXPECT_EQ(
      read_stream({thought, thought, text + finish() + usage(3, R"(,"reasoning_tokens":2)")}).tpot,
      1s);
  // This server counts reasoning beside the completion.
  EXPECT_EQ(
      read_stream({text, text + finish() + usage(2, R"(,"reasoning_tokens":1,"total_tokens":12)")})
          .tpot,
      1s);
}

TEST(StreamedText, EachChoiceHasItsOwnPace) {
  const std::string both = R"(data: {"choices":[{"index":0,"text":"a"},{"index":1,"text":"a"}]})"
                           "\n\n";
  const Reply together = read_stream({both, both, both + finish() + finish("stop", 1) + usage(6)});
  EXPECT_EQ(together.tpot, 1s);
  EXPECT_THAT(together.gaps, ElementsAre(1s, 1s, 1s, 1s));
  const std::string own = usage(3, "", R"(,"timings":{"cache_n":4})");
  const Reply apart = read_stream({both, both, both + finish() + own + finish("stop", 1) + own});
  EXPECT_EQ(apart.tpot, 1s);
  EXPECT_EQ(apart.output_tokens, 6);
  EXPECT_EQ(apart.cached_tokens, 4);
  EXPECT_EQ(read_stream({both, finish()}).cause, "cut-off");
}

TEST(StreamedText, AToolCallThatComesInOnePieceHasNoPace) {
  const std::string call = delta(R"("tool_calls":[{"function":{"arguments":"{}"}}])");
  for (const auto& parts :
       {std::vector{call, finish(), usage(30)}, {call, call, finish(), usage(15)}}) {
    const Reply reply = read_stream(parts);
    EXPECT_TRUE(reply.ok());
    EXPECT_EQ(reply.tpot, std::nullopt);
  }
  EXPECT_EQ(read_stream({call, call, call + finish(), usage(3)}).tpot, 1s);
}

TEST(Text, AnEmptyAnswerIsAnAnswerAndOneThatWasGivenUpIsNone) {
  const auto whole = [](const std::string& reason) {
    return read_parts(
        *read_text(false),
        {R"({"choices":[{"message":{"content":""},"finish_reason":")" + reason + "\"}]}"});
  };
  EXPECT_TRUE(whole("stop").ok());
  const Reply empty = read_stream({"", finish(), usage(1)});
  EXPECT_TRUE(empty.ok());
  EXPECT_EQ(empty.latency, 2s);
  EXPECT_EQ(empty.tpot, std::nullopt);
  for (const char* reason : {"cancelled", "CANCELED", "timeout", "abort", "error"}) {
    EXPECT_EQ(whole(reason).cause, "server-error");
    EXPECT_EQ(read_stream({delta(R"("content":"a")"), finish(reason)}).cause, "server-error");
  }
}

TEST(Images, MemoryIsReadFromVllmOmnisMetrics) {
  const Reply reply = read_parts(*read_images({1, {}, true, false}),
                                 {R"({"data":[{"url":"x"}],"metrics":{"peak_memory_mb":2}})"});
  EXPECT_EQ(reply.server_memory, 2 << 20);
}

TEST(Images, AnySplitReadsTheSameAndAnyForeignCharacterFails) {
  using namespace std::string_literals;
  const std::string png =
      "\x89PNG\r\n\x1A\n\0\0\0\rIHDR\0\0\0\x10\0\0\0\x20"s + std::string(1000, '\xFB');
  const std::string digits = encode_base64(png);
  const auto body = [](const std::string& image) {
    return R"({"x":"\"b64_json\":","data":[{"b64_json" : ")" + image + R"("}]})";
  };
  const auto reader = read_images({1, Shape{16, 32}, false, true});
  const std::string escaped = body("data:image\\/png;base64," + digits.substr(0, 76) + "\\n" +
                                   digits.substr(76, digits.size() - 77) + "\\u003d");
  for (std::size_t cut = 0; cut <= escaped.size(); ++cut) {
    const Reply reply = read_parts(*reader, {escaped.substr(0, cut), escaped.substr(cut)});
    ASSERT_TRUE(reply.ok() && reply.other_size.empty()) << cut << reply.message;
    ASSERT_EQ(reply.images.at(0).bytes, png);
  }
  for (std::size_t at = 0; at < digits.size(); ++at) {
    ASSERT_FALSE(read_parts(*reader, {body(std::string(digits).replace(at, 1, "_"))}).ok()) << at;
  }
}

}  // namespace
}  // namespace infermeter::load
