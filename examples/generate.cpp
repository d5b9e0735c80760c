// Continues a prompt greedily with the binary that save_pretrained or tt-generate --save wrote, and prints the tokens.

#include <tilewright/tilewright.hpp>

#include <algorithm>
#include <iostream>

namespace {

size_t lengthOf(const tw::Model &model, const std::string &entry, const std::string &input) {
  for (const tw::Entry &each : model.entries())
    for (const tw::Tensor &tensor : each.inputs)
      if (each.name == entry && tensor.name == input)
        return tensor.size();
  throw tw::Error("the binary is not that of a language model");
}

tw::Tensor scalar(const char *name, const int32_t &value) { return {name, TW_I32, &value, {}}; }

tw::Tensor list(const char *name, const std::vector<int32_t> &values) {
  return {name, values, {static_cast<int64_t>(values.size())}};
}

void generate(const tw::Model &model, const std::vector<int32_t> &prompt, int32_t budget, int32_t endToken) {
  auto chunk = static_cast<int32_t>(lengthOf(model, "prefill", "tokens"));
  auto length = static_cast<int32_t>(prompt.size());
  int32_t maxLength = *model.enqueue("reset", {}, {{"max_length"}}).output().as<int32_t>();
  if (budget < 1 || budget > maxLength - length)
    throw tw::Error("the prompt and at least one new token must fit in " + std::to_string(maxLength) + " tokens");
  model.set(scalar("budget", budget));
  model.set(list("end_tokens", std::vector<int32_t>(lengthOf(model, "decode", "end_tokens"), endToken)));

  // Only its length counts: that of the longest row.
  std::vector<char> filled(maxLength, 1);
  auto span = [&](int32_t positions) { return tw::Tensor("span", TW_BOOL, filled.data(), {positions}); };
  std::vector<std::string> wanted = {"next.token", "next.going"};
  auto prefill = [&](int32_t start) {
    int32_t own = std::min(chunk, length - start);
    std::vector<int32_t> tokens(chunk);
    std::copy_n(prompt.begin() + start, own, tokens.begin());
    return model.enqueue(
        "prefill",
        {list("tokens", tokens), scalar("row", 0), scalar("start", start), scalar("length", own), span(start + own)},
        wanted);
  };

  tw::Call call = prefill(0);
  for (int32_t start = chunk; start < length; start += chunk) {
    call.outputs(); // Throws if it has failed.
    call = prefill(start);
  }
  for (;; call = model.enqueue("decode", {span(++length)}, wanted)) {
    std::cout << *call.output("next.token").as<int32_t>() << '\n' << std::flush;
    if (!*call.output("next.going").as<bool>())
      return;
  }
}

} // namespace

int main(int count, char **words) try {
  if (count < 6) {
    std::cerr << "usage: generate MODEL.ttb DEVICE NEW_TOKENS END_TOKEN TOKEN...\n";
    return 2;
  }
  std::vector<int32_t> prompt;
  for (int i = 5; i < count; ++i)
    prompt.push_back(std::stoi(words[i]));
  generate(tw::Model(words[1], tw::Device(words[2])), prompt, std::stoi(words[3]), std::stoi(words[4]));
  return 0;
} catch (const std::exception &error) {
  std::cerr << "generate: " << error.what() << '\n';
  return 1;
}
