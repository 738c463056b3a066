package io.ndops;

import static io.ndops.Checks.assertCollected;
import static io.ndops.Checks.assertFails;
import static io.ndops.Checks.assertInvalid;
import static io.ndops.Checks.assertShape;
import static io.ndops.Checks.assertValues;
import static io.ndops.Checks.counting;
import static io.ndops.Checks.onAnotherThread;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DataTest {
  private final NDArray data = counting(6, 2);
  private final NDArray labels = NDArray.of(0, 1, 2, 0, 1, 2);
  private final DataReader reader = DataReader.ofLabels(data, labels);

  @TempDir Path folder;

  /** The same samples, with their negatives as responses. */
  private static final class Counting implements DataReader.Source {
    @Override
    public long sampleCount() {
      return 6;
    }

    @Override
    public NDArray datum(long index) {
      return NDArray.of(2f * index, 2f * index + 1);
    }

    @Override
    public long classCount() {
      return 3;
    }

    @Override
    public long label(long index) {
      return index % 3;
    }

    @Override
    public NDArray response(long index) {
      return datum(index).mul(-1);
    }
  }

  @Test
  void arraysTheirFilesAndASourceGiveTheSameSamples() {
    Map<String, NDArray> arrays = Map.of("data", data, "labels", labels, "responses", data.mul(-1));
    NDArray.saveNpz(folder.resolve("set.npz"), arrays, true);
    ArrayOptions keys = new ArrayOptions().key("data").labelKey("labels").responseKey("responses");
    for (DataReader same : List.of(DataReader.of(arrays, new ArrayOptions()),
        DataReader.ofArrayFile(folder.resolve("set.npz"), keys), DataReader.of(new Counting()))) {
      assertEquals("DataReader of 6 samples of float32[2]", same.toString());
      assertEquals(3, same.classCount());
      assertArrayEquals(new long[] {2}, same.responseShape().get());
      try (Batch batch = same.batch(BatchLayout.DEFAULT.decoder(Slot.RESPONSE), 5, 1)) {
        assertValues(batch.input(), 10, 11, 2, 3);
        assertValues(batch.decoder(), -10, -11, -2, -3);
        assertValues(batch.target(), 2, 1);
      }
      assertEquals(List.of(0f, 2f, 4f, 6f, 8f, 10f),
          firstColumn(new DataLoader(same, new LoaderOptions().batchSize(2).threads(2)), 0));
    }
  }

  @Test
  void aCsvFileGivesItsNamesAndTakesListsOfColumns() throws Exception {
    Path file = Files.writeString(folder.resolve("a.csv"), "\"size, cm\";weight;age;kind\n1,5;2;9;cat\n3,25;4;8;bee\n");
    DataReader table = DataReader.ofCsv(file, new CsvOptions().separator(';').label("-1").features("size, cm", "3"));
    assertEquals(List.of("size, cm", "age"), table.featureNames());
    assertEquals(List.of("bee", "cat"), table.classNames());
    assertValues(table.batch(BatchLayout.DEFAULT, 0, 1).input(), 1.5, 9, 3.25, 8);
    assertFails(NdopsException.Code.FILE_ERROR, "b.csv",
        () -> DataReader.ofCsv(folder.resolve("b.csv"), new CsvOptions()));
  }

  @Test
  void readersComposeAndOutliveTheirParts() {
    labels.saveNpy(folder.resolve("labels.npy"));
    DataReader merged = DataReader.mergeFeatures(
        List.of(reader, DataReader.of(Map.of("data", data), new ArrayOptions().scale(2))),
        DataReader.ofTargetFiles(new ArrayOptions().labels(folder.resolve("labels.npy"))));
    DataReader joined = DataReader.mergeSamples(List.of(merged.subset(5), merged.subset(1, 1)));
    reader.close();
    merged.close();
    Batch batch = joined.batch(BatchLayout.DEFAULT, 0, 2);
    assertValues(batch.input(), 10, 11, 20, 22, 2, 3, 4, 6);
    assertValues(batch.target(), 2, 1);
    assertEquals(0, joined.split(0, 0).validation().sampleCount());
  }

  @Test
  void aModelCanKeepAReadersStandardization() {
    DataReader ends = reader.subset(0, 5);
    try (Standardization fitted = ends.fitStandardization()) {
      assertValues(ends.standardized(fitted).batch(BatchLayout.DEFAULT, 0, 1).input(), -1, -1, 1, 1);
      Graph model = Graph.trace(List.of(Port.of("x", DataType.FLOAT32, -1, 2)), in -> List.of(in.get(0).mul(2)));
      assertValues(model.withStandardization(fitted).run(NDArray.of(new float[][] {{10, 1}})).get(0), 2, -2);
    }
  }

  @Test
  void slotsChooseColumnsShapesAndTypes() {
    Slot swapped = Slot.DATUM.columns(1, 0).shape(2, 1).dataType(DataType.INT32);
    Batch batch = reader.batch(BatchLayout.DEFAULT.input(swapped).target(Slot.ONE_HOT_LABEL), 1);
    assertShape(batch.input(), 1, 2, 1);
    assertEquals(DataType.INT32, batch.input().dataType());
    assertValues(batch.input(), 3, 2);
    assertValues(batch.target(), 0, 1, 0);
    assertNull(batch.decoder());
  }

  @Test
  void anEpochsOrderAndTransformsDoNotDependOnTheThreads() {
    BatchLayout noisy = BatchLayout.DEFAULT.transform((sample, key) -> sample.addi(NDArray.rand(2)));
    LoaderOptions options = new LoaderOptions().batchSize(2).shuffle(true).isTraining(true);
    try (DataLoader alone = new DataLoader(reader, noisy, options.threads(0));
        DataLoader many = new DataLoader(reader, noisy, options.threads(3))) {
      assertEquals(firstColumn(alone, 1), firstColumn(many, 1));
      assertNotEquals(firstColumn(many, 0), firstColumn(many, 1));
      assertNull(many.next());
    }
    assertValues(reader.batch(noisy, 1).input(), 2, 3);
    assertTrue(reader.trainingBatch(noisy, 0, new long[] {1}).input().getFloat(0, 0) > 2);
    Batch share = new DataLoader(reader, new LoaderOptions().batchSize(3).rank(1).processes(2)).next();
    assertEquals(List.of(1L, 3L), List.of(share.rows(), share.globalRows()));
  }

  @Test
  void whatATransformThrowsOnAnotherThreadComesWithItsOwnBatch() {
    BatchLayout refusing = BatchLayout.DEFAULT.transform((sample, key) -> {
      if (sample.getFloat(0) < 4) throw new IllegalStateException("at " + sample.getFloat(0));
    });
    LoaderOptions options = new LoaderOptions().batchSize(1).isTraining(true).threads(3);
    try (DataLoader loader = new DataLoader(reader, refusing, options)) {
      assertEquals("at 0.0", assertThrows(IllegalStateException.class, loader::next).getMessage());
      assertEquals("at 2.0", assertThrows(IllegalStateException.class, loader::next).getMessage());
      assertValues(loader.next().input(), 4, 5);
    }
  }

  @Test
  void aSecondThreadIsRefusedWhileALoaderIsInUse() {
    DataLoader[] loader = new DataLoader[1];
    BatchLayout intruding = BatchLayout.DEFAULT.transform((sample, key) ->
        assertDoesNotThrow(() -> onAnotherThread(() -> assertInvalid("in use", loader[0]::next))));
    loader[0] = new DataLoader(reader, intruding, new LoaderOptions().isTraining(true).threads(0));
    assertEquals(6, loader[0].next().rows());
    loader[0].close();
  }

  @Test
  void aLoaderCanBeClosedByItsOwnTransform() throws Exception {
    CompletableFuture<DataLoader> started = new CompletableFuture<>();
    CompletableFuture<Thread> closer = new CompletableFuture<>();
    BatchLayout closing = BatchLayout.DEFAULT.transform((sample, key) -> {
      started.join().close();
      closer.complete(Thread.currentThread());
    });
    DataLoader loader = new DataLoader(reader, closing, new LoaderOptions().isTraining(true));
    loader.start(0, 0);
    started.complete(loader);
    closer.get().join();
    assertTrue(loader.isClosed());
  }

  @Test
  void aSourceIsLetGoWithTheLastReaderMadeOfIt() throws Exception {
    Counting source = new Counting();
    WeakReference<Counting> watched = new WeakReference<>(source);
    DataReader part;
    try (DataReader whole = DataReader.of(source)) {
      part = whole.subset(2);
    }
    source = null;
    Checks.collect();
    assertValues(part.batch(BatchLayout.DEFAULT, 0).input(), 4, 5);
    part.close();
    assertCollected(() -> watched.get() == null);
  }

  private static List<Float> firstColumn(DataLoader loader, long epoch) {
    List<Float> values = new ArrayList<>();
    loader.forEach(epoch, batch -> {
      for (long row = 0; row < batch.rows(); row++) values.add(batch.input().getFloat(row, 0));
    });
    return values;
  }
}
