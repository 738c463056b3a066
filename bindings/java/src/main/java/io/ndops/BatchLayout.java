package io.ndops;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.ObjLongConsumer;

/** What a {@link Batch}'s arrays hold. It is immutable: each method returns another. */
public final class BatchLayout {
  /** The input is the datum, and the target follows the trainer's loss, or else is the label or the response. */
  public static final BatchLayout DEFAULT = new BatchLayout(Map.of(), new Hook[0]);

  private final Map<String, Slot> slots;
  final Hook[] transforms;

  private BatchLayout(Map<String, Slot> slots, Hook[] transforms) {
    this.slots = slots;
    this.transforms = transforms;
  }

  /** With that input slot. */
  public BatchLayout input(Slot slot) {
    return with("input", slot);
  }

  /** With that decoder slot. */
  public BatchLayout decoder(Slot slot) {
    return with("decoder", slot);
  }

  /** With that target slot. */
  public BatchLayout target(Slot slot) {
    return with("target", slot);
  }

  /**
   * With a further function that changes one sample's input in place, in batches for training only. It runs on the
   * loader's threads, several at once, in a {@link Scope} of its own. Its second argument is a key that depends only on
   * the seed, the epoch and the sample, as do the numbers of the random ops that it calls.
   */
  public BatchLayout transform(ObjLongConsumer<NDArray> function) {
    Objects.requireNonNull(function, "function");
    Hook[] longer = Arrays.copyOf(transforms, transforms.length + 1);
    longer[transforms.length] = words -> {
      Scope.run(() -> function.accept(new NDArray(words[0]), words[1]));
      return 0;
    };
    return new BatchLayout(slots, longer);
  }

  Packet writeTo(Packet packet) {
    packet.word(slots.size());
    slots.forEach((name, slot) -> slot.writeTo(packet.text(name)));
    return packet;
  }

  private BatchLayout with(String name, Slot slot) {
    Map<String, Slot> changed = new HashMap<>(slots);
    changed.put(name, Objects.requireNonNull(slot, "slot"));
    return new BatchLayout(changed, transforms);
  }
}
