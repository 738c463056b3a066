package io.ndops;

import static io.ndops.Native.api;

/** The CPU or an accelerator, and its memory. */
public final class Device {
  /** The host. */
  public static final Device CPU = new Device(0, 0);

  final int kind;
  final int index;

  Device(int kind, int index) {
    this.kind = kind;
    this.index = index;
  }

  /** The CUDA device with that number, whether or not it exists. */
  public static Device cuda(int index) {
    if (index < 0) throw NdopsException.invalid("a device's number can't be negative, but it is " + index);
    return new Device(1, index);
  }

  /** Reads {@code cpu}, {@code cuda} or {@code cuda:1}. */
  public static Device parse(String name) {
    return unpack(api().parseDevice(Text.encode(name)));
  }

  /** Where this thread's ops and graphs run if all their inputs are on the host. At first it is the CPU. */
  public static Device current() {
    return unpack(api().currentDevice());
  }

  /** Makes this the calling platform thread's {@link #current} device. */
  public void makeCurrent() {
    api().setCurrentDevice(kind, index);
  }

  /** Throws, saying why, if the device is missing. */
  public void check() {
    api().checkDevice(kind, index);
  }

  /** Whether {@link #check} passes. */
  public boolean isAvailable() {
    Native api = api();
    try {
      api.checkDevice(kind, index);
      return true;
    } catch (NdopsException missing) {
      return false;
    }
  }

  /** Waits for the work that is queued on it. */
  public void synchronize() {
    api().synchronizeDevice(kind, index);
  }

  /** Its memory counters. */
  public MemoryStats memoryStats() {
    return new MemoryStats(api().memoryStats(kind, index));
  }

  /** Lowers the peak to what is live now. */
  public void resetPeakMemory() {
    api().resetPeak(kind, index);
  }

  /** Caps live plus cached bytes; past it, calls fail with {@code OUT_OF_MEMORY}. 0, the default, sets no cap. */
  public void setMemoryLimit(long bytes) {
    api().setMemoryLimit(kind, index, checked(bytes));
  }

  /** Caps the released bytes that are kept for reuse; 1 GiB by default. */
  public void setCacheLimit(long bytes) {
    api().setCacheLimit(kind, index, checked(bytes));
  }

  /** Gives the cached memory back to the system. */
  public void releaseCachedMemory() {
    api().releaseCached(kind, index);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Device device && device.kind == kind && device.index == index;
  }

  @Override
  public int hashCode() {
    return 31 * kind + index;
  }

  /** The name that {@link #parse} reads. */
  @Override
  public String toString() {
    return Text.decode(api().deviceName(kind, index));
  }

  private static Device unpack(long both) {
    return new Device((int) (both >> Integer.SIZE), (int) both);
  }

  private static long checked(long bytes) {
    if (bytes < 0) throw NdopsException.invalid("a memory limit can't be negative, but it is " + bytes);
    return bytes;
  }
}
