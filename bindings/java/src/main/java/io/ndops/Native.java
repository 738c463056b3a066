package io.ndops;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.function.Supplier;

/**
 * The JNI functions. They belong to an instance so that each use passes through {@link #api}, which explains a failed
 * load every time; a static initialiser that threw would explain it once.
 *
 * <p>A handle must be pinned while it is passed. A {@code packet} is a {@link Packet}'s words, and a number or operand
 * is a kind and bits as in {@link Values}. Text and paths are encoded by {@link Text}.
 */
final class Native {
  private static final Native API = new Native();
  private static final NdopsException FAILURE = load();

  private Native() {}

  static Native api() {
    if (FAILURE != null) throw new NdopsException(FAILURE.code(), FAILURE.getMessage(), FAILURE.getCause());
    return API;
  }

  private static NdopsException load() {
    try {
      NativeLoader.load();
      if (API.abiIsSufficient()) return null;
      return NativeLoader.failure("this process has already loaded ndops " + Text.decode(API.version())
          + ", which is older than this jar", null);
    } catch (NdopsException e) {
      return e;
    } catch (RuntimeException | LinkageError e) {
      return NativeLoader.failure(e.toString(), e);
    }
  }

  // arrays.cpp
  native long create(int dtype, long[] shape, int kind, long bits);
  native long placeholder(int dtype, long[] shape);
  native long share(long array);
  native void releaseArray(long array);
  native long[] describe(long array);
  native long[] shapeInfo(long array);
  native byte[] format(long array);
  native double getDouble(long array, long[] index);
  native long getLong(long array, long[] index);
  native void set(long array, long[] index, int kind, long bits);
  native void assign(long array, int kind, long bits);
  native void freeze(long array);
  native long reshape(long array, long[] shape);
  native long permute(long array, long[] axes);
  native long broadcastTo(long array, long[] shape);
  native long index(long array, long[] entries);
  native long copy(long array, int dtype);
  native long toDevice(long array, int kind, int index);
  native long apply(int operator, int xKind, long xBits, int yKind, long yBits);
  native void applyInPlace(int operator, long array, int kind, long bits);

  // transfers.cpp
  native long fromPrimitives(int dtype, long[] shape, Object source);
  native void toPrimitives(long array, int dtype, Object destination);
  native long borrow(int dtype, long[] shape, Buffer buffer, boolean readOnly);
  native ByteBuffer export(long array, boolean writable, int bytes);
  native long loadNpy(byte[] path);
  native void saveNpy(byte[] path, long array);
  native long[] loadNpz(byte[] path);
  native void saveNpz(byte[] path, long[] packet, boolean compress);

  // ops.cpp
  native long findOp(byte[] name);
  native long[] listOps();
  native void loadOpsLibrary(byte[] path);
  native long[] schema(long op);
  native long callSingle(long op, long[] packet);
  native long[] call(long op, long[] packet);
  native void callInto(long op, long[] packet);
  native long[] evaluate(long op, long[] packet);
  native void execute(long op, long[] packet);
  native long[] infer(long op, long[] packet);

  // run_controls.cpp
  native long createRunControl(long maxRounds);
  native void releaseRunControl(long control);
  native void cancel(long control);
  native boolean isCancelled(long control);
  native <T> T callUnder(long control, Supplier<T> work);

  // tapes.cpp
  native long createTape();
  native void releaseTape(long tape);
  native long watch(long tape, long array);
  native long[] gradients(long tape, long[] packet);

  // graphs.cpp
  native long trace(long[] packet, Tracer tracer);
  native long[] cond(long[] packet, Tracer ifTrue, Tracer ifFalse);
  native long[] whileLoop(long[] packet, Tracer condition, Tracer body);
  native void appendOutputs(long list, long[] packet);
  native long loadGraph(byte[] path);
  native long loadGraphBytes(byte[] bytes);
  native void saveGraph(long graph, byte[] path);
  native void releaseGraph(long graph);
  native long[] ports(long graph, boolean outputs);
  native long[] requiredInputs(long graph, int inputCount, long[] packet);
  native long[] valueNames(long graph);
  native long[] lossNames(long graph);
  native long[] metadata(long graph);
  native long[] opCounts(long graph);
  native long[] options(long graph);
  native long[] weightInfos(long graph);
  native byte[] toDot(long graph);
  native long[] weights(long graph);
  native long[] run(long graph, long[] packet);
  native long[] plan(long graph, long[] packet, boolean prepares);
  native long[] profile(long graph, long[] packet);
  native long withOptions(long graph, long[] packet);
  native long withRoles(long graph, long[] packet);
  native long withMetadata(long graph, long[] packet);
  native long withWeights(long graph, long[] packet);
  native long graphGradients(long graph, long[] packet);

  // data.cpp. A layout is its words at the start of the packet, and its transforms.
  native long readArrays(long[] packet);
  native long readArrayFile(byte[] path, long[] packet);
  native long readCsv(byte[] path, long[] packet);
  native long[] csvOptions();
  native long readSource(long samples, long classes, boolean hasResponses, Hook fetch);
  native long mergeFeatures(long[] packet);
  native long mergeSamples(long[] packet);
  native long subset(long reader, long[] indices);
  native long[] split(long reader, double share, long seed);
  native void releaseReader(long reader);
  native long[] describeReader(long reader);
  native long[] fitStandardization(long reader, long[] pooledAxes);
  native long standardized(long reader, long[] packet);
  native long withStandardization(long graph, long[] packet);
  native long[] batch(long reader, long[] packet, Hook[] transforms, boolean isTraining, long seed);
  native long createLoader(long reader, long[] packet, Hook[] transforms);
  native void releaseLoader(long loader);
  native long batchesPerEpoch(long loader);
  native void startLoader(long loader, long epoch, long firstBatch);
  native long[] nextBatch(long loader);
  native double secondsWaited(long loader);

  // layers.cpp
  native long createLayers(long seed);
  native void releaseLayers(long layers);
  native long[] applyLayer(long layers, long[] packet);

  // training.cpp
  native long[] trainerOptions();
  native long createTrainer(long model, long[] packet, Hook functions, boolean hasRate, boolean hasLoss);
  native void releaseTrainer(long trainer);
  native long[] measureBatch(long trainer, long[] packet, boolean updates);
  native long[] measureReader(long trainer, long[] packet, Hook[] transforms);
  native long[] fit(long trainer, long[] packet, Hook[] transforms, Hook progress);
  native long trainedModel(long trainer);
  native long stepsDone(long trainer);
  native void saveCheckpoint(long trainer, byte[] path);
  native void loadCheckpoint(long trainer, byte[] path);
  native int processCount();
  native int processRank();

  // settings.cpp. A device that is returned has its kind in the high half.
  native boolean abiIsSufficient();
  native byte[] version();
  native byte[] cpuDescription();
  native void setThreadCount(int count);
  native int threadCount();
  native void setSeed(long seed);
  native long seed();
  native void setAllowTf32(boolean allow);
  native long parseDevice(byte[] name);
  native byte[] deviceName(int kind, int index);
  native void checkDevice(int kind, int index);
  native void synchronizeDevice(int kind, int index);
  native void setCurrentDevice(int kind, int index);
  native long currentDevice();
  native long[] memoryStats(int kind, int index);
  native void resetPeak(int kind, int index);
  native void setMemoryLimit(int kind, int index, long bytes);
  native void setCacheLimit(int kind, int index, long bytes);
  native void releaseCached(int kind, int index);
}
