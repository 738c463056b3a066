package io.ndops;

import java.io.PrintStream;
import java.util.Objects;
import java.util.function.Predicate;

/** How far {@link Trainer#fit} has come. */
public final class Progress {
  private final EpochResult result;
  private final long epochs;
  private final long batchesDone;
  private final long batches;
  private final boolean endsEpoch;
  private final String text;

  Progress(Reply in) {
    result = new EpochResult(in);
    epochs = in.word();
    batchesDone = in.word();
    batches = in.word();
    endsEpoch = in.flag();
    text = in.text();
  }

  /** For {@code fit}: prints a line for each epoch. If it redraws, as suits a terminal, that line is a moving bar. */
  public static Predicate<Progress> bar(PrintStream stream, boolean redraws) {
    Objects.requireNonNull(stream, "stream");
    return progress -> {
      if (redraws || progress.endsEpoch) {
        stream.print((redraws ? "\r\033[K" : "") + progress + (progress.endsEpoch ? System.lineSeparator() : ""));
        stream.flush();
      }
      return true;
    };
  }

  /** Of the epoch so far. Only its last report has the validation. */
  public EpochResult result() {
    return result;
  }

  /** The number of the last epoch. */
  public long epochs() {
    return epochs;
  }

  /** Of this epoch. */
  public long batchesDone() {
    return batchesDone;
  }

  /** How many an epoch has. */
  public long batches() {
    return batches;
  }

  /** Whether this is the epoch's last report. */
  public boolean endsEpoch() {
    return endsEpoch;
  }

  /** One line, with a bar and the metrics. */
  @Override
  public String toString() {
    return text;
  }
}
