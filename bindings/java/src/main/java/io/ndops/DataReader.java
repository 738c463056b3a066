package io.ndops;

import static io.ndops.Native.api;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongConsumer;

/**
 * A set of samples, each a datum and perhaps a label (a class's number) or a response (real numbers). Making one reads
 * and checks its source. It never changes, and any number of threads may use it at once. What is made of it stays valid
 * after it is closed.
 */
public final class DataReader extends Resource {
  private static final int DATUM = 1;
  private static final int LABEL = 2;

  /** Samples of your own. Any thread may ask for one, in a {@link Scope} of its own. All have the first's shapes. */
  public interface Source {
    /** At least 1. */
    long sampleCount();

    /** That sample's datum. */
    NDArray datum(long index);

    /** 0, the default, if there are no labels. */
    default long classCount() {
      return 0;
    }

    /** That sample's class, if there are classes. */
    default long label(long index) {
      throw NdopsException.invalid("a source that has classes must override label");
    }

    /** That sample's response. If the first's is null, as by default, there are none. */
    default NDArray response(long index) {
      return null;
    }
  }

  /**
   * Two readers that share out one's samples. Closing it closes both.
   *
   * @param training the samples to train on
   * @param validation the others
   */
  public record Split(DataReader training, DataReader validation) implements AutoCloseable {
    /** Closes both readers. */
    @Override
    public void close() {
      training.close();
      validation.close();
    }
  }

  private record Info(long samples, DataType type, long[] shape, boolean hasResponses, long[] responseShape,
      long classes, List<String> classNames, List<String> featureNames, List<String> notes) {}

  private final Info info;

  private DataReader(long handle) {
    super(handle);
    Reply in = new Reply(read(api()::describeReader));
    info = new Info(in.word(), DataType.of(in.integer()), in.longs(), in.flag(), in.longs(), in.word(),
        in.list(in::text), in.list(in::text), in.list(in::text));
  }

  /** Sample i is row i. The array is shared, and must not change from then on. */
  public static DataReader of(NDArray data) {
    return of(Map.of("data", data), new ArrayOptions());
  }

  /** The same with a class for each sample: a whole number from 0 up, of any type. */
  public static DataReader ofLabels(NDArray data, NDArray labels) {
    return of(Map.of("data", data, "labels", labels), new ArrayOptions());
  }

  /** The same with a response for each sample. */
  public static DataReader ofResponses(NDArray data, NDArray responses) {
    return of(Map.of("data", data, "responses", responses), new ArrayOptions());
  }

  /** The same for any of the arrays "data", "labels" and "responses". Without data, each datum is empty. */
  public static DataReader of(Map<String, NDArray> arrays, ArrayOptions options) {
    List<String> names = List.of("data", "labels", "responses");
    if (!names.containsAll(arrays.keySet())) {
      throw NdopsException.invalid("a reader's arrays are among " + names + ", not " + arrays.keySet());
    }
    try (Packet packet = new Packet()) {
      packet.inputs(names.stream().map(arrays::get).toList());
      return new DataReader(api().readArrays(options.writeTo(packet).words()));
    }
  }

  /** The samples of the source, which stays reachable until this reader and all that is made of it are closed. */
  public static DataReader of(Source source) {
    long samples = source.sampleCount();
    boolean[] hasResponses = {false};
    if (samples > 0) Scope.run(() -> hasResponses[0] = source.response(0) != null);
    return new DataReader(api().readSource(samples, source.classCount(), hasResponses[0], words -> {
      Scope.run(() -> Hook.give(words[2], switch ((int) words[1]) {
        case DATUM -> source.datum(words[0]);
        case LABEL -> NDArray.scalar(DataType.INT64, source.label(words[0]));
        default -> source.response(words[0]);
      }));
      return 0;
    }));
  }

  /**
   * Reads {@code .npy}, {@code .npz} and IDX files, plain or gzip. {@code .npy} and plain IDX files of over 8 MiB
   * are mapped, so replace those only by renaming.
   */
  public static DataReader ofArrayFile(Path file, ArrayOptions options) {
    return new DataReader(api().readArrayFile(Text.path(file), options.writeTo(new Packet()).words()));
  }

