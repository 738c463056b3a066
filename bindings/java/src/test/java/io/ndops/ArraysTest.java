package io.ndops;

import static io.ndops.Checks.assertFails;
import static io.ndops.Checks.assertInvalid;
import static io.ndops.Checks.assertShape;
import static io.ndops.Checks.assertValues;
import static io.ndops.Checks.counting;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ndops.NdopsException.Code;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.function.BinaryOperator;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ArraysTest {
  @TempDir Path folder;

  @Test
  void eachPrimitiveTypeComesBackUnchanged() {
    assertArrayEquals(new float[] {1.5f, Float.NaN}, NDArray.of(1.5f, Float.NaN).toFloatArray());
    assertArrayEquals(new double[] {1e300, -0.0}, NDArray.of(1e300, -0.0).toDoubleArray());
    assertArrayEquals(new byte[] {-128, 127}, NDArray.of((byte) -128, (byte) 127).toByteArray());
    assertArrayEquals(new short[] {-32768, 7}, NDArray.of((short) -32768, (short) 7).toShortArray());
    assertArrayEquals(new int[] {Integer.MIN_VALUE, 7}, NDArray.of(Integer.MIN_VALUE, 7).toIntArray());
    assertArrayEquals(new long[] {Long.MAX_VALUE, -1}, NDArray.of(Long.MAX_VALUE, -1).toLongArray());
    assertArrayEquals(new boolean[] {true, false}, NDArray.of(true, false).toBooleanArray());
    assertEquals(DataType.INT32, NDArray.of(1, 2).dataType());
    assertFalse(NDArray.of(1f).isVolatile());
  }

  @Test
  void everyTypeIsMadeReadAndNamedAsInTheLibrary() {
    for (DataType type : DataType.values()) {
      NDArray ones = NDArray.ones(type, 3);
      assertEquals(type, ones.dataType());
      assertValues(ones, 1, 1, 1);
      assertEquals(3 * type.bytes(), ones.asReadOnlyByteBuffer().capacity());
      assertTrue(ones.toString().contains(type + "[3]"), ones.toString());
    }
  }

  @Test
  void readingConvertsAndFollowsStrides() {
    assertArrayEquals(new int[] {0, 3, 1, 4, 2, 5}, counting(2, 3).transpose().toIntArray());
    assertArrayEquals(new float[] {0, 3, 1, 4, 2, 5}, counting(2, 3).transpose().toFloatArray());
    assertArrayEquals(new float[] {3, 4, 5}, counting(2, 3).get(Index.at(1)).toFloatArray());
    assertArrayEquals(new byte[] {127, 0, -1}, NDArray.of(1e9, Double.NaN, -1.9).toByteArray());
  }

  @Test
  void rankZeroAndEmptyArraysKeepTheirShapes() {
    assertShape(NDArray.of(new float[] {2}, new long[0]));
    assertShape(NDArray.of(new float[] {2}), 1);
    assertShape(NDArray.of(new float[0], 3, 0), 3, 0);
    assertValues(NDArray.zeros(0, 3));
    assertEquals(2.5, NDArray.scalar(DataType.FLOAT16, 2.5).getDouble());
  }

  @Test
  void nestedArraysGoInAndOut() {
    int[][][] cube = {{{1, 2}, {3, 4}, {5, 6}}, {{7, 8}, {9, 10}, {11, 12}}};
    NDArray array = NDArray.of(cube);
    assertShape(array, 2, 3, 2);
    assertEquals(10, array.getLong(1, 1, 1));
    assertArrayEquals(cube, array.toNested(int[][][].class));
    assertArrayEquals(new double[][] {{0, 2}, {1, 3}}, counting(2, 2).transpose().toNested(double[][].class));
    assertShape(NDArray.of(new float[2][0]), 2, 0);
    assertInvalid("lengths 2 and 1", () -> NDArray.of(new float[][] {{1, 2}, {3}}));
    assertInvalid("java.lang.String[]", () -> NDArray.of(new String[] {"a"}));
    assertInvalid("isn't a int[][]", () -> array.toNested(int[][].class));
    assertThrows(NullPointerException.class, () -> NDArray.of(new float[][] {{1}, null}));
  }

  @Test
  void anArrayDescribesItself() {
    NDArray view = counting(2, 3, 4).permute(2, 0, 1);
    assertShape(view, 4, 2, 3);
    assertArrayEquals(new long[] {1, 12, 4}, view.strides());
    assertEquals(List.of(3, 24L, 3L, Device.CPU), List.of(view.rank(), view.size(), view.extent(-1), view.device()));
    assertArrayEquals(new long[] {3, 4, 2, 3, 1, 12, 4}, Arrays.copyOf(view.shapeInfo(), 7));
    assertFalse(view.isContiguous());
    assertTrue(view.dup().isContiguous());
    assertFalse(NDArray.ones(1).broadcastTo(3).isWritable());
    assertInvalid("axis 3", () -> view.extent(3));
    view.shape()[0] = 9;
    assertShape(view, 4, 2, 3);
  }

  @Test
  void slicesFollowPython() {
    NDArray x = counting(3, 4);
    assertValues(x.get(Index.at(-1)), 8, 9, 10, 11);
    assertValues(x.get(Index.range(0, 3).step(2), Index.from(2)), 2, 3, 10, 11);
    assertValues(x.get(Index.all().step(-1), Index.at(0)), 8, 4, 0);
    assertValues(x.get(Index.ellipsis(), Index.until(1)), 0, 4, 8);
    assertShape(x.get(Index.newAxis(), Index.ellipsis(), Index.newAxis()), 1, 3, 4, 1);
    assertShape(x.get(Index.until(Long.MIN_VALUE)), 0, 4);
    assertShape(x.get(Index.range(Long.MIN_VALUE, Long.MAX_VALUE)), 3, 4);
    assertValues(x.get(Index.all().step(Long.MIN_VALUE), Index.at(0)), 8);
    assertInvalid("3", () -> x.get(Index.at(3)));
    assertInvalid("", () -> x.get(Index.at(Long.MIN_VALUE)));
    assertInvalid("", () -> x.get(Index.all().step(0)));
    assertInvalid("only a range", () -> Index.at(1).step(2));
  }

  @Test
  void writesReachTheArrayThroughItsViews() {
    NDArray x = NDArray.zeros(2, 3);
    x.put(NDArray.of(1, 2, 3), Index.at(0)).put(7, Index.all(), Index.at(2)).putScalar(new long[] {1, 0}, 4.5);
    x.get(Index.at(0)).addi(10);
    x.dup().assign(0);
    assertValues(x, 11, 12, 17, 4.5, 0, 7);
  }

  @Test
  void integersKeepAllTheirBits() {
    long odd = (1L << 53) + 1;
    assertEquals(odd + 2, NDArray.scalar(DataType.INT64, odd).add(2).getLong());
    NDArray largest = NDArray.scalar(DataType.UINT64, BigInteger.TWO.pow(64).subtract(BigInteger.ONE));
    assertEquals(-1, largest.getLong());
    assertEquals(0x1p64, largest.getDouble());
    assertEquals(Long.MAX_VALUE, NDArray.of(1e30).getLong());
    assertInvalid("64 bits", () -> largest.add(BigInteger.TWO.pow(64)));
  }

  @Test
  void eachOperatorGivesItsOwnResultForArraysAndNumbers() {
    record Case(BinaryOperator<NDArray> array, BiFunction<NDArray, Number, NDArray> number, double... expected) {}
    List<Case> cases = List.of(
        new Case(NDArray::add, NDArray::add, -5, 4, 7), new Case(NDArray::sub, NDArray::sub, -9, 0, 3),
        new Case(NDArray::mul, NDArray::mul, -14, 4, 10), new Case(NDArray::div, NDArray::div, -3, 1, 2),
        new Case(NDArray::addi, NDArray::addi, -5, 4, 7), new Case(NDArray::subi, NDArray::subi, -9, 0, 3),
        new Case(NDArray::muli, NDArray::muli, -14, 4, 10), new Case(NDArray::divi, NDArray::divi, -3, 1, 2),
        new Case(NDArray::trueDiv, NDArray::trueDiv, -3.5, 1, 2.5),
        new Case(NDArray::floorDiv, NDArray::floorDiv, -4, 1, 2),
        new Case(NDArray::mod, NDArray::mod, 1, 0, 1), new Case(NDArray::pow, NDArray::pow, 49, 4, 25),
        new Case(NDArray::maximum, NDArray::maximum, 2, 2, 5), new Case(NDArray::minimum, NDArray::minimum, -7, 2, 2),
        new Case(NDArray::eq, NDArray::eq, 0, 1, 0), new Case(NDArray::neq, NDArray::neq, 1, 0, 1),
        new Case(NDArray::lt, NDArray::lt, 1, 0, 0), new Case(NDArray::lte, NDArray::lte, 1, 1, 0),
        new Case(NDArray::gt, NDArray::gt, 0, 0, 1), new Case(NDArray::gte, NDArray::gte, 0, 1, 1));
    for (Case each : cases) {
      assertValues(each.array().apply(NDArray.of(-7, 2, 5), NDArray.of(2)), each.expected());
      assertValues(each.number().apply(NDArray.of(-7, 2, 5), 2), each.expected());
    }
    assertValues(NDArray.of(1f, 4f).rsub(2), 1, -2);
    assertValues(NDArray.of(1f, 4f).rdiv(2).neg(), -2, -0.5);
    assertValues(counting(2, 2).mmul(counting(2, 2)), 2, 3, 6, 11);
    assertEquals(DataType.FLOAT32, NDArray.ones(2).mul(0.1).dataType());
  }

  @Test
  void aRefusedWriteChangesNothing() {
    NDArray x = NDArray.of(1, 2);
    assertInvalid("", () -> x.addi(0.5));
    assertInvalid("[3]", () -> x.addi(NDArray.of(1, 2, 3)));
    assertInvalid("2", () -> x.putScalar(new long[] {2}, 9));
    assertValues(x, 1, 2);
  }

  @Test
  void wrongLengthsAndHugeSizesAreExceptions() {
    assertInvalid("has 6 elements, but there are 5", () -> NDArray.of(new float[5], 2, 3));
    assertInvalid("negative", () -> NDArray.of(new float[1], -1, -1));
    assertInvalid("too many", () -> NDArray.of(new float[0], 1L << 32, 1L << 32));
    assertInvalid("", () -> NDArray.zeros(1L << 40, 1L << 40));
    assertInvalid("33", () -> NDArray.zeros(new long[33]));
    assertFails(Code.OUT_OF_MEMORY, "", () -> NDArray.zeros(1L << 55));
    assertInvalid("don't fit in a Java array", () -> NDArray.ones(1).broadcastTo(1L << 31).toFloatArray());
    assertInvalid("", () -> NDArray.ones(2, 2).getDouble(0));
    assertInvalid("", () -> NDArray.placeholder(DataType.FLOAT32, 2).toFloatArray());
    assertInvalid("", () -> NDArray.placeholder(DataType.FLOAT32, 2).asReadOnlyByteBuffer());
  }

  @Test
  void filesComeBackWithAnyName() throws IOException {
    Path npy = folder.resolve("a 100% file.npy");
    counting(2, 3).transpose().saveNpy(npy);
    assertTrue(Files.exists(npy));
    assertValues(NDArray.loadNpy(npy), 0, 3, 1, 4, 2, 5);

    // Real UTF-8 has four bytes for this letter, where JNI's form has six.
    String name = "gr\u00f6\u00dfe \ud835\udc65";
    Path npz = folder.resolve("both.npz");
    NDArray.saveNpz(npz, Map.of(name, NDArray.of(1, 2), "exactly8", NDArray.of(true)), true);
    try (NDMap loaded = NDArray.loadNpz(npz); ZipFile zip = new ZipFile(npz.toFile())) {
      assertEquals(Set.of(name, "exactly8"), loaded.keySet());
      assertValues(loaded.get(name), 1, 2);
      assertNotNull(zip.getEntry(name + ".npy"));
    }
    assertInvalid("zero character", () -> NDArray.saveNpz(npz, Map.of("a\0b", NDArray.of(1)), false));
    assertInvalid("surrogate", () -> NDArray.saveNpz(npz, Map.of("a\ud835", NDArray.of(1)), false));
    assertFails(Code.FILE_ERROR, "missing.npy", () -> NDArray.loadNpy(folder.resolve("missing.npy")));
    assertFails(Code.FILE_ERROR, "both.npz", () -> NDArray.loadNpy(npz));
    try (FileSystem zip = FileSystems.newFileSystem(npz)) {
      assertFails(Code.FILE_ERROR, "default file system", () -> NDArray.loadNpy(zip.getPath("exactly8.npy")));
    }
  }
}
