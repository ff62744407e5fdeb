#include "support/browser.h"

#include <fmt/core.h>
#include <unistd.h>

#include <stdexcept>

namespace biopsy::test {
namespace {

Words chromium_words(const Scratch& profile) {
  // Chromium talks on descriptors 3 and 4, and ends each message with a zero byte.
  Words words{"sh",
              "-c",
              R"(chromium "$@" 3<&0 4>&1 1>&2 | stdbuf -o0 tr '\0' '\n')",
              "sh",
              "--headless",
              "--remote-debugging-pipe",
              "--disable-gpu",
              "--disable-quic",
              "--no-first-run",
              "--disable-background-networking",
              "--disable-component-update",
              "--disable-sync",
              "--host-resolver-rules=MAP * ~NOTFOUND",
              "--window-size=1280,900",
              "--user-data-dir=" + profile.path()};
  if (geteuid() == 0) words.emplace_back("--no-sandbox");  // as root it starts no other way
  return words;
}

std::string quoted(const std::string& text) {
  std::string json = "\"";
  for (const unsigned char c : text) {
    json += c < ' ' || c == '"' || c == '\\' ? fmt::format("\\u{:04x}", c) : std::string(1, c);
  }
  return json + '"';
}

std::string describe_exception(const Json& details) {
  const bool described = details.has("exception") && details["exception"].has("description");
  return (described ? details["exception"]["description"] : details["text"]).text();
}

}  // namespace

Browser::Browser(const std::string& url) : process_(chromium_words(profile_)) {
  const std::string page = call("Target.createTarget", R"("url":"about:blank")")["targetId"].text();
  session_ =
      call("Target.attachToTarget", R"("flatten":true,"targetId":)" + quoted(page))["sessionId"]
          .text();
  call("Runtime.enable", "");
  const Json navigation = call("Page.navigate", "\"url\":" + quoted(url));
  if (navigation.has("errorText"))
    throw std::runtime_error(url + ": " + navigation["errorText"].text());
  wait_until(url + " is loaded", [&] {
    return evaluate("location.href !== 'about:blank' && document.readyState === 'complete'").flag();
  });
}

Json Browser::call(const std::string& method, const std::string& parameters) {
  const std::string session = session_.empty() ? "" : ",\"sessionId\":" + quoted(session_);
  process_.send(fmt::format(R"({{"id":{},"method":"{}","params":{{{}}}{}}})", ++last_id_, method,
                            parameters, session) +
                '\0');
  for (;;) {
    const std::string line = process_.read_line();
    const Json message = Json::parse(line);
    if (message.has("error")) throw std::runtime_error(method + " failed: " + line);
    if (message.has("id")) return message["result"];
    if (message["method"].text() == "Runtime.exceptionThrown") {
      errors_.push_back(describe_exception(message["params"]["exceptionDetails"]));
    }
  }
}

Json Browser::evaluate(const std::string& expression) {
  const Json answer =
      call("Runtime.evaluate",
           R"("returnByValue":true,"awaitPromise":true,"expression":)" + quoted(expression));
  if (answer.has("exceptionDetails")) {
    throw std::runtime_error(expression + ": " + describe_exception(answer["exceptionDetails"]));
  }
  return answer["result"].has("value") ? answer["result"]["value"] : Json();
}

void Browser::click(const std::string& element) {
  const Json middle = evaluate("(r => [r.x + r.width / 2, r.y + r.height / 2])((" + element +
                               ").getBoundingClientRect())");
  for (const char* step : {"mouseMoved", "mousePressed", "mouseReleased"}) {
    call("Input.dispatchMouseEvent",
         fmt::format(R"("type":"{}","x":{},"y":{},"button":"left","clickCount":1)", step,
                     middle[0].number(), middle[1].number()));
  }
}

void Browser::type(const std::string& ascii) {
  for (const char c : ascii) press(std::string(1, c));
}

void Browser::press(const std::string& key) {
  const std::string text = key.size() == 1 ? ",\"text\":" + quoted(key)
                           : key == "Tab"  ? ",\"windowsVirtualKeyCode\":9"
                                           : "";
  call("Input.dispatchKeyEvent", R"("type":"keyDown","key":)" + quoted(key) + text);
  call("Input.dispatchKeyEvent", R"("type":"keyUp","key":)" + quoted(key));
}

}  // namespace biopsy::test
