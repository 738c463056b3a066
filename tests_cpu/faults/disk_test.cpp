#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "faults/failing_disk.h"
#include "faults/models.h"
#include "ndops/array/save_text.h"

namespace ndops::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using Save = std::function<void(const fs::path&)>;

std::map<std::string, Save> every_kind_of_save() {
  const NDArray x = noise({6, 4});
  const NamedArrays batch = {{"x", x}, {"target", classes_of(x)}};
  const auto trainer = std::make_shared<Trainer>(classifier(), TrainOptions{.loss = "cross_entropy"});
  trainer->step(batch);
  return {
      {"ndg", [graph = classifier()](const fs::path& path) { graph.save(path); }},
      {"npy", [=](const fs::path& path) { save_npy(path, x); }},
      {"npz", [=](const fs::path& path) { save_npz(path, batch); }},
      {"deflated npz", [=](const fs::path& path) { save_npz(path, batch, true); }},
      {"checkpoint", [=](const fs::path& path) { trainer->save_checkpoint(path); }},
      {"predictions", [=](const fs::path& path) { TablePredictions{"y", {}, x[0].as_type(kFloat64), {}}.save(path); }},
      {"text", [](const fs::path& path) { save_text(path, "some words"); }}};
}

class Disk : public testing::Test {
 protected:
  ~Disk() override { set_disk(DISK_WORKS, 0, 1); }

  std::size_t open_files() const { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); }

  /// Only a kill between the two steps that name a complete file and rename it can leave that file behind.
  void expect_old_or_new(const fs::path& file, const std::string& newer) const {
    EXPECT_THAT(read_file(file), testing::AnyOf("old", newer));
    for (const std::string& name : folder.entries()) {
      if (!name.starts_with(".ndops-")) continue;
      EXPECT_EQ(read_file(folder / name), newer);
      fs::remove(folder / name);
    }
  }

  const TempDir folder;
  const fs::path path = folder / "file";
};

TEST_F(Disk, ThatFillsAtAnyStepOfASaveLeavesTheOldFileAndNothingElse) {
  for (const auto& [kind, save] : every_kind_of_save()) {
    for (const int has_nameless_files : {1, 0}) {
      set_disk(DISK_WORKS, 0, has_nameless_files);
      save(path);
      const long steps = disk_steps();
      const std::string newer = read_file(path);
      const std::size_t files = open_files();
      ASSERT_GE(steps, 6);
      write_file(path, "old");
      // The last step syncs the folder, when the new file is in place.
      for (long step = 0; step < steps - 1; ++step) {
        SCOPED_TRACE(text(kind, ", step ", step));
        set_disk(DISK_IS_FULL, step, has_nameless_files);
        EXPECT_TRUE(
            throws_error([&, &call = save] { call(path); }, ErrorCode::kFile, {path.string(), "No space left"}));
        EXPECT_EQ(read_file(path), "old");
        EXPECT_THAT(folder.entries(), ElementsAre("file"));
      }
      EXPECT_EQ(open_files(), files);
      set_disk(DISK_WORKS, 0, has_nameless_files);
      save(path);
      EXPECT_EQ(read_file(path), newer) << kind;
    }
  }
}

TEST_F(Disk, AKillAtAnyStepOfASaveLeavesTheOldFileOrTheNewOne) {
  for (const auto& [kind, save] : every_kind_of_save()) {
    set_disk(DISK_WORKS, 0, 1);
    save(path);
    const long steps = disk_steps();
    const std::string newer = read_file(path);
    for (long step = 0; step < steps; ++step) {
      SCOPED_TRACE(text(kind, ", step ", step));
      write_file(path, "old");
      const pid_t child = fork();
      ASSERT_GE(child, 0);
      if (child == 0) {
        set_disk(DISK_KILLS, step, 1);
        save(path);
        _exit(0);
      }
      int status = 0;
      waitpid(child, &status, 0);
      ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
      expect_old_or_new(path, newer);
      EXPECT_THAT(folder.entries(), ElementsAre("file"));
    }
  }
}

TEST_F(Disk, AFitThatCantWriteGoesOnOnceThereIsRoom) {
  const NDArray x = noise({6, 4});
  const ReaderPtr reader = memory_reader(x, {.labels = classes_of(x)});
  const FitData data{reader, reader};
  const TrainOptions options = {.loss = "cross_entropy",
                                .epochs = 2,
                                .batch_size = 2,
                                .patience = 3,
                                .metrics_file = folder / "metrics.csv",
                                .checkpoint = path,
                                .checkpoint_steps = 2};
  const Graph model = classifier();
  Trainer unbroken(model, options);
  set_disk(DISK_WORKS, 0, 1);
  const std::vector<EpochResult> expected = unbroken.fit(data);
  const long steps = disk_steps();
  // Every file takes more than five steps, so each is met.
  for (long step = 0; step < steps - 1; step += 5) {
    SCOPED_TRACE(step);
    fs::remove(path);
    fs::remove(options.metrics_file);
    Trainer trainer(model, options);
    set_disk(DISK_IS_FULL, step, 1);
    ASSERT_TRUE(throws_error([&] { trainer.fit(data); }, ErrorCode::kFile, {"No space left"}));
    set_disk(DISK_WORKS, 0, 1);
    const std::vector<EpochResult> epochs = trainer.fit(data);
    ASSERT_EQ(epochs.size(), 2);
    for (std::size_t k = 0; k < epochs.size(); ++k) {
      EXPECT_EQ(epochs[k].training.loss, expected[k].training.loss);
      EXPECT_EQ(epochs[k].validation.value().loss, expected[k].validation.value().loss);
    }
    for (const auto& [name, weight] : unbroken.model().weights())
      EXPECT_THAT(trainer.model().weights().at(name), equals_array(weight));
    EXPECT_THAT(read_file(options.metrics_file), testing::HasSubstr("\n2,"));
    Trainer resumed(model, options);
    resumed.load_checkpoint(path);
    EXPECT_EQ(resumed.steps_done(), 6);
  }
}

