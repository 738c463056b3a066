package io.ndops;

/** How a {@link DataLoader} goes through a reader. */
public final class LoaderOptions extends TextOptions<LoaderOptions> {
  /** The defaults. */
  public LoaderOptions() {}

  /** Over all processes; 32 by default. */
  public LoaderOptions batchSize(long value) {
    return set("batch_size", value);
  }

  /** The order then depends only on the seed, the epoch and the number of samples. */
  public LoaderOptions shuffle(boolean value) {
    return set("shuffle", value);
  }

  /** For shuffling and transforms. */
  public LoaderOptions seed(long value) {
    return set("seed", value);
  }

  /** By default it is kept. */
  public LoaderOptions lastBatch(LastBatch value) {
    return set("last_batch", value.text());
  }

  /** Whether the layout's transforms apply. */
  public LoaderOptions isTraining(boolean value) {
    return set("is_training", value);
  }

  /** The threads that fill batches ahead; 1 by default. With none, {@link DataLoader#next} fills them. */
  public LoaderOptions threads(int value) {
    return set("threads", value);
  }

  /** Where the batches' arrays are. */
  public LoaderOptions device(Device value) {
    return set("device", value.toString());
  }

  /** Stages a float32 input as bfloat16, unless it holds ids. */
  public LoaderOptions bfloat16Inputs(boolean value) {
    return set("bfloat16_inputs", value);
  }

  /** This process takes positions rank, rank + processes, and so on, of each batch. */
  public LoaderOptions rank(int value) {
    return set("rank", value);
  }

  /** How many share each batch. */
  public LoaderOptions processes(int value) {
    return set("processes", value);
  }

  /** If false, a batch's arrays are the loader's own, which it fills again from its next call on. */
  public LoaderOptions copy(boolean value) {
    return set("copy", value);
  }
}
