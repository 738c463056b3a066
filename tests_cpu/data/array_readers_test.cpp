// Readers of arrays in memory and in files.

#define ZLIB_CONST
#include <zlib.h>

#include <cmath>

#include "data/samples.h"
#include "ndops/array/npy.h"
#include "ndops/ops/elementwise.h"
#include "ndops/ops/reductions.h"
#include "ndops/train/trainer.h"

namespace ndops::test {
namespace {

using testing::ElementsAre;

std::string big_endian_bytes(const NDArray& array) {
  std::string bytes(array.byte_size(), '\0');
  array.read(bytes.data(), bytes.size());
  const int width = size_of(array.dtype());
  for (auto first = bytes.begin(); first != bytes.end(); first += width) std::reverse(first, first + width);
  return bytes;
}

std::string idx_header(char code, const std::vector<std::uint32_t>& shape) {
  return std::string{0, 0, code, static_cast<char>(shape.size())} + big_endian_bytes(NDArray::vector(shape));
}

std::string idx_file(char code, const NDArray& array) {
  return idx_header(code, {array.shape().begin(), array.shape().end()}) + big_endian_bytes(array);
}

std::string npy_file(const std::string& header, const std::string& elements) {
  return std::string("\x93NUMPY\x01") + '\0' + static_cast<char>(header.size()) + '\0' + header + elements;
}

std::string gzipped(const std::string& plain) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(plain.data());
  stream.avail_in = plain.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

class ArrayFiles : public testing::Test {
 protected:
  std::filesystem::path file_of(const std::string& bytes, const std::string& name = "file") {
    std::filesystem::remove(dir / name);  // an earlier reader may have it mapped
    write_file(dir / name, bytes);
    return dir / name;
  }
  testing::AssertionResult is_refused(const std::string& bytes, std::string_view cause) {
    return throws_error([&] { array_file_reader(file_of(bytes))->load(); }, ErrorCode::kFile,
                        {(dir / "file").string(), cause});
  }

