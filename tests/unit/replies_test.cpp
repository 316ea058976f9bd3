#include "load/base64.hpp"
#include "load/reply.hpp"
#include "load/url.hpp"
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

TEST(Urls, AreTakenApart) {
  const Url url = parse_url("https://me:p%40ss@[::1]:8443/a b?x=1#frag");
  EXPECT_THAT((std::array{url.credentials, url.origin(), url.path, url.query}),
              ElementsAre("me:p@ss", "https://[::1]:8443", "/a%20b", "?x=1"));
  for (const char* bad : {"", "http://", "http://a:0", "http://a:x", "http://a\r\nb"}) {
    EXPECT_THAT(refusal([&] { return parse_url(bad); }), HasSubstr("not a URL"));
  }
}

}  // namespace
}  // namespace infermeter::load