TEST_F(Disk, AReplacedFileKeepsItsPermissions) {
  write_file(path, "old");
  for (const int permissions : {0600, 0666}) {
    fs::permissions(path, static_cast<fs::perms>(permissions));
    classifier().save(path);
    EXPECT_EQ(fs::status(path).permissions(), static_cast<fs::perms>(permissions));
  }
}

TEST_F(Disk, AFileThatShrinksWhileItIsLoadedGivesItsValuesOrAnError) {
  const NDArray ones = NDArray::ones({1 << 20});
  const std::vector<std::pair<Save, std::function<NDArray()>>> formats = {
      {[&](const fs::path& to) { save_npy(to, ones); }, [&] { return load_npy(path); }},
      {[&](const fs::path& to) { save_npz(to, {{"a", ones}}); }, [&] { return load_npz(path).at("a"); }}};
  for (const auto& [save, load] : formats) {
    for (int round = 0; round < 8; ++round) {
      save(path);
      const std::jthread cutter([&] {
        std::this_thread::sleep_for(std::chrono::microseconds(500 * round));
        fs::resize_file(path, 4096);
      });
      try {
        for (;;) ASSERT_EQ(reduce_min(load()).item<int>(), 1);
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::kFile);
      }
    }
  }
}

TEST_F(Disk, AReaderOfASmallFileOutlivesItsBeingEmptied) {
  const NDArray x = noise({600, 4});
  save_npy(path, x);
  const ReaderPtr reader = array_file_reader(path);
  reader->load();
  fs::resize_file(path, 0);
  Loader loader(reader, {}, {.batch_size = 600});
  EXPECT_THAT(loader.next()->input(), equals_array(x));
}

class CommandsOutput : public Disk, public testing::WithParamInterface<std::pair<const char*, const char*>> {
 protected:
  CommandsOutput() {
    classifier().save(folder / "model.ndg");
    save_npy(folder / "x.npy", noise({2, 4}));
    write_file(folder / "table.csv", small_table());
    const TableOptions options = {.target = "kind", .hidden = {}, .training = {{"epochs", "1"}, {"l2", "0"}}};
    TableTrainer(folder / "table.csv", options).fit().model.save(folder / "table.ndg");
    write_file(output, "old");
  }

  /// The status as a shell gives it. What the command prints goes through a pipe, which has no limit.
  int run(const std::string& prefix) {
    const std::string line =
        text("cd '", folder.path().string(), "' && ", prefix, " '" NDOPS_CLI "' ", GetParam().first, " 2>&1");
    std::FILE* const pipe = popen(line.c_str(), "r");
    printed.clear();
    for (int letter = std::fgetc(pipe); letter != EOF; letter = std::fgetc(pipe)) printed += static_cast<char>(letter);
    const int status = pclose(pipe);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }

  const fs::path output = folder / GetParam().second;
  std::string printed;
};

TEST_P(CommandsOutput, StaysWholeIfThereIsNoRoom) {
#if defined(__clang__)
  GTEST_SKIP() << "Clang's OpenMP runtime writes a file before main, so this limit ends the command there";
#endif
  const std::vector<std::string> before = folder.entries();
  EXPECT_EQ(run("ulimit -f 0 && exec"), 1) << printed;
  EXPECT_THAT(printed, testing::HasSubstr("File too large"));
  EXPECT_EQ(read_file(output), "old");
  EXPECT_EQ(folder.entries(), before);
}

TEST_P(CommandsOutput, StaysWholeIfTheCommandIsKilled) {
  const std::vector<std::string> before = folder.entries();
  EXPECT_EQ(run("FAILING_DISK_KILLS_AT=1 LD_PRELOAD='" FAILING_DISK "' exec"), 128 + SIGKILL) << printed;
  EXPECT_EQ(read_file(output), "old");
  EXPECT_EQ(folder.entries(), before);
  EXPECT_EQ(run("exec"), 0) << printed;
  EXPECT_NE(read_file(output), "old");
}

INSTANTIATE_TEST_SUITE_P(
    Of, CommandsOutput,
    testing::Values(std::pair("convert model.ndg out.ndg", "out.ndg"),
                    std::pair("run model.ndg -i x.npy -o .", "logits.npy"),
                    std::pair("bench model.ndg -i x.npy --runs 1 --trace out.json", "out.json"),
                    std::pair("train table.csv --target kind --epochs 1 --l2 0 -o out.ndg", "out.ndg"),
                    std::pair("predict table.ndg table.csv -o out.csv", "out.csv")),
    [](const auto& call) { return std::string(call.param.first, std::string_view(call.param.first).find(' ')); });

}  // namespace
}  // namespace ndops::test
