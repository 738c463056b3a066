package io.ndops;

import static io.ndops.Checks.assertCollected;
import static io.ndops.Checks.assertValues;
import static io.ndops.Checks.together;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.WeakReference;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

class LoaderTest {
  private static final String JAR = System.getProperty("ndops.test.jar");

  @TempDir Path folder;

  /** The program of the JVMs that these tests start. Each of its uses prints its result or its failure. */
  static final class Probe {
    private Probe() {}

    public static void main(String[] args) {
      List<Supplier<Object>> uses = List.of(
          () -> NDArray.of(20).add(22).getLong(), () -> Ops.iota(43).getLong(42), () -> new GradientTape().isClosed());
      for (Supplier<Object> use : uses) {
        try {
          System.out.println(use.get());
        } catch (NdopsException e) {
          System.out.println(e.code() + " " + e.getMessage());
        }
      }
    }
  }

  @Test
  void jvmsThatStartAtOnceShareOneCopyThatLaterOnesLeaveAlone() throws Exception {
    Callable<List<String>> start = () -> probe(Map.of(), chosen());
    for (List<String> lines : together(Collections.nCopies(3, start))) assertWorks(lines);
    Map<Path, Object> files = filesIn(folder);
    assertEquals(NativeBundle.read().libraries().size(), files.size(), files.toString());
    assertWorks(probe(Map.of("NDOPS_NATIVE_DIR", folder.toString())));
    assertEquals(files, filesIn(folder));
  }

  @Test
  void aDamagedOrPartialCopyIsRepaired() throws Exception {
    assertWorks(probe(Map.of(), chosen()));
    Path unpacked = unpackedIn(folder);
    Path library = unpacked.resolve("libndops.so.0");
    Files.write(library, new byte[(int) Files.size(library)]);
    Files.write(unpacked.resolve("libndops_jni.so"), new byte[10]);
    Files.delete(unpacked.resolve("libgomp.so.1"));
    Path abandoned = Files.setLastModifiedTime(Files.createFile(unpacked.resolve("a.partial")), FileTime.fromMillis(0));
    assertWorks(probe(Map.of(), chosen()));
    assertTrue(Files.exists(unpacked.resolve("libgomp.so.1")));
    assertFalse(Files.exists(abandoned));
  }

  @Test
  void theDefaultIsTheUsersCacheOrWithoutAHomeTheTemporaryFolder() throws Exception {
    Path home = Files.createDirectory(folder.resolve("home"), permissions("rwx------"));
    assertWorks(probe(Map.of(), "-Duser.home=" + home));
    assertEquals("rwx------",
        PosixFilePermissions.toString(Files.getPosixFilePermissions(unpackedIn(home.resolve(".cache/ndops/java")))));

    Path temporary = Files.createDirectory(folder.resolve("tmp"), permissions("rwx------"));
    assertWorks(probe(Map.of("XDG_CACHE_HOME", JAR), "-Duser.home=?", "-Djava.io.tmpdir=" + temporary));
    assertTrue(Files.exists(unpackedIn(temporary).resolve("libndops_jni.so")));
  }

  @Test
  void aFolderThatOthersCouldFillIsRefused() throws IOException {
    Path own = PrivateFolder.open(folder, "own", false);
    Files.setPosixFilePermissions(own, PosixFilePermissions.fromString("rwxrwxrwx"));
    assertRefused("other users can write", () -> PrivateFolder.open(folder, "own", true));
    assertRefused("other users can replace", () -> PrivateFolder.open(own.resolve("below"), "own", false));
    assertTrue(Files.isDirectory(PrivateFolder.open(own, "trusted", true)));

    Path link = PrivateFolder.open(folder, "link", false);
    Files.delete(link);
    Files.createSymbolicLink(link, folder);
    assertRefused("isn't a plain folder", () -> PrivateFolder.open(folder, "link", true));
  }

  @Test
  void anotherUsersFolderIsRefused() throws IOException {
    assumeTrue(Files.getAttribute(folder, "unix:uid").equals(0), "only root can give a folder away");
    Path theirs = Files.setAttribute(PrivateFolder.open(folder, "theirs", false), "unix:uid", 12345);
    assertRefused("another user", () -> PrivateFolder.open(folder, "theirs", true));
    assertRefused("another user", () -> PrivateFolder.open(theirs, "below", false));
  }

  @Test
  void everyUseAfterAFailedLoadNamesTheCause() throws Exception {
    assertEachFails("but this JVM runs on linux-sparc", probe(Map.of(), chosen(), "-Dos.arch=sparc"));
    Path file = Files.createFile(folder.resolve("file"));
    assertEachFails(file + " isn't a folder", probe(Map.of(), "-Dndops.native.dir=" + file));
  }