  TempDir dir;
};

TEST(MemoryReader, GivesDataLabelsAndResponses) {
  const NDArray data = counting(kInt16, {3, 2, 2});
  const NDArray responses = counting(kFloat32, {3}, 0.5);
  const ReaderPtr reader =
      memory_reader(data, {.labels = array_of(kFloat32, {3, 1}, {2, 0, 4}), .responses = responses});
  reader->load();
  EXPECT_EQ(reader->sample_count(), 3);
  EXPECT_EQ(reader->sample_spec(), (ArraySpec{kInt16, {2, 2}}));
  EXPECT_EQ(reader->class_count(), 5);
  EXPECT_EQ(reader->response_shape(), Dims{});
  EXPECT_THAT(data_of(reader), equals_array(data));
  EXPECT_THAT(labels_of(reader), ElementsAre(2, 0, 4));
  EXPECT_THAT(responses_of(reader->clone()), equals_array(responses));
}

TEST(MemoryReader, ConvertsBetweenAllTypesAsCastDoes) {
  // Longer than a tile, with fractions, negative numbers and numbers beyond the narrow types.
  const NDArray values = counting(kFloat64, {2, 700}, -300.25);
  for (const DataType from : kAllDataTypes) {
    const NDArray stored = values.as_type(from);
    for (const DataType to : kAllDataTypes) {
      const NDArray datum = NDArray::empty({700}, to);
      memory_reader(stored)->fetch_datum(0, to, datum.mutable_strided_data());
      EXPECT_THAT(datum, equals_array(stored[0].as_type(to))) << to_string(from) << " to " << to_string(to);
    }
  }
}

TEST(MemoryReader, ReadsAnyLayout) {
  const NDArray whole = counting(kFloat32, {6, 5, 4, 130});
  for (const NDArray& view : {whole.dup(Order::kF), whole.permute({2, 0, 3, 1}), whole(Slice{.step = -2}, Slice{1, 4}),
                              whole(Slice{}, Slice{}, Slice{.step = -1}), whole(0, 0, 0).broadcast_to({3, 2, 130}),
                              whole(Slice{}, 1, 2, 3), whole(Slice{0, 0}), whole(Slice{}, Slice{0, 0})}) {
    EXPECT_THAT(data_of(memory_reader(view)), equals_array(view));
  }
}

TEST(MemoryReader, ScaledBytesAreTheNearestFloats) {
  const ReaderPtr reader = memory_reader(counting(kUInt8, {1, 256}), {.scale = 1.0 / 255});
  std::vector<float> expected(256);
  for (int k = 0; k < 256; ++k) expected[k] = static_cast<float>(k) / 255;
  EXPECT_THAT(data_of(reader), equals_array(NDArray::of({1, 256}, expected)));
  EXPECT_EQ(data_of(reader, kFloat64).to_vector<double>(), std::vector<double>(expected.begin(), expected.end()));
}

TEST(MemoryReader, RefusesWhatDoesNotFit) {
  const NDArray data = counting(kFloat32, {3, 2});
  const auto with_labels = [&](IntSpan shape, const std::vector<double>& labels, int64_t classes = 0) {
    return memory_reader(data, {.labels = array_of(kFloat64, shape, labels), .class_count = classes});
  };
  EXPECT_TRUE(fails_to_load(with_labels({2}, {0, 1}), {"labels have 2 samples", "data have 3"}));
  EXPECT_TRUE(fails_to_load(with_labels({3}, {0, -1, 1}), {"sample 1 is -1"}));
  EXPECT_TRUE(fails_to_load(with_labels({3}, {0, 1, 1.5}), {"sample 2 is 1.5"}));
  EXPECT_TRUE(fails_to_load(with_labels({3}, {NAN, 1, 1}), {"sample 0 is nan"}));
  EXPECT_TRUE(fails_to_load(with_labels({3}, {0, 1, 2}, 2), {"class count 2", "sample 2 is 2"}));
  EXPECT_TRUE(fails_to_load(with_labels({3, 2}, {0, 1, 1, 0, 0, 1}), {"[2]", "one-hot"}));
  EXPECT_TRUE(fails_to_load(memory_reader(data, {.responses = data.transpose()}), {"responses have 2 samples"}));
  EXPECT_TRUE(fails_to_load(memory_reader(data, {.class_count = 2}), {"no labels"}));
  EXPECT_TRUE(fails_to_load(memory_reader(data, {.scale = INFINITY}), {"scale"}));
  EXPECT_TRUE(fails_to_load(memory_reader(NDArray::scalar(1)), {"axis of samples"}));
  EXPECT_TRUE(fails_to_load(memory_reader({}), {"needs data"}));
  EXPECT_EQ(with_labels({3}, {0, 1, 2}, 10)->class_count(), 10);

  float datum[2];
  const ReaderPtr reader = memory_reader(data);
  EXPECT_TRUE(throws_error([&] { reader->fetch_datum(3, kFloat32, datum); }, {"sample 3", "3 samples"}));
  EXPECT_TRUE(throws_error([&] { reader->fetch_datum(-1, kFloat32, datum); }, {"sample -1"}));
  EXPECT_TRUE(throws_error([&] { reader->fetch_label(0); }, {"no labels"}));
  EXPECT_TRUE(throws_error([&] { reader->fetch_response(0, kFloat32, datum); }, {"no responses"}));
}

TEST_F(ArrayFiles, NpyIsReadInEitherOrderAndEveryType) {
  for (const DataType dtype : kAllDataTypes) {
    if (dtype == kBFloat16) continue;
    for (const Order order : {Order::kC, Order::kF}) {
      const NDArray array = counting(dtype, {4, 3, 5}, 0, order);
      save_npy(dir / "x.npy", array);
      EXPECT_THAT(data_of(array_file_reader(dir / "x.npy")), equals_array(array));
    }
  }
}

TEST_F(ArrayFiles, NpyMayBeBigEndianUnalignedOrHoldAnyByteForTrue) {
  const NDArray array = counting(kFloat64, {2, 600}, 0.1);
  const auto read = [&](const std::string& header, const std::string& elements) {
    return data_of(array_file_reader(file_of(npy_file(header, elements))));
  };
  EXPECT_THAT(read("{'descr': '>f8', 'fortran_order': False, 'shape': (2, 600)}", big_endian_bytes(array)),
              equals_array(array));
  EXPECT_THAT(read("{'descr': '>f8', 'fortran_order': True, 'shape': (600, 2)}", big_endian_bytes(array)),
              equals_array(array.transpose()));
  EXPECT_THAT(read("{'descr': '<u2', 'fortran_order': False, 'shape': (1, 2)}", "\1\2\3\4"),
              is_array(kUInt16, {1, 2}, {0x201, 0x403}));
  const NDArray flags = read("{'descr': '|b1', 'fortran_order': False, 'shape': (1, 2)}", {0, 7});
  EXPECT_EQ(static_cast<const unsigned char*>(flags.strided_data())[1], 1);
}

TEST_F(ArrayFiles, AnNpyFileFarAboveTheMemoryCapTrains) {
  constexpr int64_t kSamples = 4096;
  save_npy(dir / "x.npy", counting(kFloat32, {kSamples, 1}).broadcast_to({kSamples, 2048}));
  save_npy(dir / "y.npy", counting(kInt32, {kSamples}));
  struct Cap {
    Cap() { host_allocator().set_limit(host_allocator().stats().live_bytes + (std::size_t{4} << 20U)); }
    ~Cap() { host_allocator().set_limit(0); }
  } const cap;
  EXPECT_TRUE(throws_error([&] { load_npy(dir / "x.npy"); }, ErrorCode::kOutOfMemory));
  Loader loader(array_file_reader(dir / "x.npy", {.labels = dir / "y.npy"}), {.target = {Slot::Source::kLabel}},
                {.shuffle = true, .threads = 2});
  int64_t seen = 0;
  while (const Batch* batch = loader.next()) {
    EXPECT_EQ(batch->input()(Slice{}, -1).to_vector<int64_t>(), batch->target().to_vector<int64_t>());
    seen += batch->rows();
  }
  EXPECT_EQ(seen, kSamples);

  const NDArray slope = NDArray::zeros({});
  const Graph model =
      Graph::trace({{"x", kFloat32, {-1, 2048}}}, {"y"},
                   [&](ArraySpan in) { return Arrays{reduce_mean(in[0], {1}) * slope}; }, {{"slope", slope}});
  Trainer trainer(model, {.loss = "mse", .updater = "sgd", .learning_rate = 5e-8});
  trainer.fit({array_file_reader(dir / "x.npy", {.responses = dir / "y.npy"})});
  EXPECT_NEAR(trainer.model().weights().at("slope").item<double>(), 1, 1e-5);
}

TEST_F(ArrayFiles, NpzArraysAreChosenByKey) {
  const NDArray x = counting(kUInt8, {3, 2});
  const NDArray r = counting(kFloat32, {3, 1}, 7);
  for (const bool compress : {false, true}) {
    save_npz(dir / "set.npz", {{"x", x}, {"y", array_of(kInt64, {3}, {1, 0, 1})}, {"r", r}}, compress);
    const ReaderPtr reader = array_file_reader(dir / "set.npz", {.key = "x", .label_key = "y", .response_key = "r"});
    EXPECT_THAT(data_of(reader), equals_array(x));
    EXPECT_THAT(labels_of(reader), ElementsAre(1, 0, 1));
    EXPECT_THAT(responses_of(reader), equals_array(r));
  }
  save_npz(dir / "one.npz", {{"arr_0", x}});
  EXPECT_THAT(labels_of(array_file_reader(dir / "one.npz", {.labels = dir / "set.npz", .label_key = "y"})),
              ElementsAre(1, 0, 1));
  EXPECT_TRUE(fails_to_load(array_file_reader(dir / "set.npz"), {"set.npz", "3 arrays", "'r', 'x', 'y'"}));
  EXPECT_TRUE(fails_to_load(array_file_reader(dir / "set.npz", {.key = "z"}), {"no array 'z'", "'r', 'x', 'y'"}));
  save_npy(dir / "x.npy", x);
  EXPECT_TRUE(fails_to_load(array_file_reader(dir / "x.npy", {.label_key = "y"}), {"x.npy", "no array 'y'"}));
}

TEST_F(ArrayFiles, OnlyTheChosenNpzArraysAreUnpacked) {
  save_npz(dir / "set.npz", {{"large", NDArray::zeros({1 << 22})}, {"small", counting(kFloat32, {2, 2})}}, true);
  host_allocator().reset_peak();
  const std::size_t before = host_allocator().stats().peak_bytes;
  EXPECT_EQ(array_file_reader(dir / "set.npz", {.key = "small"})->sample_count(), 2);
  EXPECT_LT(host_allocator().stats().peak_bytes, before + (std::size_t{1} << 20U));
}

TEST_F(ArrayFiles, IdxIsReadPlainOrPackedInEveryType) {
  const std::pair<char, DataType> types[] = {{8, kUInt8},  {9, kInt8},     {11, kInt16},
                                             {12, kInt32}, {13, kFloat32}, {14, kFloat64}};
  for (const auto& [code, dtype] : types) {
    const NDArray array = counting(dtype, {3, 40}, dtype == kUInt8 ? 100 : -60);
    const std::string plain = idx_file(code, array);
    for (const std::string& bytes : {plain, gzipped(plain), gzipped(plain.substr(0, 6)) + gzipped(plain.substr(6))})
      EXPECT_THAT(data_of(array_file_reader(file_of(bytes))), equals_array(array));
  }
}

TEST_F(ArrayFiles, LabelsComeFromAFileOfAnyFormat) {
  const auto images = file_of(gzipped(idx_file(8, array_of(kUInt8, {2, 1, 2}, {0, 51, 102, 255}))), "images.gz");
  const auto labels = file_of(idx_file(8, array_of(kUInt8, {2}, {9, 3})), "labels");
  const ReaderPtr reader = array_file_reader(images, {.labels = labels, .scale = 1.0 / 255});
  EXPECT_THAT(data_of(reader), is_array(kFloat32, {2, 1, 2}, {0, 0.2, 0.4, 1}));
  EXPECT_THAT(labels_of(reader), ElementsAre(9, 3));
  EXPECT_EQ(reader->class_count(), 10);
  EXPECT_THAT(labels_of(array_file_reader({}, {.labels = labels})), ElementsAre(9, 3));
  save_npy(dir / "y.npy", counting(kInt64, {3}));
  EXPECT_TRUE(fails_to_load(array_file_reader(images, {.labels = dir / "y.npy"}),
                            {"y.npy' have 3 samples", "images.gz' have 2"}));
}

TEST_F(ArrayFiles, ClonesShareOneLoadingAndAFailedOneMayBeRepeated) {
  const ReaderPtr reader = array_file_reader(dir / "x.npy");
  const ReaderPtr early_clone = reader->clone();
  EXPECT_TRUE(throws_error([&] { reader->load(); }, ErrorCode::kFile, {"x.npy"}));
  save_npy(dir / "x.npy", counting(kInt32, {2, 1}));
  reader->load();
  std::filesystem::remove(dir / "x.npy");
  for (const ReaderPtr& same : {reader, early_clone, reader->clone()})
    EXPECT_THAT(data_of(same), is_array(kInt32, {2, 1}, {0, 1}));
}

TEST_F(ArrayFiles, DamageIsNamed) {
  const std::string plain = idx_file(8, counting(kUInt8, {4, 5}));
  std::string bad_checksum = gzipped(plain);
  ++bad_checksum[bad_checksum.size() - 8];
  EXPECT_TRUE(is_refused("", "empty"));
  EXPECT_TRUE(is_refused("a,b\n1,2\n", "not a .npy, .npz or IDX file"));
  EXPECT_TRUE(is_refused(gzipped("a,b\n1,2\n"), "doesn't hold an IDX file"));
  EXPECT_TRUE(is_refused(idx_header(10, {1}) + "a", "10 is not the code"));
  EXPECT_TRUE(is_refused(idx_header(8, std::vector<std::uint32_t>(33, 1)) + "a", "rank 33"));
  EXPECT_TRUE(is_refused(idx_header(8, {~0U, ~0U, ~0U}), "4294967295"));
  EXPECT_TRUE(is_refused(idx_header(8, {~0U, 0}), "samples are empty"));
  EXPECT_TRUE(is_refused(plain + "a", "needs 20 bytes, but 21"));
  EXPECT_TRUE(is_refused(bad_checksum, "damaged"));
  EXPECT_TRUE(is_refused(gzipped(idx_header(8, {1U << 30U, 1024})), "can't hold"));
  EXPECT_TRUE(is_refused(gzipped(plain + std::string(1 << 20, 'a')), "goes on after the 20 bytes"));
  EXPECT_TRUE(is_refused(npy_file("{'descr': '<f4', 'fortran_order': False, 'shape': (9, 9)}", "abcd"), "truncated"));
}

TEST_F(ArrayFiles, ACutFileIsRefusedAndAChangedOneIsReadOrRefused) {
  const NDArray array = counting(kInt16, {3, 2});
  save_npy(dir / "x.npy", array);
  save_npz(dir / "x.npz", {{"x", array}}, true);
  const std::string idx = idx_file(11, array);
  for (const std::string& whole : {idx, gzipped(idx), read_file(dir / "x.npy"), read_file(dir / "x.npz")}) {
    for (std::size_t k = 0; k < whole.size(); ++k) {
      EXPECT_TRUE(is_refused(whole.substr(0, k), "")) << k << " of " << whole.size() << " bytes";
      std::string changed = whole;
      changed[k] = static_cast<char>(~changed[k]);
      try {
        EXPECT_EQ(data_of(array_file_reader(file_of(changed))).spec(), array.spec());
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::kFile) << error.what();
      }
    }
  }
}

}  // namespace
}  // namespace ndops::test
