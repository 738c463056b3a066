#include <sys/resource.h>
#include <xxhash.h>

#include <csignal>
#include <cstring>

#include "ndops/ndops.hpp"
#include "support/support.h"

namespace ndops::test {
namespace {

/// A file's bytes, with just enough knowledge of FlatBuffers to find a field. Positions count from the start.
struct Forgery {
  static constexpr std::size_t kTrailerBytes = 24;
  /// The fields of the root table, as in ndg.fbs.
  enum Field { kFormatVersion = 0, kNodes = 5, kOutputs = 6 };

  template <class T>
  T get(std::size_t at) const {
    T value{};
    std::memcpy(&value, &bytes.at(at), sizeof(T));
    return value;
  }
  template <class T>
  void put(std::size_t at, T value) {
    std::memcpy(&bytes.at(at), &value, sizeof(T));
  }
  std::size_t follow(std::size_t at) const { return at + get<std::uint32_t>(at); }
  std::size_t field(std::size_t table, int number) const {
    return table + get<std::uint16_t>(table - get<std::int32_t>(table) + 4 + (2 * number));
  }
  std::size_t root_field(Field number) const { return field(follow(0), number); }
  std::size_t table_in(Field list, int index) const { return follow(follow(root_field(list)) + 4 + (4 * index)); }
  void replace(std::string_view from, std::string_view to) { bytes.replace(bytes.find(from), from.size(), to); }

  Graph load() const { return Graph::load_bytes(std::as_bytes(std::span(bytes))); }
  Graph load_with_new_checksum() {
    const std::size_t at = bytes.size() - 16;
    const auto length = get<std::uint64_t>(at - 8);
    put(at, XXH3_64bits_withSeed(bytes.data(), std::min(at, (length + 63) / 64 * 64), length));
    return load();
  }

  std::string bytes;
};

class Ndg : public testing::Test {
 protected:
  Ndg() { set_seed(1); }

  Forgery file_of(const Graph& graph) const {
    graph.save(path);
    return {read_file(path)};
  }

  static Graph small_model() {
    const NDArray filter = random_normal({2, 2, 1, 2});
    const NDArray w = random_normal({2, 8});
    return Graph::trace({{"x", kFloat32, {-1, 1, 3, 3}}}, {"y", "slope"}, [&](ArraySpan in) {
      const NDArray y = matmul(flatten_2d(maxpool2d(conv2d(in[0], filter))), w);
      return Arrays{softmax(y(Slice{}, Slice{1, 7, 2})), grad(square)(y)};
    });
  }

