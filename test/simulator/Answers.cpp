#include "test/simulator/Bench.h"

#include "runtime/Backends.h"

#include <gtest/gtest.h>

#include <fstream>

namespace tilewright::simulator {
namespace {

uint64_t digestOf(const Words &words) {
  uint64_t digest = words.size();
  for (uint32_t word : words)
    digest = std::rotl(digest ^ word, 23) * 0x9E3779B97F4A7C15;
  return digest;
}

} // namespace

void expectSameAsTtsim(const std::function<Results(Bench &)> &experiment) {
  std::map<std::string, uint64_t> answers;
  std::ifstream file(TTSIM_ANSWERS);
  for (std::pair<std::string, uint64_t> line; file >> line.first >> std::hex >> line.second;)
    answers.insert(line);

  Bench ours;
  Results results = experiment(ours);
  EXPECT_FALSE(results.empty());
  if (const char *library = std::getenv("TTSIM_LIB")) {
    Bench theirs(runtime::openTtsim(library, {.timeout = std::chrono::minutes(1)}).value());
    bool record = std::getenv("TILEWRIGHT_RECORD");
    for (const auto &[name, words] : experiment(theirs)) {
      EXPECT_EQ(results[name], words) << name;
      if (record)
        answers[name] = digestOf(words);
    }
    if (record) {
      std::ofstream out(TTSIM_ANSWERS);
      for (const auto &[name, digest] : answers)
        out << name << ' ' << std::hex << digest << '\n';
    }
  }
  for (const auto &[name, words] : results)
    EXPECT_EQ(digestOf(words), answers[name]) << name;
}

} // namespace tilewright::simulator
