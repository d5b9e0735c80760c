#include "tilewright/tilewright.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <thread>

namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Integers = std::vector<int32_t>;

const Integers kOnes = {1, 1, 1}, kRising = {10, 20, 30};

template <typename Action>
std::string errorOf(Action action) {
  try {
    action();
  } catch (const tw::Error &error) {
    return error.what();
  }
  return "";
}

TEST(Api, DescribesItsEntryPoints) {
  std::vector<tw::Entry> entries = tw::Model(COUNTER_TTB).entries();
  ASSERT_EQ(entries.size(), 3U);
  EXPECT_EQ(entries[1].name, "add");
  EXPECT_EQ(entries[1].inputs.at(1).name, "total");
  EXPECT_EQ(entries[1].outputs.at(1).type, TW_F32);
  EXPECT_THAT(entries[1].outputs.at(1).shape, ElementsAre(3));
  EXPECT_STREQ(tw_type_name(tw::typeOf<uint16_t>()), "u16");
  EXPECT_STREQ(tw_type_name(tw::typeOf<long long>()), "i64");
}

TEST(Api, DescribesExtentsThatVary) {
  tw::Model model(GROWING_TTB);
  tw::Entry entry = model.entries().at(0);
  ASSERT_EQ(entry.inputs.size(), 2U);
  EXPECT_THAT(entry.outputs.at(0).shape, ElementsAre(-1));
  size_t count = 0;
  const tw_dimension *dimensions = tw_model_dimensions(model.handle(), 0, &count);
  ASSERT_EQ(count, 2U);
  EXPECT_STREQ(dimensions[1].name, "list.0");
  EXPECT_THAT((std::array{dimensions[1].input, dimensions[1].axis}), ElementsAre(1, 0));
  EXPECT_THAT((std::array{dimensions[1].lowest, dimensions[1].highest}), ElementsAre(0, 5));
  EXPECT_EQ(tw_model_dimensions(model.handle(), 1, &count), nullptr);
}

TEST(Api, StateGrowsOnlyInCallsThatSucceed) {
  tw::Model model(GROWING_TTB);
  auto append = [&](const Integers &picks) { return model.enqueue("", {{"picks", picks, {std::ssize(picks)}}}); };
  model.set({"list", Integers{7}, {1}});
  tw::Call first = append({2, 0}), wrong = append({1, 3}), second = append({1});
  EXPECT_THAT(first.output().copy<int32_t>(), ElementsAre(7, 30, 10));
  EXPECT_THAT(errorOf([&] { wrong.output(); }), HasSubstr("index 3 is out of range"));
  EXPECT_THAT(second.output().copy<int32_t>(), ElementsAre(7, 30, 10, 20));
  EXPECT_EQ(errorOf([&] { append({0, 0, 0, 0}); }), "dimension 'picks.0' is 4, outside its range 1..3");
  EXPECT_THAT(append({0, 1, 2}).output().shape, ElementsAre(7));
  EXPECT_EQ(errorOf([&] { append({0}); }), "dimension 'list.0' is 7, outside its range 0..5");
}

TEST(Api, KeepsStateAndWhatWasSet) {
  tw::Model model(COUNTER_TTB);
  model.enqueue("start", {{"", kRising, {3}}}, std::vector<std::string>());
  model.set({"step", std::vector<int64_t>{1, 2, 3}, {3}});
  tw::Call first = model.enqueue("add"), second = model.enqueue("add", {}, {{"real"}});
  EXPECT_THAT(second.output().copy<float>(), ElementsAre(12, 24, 36));
  EXPECT_THAT(first.output("sum").copy<int32_t>(), ElementsAre(11, 22, 33));
  EXPECT_GT(first.cycles(), 0U);
  // What one call passes is not kept for the next.
  EXPECT_THAT(model.enqueue("add", {{"step", kOnes, {3}}}).output().copy<int32_t>(), ElementsAre(13, 25, 37));
  EXPECT_THAT(model.enqueue("add").output().copy<int32_t>(), ElementsAre(14, 27, 40));
  EXPECT_EQ(errorOf([&] { model.enqueue("start"); }), "input 'first', i32[3], is missing");
}