  const TempDir folder;
  const std::filesystem::path path = folder / "model.ndg";
  const NDArray x = NDArray::ones({2, 1, 3, 3});
};

NDOPS_OP(every_kind)
    .input("x")
    .optional_input("absent")
    .bool_arg("flag")
    .int_arg("integer")
    .float_arg("real")
    .dtype_arg("dtype")
    .string_arg("text")
    .ints_arg("integers")
    .floats_arg("reals")
    .int_arg("unset")
    .optional()
    .composite([](const NDArray& x) { return x; });

TEST_F(Ndg, KeepsEveryKindOfArgumentAndPort) {
  const std::vector<Args> calls = {
      {true, std::numeric_limits<int64_t>::min(), 0.1, kBFloat16, std::string("a\0é", 4), Dims{1, -2},
       Floats{-0.0, 1e300}},
      {false, 0, std::numeric_limits<double>::quiet_NaN(), kBool, "", Dims{}, Floats{}, 0}};
  const Graph original = Graph::trace(
      {{"in/put", kInt16, {Extent::between(2, 9), -1, 3}}}, {"a", "b"},
      [&](ArraySpan in) { return Arrays{every_kind_op(in, calls[0]), every_kind_op({squeeze(in[0])}, calls[1])}; });
  const Graph loaded = file_of(original).load();
  ASSERT_EQ(loaded.nodes().size(), 3);
  for (std::size_t k = 0; k < 3; ++k) {
    const GraphNode& node = loaded.nodes()[k];
    EXPECT_EQ(node.op, original.nodes()[k].op);
    EXPECT_EQ(node.inputs, original.nodes()[k].inputs);
    EXPECT_TRUE(std::ranges::equal(node.args, original.nodes()[k].args, [](const ArgValue& a, const ArgValue& b) {
      return a.kind() == b.kind() && to_string(a) == to_string(b);
    }));
  }
  EXPECT_EQ(text(loaded.inputs()[0].name, loaded.inputs()[0].dtype, loaded.inputs()[0].shape), "in/putint16[2..9,?,3]");
  EXPECT_EQ(text(loaded.outputs()[1].name, loaded.outputs()[1].shape), "b[...]");
}

TEST_F(Ndg, KeepsWeightsOfEveryTypeAndLayoutAlignedAndReadOnly) {
  NamedArrays weights = {{"empty", NDArray::zeros({0, 3})},
                         {"number", NDArray::scalar(2.5)},
                         {"repeated", range(0, 3).broadcast_to({2, 3})},
                         {"reversed", range(0, 9)(Slice{7, 0, -2})}};
  for (const DataType type : {kBool, kInt8, kInt16, kInt32, kInt64, kUInt8, kUInt16, kUInt32, kUInt64, kFloat16,
                              kBFloat16, kFloat32, kFloat64}) {
    weights.emplace(to_string(type), array_of(type, {2, 3}, {0, 1, 2, 3, 0, 100}, Order::kF));
  }
  std::vector<std::string> names;
  Arrays arrays;
  for (const auto& [name, weight] : weights) {
    names.push_back(name);
    arrays.push_back(weight);
  }
  Graph::trace({}, names, [&](ArraySpan /*in*/) { return arrays; }, weights).save(path);
  const Graph graph = Graph::load(path);
  const NamedArrays outputs = graph.run_named({});
  for (const auto& [name, weight] : graph.weights()) {
    EXPECT_THAT(weight, equals_array(weights.at(name)));
    EXPECT_THAT(outputs.at(name), equals_array(weight));
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(weight.strided_data()) % 64, 0);
    EXPECT_TRUE(weight.is_read_only());
  }
  EXPECT_EQ(graph.weights().size(), weights.size());
}

TEST_F(Ndg, SavingALoadedGraphGivesTheSameBytesAndItsWeightsGetPacked) {
  const Forgery file = file_of(small_model());
  EXPECT_EQ(file_of(Graph::load(path)).bytes, file.bytes);
  EXPECT_EQ(Graph::load(path).prepare({x}).prepared_weights, 2);
}

TEST_F(Ndg, EveryTruncationAndEveryChangedByteIsAFileError) {
  const std::string bytes = file_of(small_model()).bytes;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    ASSERT_TRUE(throws_error([&] { Forgery{bytes.substr(0, at)}.load(); }, ErrorCode::kFile)) << at;
    Forgery changed{bytes};
    changed.bytes[at] ^= static_cast<char>(1 << (at % 8));
    ASSERT_TRUE(throws_error([&] { changed.load(); }, ErrorCode::kFile)) << at;
  }
  EXPECT_TRUE(throws_error([&] { Forgery{bytes + '\0'}.load(); }, ErrorCode::kFile, {"added to"}));
}

TEST_F(Ndg, AnUnreadableFileIsNamed) {
  EXPECT_TRUE(throws_error([&] { Graph::load(path); }, ErrorCode::kFile, {"model.ndg"}));
  EXPECT_TRUE(throws_error([&] { Graph::load(folder.path()); }, ErrorCode::kFile));
  for (const char* contents : {"", "just some text"}) {
    write_file(path, contents);
    EXPECT_TRUE(throws_error([&] { Graph::load(path); }, ErrorCode::kFile, {"model.ndg", "not an .ndg"}));
  }
}

