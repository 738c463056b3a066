package io.ndops;

import static io.ndops.Checks.assertCollected;
import static io.ndops.Checks.assertInvalid;
import static io.ndops.Checks.assertValues;
import static io.ndops.Checks.collect;
import static io.ndops.Checks.counting;
import static io.ndops.Checks.liveBytes;
import static io.ndops.Checks.onAnotherThread;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BuffersTest {
  private static ByteBuffer direct(int bytes) {
    return ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
  }

  @Test
  void aWrappedBufferIsSharedFromItsPositionToItsLimit() {
    FloatBuffer floats = direct(32).asFloatBuffer().put(new float[] {0, 1, 2, 3, 4, 5, 6, 7}).position(2).limit(6);
    try (NDArray array = NDArray.wrap(floats, 2, 2)) {
      assertEquals(2, floats.position());
      floats.clear().put(3, 30);
      array.addi(1);
      assertValues(array, 3, 31, 5, 6);
      assertEquals(List.of(1f, 3f, 6f, 6f), List.of(floats.get(1), floats.get(2), floats.get(5), floats.get(6)));
      assertTrue(array.isVolatile());
      assertFalse(array.freeze().isVolatile());
    }
  }

  @Test
  void eachKindOfBufferIsWrapped() {
    Scope.run(() -> {
      assertValues(NDArray.wrap(direct(8).asDoubleBuffer().put(0, 1.5), 1), 1.5);
      assertValues(NDArray.wrap(direct(4).asIntBuffer().put(0, -2), 1), -2);
      assertValues(NDArray.wrap(direct(8).asLongBuffer().put(0, 3)), 3);
      assertValues(NDArray.wrap(direct(2).putShort(0, (short) 0x3c00), DataType.FLOAT16, 1), 1);
      assertValues(NDArray.wrap(ByteBuffer.allocateDirect(1).put(0, (byte) -1), DataType.UINT8, 1), 255);
      assertValues(NDArray.wrap(direct(0), DataType.FLOAT32, 0, 2));
    });
  }

  @Test
  void unsuitableBuffersAreRefused() {
    assertInvalid("direct", () -> NDArray.wrap(FloatBuffer.allocate(1), 1));
    assertInvalid("BIG_ENDIAN", () -> NDArray.wrap(ByteBuffer.allocateDirect(4), DataType.FLOAT32, 1));
    assertInvalid("BIG_ENDIAN", () -> NDArray.wrap(ByteBuffer.allocateDirect(4).asFloatBuffer(), 1));
    assertInvalid("aligned", () -> NDArray.wrap(direct(5).position(1), DataType.FLOAT32, 1));
    assertInvalid("has 8 bytes", () -> NDArray.wrap(direct(8), DataType.FLOAT32, 3));
    assertInvalid("has 8 bytes", () -> NDArray.wrap(direct(8), DataType.FLOAT32, (1L << 62) + 2));
    assertInvalid("0 or 1", () -> NDArray.wrap(direct(1).put(0, (byte) 2), DataType.BOOL, 1));
  }

  @Test
  void readOnlyMemoryStaysSoInBothDirections() {
    try (NDArray array = NDArray.wrap(direct(4).asFloatBuffer().asReadOnlyBuffer(), 1)) {
      assertInvalid("read-only", () -> array.addi(1));
      assertInvalid("isn't writable", array::asByteBuffer);
    }
    try (NDArray array = NDArray.of(7f)) {
      ByteBuffer bytes = array.asReadOnlyByteBuffer();
      assertEquals(7, bytes.getFloat(0));
      assertTrue(bytes.isReadOnly());
      assertFalse(array.isVolatile());
    }
  }

  @Test
  void aWrappedBufferLivesExactlyAsLongAsItsMemoryIsUsed() throws Exception {
    ByteBuffer bytes = direct(1 << 20).putFloat(4, 5);
    WeakReference<ByteBuffer> weak = new WeakReference<>(bytes);
    NDArray array = NDArray.wrap(bytes, DataType.FLOAT32, 1 << 18);
    NDArray view = array.get(Index.at(1));
    array.close();
    bytes = null;
    collect();
    assertNotNull(weak.get());
    assertValues(view, 5);
    onAnotherThread(view::close);
    assertCollected(() -> weak.refersTo(null));
  }

  @Test
  void anExportedBufferSharesAViewsElements() {
    Scope.run(() -> {
      NDArray array = counting(2, 2);
      FloatBuffer row = array.get(Index.at(1)).asByteBuffer().asFloatBuffer();
      row.put(0, 20);
      array.addi(1);
      assertValues(array, 1, 2, 21, 4);
      assertEquals(FloatBuffer.wrap(new float[] {21, 4}), row);
      assertTrue(array.isVolatile());
      assertEquals(0, NDArray.zeros(0).asByteBuffer().capacity());
      assertInvalid("contiguous", () -> array.transpose().asByteBuffer());
    });
  }

  @Test
  void anyViewOfAnExportedBufferKeepsTheMemoryUntilItIsGarbage() throws InterruptedException {
    int bytes = 16 << 20;
    FloatBuffer view;
    try (NDArray array = NDArray.full(DataType.FLOAT32, 3, bytes / 4)) {
      view = array.asReadOnlyByteBuffer().duplicate().order(ByteOrder.nativeOrder()).asFloatBuffer().slice(5, 1);
    }
    collect();
    assertTrue(liveBytes() >= bytes);
    assertEquals(3, view.get(0));
    view = null;
    assertCollected(() -> liveBytes() < bytes);
  }

  @Test
  void aBufferEndsJustShortOfTwoGibibytes(@TempDir Path folder) throws IOException {
    // A sparse file that is never read takes neither memory nor disk.
    try (FileChannel file = FileChannel.open(folder.resolve("sparse"), StandardOpenOption.CREATE_NEW,
        StandardOpenOption.SPARSE, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      ByteBuffer mapped = file.map(FileChannel.MapMode.READ_WRITE, 0, Integer.MAX_VALUE);
      try (NDArray largest = NDArray.wrap(mapped, DataType.UINT8, Integer.MAX_VALUE)) {
        assertEquals(Integer.MAX_VALUE, largest.asReadOnlyByteBuffer().capacity());
      }
    }
    assertInvalid("under 2 GiB", () -> NDArray.placeholder(DataType.FLOAT32, 1L << 29).asReadOnlyByteBuffer());
  }
}