  @Test
  void aLibraryThatIsMissingIsNamed() throws Exception {
    List<String> contents;
    try (InputStream in = NativeBundle.class.getResourceAsStream("native/contents.txt")) {
      contents = Text.decode(in.readAllBytes()).lines().toList();
    }
    String blas = contents.stream().filter(line -> line.contains("openblas")).findFirst().get();
    Path override = folder.resolve("override");
    Path list = Files.createDirectories(override.resolve("io/ndops/native")).resolve("contents.txt");
    String classPath = override + ":" + System.getProperty("java.class.path");

    Files.write(list, contents.stream().filter(line -> !line.equals(blas)).toList());
    assertEachFails("the library " + blas.split(" ")[2] + " is missing", probe(Map.of(), chosen(), "-cp", classPath));
    Files.write(list, List.of(contents.get(0), contents.get(1), "1 1 libabsent.so"));
    assertEachFails("the jar lacks io/ndops/native/libabsent.so", probe(Map.of(), chosen(), "-cp", classPath));
  }

  @Test
  void theDynamicLinkersMessagesAreExplained() {
    Map.of("/a/b.so: /lib/libc.so.6: version `GLIBC_2.36' not found (required by /a/c.so)",
        "this system's glibc is too old, as it lacks version 2.36",
        "/a/b.so: /lib/libstdc++.so.6: version `GLIBCXX_3.4.30' not found (required by /a/c.so)",
        "this process uses /lib/libstdc++.so.6, which is too old",
        "/a/b.so: /a/b.so: failed to map segment from shared object", "mounted noexec",
        "/a/b.so: Error loading shared library ld-linux-x86-64.so.2: No such file or directory", "needs glibc")
        .forEach((message, meaning) -> assertTrue(NativeLoader.explainLink(message).contains(meaning), message));
  }

  @Test
  void severalClassLoadersShareOneNativeLibraryAndCanBeCollected() throws Exception {
    Ndops.setSeed(77);
    WeakReference<ClassLoader> first = useInNewClassLoader();
    WeakReference<ClassLoader> second = useInNewClassLoader();
    assertCollected(() -> first.refersTo(null) && second.refersTo(null));
    useInNewClassLoader();
    assertValues(NDArray.of(1).add(1), 2);
  }

  private static WeakReference<ClassLoader> useInNewClassLoader() throws Exception {
    URL[] jar = {Path.of(JAR).toUri().toURL()};
    try (URLClassLoader loader = new URLClassLoader(jar, ClassLoader.getPlatformClassLoader())) {
      assertEquals(77L, loader.loadClass("io.ndops.Ndops").getMethod("seed").invoke(null));
      Method ones = loader.loadClass("io.ndops.NDArray").getMethod("ones", long[].class);
      assertTrue(ones.invoke(null, new long[] {2}).toString().contains("float32[2]"));
      Throwable thrown = assertThrows(InvocationTargetException.class, () -> ones.invoke(null, new long[] {-1}));
      assertSame(loader.loadClass("io.ndops.NdopsException"), thrown.getCause().getClass());
      return new WeakReference<>(loader);
    }
  }

  private String chosen() {
    return "-Dndops.native.dir=" + folder;
  }

  private static List<String> probe(Map<String, String> environment, String... options) throws Exception {
    List<String> command = new ArrayList<>(List.of(System.getProperty("java.home") + "/bin/java", "-Xcheck:jni",
        "--enable-native-access=ALL-UNNAMED", "-cp", System.getProperty("java.class.path")));
    command.addAll(List.of(options));
    command.add(Probe.class.getName());
    ProcessBuilder builder = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT);
    builder.environment().keySet().removeAll(List.of("XDG_CACHE_HOME", "NDOPS_NATIVE_DIR"));
    builder.environment().putAll(environment);
    Process process = builder.start();
    String output = Text.decode(process.getInputStream().readAllBytes());
    assertEquals(0, process.waitFor(), output);
    return output.lines().toList();
  }

  private static void assertWorks(List<String> lines) {
    assertEquals(List.of("42", "42", "false"), lines);
  }

  private static void assertEachFails(String words, List<String> lines) {
    assertEquals(3, lines.size(), lines.toString());
    for (String line : lines) assertTrue(line.startsWith("LOAD_ERROR") && line.contains(words), line);
  }

  private static void assertRefused(String words, Executable open) {
    String message = assertThrows(IOException.class, open).getMessage();
    assertTrue(message.contains(words), message);
  }

  private static FileAttribute<?> permissions(String text) {
    return PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString(text));
  }

  private static Path unpackedIn(Path parent) throws IOException {
    try (Stream<Path> entries = Files.list(parent)) {
      return entries.filter(entry -> entry.getFileName().toString().startsWith("ndops-")).findFirst().get();
    }
  }

  /** Each file with what tells it from a rewritten one. */
  private static Map<Path, Object> filesIn(Path parent) throws IOException {
    Map<Path, Object> files = new HashMap<>();
    try (Stream<Path> entries = Files.walk(parent)) {
      for (Path file : entries.filter(Files::isRegularFile).toList()) {
        files.put(file, Files.readAttributes(file, "unix:ino,lastModifiedTime"));
      }
    }
    return files;
  }
}
