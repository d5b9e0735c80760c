// The same bits as ttsim. Its answers are kept as digests: a line for each family, of `variant:digest` pairs for the
// variants that ttsim takes. After a change to the cases, write them anew:
//
//   TTSIM_LIB=... coprocessor_test --gtest_also_run_disabled_tests --gtest_filter='*RecordAnswers'

#include "test/coprocessor/Bench.h"
#include "test/coprocessor/Cases.h"
#include "test/coprocessor/Ttsim.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <bit>
#include <fstream>
#include <map>

namespace tilewright::test {
namespace {

uint32_t digest(const Words &words) {
  uint64_t hash = 0;
  for (uint32_t word : words)
    hash = (hash ^ hash >> 32 ^ word) * 0x9E3779B97F4A7C15;
  return hash >> 40;
}

std::map<uint32_t, uint32_t> recordedAnswers(const Family &family) {
  std::map<uint32_t, uint32_t> answers;
  std::ifstream file(ANSWERS);
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    std::string name;
    fields >> name;
    char colon;
    for (uint32_t variant; name == family.name && fields >> std::dec >> variant >> colon;)
      fields >> std::hex >> answers[variant];
  }
  return answers;
}

/// The cases break silicon's rules where that makes them simpler, since only the bits matter here.
Words runOnModel(const Program &program) {
  Bench bench({.checkRules = false});
  Words result = bench.run(program);
  if (!bench.reports.empty())
    ADD_FAILURE() << bench.reports.front().text;
  return result;
}

void expectSame(const Words &ours, const Words &theirs) {
  std::ostringstream differences;
  size_t count = 0;
  for (size_t i = 0; i < ours.size(); ++i)
    if (ours[i] != theirs[i] && count++ < 4)
      differences << " word " << std::dec << i << " is " << std::hex << ours[i] << ", not " << theirs[i] << ";";
  EXPECT_EQ(count, 0U) << differences.str();
}

class Conformance : public testing::TestWithParam<const Family *> {};

TEST_P(Conformance, MatchesRecordedAnswers) {
  auto answers = recordedAnswers(*GetParam());
  ASSERT_FALSE(answers.empty());
  for (auto [variant, answer] : answers) {
    Program program = GetParam()->program(variant);

    for (int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      EXPECT_EQ(digest(runOnModel(program)), answer) << "variant " << variant << " with " << hwy::TargetName(target);
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

TEST_P(Conformance, MatchesTtsimOnOtherOperands) {
  const char *library = std::getenv("TTSIM_LIB");
  if (!library)
    GTEST_SKIP() << "TTSIM_LIB is not set";
  uint32_t seed = 1 + GTEST_FLAG_GET(random_seed), compared = 0;
  for (auto [variant, answer] : recordedAnswers(*GetParam())) {
    SCOPED_TRACE("variant " + std::to_string(variant));
    Program program = GetParam()->program(variant, seed);
    // A few refusals depend on the operands.
    if (std::optional<Words> theirs = runOnTtsim(library, program)) {
      expectSame(runOnModel(program), *theirs);
      ++compared;
    }
  }
  EXPECT_GT(compared, 0U);
}

std::vector<const Family *> allFamilies() {
  std::vector<const Family *> all;
  for (const Family &family : families())
    all.push_back(&family);
  return all;
}

INSTANTIATE_TEST_SUITE_P(Each, Conformance, testing::ValuesIn(allFamilies()),
                         [](const auto &each) { return each.param->name; });

TEST(Erratum, SpoilsOnlyMinusOneUnitAndIsCounted) {
  Words old(1024, 0xBF800000);
  old[5] += 1;
  old[6] += 2;
  Program program;
  program.boot();
  program.loadDst(old);
  program.loadSource(0, Words(1024, 0x3F800000), DataFormat::Fp32, DataFormat::Tf32);
  program.loadSource(1, Words(1024), DataFormat::Fp32, DataFormat::Tf32);
  program.push(ELWADD, 3, 1, 0, 0, 0);
  uint32_t output = program.saveDst();
  Bench bench;
  bench.run(program);
  EXPECT_EQ(std::bit_cast<float>(bench.wordAt(output + 4 * 5)), -16.0F);
  EXPECT_EQ(std::bit_cast<float>(bench.wordAt(output + 4 * 6)), -0x1p-22F);
  EXPECT_EQ(bench.coprocessor.statistics().errata, 1U);
}

TEST(Answers, DISABLED_RecordAnswers) {
  const char *library = std::getenv("TTSIM_LIB");
  ASSERT_TRUE(library) << "TTSIM_LIB is not set";
  std::ostringstream text;
  for (const Family &family : families()) {
    text << family.name;
    for (uint32_t variant = 0; variant < family.variants; ++variant) {
      std::printf("%s %u\n", family.name.c_str(), variant);
      if (std::optional<Words> theirs = runOnTtsim(library, family.program(variant)))
        text << ' ' << std::dec << variant << ':' << std::hex << digest(*theirs);
    }
    text << '\n';
  }
  EXPECT_TRUE(std::ofstream(ANSWERS) << text.str());
}

} // namespace
} // namespace tilewright::test
