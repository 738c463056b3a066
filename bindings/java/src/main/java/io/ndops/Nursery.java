package io.ndops;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;

/**
 * A thread's newest resources, which aren't yet registered with the Cleaner. Registering takes a lock that all threads
 * share, and most arrays are closed young, so only those still open when the nursery fills are registered.
 *
 * <p>The thread refers to its nursery weakly, and the nursery is itself registered. So a garbage collection also
 * registers what is in it, even if the thread is idle or has ended, and the next collection frees what was forgotten.
 */
final class Nursery {
  static final Cleaner CLEANER = Cleaner.create();
  private static final int CAPACITY = 256;
  private static final ThreadLocal<WeakReference<Nursery>> CURRENT = new ThreadLocal<>();

  private final Resource[] resources = new Resource[CAPACITY];
  private int count;

  private Nursery() {}

  static void add(Resource resource) {
    WeakReference<Nursery> reference = CURRENT.get();
    Nursery nursery = reference == null ? null : reference.get();
    if (nursery == null) nursery = start();
    if (nursery.count == CAPACITY) {
      graduate(nursery.resources);
      nursery.count = 0;
    }
    nursery.resources[nursery.count++] = resource;
    // This also orders the write before the Cleaner's reading.
    Reference.reachabilityFence(nursery);
  }

  private static Nursery start() {
    Nursery nursery = new Nursery();
    Resource[] resources = nursery.resources;
    CLEANER.register(nursery, () -> graduate(resources));
    CURRENT.set(new WeakReference<>(nursery));
    return nursery;
  }

  private static void graduate(Resource[] resources) {
    for (int k = 0; k < resources.length; k++) {
      if (resources[k] != null) resources[k].guard();
      resources[k] = null;
    }
  }
}
