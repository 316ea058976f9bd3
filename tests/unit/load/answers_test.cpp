// These tests cover the rule for texts, and the command that starts a server.
#include "load/answers/same_text.hpp"
#include "load/apis/api.hpp"
#include "plan/launch.hpp"
#include "support.hpp"

namespace infermeter::load {
namespace {

/// Returns the answer "A" and then `own`, which found `rival` less likely by `gap`.
Answer ending_in(const std::string& own, const std::string& rival, double gap) {
  return {"A" + own, {{{"A", -0.1}}, {{own, -1}, {{own, -1}, {rival, -1 - gap}}}}};
}

TEST(SameText, OnlyANearTieOnBothSidesExcusesAnotherToken) {
  EXPECT_TRUE(same_text(ending_in("x", "y", 0.2), ending_in("y", "x", 0.3), usual_tie).agrees);
  EXPECT_FALSE(same_text(ending_in("x", "y", 0.2), ending_in("y", "x", 3), usual_tie).agrees);
  EXPECT_FALSE(same_text(ending_in("x", "y", 3), ending_in("y", "x", 0.2), usual_tie).agrees);
  EXPECT_FALSE(same_text(ending_in("x", "z", 0.2), ending_in("y", "x", 0.2), usual_tie).agrees);
  EXPECT_FALSE(same_text(ending_in("x", "y", 0), ending_in("y", "x", 0), -1).agrees);
  EXPECT_FALSE(same_text({"Ax"}, ending_in("y", "x", 0), usual_tie).agrees);
}

TEST(SameText, ATextThatIsCutShortDiffersAndEmptyOnesProveNothing) {
  EXPECT_FALSE(same_text(ending_in("x", "y", 0), {"A", {{{"A", -0.1}}}}, usual_tie).agrees);
  EXPECT_FALSE(same_text({}, {}, usual_tie).proves);
}

TEST(SameText, BothFormsOfLogprobsAreRead) {
  for (const char* logprobs :
       {R"({"content":[{"token":"a","logprob":-1,"top_logprobs":[{"token":"b","logprob":-2}]}]})",
        R"({"tokens":["a"],"token_logprobs":[-1],"top_logprobs":[{"b":-2}]})"}) {
    Reply reply;
    const Answer answer =
        find_api("completions")
            .read_answer(fmt::format(R"({{"choices":[{{"text":"a","logprobs":{}}}]}})", logprobs),
                         reply);
    EXPECT_EQ(answer.text, "a");
    EXPECT_EQ(answer.tokens.at(0).rivals.at(0).token, "b");
    EXPECT_EQ(answer.tokens[0].rivals[0].logprob, -2);
  }
}

TEST(TrueAnswers, ANumberIsNoPartOfAnother) {
  for (const char* right : {"5", "It is 5.", "5, I think", "2+3=5", "15 or 5", "pages 3-5"})
    EXPECT_TRUE(contains_answer(right, "5")) << right;
  for (const char* wrong : {"15", "50", "3.5", "5.1", "5,000", "It is -5", ""})
    EXPECT_FALSE(contains_answer(wrong, "5")) << wrong;
  EXPECT_TRUE(contains_answer("It is PARIS.", "Paris"));
  EXPECT_FALSE(contains_answer("I do not know", "no"));
}

TEST(LaunchCommand, IsSplitAsAShellWouldAndNothingIsExpanded) {
  EXPECT_EQ(split_command(R"(  serve 'a b' "c \"d\" $HOME" e\ f '' --json='{"k": 1}' *)"),
            (std::vector<std::string>{"serve", "a b", "c \"d\" $HOME", "e f", "",
                                      "--json={\"k\": 1}", "*"}));
  EXPECT_TRUE(contains(refusal([] { return split_command("serve 'a"); }), "never closed"));
  EXPECT_TRUE(contains(refusal([] { return split_command("cd x && serve"); }), "no shell"));
  EXPECT_TRUE(contains(refusal([] { return split_command("A=1 serve"); }), "env"));
  EXPECT_EQ(fill_in("{a}{{b}}{c}{", {{"a", "{b}"}, {"b", "x y"}}), "{b}{x y}{c}{");
}

}  // namespace
}  // namespace infermeter::load
