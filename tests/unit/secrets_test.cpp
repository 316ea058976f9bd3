#include "base/secrets.hpp"

#include "base/text.hpp"
#include "formats/archive.hpp"
#include "formats/suite_file.hpp"
#include "plan/contenders.hpp"
#include "support.hpp"

namespace infermeter {
namespace {

std::string masked(const std::vector<std::string>& arguments) {
  return Secrets(arguments).scrub(join(arguments, " "));
}

TEST(Secrets, AreKnownByTheirFieldsNames) {
  for (const std::string name : {"subscription-key", "Ocp-Apim-Subscription-Key", "privateKey",
                                 "extra.license_key", "auth", "passphrase", "credentials"}) {
    EXPECT_EQ(masked({name + "=abcdef"}), name + "=***");
    EXPECT_EQ(masked({"x={'" + name + "': 123456}"}), "x={'" + name + "': ***}");
  }
  EXPECT_EQ(masked({"vendor_key=0123456789abcdef"}), "vendor_key=***");
  EXPECT_EQ(masked({"token=\"ab,cd\",n=1000"}), "token=\"***\",n=1000");
  EXPECT_EQ(masked({"Authorization:", "Bearer", "sk-abcdef"}), "Authorization: Bearer ***");
}

TEST(Secrets, LeaveSettingsAlone) {
  for (const char* plain :
       {"max_tokens=4096", "prompt_cache_key=0123456789abcdef", "arg.output_key=logits",
        "stop=true", "author=somebody", "http://h.org:8000/v1@user=a@b.org", "m.py:M@arg.to=a@b.c",
        "http://h.org:8000@model=a", "http://h.org:80/?to=a@b.org", "http://[::1]:80/@me"})
    EXPECT_EQ(masked({plain}), plain);
}

TEST(Secrets, APasswordMayHoldAnyCharacter) {
  for (const std::string password : {"pa/ss", "12/34", "p?s#s", "p@ss/word", "a b,c", "p@x=y"})
    EXPECT_EQ(masked({"http://me:" + password + "@h.org/@v1"}), "http://me:***@h.org/@v1");
  EXPECT_EQ(masked({"me:pa/ss@localhost:80@n=1"}), "me:***@localhost:80@n=1");
  EXPECT_EQ(masked({"https://abcdefgh@h.org"}), "https://***@h.org");
}

TEST(Secrets, AreFoundEscapedAndCut) {
  Secrets secrets;
  secrets.add("ab/cd\"é+<ghijklmnop");
  for (const std::string echo :
       {R"(ab\/cd\"\u00e9+\u003Cghijklmnop)", R"(ab\\/cd\\\"\\u00E9+<ghijklmnop)",
        "ab%2fcd%22%C3%A9%2B%3Cghijklmnop", "ab&#x2F;cd&quot;é+&lt;ghijklmnop", "ab/cd\"é+<g",
        "hijklmnop"})
    EXPECT_EQ(secrets.scrub("a %20 " + echo + " b"), "a %20 *** b");
  EXPECT_EQ(secrets.scrub("ab/cd... ab/c mnop"), "***... ab/c mnop");
}

TEST(Secrets, BasicCredentialsAreMaskedDecodedToo) {
  const std::vector<std::string> command{"-qH", "Authorization: Basic bWU6aHVudGVyMjI="};
  EXPECT_EQ(Secrets(command).scrub("bWU6aHVudGVyMjI me:hunter22"), "*** me:***");
}

TEST(Secrets, ParseErrorsQuoteNoValue) {
  const auto set = [](const std::string& text) {
    return refusal([&] {
      return expand_contenders({{"a"}, {}, {text}},
                               [](const std::string&) { return std::vector<Key>{{"*"}}; });
    });
  };
  for (const std::string& message :
       {set("x:99887766"), set("x={y: \"99887766"),
        refusal([] { return parse_json(R"({"x": "99887766)", "it"); }),
        refusal([] { return parse_suite("x = 99887766998877669988776", "s"); }),
        refusal([] { return parse_suite("x = 0x9988776699887766", "s"); })}) {
    EXPECT_NE(message, "accepted");
    EXPECT_THAT(message, testing::Not(HasSubstr("9988")));
  }
}

}  // namespace
}  // namespace infermeter
