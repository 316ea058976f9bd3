#include "load/http/url.hpp"

#include <cstdlib>

#include "support.hpp"

namespace infermeter::load {
namespace {

TEST(Urls, GiveTheRequestLineThatWasTyped) {
  const std::vector<std::pair<std::string, std::string>> lines{
      {"localhost:8000", "http://localhost:8000"},
      {" HTTPS://Host:443/v1/ ", "https://Host/v1/"},
      {"host:/a", "http://host/a"},
      {"host:080?", "http://host?"},
      {"my_host:65535//a/../b//", "http://my_host:65535//a/../b//"},
      {"10.0.0.1.example.org/x", "http://10.0.0.1.example.org/x"},
      {"[::1]:8000/v1", "http://[::1]:8000/v1"},
      {"http://[fe80::1%eth0]", "http://[fe80::1%eth0]"},
      {"h/a b/é?q=a b+é", "http://h/a%20b/%C3%A9?q=a%20b+%C3%A9"},
      {R"(h/{a}|[b]^"\<?f[x]={1|2}?/@:)", R"(http://h/{a}|[b]^"\<?f[x]={1|2}?/@:)"},
      {"h/%2f%41%/100%?a=%zz%7C", "http://h/%2f%41%/100%?a=%zz%7C"},
      {"h/a\r\nb#c#d e", "http://h/a%0D%0Ab"}};
  for (const auto& [typed, line] : lines) {
    const Url url = parse_url(typed);
    EXPECT_EQ(url.origin() + url.path + url.query, line);
  }
}

TEST(Urls, HoldAPasswordWithOrWithoutEscapes) {
  const std::vector<std::pair<std::string, std::string>> passwords{
      {"me:p%40ss", "me:p@ss"},     {"me:p@s:s@", "me:p@s:s@"},   {"me", "me"},
      {"me:[é] {+}", "me:[é] {+}"}, {"me:5%of%21%", "me:5%of!%"}, {"me:%2F%4", "me:/%4"}};
  for (const auto& [typed, meant] : passwords) {
    const Url url = parse_url("https://" + typed + "@[::1]:8443/a@b?x=1");
    EXPECT_THAT((std::array{url.credentials, url.host, url.port, url.path, url.query}),
                ElementsAre(meant, "::1", "8443", "/a@b", "?x=1"));
  }
}

TEST(Urls, AreRefusedWithTheReason) {
  for (const char* bad : {"", "http://", ":80", "a:0", "a:x", "a:80x", "a:65536", "a:99999",
                          "a:1:2", "a\r\nb", "a b", "é.org", "[::1", "[::1]x", "[]", "::1"}) {
    EXPECT_THAT(refusal([&] { return parse_url(bad); }), HasSubstr("not a URL")) << bad;
  }
  EXPECT_THAT(refusal([] { return parse_url("ftp://a"); }), HasSubstr("not an http:// or"));
  for (const char* bad : {"http://me:hunter/2@host", "me:hunter?2@host", "me:hunter#2@host"}) {
    EXPECT_THAT(refusal([&] { return parse_url(bad); }),
                testing::AllOf(HasSubstr("%2F"), testing::Not(HasSubstr("hunter"))));
  }
}

TEST(Urls, BypassTheProxyByNameOrRange) {
  ::setenv("http_proxy", "proxy.test:3128", 1);
  ::setenv("no_proxy", ".inner.test, 10.1.2.3/16,b.test:81,[::2],0.0.0.0/0,11.0.0.0/33,12.0.0.0/",
           1);
  for (const char* direct : {"a.inner.test", "INNER.test", "10.1.255.1", "b.test:81", "[::2]"})
    EXPECT_FALSE(proxy_for(parse_url(direct))) << direct;
  for (const char* relayed : {"winner.test", "10.2.0.1", "b.test", "11.0.0.0", "12.0.0.0"})
    EXPECT_EQ(proxy_for(parse_url(relayed)).value_or(Url{}).host, "proxy.test") << relayed;
  ::unsetenv("http_proxy");
  ::unsetenv("no_proxy");
  EXPECT_TRUE(parse_url("127.9.9.9").is_local());
  EXPECT_FALSE(parse_url("128.0.0.1").is_local());
}

}  // namespace
}  // namespace infermeter::load
