#include "runtime/adder/Adder.h"
#include "test/runtime/Support.h"
#include "tilewright/tensor/Files.h"
#include "tilewright/tensor/Npy.h"

#include <bit>
#include <cmath>

namespace tilewright {
namespace {

using adder::ramp;

template <typename Element>
Tensor vectorOf(ElementType type, std::initializer_list<Element> values) {
  Tensor tensor = Tensor::zeros(type, {static_cast<int64_t>(values.size())});
  std::ranges::copy(values, tensor.elements<Element>().begin());
  return tensor;
}

Tensor tilesOf(const Tensor &tensor, const TileLayout &layout, unsigned plane = 0) {
  Tensor tiles = Tensor::zeros(ElementType::U8, {layout.tiles() * tileBytes(layout.format)});
  tilize(tensor.type, tensor.bytes, plane, layout, tiles.bytes);
  return tiles;
}

Tensor through(TileFormat format, Tensor vector) {
  TileLayout layout{1, 1, vector.shape[0], format};
  untilize(vector.type, vector.bytes, 0, layout, tilesOf(vector, layout).bytes);
  return vector;
}

TEST(Tiles, HoldFourFacesAndZeroPadding) {
  Tensor tiles = tilesOf(ramp(33, 40, 1), {1, 33, 40, TileFormat::Int32});
  for (int row = 0; row < 64; ++row)
    for (int column = 0; column < 64; ++column) {
      int tile = row / 32 * 2 + column / 32;
      int face = row % 32 / 16 * 2 + column % 32 / 16;
      ASSERT_EQ(tiles.elements<int32_t>()[tile * 1024 + face * 256 + row % 16 * 16 + column % 16],
                row < 33 && column < 40 ? 1 + row * 40 + column : 0);
    }
}

TEST(Tiles, RepeatALoneRowAndColumn) {
  Tensor tiles = tilesOf(ramp(1, 1, 7), {1, 1, 1, TileFormat::Int32});
  EXPECT_EQ(std::ranges::count(tiles.elements<int32_t>(), 7), 1024);
}

TEST(Tiles, AreInterleavedOverTheChannels) {
  TileLayout layout{14, 1, 1, TileFormat::Int32};
  ASSERT_EQ(layout.bytesPerChannel(), 8192);
  Tensor images = Tensor::zeros(ElementType::I32, {kDramChannels, 2048});
  tilize(ElementType::I32, ramp(14, 1, 100).bytes, 0, layout, images.bytes, Interleave::channels(8192));
  EXPECT_EQ(images.elements<int32_t>()[11 * 2048], 111);
  EXPECT_EQ(images.elements<int32_t>()[2048 + 1024], 113);
}

TEST(Tiles, WidenIntegers) {
  TileLayout layout{1, 1, 1, TileFormat::Int32};
  EXPECT_EQ(tilesOf(vectorOf<int8_t>(ElementType::I8, {-2}), layout).elements<int32_t>()[0], -2);
  EXPECT_EQ(tilesOf(vectorOf<uint8_t>(ElementType::U8, {254}), layout).elements<int32_t>()[0], 254);
  Tensor wide = vectorOf<int64_t>(ElementType::I64, {0x5'0000'0009});
  EXPECT_EQ(tilesOf(wide, layout, 0).elements<int32_t>()[0], 9);
  EXPECT_EQ(tilesOf(wide, layout, 1).elements<int32_t>()[0], 5);
}

TEST(Tiles, BFloat16RoundsToEvenAndKeepsFiniteValuesFinite) {
  Tensor given =
      vectorOf<uint32_t>(ElementType::F32, {0x3F808000, 0x3F818000, 0x3F808001, 0xFF7FFFFF, 0x7F800000, 0x7F800001});
  Tensor wanted =
      vectorOf<uint32_t>(ElementType::F32, {0x3F800000, 0x3F820000, 0x3F810000, 0xFF7F0000, 0x7F800000, 0x7FC00000});
  EXPECT_EQ(through(TileFormat::BFloat16, given), wanted);
}

TEST(Tiles, ADoubleIsRoundedOnlyOnce) {
  EXPECT_EQ(through(TileFormat::BFloat16, vectorOf(ElementType::F64, {1 + 0x1p-8 + 0x1p-40})),
            vectorOf(ElementType::F64, {1 + 0x1p-7}));
}

TEST(Tiles, BFloat8SharesTheLargestExponent) {
  EXPECT_EQ(through(TileFormat::BFloat8, vectorOf<float>(ElementType::F32, {64, 2.5, -3.5, -0.25, 127.9})),
            vectorOf<float>(ElementType::F32, {64, 2, -4, 0, 127}));
}

absl::StatusOr<Tensor> parse(const std::string &header, const std::string &data, char version = 1) {
  std::string file = std::string("\x93NUMPY") + version + '\0' + static_cast<char>(header.size());
  file += std::string(version == 1 ? 1 : 3, '\0') + header + data;
  return parseNpy(std::as_bytes(std::span(file)));
}

TEST(Npy, KeepsEveryTypeAndRank) {
  Folder folder;
  for (unsigned type = 0; type < kElementTypeCount; ++type)
    for (const std::vector<int64_t> &shape : {std::vector<int64_t>{}, {3}, {2, 0}, {2, 1, 3}}) {
      Tensor tensor = Tensor::zeros(static_cast<ElementType>(type), shape);
      for (size_t i = 0; i < tensor.bytes.size(); i += 3)
        tensor.bytes[i] = std::byte{1};
      ASSERT_TRUE(succeeds(writeNpy(folder / "t.npy", tensor)));
      EXPECT_EQ(valueOf(readNpy(folder / "t.npy")), tensor);
    }
}

TEST(Npy, WritesNumPysHeader) {
  std::string header = npyHeader(Tensor::zeros(ElementType::F32, {3}));
  EXPECT_EQ(header.size(), 128U);
  EXPECT_TRUE(header.substr(10).starts_with("{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }  "));
}

TEST(Npy, ReadsOtherOrdersAndVersions) {
  Tensor matrix = valueOf(parse("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3), }", "adbecf", 2));
  EXPECT_EQ(std::string_view(matrix.elements<char>().data(), 6), "abcdef");
  EXPECT_EQ(valueOf(parse(R"({"shape":(1L,),"fortran_order":False,"descr":">i2"})", "\x01\x02", 3)),
            vectorOf<int16_t>(ElementType::I16, {0x0102}));
}

TEST(Npy, NamesWhatIsWrong) {
  auto status = [](const std::string &descr, const std::string &shape) {
    return parse("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}", "1234").status();
  };
  EXPECT_TRUE(failsWith(status("'<f4'", "(2,)"), "truncated: f32[2] takes 8 bytes, but there are 4"));
  EXPECT_TRUE(failsWith(status("'|u1'", "(3,)"), "too long: u8[3] takes 3 bytes, but there are 4"));
  EXPECT_TRUE(failsWith(status("'<c8'", "()"), "element type '<c8' is not supported"));
  EXPECT_TRUE(failsWith(status("[('a', '<f4')]", "()"), "structured"));
  EXPECT_TRUE(failsWith(status("'<f4'", "(-1,)"), "not a possible shape"));
  EXPECT_TRUE(failsWith(status("'<f4'", "(4294967296, 4294967296)"), "not a possible shape"));
  EXPECT_TRUE(failsWith(status("'<f4'", "(x)"), "malformed"));
  EXPECT_TRUE(failsWith(parse("{}", "", 9).status(), "format 9"));
}

TEST(Files, AreWrittenAllOrNotAtAll) {
  Folder folder;
  Tensor data = ramp(1, 2, 0);
  ASSERT_TRUE(succeeds(writeFile(folder / "kept", std::span(data.bytes).first(1))));
  const FileToWrite files[] = {{folder / "kept", {data.bytes}}, {folder / "no/such", {data.bytes}}};
  EXPECT_TRUE(failsWith(writeFiles(files), "no/such: cannot write: No such file"));
  EXPECT_EQ(valueOf(readFile(folder / "kept")).bytes.size(), 1U);
  EXPECT_EQ(folder.entries(), 1);
}

TEST(Files, AreWrittenThroughLinks) {
  Folder folder;
  std::filesystem::create_symlink("target", folder / "link");
  EXPECT_TRUE(isSameFile(folder / "link", folder / "./target"));
  ASSERT_TRUE(succeeds(writeFile(folder / "link", ramp(1, 2, 0).bytes)));
  EXPECT_EQ(std::filesystem::file_size(folder / "target"), 8U);
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "link"));
}

} // namespace
} // namespace tilewright