TEST_F(Ndg, BadContentsUnderAGoodChecksumGiveAnErrorOrAResult) {
  const Forgery good = file_of(small_model());
  const std::size_t trailer = good.bytes.size() - Forgery::kTrailerBytes;
  const auto description_bytes = good.get<std::uint64_t>(trailer);
  host_allocator().set_limit(std::size_t{16} << 20U);  // a changed extent may ask for any amount
  int refused = 0;
  int ran = 0;
  for (std::size_t at = 0; at < trailer + 8; at = at + 1 == description_bytes ? trailer : at + 1) {
    const auto byte = good.get<std::uint8_t>(at);
    for (const int changed : {0, byte + 1, byte - 1, byte ^ 4, byte ^ 0x40, byte ^ 0x80}) {
      if (changed == byte) continue;
      Forgery bad = good;
      bad.put(at, static_cast<std::uint8_t>(changed));
      try {
        bad.load_with_new_checksum().run({x});
        ++ran;
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  host_allocator().set_limit(0);
  EXPECT_GT(refused, ran);
  EXPECT_GT(ran, 0);
}

TEST_F(Ndg, ANodeMayNotUseALaterValue) {
  Forgery file = file_of(small_model());
  file.put<std::int32_t>(file.follow(file.field(file.table_in(Forgery::kNodes, 0), 1)) + 4, 7);
  EXPECT_TRUE(throws_error([&] { file.load_with_new_checksum(); }, ErrorCode::kFile, {"conv2d", "value 7"}));
}

TEST_F(Ndg, OneLongNameUsedManyTimesIsRefusedBeforeItIsCopied) {
  constexpr int kOutputs = 50;
  std::vector<std::string> names = {std::string(10'000, 'n')};
  for (int k = 1; k < kOutputs; ++k) names.push_back(text(k));
  Forgery file = file_of(Graph::trace({}, names, [&](ArraySpan /*in*/) { return Arrays::filled(kOutputs, x); }));
  const auto name_field = [&](int k) { return file.field(file.table_in(Forgery::kOutputs, k), 0); };
  const std::size_t long_name = file.follow(name_field(0));
  for (int k = 1; k < kOutputs; ++k) file.put<std::uint32_t>(name_field(k), long_name - name_field(k));
  EXPECT_TRUE(throws_error([&] { file.load_with_new_checksum(); }, ErrorCode::kFile, {"over and over"}));
}

TEST_F(Ndg, ANewerFormatIsRefusedByItsVersion) {
  Forgery file = file_of(small_model());
  file.put<std::uint32_t>(file.root_field(Forgery::kFormatVersion), 99);
  EXPECT_TRUE(throws_error([&] { file.load_with_new_checksum(); }, ErrorCode::kFile,
                           {"format version 99", "written by ndops", "up to version 1"}));
}

TEST_F(Ndg, AllUnknownOpsAreListed) {
  Forgery file = file_of(small_model());
  file.replace("conv2d", "conv9d");
  file.replace("softmax", "hardmix");
  EXPECT_TRUE(throws_error([&] { file.load_with_new_checksum(); }, ErrorCode::kNotFound, {"conv9d, hardmix"}));
}

TEST_F(Ndg, ALoadedGraphAndItsWeightsOutliveTheFileBeingReplaced) {
  const Graph original = small_model();
  original.save(path);
  const Graph loaded = Graph::load(path);
  const NamedArrays weights = Graph::load(path).weights();
  loaded.save(path);
  small_model().save(path);
  EXPECT_THAT(loaded.run({x})[0], equals_array(original.run({x})[0]));
  EXPECT_THAT(weights.at("weight_0"), equals_array(original.weights().at("weight_0")));
  EXPECT_THAT(Graph::load(path).run({x})[0], testing::Not(equals_array(original.run({x})[0])));
}

TEST_F(Ndg, ASaveThatFailsHalfwayLeavesTheOldFileAndNothingElse) {
  const Forgery old = file_of(small_model());
  const Graph newer = small_model();
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight{old.bytes.size() / 2, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &tight), 0);
  const testing::AssertionResult failed = throws_error([&] { newer.save(path); }, ErrorCode::kFile, {"model.ndg"});
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(failed);
  EXPECT_EQ(read_file(path), old.bytes);
  EXPECT_THAT(folder.entries(), testing::ElementsAre("model.ndg"));
}

}  // namespace
}  // namespace ndops::test