  /** The same for only the options' labels and responses, as suits {@link #mergeFeatures(List, DataReader)}. */
  public static DataReader ofTargetFiles(ArrayOptions options) {
    return new DataReader(api().readArrayFile(new byte[0], options.writeTo(new Packet()).words()));
  }

  /** A sample for each row of a CSV file. */
  public static DataReader ofCsv(Path file, CsvOptions options) {
    return new DataReader(api().readCsv(Text.path(file), options.writeTo(new Packet()).words()));
  }

  /** Datum i is a vector: each child's datum i, flattened, in order. It has no labels or responses. */
  public static DataReader mergeFeatures(List<DataReader> children) {
    try (Packet packet = new Packet()) {
      return new DataReader(api().mergeFeatures(packet.readers(children).word(0).words()));
    }
  }

  /** The same with the labels and responses of a further reader. */
  public static DataReader mergeFeatures(List<DataReader> children, DataReader labels) {
    try (Packet packet = new Packet()) {
      return new DataReader(api().mergeFeatures(packet.readers(children).handle(labels).words()));
    }
  }

  /** The children's samples end to end. Classes that have names are matched by name. */
  public static DataReader mergeSamples(List<DataReader> children) {
    try (Packet packet = new Packet()) {
      return new DataReader(api().mergeSamples(packet.readers(children).words()));
    }
  }

  /** How many samples it has. */
  public long sampleCount() {
    return read(reader -> info.samples);
  }

  /** The type in which a datum is stored. */
  public DataType dataType() {
    return read(reader -> info.type);
  }

  /** A datum's extents. */
  public long[] sampleShape() {
    return read(reader -> info.shape.clone());
  }

  /** A response's extents, if there are responses. */
  public Optional<long[]> responseShape() {
    return read(reader -> info.hasResponses ? Optional.of(info.responseShape.clone()) : Optional.empty());
  }

  /** 0 if there are no labels. */
  public long classCount() {
    return read(reader -> info.classes);
  }

  /** A name for each class, or none if the labels are only numbers. */
  public List<String> classNames() {
    return read(reader -> info.classNames);
  }

  /** The names of a CSV reader's columns that make a datum. */
  public List<String> featureNames() {
    return read(reader -> info.featureNames);
  }

  /** What a CSV reader skipped or assumed unasked. */
  public List<String> notes() {
    return read(reader -> info.notes);
  }

  /** The samples with those indices, in that order. An index may come more than once. */
  public DataReader subset(long... indices) {
    return read(reader -> new DataReader(api().subset(reader, indices)));
  }

  /** Deals out the samples by the seed. The share is at least 0, which leaves the validation empty, and below 1. */
  public Split split(double validationShare, long seed) {
    long[] parts = read(reader -> api().split(reader, validationShare, seed));
    return new Split(new DataReader(parts[0]), new DataReader(parts[1]));
  }

  /** The mean and the standard deviation of each element. Those along the pooled axes of a datum share theirs. */
  public Standardization fitStandardization(long... pooledAxes) {
    NDList arrays = new NDList(read(reader -> api().fitStandardization(reader, pooledAxes)));
    return new Standardization(arrays.get(0), arrays.get(1));
  }

  /** The same samples with standardised data. {@link Graph#withStandardization} makes a model take the raw ones. */
  public DataReader standardized(Standardization standardization) {
    try (Packet packet = new Packet()) {
      return read(reader -> new DataReader(api().standardized(reader, standardization.writeTo(packet).words())));
    }
  }

  /** A batch of those samples, which isn't for training. */
  public Batch batch(BatchLayout layout, long... indices) {
    return fill(layout, false, 0, indices);
  }

  /** A batch of those samples, with the layout's transforms. */
  public Batch trainingBatch(BatchLayout layout, long seed, long[] indices) {
    return fill(layout, true, seed, indices);
  }

  @Override
  public String toString() {
    return "DataReader of " + info.samples + " samples of " + info.type + Arrays.toString(info.shape);
  }

  private Batch fill(BatchLayout layout, boolean isTraining, long seed, long[] indices) {
    long[] packet = layout.writeTo(new Packet()).longs(indices).words();
    return new Batch(read(reader -> api().batch(reader, packet, layout.transforms, isTraining, seed)), isTraining);
  }

  @Override
  LongConsumer releaser() {
    return handle -> api().releaseReader(handle);
  }
}