TEST(Api, RefusesWithoutChangingTheState) {
  tw::Model model(COUNTER_TTB);
  model.enqueue("start", {{"first", kRising, {3}}});
  auto refusal = [&](const tw::Tensor &step) {
    return errorOf([&] { model.enqueue("add", {{"total", kOnes, {3}}, step}); });
  };
  EXPECT_THAT(refusal({"stpe", kOnes, {3}}), HasSubstr("no input named 'stpe' (did you mean 'step'?)"));
  EXPECT_EQ(refusal({"step", kOnes, {3, 1}}), "input 'step' must be i32[3], not i32[3, 1]");
  EXPECT_THAT(refusal({"step", std::vector<float>{1, 2.5, 3}, {3}}), HasSubstr("would change element 1"));
  EXPECT_EQ(refusal({"total", kOnes, {3}}), "input 'total' is given twice");
  EXPECT_EQ(refusal({"step", TW_I32, nullptr, {3}}), "input 'step' has no data");
  EXPECT_EQ(refusal({"step", TW_I32, kOnes.data(), {-3}}), "input 'step' has no valid shape");
  EXPECT_EQ(refusal({"step", TW_TYPE_WIDTH, kOnes.data(), {3}}), "input 'step' has no valid type");
  EXPECT_THAT(errorOf([&] { model.enqueue("add", {{"", kOnes, {3}}}, {{"reel"}}); }), HasSubstr("did you mean 'real'"));
  EXPECT_THAT(errorOf([&] { model({}); }), HasSubstr("has 3 entry points"));
  EXPECT_THAT(model.enqueue("add", {{"", kOnes, {3}}}).output().copy<int32_t>(), ElementsAre(11, 21, 31));

  EXPECT_THAT(errorOf([] { tw::Model("absent.ttb"); }), HasSubstr("absent.ttb: cannot read"));
  EXPECT_THAT(errorOf([] { tw::Model(COUNTER_TTB, tw::Device("gpu")); }), HasSubstr("unknown device 'gpu'"));
  EXPECT_THAT(errorOf([] { tw::check(tw_model_load(nullptr, "", nullptr)); }), HasSubstr("an argument is null"));
  EXPECT_THAT(errorOf([] { tw::Tensor("x", kOnes, {4}); }), HasSubstr("the vector has 3"));
}

TEST(Api, ACallOutlivesItsModelAndItsFaultIsItsOwn) {
  std::ifstream file(COUNTER_TTB, std::ios::binary);
  std::string misaligned = " " + std::string(std::istreambuf_iterator<char>(file), {});
  std::vector<tw::Call> calls;
  {
    tw::Model model(misaligned.data() + 1, misaligned.size() - 1);
    misaligned.assign(misaligned.size(), 0);
    for (int32_t index : {7, 2})
      calls.push_back(model.enqueue("pick", {{"", Integers{index}, {1}}, {"", kRising, {3}}}));
  }
  EXPECT_THAT(errorOf([&] { calls[0].outputs(); }), HasSubstr("index 7 is out of range"));
  EXPECT_THAT(calls[1].output().copy<int32_t>(), ElementsAre(30));
  EXPECT_EQ(errorOf([&] { calls[1].output().as<float>(); }), "'output0' holds i32, not f32");
}

TEST(Api, ThreadsShareModelsAndModelsADevice) {
  tw::Device device;
  tw::Model models[] = {tw::Model(COUNTER_TTB, device), tw::Model(COUNTER_TTB, device)};
  std::vector<std::jthread> threads;
  for (int32_t number = 0; number < 4; ++number) {
    threads.emplace_back([&, number] {
      for (int32_t round = 0; round < 5; ++round) {
        Integers step(3, number), total(3, 100 * round);
        tw::Call call = models[number % 2].enqueue("add", {{"", step, {3}}, {"", total, {3}}});
        EXPECT_EQ(call.output().copy<int32_t>(), Integers(3, 100 * round + number));
      }
    });
  }
}

} // namespace
