package io.ndops;

import java.util.Locale;

/** What becomes of the samples that don't fill a last batch. */
public enum LastBatch {
  /** They make a short batch. */
  KEEP,
  /** They are left out. */
  DROP,
  /** They are an error. */
  REFUSE;

  String text() {
    return name().toLowerCase(Locale.ROOT);
  }
}
