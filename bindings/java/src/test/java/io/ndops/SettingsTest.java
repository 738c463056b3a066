package io.ndops;

import static io.ndops.Checks.assertFails;
import static io.ndops.Checks.assertInvalid;
import static io.ndops.Checks.assertValues;
import static io.ndops.Checks.liveBytes;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.ndops.NdopsException.Code;
import java.io.IOException;
import java.lang.module.ModuleFinder;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.jar.JarFile;
import org.junit.jupiter.api.Test;

class SettingsTest {
  @Test
  void theJarAndItsLibraryHaveOneVersion() throws IOException {
    try (JarFile jar = new JarFile(System.getProperty("ndops.test.jar"))) {
      assertEquals(jar.getManifest().getMainAttributes().getValue("Implementation-Version"), Ndops.version());
    }
    assertFalse(Ndops.cpuDescription().isEmpty());
  }

  @Test
  void theJarIsANamedModuleWithItsLicences() {
    Path jar = Path.of(System.getProperty("ndops.test.jar"));
    assertTrue(ModuleFinder.of(jar).find("io.ndops").isPresent());
    assertNotNull(Ndops.class.getResource("/META-INF/licenses/NOTICE"));
  }

  @Test
  void theThreadCountIsSetAndRestored() {
    int usual = Ndops.threadCount();
    Ndops.setThreadCount(usual + 1);
    assertEquals(usual + 1, Ndops.threadCount());
    Ndops.setThreadCount(0);
    assertEquals(usual, Ndops.threadCount());
    assertInvalid("-1", () -> Ndops.setThreadCount(-1));
  }

  @Test
  void aSeedRepeatsTheRandomStream() {
    Ndops.setSeed(-5);
    float[] first = NDArray.randn(8).toFloatArray();
    assertFalse(Arrays.equals(first, NDArray.randn(8).toFloatArray()));
    Ndops.setSeed(-5);
    assertArrayEquals(first, NDArray.randn(8).toFloatArray());
    assertEquals(-5, Ndops.seed());
  }

  @Test
  void theMemoryCapGivesAnExceptionAndTheCountersFollow() {
    Device cpu = Device.CPU;
    cpu.setMemoryLimit(liveBytes() + (8 << 20));
    try {
      assertFails(Code.OUT_OF_MEMORY, "", () -> NDArray.zeros(DataType.INT8, 16 << 20));
      NDArray.zeros(DataType.INT8, 4 << 20).close();
    } finally {
      cpu.setMemoryLimit(0);
    }
    assertTrue(cpu.memoryStats().cachedBytes() >= 4 << 20);
    assertTrue(cpu.memoryStats().peakBytes() >= 4 << 20);
    cpu.releaseCachedMemory();
    cpu.resetPeakMemory();
    assertTrue(cpu.memoryStats().cachedBytes() < 4 << 20);
    assertTrue(cpu.memoryStats().peakBytes() < 4 << 20);
    assertInvalid("negative", () -> cpu.setCacheLimit(-1));
  }

  @Test
  void devicesHaveNamesAndAMissingOneIsAnException() {
    assertEquals(Device.cuda(1), Device.parse("cuda:1"));
    assertEquals("cuda:1", Device.cuda(1).toString());
    assertEquals(Device.CPU, Device.current());
    assertValues(NDArray.of(1, 2).to(Device.CPU), 1, 2);
    assertTrue(Device.CPU.isAvailable());
    assertFalse(Device.cuda(999).isAvailable());
    assertFails(Code.DEVICE_ERROR, "", () -> NDArray.ones(2).to(Device.cuda(999)));
    assertInvalid("abacus", () -> Device.parse("abacus"));
  }
}
